package memnet_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/internal/sim/memnet"
)

// inNetwork also checks that Close leaves no goroutine: synctest fails if one is left.
func inNetwork(t *testing.T, test func(*testing.T, *memnet.Network)) {
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		defer network.Close()
		test(t, network)
	})
}

func pair(t *testing.T, network *memnet.Network) (client, server net.Conn) {
	listener := network.Listen("host")
	go func() { server, _ = listener.Accept() }()
	client, err := network.Dial(t.Context(), "tcp", "host:1")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
	return client, server
}

func TestRequestsGoByHostName(t *testing.T) {
	inNetwork(t, func(t *testing.T, network *memnet.Network) {
		network.Serve("echo", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
		for _, url := range []string{"http://echo", "https://echo:8443/path"} {
			response, err := network.Client().Post(url, "text/plain", strings.NewReader(url))
			if err != nil {
				t.Fatal(err)
			}
			body, err := io.ReadAll(response.Body)
			if err := errors.Join(err, response.Body.Close()); err != nil || string(body) != url {
				t.Errorf("%s: got %q, %v", url, body, err)
			}
		}
		if _, err := network.Client().Get("http://other"); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("an unknown host gave %v", err)
		}
	})
}

func TestCloseEndsARequestThatHangs(t *testing.T) {
	inNetwork(t, func(t *testing.T, network *memnet.Network) {
		network.Serve("slow", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		}))
		time.AfterFunc(time.Hour, network.Close)
		if _, err := network.Client().Get("http://slow"); err == nil {
			t.Error("the request succeeded")
		}
	})
}

func TestWriterWaitsForTheReaderAndNothingIsLostAtClose(t *testing.T) {
	inNetwork(t, func(t *testing.T, network *memnet.Network) {
		client, server := pair(t, network)
		sent, written := bytes.Repeat([]byte("0123456"), 400_000), make(chan error, 1)
		go func() {
			_, err := client.Write(sent)
			written <- errors.Join(err, client.Close())
		}()
		if synctest.Wait(); len(written) > 0 {
			t.Error("the connection took it all unread")
		}
		got, err := io.ReadAll(server)
		if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("read %d of %d bytes: %v", len(got), len(sent), err)
		}
	})
}

func TestDeadlineEndsARead(t *testing.T) {
	inNetwork(t, func(t *testing.T, network *memnet.Network) {
		client, _ := pair(t, network)
		deadline := time.Now().Add(time.Minute)
		_ = client.SetDeadline(deadline)
		if _, err := client.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Equal(deadline) {
			t.Errorf("got %v, %v early", err, time.Until(deadline))
		}
	})
}
