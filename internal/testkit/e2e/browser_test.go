// Package e2e tests the callengine program with the clients that people use.
package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"golang.org/x/sync/errgroup"

	"github.com/callengine/callengine/internal/sim/example"
)

const browserKey = "key-for-the-browser-tests"

// browserTestsAtOnce does not follow the number of cores, as t.Parallel would: these tests mostly wait for speech.
const browserTestsAtOnce = 4

const agentSpeaks = `document.querySelector(".stage")?.dataset.speaking === "agent"`

// TestBrowser runs the scripted example in headless Chromium, on a real Redis.
func TestBrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("the call is spoken in real time, and takes 40 seconds")
	}
	rig := newBrowserRig(t)
	rig.browser = rig.startBrowser(t)
	var running errgroup.Group
	running.SetLimit(browserTestsAtOnce)
	for _, test := range []struct { // the longest first
		name string
		run  func(*testing.T, browserRig)
	}{
		{"a spoken call is handed on and back", testSpokenCall},
		{"a card masks, grants and plays", testCard},
		{"an outage shows and clears", testOutage},
		{"typed markup stays text", testTypedMarkup},
		{"the list finds calls and keeps its place", testList},
		{"a supervisor takes a SIP call", testSupervisor},
		{"graphs can be read", testGraphs},
		{"HTTPS behind a proxy", testHTTPS},
		{"call button on another site", testCallButton},
		{"recording", testRecording},
		{"each call starts clean", testCleanCall},
		{"sign in", testSignIn},
		{"outgoing calls, text calls and cost", testOtherCalls},
		{"keypad", testKeypad},
		{"a card shows what went wrong", testFindings},
		{"a key with less power", testScopes},
	} {
		running.Go(func() error {
			t.Run(test.name, func(t *testing.T) { test.run(t, rig) })
			return nil
		})
	}
	_ = running.Wait() // failures go to t
}

func testSpokenCall(t *testing.T, rig browserRig) {
	rig.browser = nil // tabs share their browser's microphone
	engine := rig.serve(t)
	page := rig.openTab(t, allowMicrophone)
	clips, lines := agentClips(), example.Lines()[:3]

	page.open(engine.url)
	page.waitForText(".scripted", "Scripted model")
	page.record(`document.querySelector("audio")`)
	greeted := page.lookOutFor(agentSpeaks)
	page.click("#call")
	page.waitFor(greeted)

	// What the page sends is the microphone, unless it is muted.
	const sent = "peer.getSenders()[0].track"
	page.waitFor(sent + `.label.startsWith("Fake") && ` + sent + ".enabled")
	page.click("#mute")
	page.waitFor("!" + sent + ".enabled")
	page.click("#mute")
	page.waitFor(sent + ".enabled")

	for _, line := range lines {
		page.waitForText("#suggestion", line.Text)
		page.waitForText(".stage h1", line.Agent)
		page.speak(line)
	}
	page.waitForText("#suggestion", example.Lines()[3].Text)
	heard := page.recording()
	page.click("#call")
	page.waitForText(".timeline", "The caller hung up")

	// The page: each card stands between its two agents, and shows what crossed.
	const (
		greeting  = "Thanks for calling Northwind. How can I help?"
		toBilling = "I'm sorry about that. Let me put you through to billing."
		billing   = "Billing here. I can see both charges for the kettle. Shall I refund the second one?"
		refund    = "I have refunded the second charge. You will have it in three working days."
		toDesk    = "The front desk will know. One moment."
		hours     = "Front desk again. Yes, on Saturday we are open from nine to six."
		summary   = "The caller was charged twice for a kettle ordered last week. Nothing has been checked or refunded yet."
	)
	page.wantTexts(".message .words, .handoff h2", greeting, lines[0].Text, toBilling, "Handoff from Front desk to Billing",
		billing, lines[1].Text, refund, lines[2].Text, toDesk, "Handoff from Billing to Front desk", hours)
	if waits := page.texts(`.from-agent .wait[title*="for the model"]`); len(waits) < len(lines) || !strings.HasPrefix(waits[0], "after ") {
		t.Errorf("the waits shown for %d turns are %q", len(lines), waits)
	}
	page.wantTexts(".handoff .policy", "summary + 2 turns", "none + 2 turns")
	page.wantTexts(".handoff .summary > *", "Summary by Front desk", summary)
	page.wantTexts(":nth-child(1 of .handoff) .crossed .words", lines[0].Text, toBilling)
	page.wantTexts(":nth-child(2 of .handoff) .crossed .words", lines[1].Text, refund, lines[2].Text, toDesk)

	// The sound: those clips in that order, and none of the example's others.
	if got, want := clipsIn(t, heard, clips), []string{greeting, toBilling, billing, refund, toDesk, hours}; !slices.Equal(got, want) {
		t.Errorf("the browser played\n%q\nwant\n%q", got, want)
	}

	// Redis: the same story, without gaps.
	var story, silences []string
	for i, event := range engine.events(page.texts(".session")[0]) {
		if event.Seq != i+1 {
			t.Errorf("event %d has seq %d", i+1, event.Seq)
		}
		switch p := event.Payload; event.Type {
		case "call.started":
			story = append(story, fmt.Sprint(p["agent"], " answers on ", p["channel"]))
		case "agent.handoff":
			story = append(story, fmt.Sprintf("%v → %v: %v, %v turns, %v messages, summary %v",
				p["from_agent_name"], p["to_name"], p["context"], p["recent_turns"], p["tail_items"], p["summary"]))
			silences = append(silences, fmt.Sprint(p["silence_ms"], " ms"))
		case "agent.handoff_failed", "model.error", "call.ended":
			story = append(story, fmt.Sprint(event.Type, ": ", p["reason"]))
		}
	}
	if want := []string{
		"Front desk answers on webrtc",
		"Front desk → Billing: summary, 2 turns, 2 messages, summary " + summary,
		"Billing → Front desk: none, 2 turns, 4 messages, summary <nil>",
		"call.ended: caller_hangup",
	}; !slices.Equal(story, want) {
		t.Errorf("Redis holds\n%q\nwant\n%q", story, want)
	}
	if shown := strings.Join(page.texts(".silence strong"), ""); strings.ReplaceAll(shown, ",", "") != strings.Join(silences, "") {
		t.Errorf("the cards show silences of %q, and Redis holds %q", shown, silences)
	}
}

