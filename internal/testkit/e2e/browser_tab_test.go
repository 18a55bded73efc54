package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/css"
	"github.com/chromedp/cdproto/network"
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

// The user's answer to the microphone prompt.
const (
	allowMicrophone  = cdpbrowser.PermissionSettingGranted
	refuseMicrophone = cdpbrowser.PermissionSettingDenied
)

// publicHost is a name of loopback that a browser does not trust as it does localhost.
const publicHost = "calls.test"

// unseenPages are features that load pages of the browser's own, at a second of CPU for each window.
const unseenPages = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"

// browser is a running Chromium.
type browser struct {
	ctx        context.Context
	microphone string // the WAV file that it plays whenever a tab opens the microphone
}

// browserTab is a page. Its methods fail the test.
type browserTab struct {
	microphoneAnswer cdpbrowser.PermissionSetting
	t                *testing.T
	ctx              context.Context
	microphone       string
}

func (rig browserRig) startBrowser(t *testing.T) *browser {
	tab := browserTab{t: t, microphone: filepath.Join(t.TempDir(), "microphone.wav")}
	tab.setMicrophone(nil)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.chromium),
		chromedp.StartTimeout(browserPatience),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
		chromedp.Flag("lang", "en-US"),
		chromedp.Flag("force-prefers-reduced-motion", true), // with no GPU, animation is much of a call's CPU
		chromedp.Flag("use-fake-device-for-media-stream", true),
		chromedp.Flag("use-file-for-fake-audio-capture", tab.microphone+"%noloop"),
		// These keep all of its traffic on loopback, and let it read the WAV file.
		chromedp.Flag("allow-loopback-in-peer-connection", true),
		chromedp.Flag("disable-features", "WebRtcHideLocalIpsWithMdns,MediaRouter,AudioServiceSandbox,"+unseenPages),
		chromedp.Flag("host-resolver-rules", "MAP "+publicHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-component-update", true),
	)
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeFirstTab := chromedp.NewContext(allocator)
	t.Cleanup(stopBrowser)
	t.Cleanup(closeFirstTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting %s: %v", rig.chromium, err)
	}
	return &browser{ctx, tab.microphone}
}

// openTab uses the rig's browser, or starts one if it has none.
func (rig browserRig) openTab(t *testing.T, microphoneAnswer cdpbrowser.PermissionSetting) browserTab {
	if rig.browser == nil {
		rig.browser = rig.startBrowser(t)
	}
	ctx, closeTab := chromedp.NewContext(rig.browser.ctx)
	tab := browserTab{t: t, ctx: ctx, microphone: rig.browser.microphone, microphoneAnswer: microphoneAnswer}
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("opening a tab: %v", err)
	}
	tab.useWideScreen()
	tab.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		// No test reads the reports of each request and style sheet.
		_, noNetwork := chromedp.Call(ctx, network.Disable, cdp.Empty{})
		_, noStyles := chromedp.Call(ctx, css.Disable, cdp.Empty{})
		return errors.Join(noNetwork, noStyles)
	}))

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

// open sets the microphone's permission for the page's origin, which is one test's own.
func (tab browserTab) open(url string) {
	tab.t.Helper()
	if _, err := chromedp.CallBrowser(tab.ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
		Permission: &cdpbrowser.PermissionDescriptor{Name: "microphone"}, Setting: tab.microphoneAnswer, Origin: url,
	}); err != nil {
		tab.t.Fatal(err)
	}
	tab.do(chromedp.Navigate(url))
}

// goTo opens another view, as a link does.
func (tab browserTab) goTo(hash string) {
	tab.t.Helper()
	evaluate[string](tab, fmt.Sprintf("location.hash = %q", hash))
}

func (tab browserTab) click(selector string) {
	tab.t.Helper()
	tab.do(chromedp.Click(chromedp.CSS(selector)))
}

// fill replaces what an input or a select holds.
func (tab browserTab) fill(selector, value string) {
	tab.t.Helper()
	tab.waitFor(fmt.Sprintf("document.querySelector(%q)", selector))
	evaluate[bool](tab, fmt.Sprintf(`{
		const control = document.querySelector(%q);
		control.value = %q;
		["input", "change"].every(type => control.dispatchEvent(new Event(type)))
	}`, selector, value))
}

// doubleClick gives two clicks, as a mouse does.
func (tab browserTab) doubleClick(selector string) {
	tab.t.Helper()
	tab.do(chromedp.WaitVisible(chromedp.CSS(selector)))
	at := evaluate[struct{ X, Y float64 }](tab, fmt.Sprintf(`{
		const box = document.querySelector(%q).getBoundingClientRect();
		({x: box.x + box.width / 2, y: box.y + box.height / 2})
	}`, selector))
	tab.do(chromedp.MouseClickXY(at.X, at.Y), chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(2)))
}

func (tab browserTab) useWideScreen() {
	tab.t.Helper()
	tab.do(chromedp.EmulateViewport(1280, 800))
}

// usePhoneScreen leaves the page what a small phone's browser does.
func (tab browserTab) usePhoneScreen() {
	tab.t.Helper()
	tab.do(chromedp.EmulateViewport(360, 640))
}

func (tab browserTab) want(condition string) {
	tab.t.Helper()
	if !evaluate[bool](tab, "Boolean("+condition+")") {
		tab.t.Errorf("this is not so: %s", condition)
	}
}

// waitFor has the page do the polling, a few seconds at a time, since each question costs three processes some work.
func (tab browserTab) waitFor(condition string) {
	tab.t.Helper()
	pollUntil(tab.t, condition, func() bool {
		return evaluate[bool](tab, `(async () => {
			for (let tries = 0; tries < 100; tries++) {
				if (`+condition+`) return true;
				await new Promise(resolve => setTimeout(resolve, 40));
			}
			return false;
		})()`)
	})
}

// lookOutFor is for what holds only for a moment. It returns a condition that holds from that moment on.
func (tab browserTab) lookOutFor(condition string) (seen string) {
	tab.t.Helper()
	seen = fmt.Sprintf("window[%q]", condition)
	evaluate[bool](tab, fmt.Sprintf(`!new MutationObserver(() => { %s ||= Boolean(%s) }).observe(document, {subtree: true, childList: true, attributes: true})`, seen, condition))
	return seen
}

// textsOf is JavaScript for the text of each element that matches.
func textsOf(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector)
}

func (tab browserTab) waitForText(selector, text string) {
	tab.t.Helper()
	tab.waitFor(fmt.Sprintf("%s.some(text => text.includes(%q))", textsOf(selector), text))
}

// waitForTexts waits until these are all that match, and whole.
func (tab browserTab) waitForTexts(selector string, want ...string) {
	tab.t.Helper()
	list, _ := json.Marshal(append([]string{}, want...)) // strings always marshal
	tab.waitFor(fmt.Sprintf("JSON.stringify(%s) === JSON.stringify(%s)", textsOf(selector), list))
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
