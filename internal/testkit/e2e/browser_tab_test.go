package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
)

func findChromium(t *testing.T) string {
	if path := os.Getenv("CALLENGINE_CHROMIUM"); path != "" {
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("Chromium is missing: put it on PATH, or name it in CALLENGINE_CHROMIUM")
	return ""
}

// The user's answer to the microphone prompt, as Chromium's flag spells it.
const (
	allowMicrophone  = "allow"
	refuseMicrophone = "deny"
)

// browserTab is the one page of a Chromium of its own. Its methods fail the test.
type browserTab struct {
	t          *testing.T
	ctx        context.Context
	microphone string // the WAV file that the browser plays whenever its microphone is opened
}

func (rig browserRig) openTab(t *testing.T, microphoneAnswer string) browserTab {
	tab := browserTab{t: t, microphone: filepath.Join(t.TempDir(), "microphone.wav")}
	tab.setMicrophone(nil)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.chromium),
		chromedp.StartTimeout(browserPatience),
		chromedp.WindowSize(1280, 900),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
		chromedp.Flag("lang", "en-US"),
		chromedp.Flag("use-fake-ui-for-media-stream", microphoneAnswer),
		chromedp.Flag("use-fake-device-for-media-stream", true),
		chromedp.Flag("use-file-for-fake-audio-capture", tab.microphone+"%noloop"),
		// These keep all of its traffic on loopback, and let it read the WAV file.
		chromedp.Flag("allow-loopback-in-peer-connection", true),
		chromedp.Flag("disable-features", "WebRtcHideLocalIpsWithMdns,MediaRouter,AudioServiceSandbox"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-component-update", true),
	)
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	tab.ctx = ctx
	t.Cleanup(stopBrowser)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting %s: %v", rig.chromium, err)
	}

	console, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range console {
			if err == nil && (message.Type == chromedp.ConsoleException || message.Source == "security") {
				t.Errorf("the page reported: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := runInTab(tab, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page:\n%s", text)
		}
		closeTab()
		<-done
	})
	return tab
}

func runInTab[T any](tab browserTab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, browserPatience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// evaluate returns the value of a JavaScript expression, awaited if it is a promise.
func evaluate[T any](tab browserTab, expression string) T {
	tab.t.Helper()
	value, err := runInTab(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		tab.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (tab browserTab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	if _, err := runInTab(tab, chromedp.Steps(steps...)); err != nil {
		tab.t.Fatal(err)
	}
}

func (tab browserTab) open(url string) {
	tab.t.Helper()
	tab.do(chromedp.Navigate(url))
}

func (tab browserTab) click(selector string) {
	tab.t.Helper()
	tab.do(chromedp.Click(chromedp.CSS(selector)))
}

func (tab browserTab) waitFor(condition string) {
	tab.t.Helper()
	pollUntil(tab.t, condition, func() bool { return evaluate[bool](tab, "Boolean("+condition+")") })
}

// textsOf is JavaScript for the text of each element that matches.
func textsOf(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector)
}

func (tab browserTab) waitForText(selector, text string) {
	tab.t.Helper()
	tab.waitFor(fmt.Sprintf("%s.some(text => text.includes(%q))", textsOf(selector), text))
}

func (tab browserTab) texts(selector string) []string {
	tab.t.Helper()
	return evaluate[[]string](tab, textsOf(selector))
}

func (tab browserTab) wantTexts(selector string, want ...string) {
	tab.t.Helper()
	if got := tab.texts(selector); !slices.Equal(got, want) {
		tab.t.Errorf("%s shows\n%q\nwant\n%q", selector, got, want)
	}
}