func testTypedMarkup(t *testing.T, rig browserRig) {
	const markup = `<img src="x" onerror="document.title='run'"> <b>&amp;</b>`
	engine := rig.serve(t)
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url)
	page.click("#call")
	page.waitForText(".caution", "not allowed to use the microphone")
	page.waitForText("#suggestion", example.Lines()[0].Text)
	page.do(chromedp.SendKeys(chromedp.ID("turn"), markup+kb.Enter))
	page.waitForText(".crossed", markup)
	page.wantTexts(".from-caller .words", markup)
	page.wantTexts(".timeline :is(img, b)")

	// The call goes on while the list finds it and opens it.
	sessionID := page.texts(".session")[0]
	page.click(`nav a[href="#/calls"]`)
	page.waitForText(".calls .live", "Live")
	page.do(chromedp.SendKeys(chromedp.CSS("[type=search]"), "bill"))
	page.waitForText(".calls footer", "1 found")
	page.do(chromedp.SendKeys(chromedp.CSS("[type=search]"), "x"))
	page.waitForText(".calls footer", "0 found")
	page.do(chromedp.SendKeys(chromedp.CSS("[type=search]"), kb.Backspace))
	page.waitForText(".calls footer", "1 found")
	page.click(".calls td a")
	page.waitFor(fmt.Sprintf("location.hash === %q", "#/calls/"+sessionID))
	page.waitForText("[aria-label=Conversation] .crossed", markup)

	// Both views learn of an ending that came from elsewhere.
	engine.request(http.MethodDelete, "/v1/calls/"+sessionID)
	page.waitForText("[aria-label=Conversation] .stage", "Ended through the API")
	page.waitFor(`document.body.dataset.call === "idle"`)

	page.do(chromedp.Reload())
	page.waitForText(".from-caller .words", markup)
	page.wantTexts(".timeline :is(img, b)")
}

