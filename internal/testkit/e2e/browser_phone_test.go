package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/callengine/callengine/internal/sim/example"
)

const callIsLive = `document.body.dataset.call === "live"`

func testCleanCall(t *testing.T, rig browserRig) {
	engine := rig.serve(t)
	page := rig.openTab(t, allowMicrophone)
	page.open(engine.url)
	page.doubleClick("#call") // on a wide screen, Hang up takes its place
	page.waitFor(callIsLive)
	first := engine.liveCall()

	page.waitForText("#suggestion", example.Lines()[0].Text)
	page.usePhoneScreen()
	page.waitFor(`innerWidth === 360 && document.querySelector(".scroller").clientHeight > 0.6 * innerHeight && document.documentElement.scrollWidth <= innerWidth`)
	page.useWideScreen()
	announced := page.lookOutFor(`document.querySelector(".from-caller") && ` + agentSpeaks)
	page.doubleClick("#suggestion")
	page.do(chromedp.SendKeys(chromedp.ID("turn"), "a draft"))
	page.waitFor(announced)

	// A reload asks first, and the call outlives a no.
	if _, err := runInTab(page, chromedp.WaitEvent(cdppage.JavascriptDialogOpening,
		func(dialog cdppage.EventJavascriptDialogOpening) bool {
			return dialog.Type == cdppage.DialogTypeBeforeunload
		},
		chromedp.Evaluate[int]("setTimeout(() => location.reload())"))); err != nil {
		t.Fatalf("waiting for a warning: %v", err)
	}
	if _, err := chromedp.Call(page.ctx, cdppage.HandleJavaScriptDialog, cdppage.HandleJavaScriptDialogParams{Accept: false}); err != nil {
		t.Fatal(err)
	}
	page.want(callIsLive)

	page.doubleClick("#call")
	page.waitForText(".timeline", "The caller hung up")
	page.wantTexts(".from-caller .words", example.Lines()[0].Text)
	page.click("#call-typing")
	page.waitFor(callIsLive)
	page.do(chromedp.SendKeys(chromedp.ID("turn"), "hello"+kb.Enter))
	page.waitForTexts(".from-caller .words", "hello")
	page.wantTexts(".handoff")
	page.wantTexts(".stage h1, .node.active", "Front desk", "Front desk")
	if calls := engine.calls(""); len(calls) != 2 || calls[1].SessionID != first {
		t.Errorf("the calls are %v, want two", calls)
	}

	// With no call, nothing asks.
	page.click("#call")
	page.do(chromedp.Reload())
	page.waitForText(".stage", "Ready")
}

func testScopes(t *testing.T, rig browserRig) {
	var list strings.Builder
	for name, scopes := range map[string]string{"shop": "call", "analyst": "read", browserKey: "read, steer"} {
		fmt.Fprintf(&list, "- {name: %s, sha256: %x, scopes: [%s]}\n", name, sha256.Sum256([]byte(name)), scopes)
	}
	engine := rig.serve(t, "--api-keys", writeSIPFile(t, t.TempDir(), "keys.yaml", []byte(list.String())), "--twilio-auth-token", cardToken)
	engine.dialByTwilio("+15550111")
	id := engine.liveCall()
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url)
	page.do(chromedp.SendKeys(chromedp.ID("api-key"), "shop"+kb.Enter))
	page.waitForTexts("dialog .problem", "This key lacks the scope read.")
	page.do(chromedp.Clear(chromedp.ID("api-key")), chromedp.SendKeys(chromedp.ID("api-key"), "analyst"+kb.Enter))
	page.click("#call-typing")
	page.waitForText(".problem", "This key lacks the scope call")

	evaluate[bool](page, fmt.Sprintf("window.confirm = () => true; location.hash = %q; true", "#/calls/"+id))
	page.click("[aria-label=Conversation] .stop")
	page.waitForText("[aria-label=Conversation] .problem", "The call was not ended. This key lacks the scope steer")
	engine.request(http.MethodDelete, "/v1/calls/"+id)
	page.waitForText(".timeline", "Ended through the API · by "+browserKey)
}

func testHTTPS(t *testing.T, rig browserRig) {
	engine := rig.serve(t, "--api-key", browserKey)
	proxy := httptest.NewUnstartedServer(http.StripPrefix("/voice", &httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: engine.process.address})
			r.SetXForwarded()
		},
	}))
	proxy.EnableHTTP2, proxy.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	proxy.StartTLS()
	t.Cleanup(proxy.Close)

	page := rig.openTab(t, allowMicrophone)
	page.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
		return err
	}))
	page.open(strings.Replace(proxy.URL, "127.0.0.1", publicHost, 1) + "/voice/")
	page.signIn()
	greeted := page.lookOutFor(agentSpeaks)
	page.click("#call")
	page.waitFor(callIsLive)
	page.want(`!document.querySelector("#mute").hidden`) // it has the microphone
	page.waitFor(greeted)
	page.waitForText(".from-agent", "Thanks for calling")
	page.waitForTexts(".node.active", "Front desk")
	page.click("#call")
	page.waitForText(".timeline", "The caller hung up")
	page.wantTexts(":is(#trouble, .problem):not(:empty)")

	// The proxy's own error page is an outage too.
	engine.process.kill()
	page.waitForText("#trouble", "The engine cannot be reached")
}
