package rtc

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
)

func startChromium(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("use-fake-device-for-media-stream", true),
		chromedp.Flag("use-fake-ui-for-media-stream", true),
		chromedp.Flag("autoplay-policy", "no-user-gesture-required"),
		chromedp.Flag("allow-loopback-in-peer-connection", true),
	)...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return ctx
}

func TestChromiumHearsItsEchoAndPressesKeys(t *testing.T) {
	t.Parallel()
	browser, s := startChromium(t), listen(t, Config{})
	legs := make(chan call.Leg, 1)
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServer(http.Dir("testdata")))
	routes.HandleFunc("POST /offer", func(w http.ResponseWriter, r *http.Request) {
		offer, _ := io.ReadAll(r.Body)
		leg, answer, err := s.Answer(r.Context(), string(offer))
		if err != nil {
			t.Error(err)
			return
		}
		legs <- leg
		_, _ = io.WriteString(w, answer)
	})
	site := httptest.NewServer(routes)
	defer site.Close()

	for _, codec := range []media.Codec{media.Opus, media.PCMU} {
		if err := chromedp.Do(browser, chromedp.Navigate(site.URL+"/echo.html?"+codec.String())); err != nil {
			t.Fatal(err)
		}
		select {
		case leg := <-legs:
			if leg.Format() != codec.Format() {
				t.Errorf("the browser prefers %v, and got %v", codec, leg.Format())
			}
			echoUntilHangUp(t, leg)
		case <-time.After(patience):
			t.Fatal("the browser made no offer")
		}
	}
}

func echoUntilHangUp(t *testing.T, leg call.Leg) {
	defer leg.Close()
	expect(t, leg.Signals(), call.Connected)
	frame := make([]byte, leg.Format().FrameSize())
	ticker := time.NewTicker(audio.FrameDuration)
	defer ticker.Stop()
	var keys []byte
	for range patience / audio.FrameDuration {
		if len(leg.Signals()) > 0 {
			signal := <-leg.Signals()
			if signal.Kind == call.Pressed {
				keys = append(keys, signal.Digit)
				continue
			}
			if signal.Kind != call.HungUp || string(keys) != "11#" {
				t.Errorf("got the keys %q and signal %v", keys, signal.Kind)
			}
			return
		}
		<-ticker.C
		leg.Read(frame)
		leg.Write(frame)
	}
	t.Fatal("the browser never heard its tone")
}
