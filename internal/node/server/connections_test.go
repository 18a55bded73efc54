package server

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestIdleConnectionsMakeWayAndBusyOnesStay(t *testing.T) {
	const limit = 8
	entered, release := make(chan struct{}), make(chan struct{})
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.ReadAll(r.Body); r.URL.Path == "/slow" {
			entered <- struct{}{}
			<-release
		}
	}))
	limitConnections(site.Config, limit, zerolog.Nop())
	site.Start()
	t.Cleanup(site.Close)
	send := func(text string) net.Conn {
		conn, err := net.Dial("tcp", site.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		_, _ = io.WriteString(conn, text)
		return conn
	}
	wantAnswer := func(what string, conn net.Conn) {
		if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("%s got no answer: %v", what, err)
		}
	}
	const get, post = " HTTP/1.1\r\nHost: x\r\n\r\n", " HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n"

	var busy []net.Conn
	for _, request := range []string{"GET /slow" + get, "POST /slow" + post + "{}"} {
		busy = append(busy, send(request))
		<-entered
	}
	for kind, text := range map[string]string{"silent": "", "half a header": "GET / HT", "half a body": "POST /" + post + "{", "kept alive": "GET /" + get} {
		first := send(text)
		if kind == "kept alive" {
			wantAnswer(kind, first)
		}
		for range 4 * limit {
			send("")
		}
		wantAnswer("a request after "+kind, send("GET /healthz"+get))
		if _, err := io.ReadAll(first); err != nil && err.(net.Error).Timeout() {
			t.Errorf("the %s connection is still open", kind)
		}
	}
	close(release)
	for _, conn := range busy {
		wantAnswer("a slow request", conn)
	}
}

func TestCallsKeepMostDescriptors(t *testing.T) {
	if few, many := connectionLimit(1024), connectionLimit(1<<20); few != 256 || many != 2000 {
		t.Errorf("the limits are %d and %d", few, many)
	}
}