func testSignIn(t *testing.T, rig browserRig) {
	engine := rig.serve(t, "--api-key", browserKey)
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url + "/#/team")
	page.do(chromedp.SendKeys(chromedp.ID("api-key"), "wrong"+kb.Enter))
	page.waitForText("dialog .problem", "no such key")
	page.wantTexts(".node")
	page.do(chromedp.Clear(chromedp.ID("api-key")), chromedp.SendKeys(chromedp.ID("api-key"), " "+browserKey+" "+kb.Enter))
	page.waitForText(".page .graph", "Deliveries")
	page.wantTexts(".page .node text", "Front desk", "Billing", "Deliveries")

	// The key outlives a reload, and goes with the call, its events and its turns.
	page.do(chromedp.Reload())
	page.click(`nav a[href="#/"]`)
	page.click("#call-typing")
	page.click("#suggestion")
	page.waitForText(".from-caller", example.Lines()[0].Text)

	page.click("#sign-out")
	page.do(chromedp.WaitVisible(chromedp.ID("api-key")))
}

func testCallButton(t *testing.T, rig browserRig) {
	routes := http.NewServeMux()
	site := httptest.NewServer(routes)
	t.Cleanup(site.Close)
	engine := rig.serve(t, "--api-key", browserKey, "--allow-origin", site.URL, "--max-calls", "1", "--twilio-auth-token", cardToken)
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", fmt.Sprintf("default-src 'self'; script-src %s; connect-src 'self' %[1]s", engine.url))
		_, _ = fmt.Fprintf(w, `<!doctype html><body><script src="%s/embed.js" data-ticket-url="/ticket" async></script>`, engine.url)
	})
	routes.Handle("POST /ticket", &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		const body = `{"userdata": {"name": "Sam"}}`
		r.Out.URL = &url.URL{Scheme: "http", Host: strings.TrimPrefix(engine.url, "http://"), Path: "/v1/tickets"}
		r.Out.Header = http.Header{"Authorization": {"Bearer " + browserKey}, "Content-Type": {"application/json"}}
		r.Out.Body, r.Out.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}})

	const (
		host   = `document.querySelector(".callengine-button")`
		button = chromedp.JSPath(host + `.shadowRoot.querySelector("button")`)
	)
	page := rig.openTab(t, allowMicrophone)
	page.open(site.URL)
	page.waitFor(host)
	page.record(host + `.shadowRoot.querySelector("audio")`)
	page.do(chromedp.Click(button))
	page.waitFor(host + `.dataset.state === "live"`)
	first := engine.liveCall()
	engine.waitForEvent(first, "message")
	if got := clipsIn(t, page.recording(), agentClips()); len(got) != 1 || !strings.HasPrefix(got[0], "Thanks for calling") {
		t.Errorf("the browser played %q, want the greeting", got)
	}
	var stored struct{ Userdata map[string]string }
	if err := json.Unmarshal(engine.request(http.MethodGet, "/v1/calls/"+first), &stored); err != nil || stored.Userdata["name"] != "Sam" {
		t.Errorf("the call has userdata %v, want the ticket's; error: %v", stored.Userdata, err)
	}
	page.do(chromedp.Click(button))
	engine.waitForEvent(first, "call.ended")

	// A caller who hangs up before the audio connects has hung up too.
	evaluate[bool](page, `(RTCPeerConnection.prototype.setRemoteDescription = () => new Promise(() => {})) && true`)
	page.do(chromedp.Click(button))
	early := engine.liveCall()
	page.do(chromedp.Click(button))
	engine.waitForEvent(early, "call.ended")
	evaluate[bool](page, `delete RTCPeerConnection.prototype.setRemoteDescription`)
	pollUntil(t, "two ended calls", func() bool { return len(engine.calls("status=ended")) == 2 })
	for _, call := range engine.calls("status=ended") {
		if call.Reason != "caller_hangup" {
			t.Errorf("a call that its caller hung up ended as %s", call.Reason)
		}
	}

	// A second call gets a ticket of its own, and the button sees the engine end it.
	page.do(chromedp.Click(button))
	page.waitFor(host + `.dataset.state === "live"`)
	engine.request(http.MethodDelete, "/v1/calls/"+engine.liveCall())
	page.waitFor(host + `.shadowRoot.querySelector("[role=status]").textContent === "Call ended"`)

	// A failure is put in a caller's words.
	pollUntil(t, "the calls to end", func() bool { return len(engine.calls("status=active")) == 0 })
	engine.dialByTwilio("+15550111")
	engine.liveCall()
	page.do(chromedp.Click(button))
	page.waitFor(host + `.shadowRoot.querySelector("[role=status]").textContent === "All lines are busy. Please try again in a moment."`)
	engine.process.kill()
	page.do(chromedp.Click(button))
	page.waitFor(host + `.shadowRoot.querySelector("[role=status]").textContent === "The call could not be placed. Please try again later."`)
}
