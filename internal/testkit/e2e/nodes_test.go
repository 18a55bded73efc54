//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/line/rtc"
	"github.com/callengine/callengine/internal/sim/caller"
	"github.com/callengine/callengine/internal/testkit/redistest"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
)

const (
	deskKnows    = "Desk serves gold, heard of the kettle: true"
	billingKnows = "Billing serves gold, heard of the kettle: true"
)

// pair is a fleet of two, with all requests going to the first for now.
type pair struct {
	*fleet
	first, second *fleetNode
}

func newPair(t *testing.T, program string, flags ...string) pair {
	f := newFleet(t, program, redistest.Start(t), flags...)
	p := pair{f, f.startNode(), f.startNode()}
	f.route(p.first)
	return p
}

// brief gives a call some userdata and history.
func (p pair) brief(sessionID string) {
	p.t.Helper()
	p.must(http.MethodPatch, "/v1/calls/"+sessionID+"/userdata", `{"tier": "gold"}`)
	p.route(p.first, p.second)
	p.say(sessionID, "it is about my kettle")
	pollUntil(p.t, "an answer", func() bool {
		return strings.Contains(string(p.request(http.MethodGet, "/v1/calls/"+sessionID)), "kettle: true")
	})
}

// wantWhole checks that a resumed call has its agent, userdata, history and return stack.
func (p pair) wantWhole(sessionID string) {
	p.t.Helper()
	p.ask(sessionID, "are you there", billingKnows)
	p.ask(sessionID, "go back", deskKnows)
	p.wantStory(sessionID, "Billing, call.resumed, Desk")
}

func (f *fleet) dial(config caller.Config) *caller.Call {
	f.t.Helper()
	config.Server, config.APIKey, config.Codec = f.url, f.ticket(), media.PCMU
	line, err := caller.Dial(f.t.Context(), config)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(line.Close)
	return line
}

// TestNodes ends and pauses real processes under a call, with a scripted model.
func TestNodes(t *testing.T) {
	if testing.Short() {
		t.Skip("leases run out in real time")
	}
	program := engineProgram(t)
	for name, test := range map[string]func(*testing.T, string){
		"a browser outlives its node":       testBrowserOutlivesItsNode,
		"a Twilio call outlives its node":   testTwilioOutlivesItsNode,
		"a paused node wakes to do nothing": testPausedNodeDoesNothing,
		"a takeover keeps the version":      testTakeoverKeepsTheVersion,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, program)
		})
	}
}

// callFromConsole signs in and calls, and returns the page and the call's ID.
func (p pair) callFromConsole() (browserTab, string) {
	page := browserRig{chromium: findChromium(p.t)}.openTab(p.t, allowMicrophone)
	page.open(p.url)
	page.signIn()
	page.click("#call")
	page.waitFor(`document.body.dataset.call === "live"`)
	return page, p.liveCall()
}

func testBrowserOutlivesItsNode(t *testing.T, program string) {
	p := newPair(t, program)
	page, id := p.callFromConsole()
	p.brief(id)
	p.ask(id, "billing", billingKnows)

	page.awaitRejoin(func() { p.first.signal(syscall.SIGKILL) })
	p.say(id, "hello")
	page.waitFor(`document.querySelector(".stage").dataset.speaking === "agent"`)
	p.wantWhole(id)
	page.waitForText(".timeline", "Taken on by node")
	page.waitForText(".timeline", deskKnows)
	page.click("#call")
	page.waitForText(".timeline", "The caller hung up")
}

// One caller rejoins. The other's call is taken behind its back, so its line stays open to the paused node.
func testPausedNodeDoesNothing(t *testing.T, program string) {
	p := newPair(t, program)
	var frames atomic.Int64
	left := p.dial(caller.Config{OnFrame: func(time.Time, *rtp.Header, []byte) { frames.Add(1) }})
	line := p.dial(caller.Config{Rejoin: true})
	p.brief(line.ID())
	p.ask(line.ID(), "billing", billingKnows)

	p.first.signal(syscall.SIGSTOP)
	p.route(p.second)
	p.waitForEvent(line.ID(), "call.resumed")
	peer, offer, err := rtc.Offer(t.Context(), rtc.ClientConfig{Codec: media.PCMU, Loopback: true})
	if err != nil {
		t.Fatal(err)
	}
	defer peer.Close()
	body, _ := json.Marshal(map[string]string{"sdp": offer})
	p.must(http.MethodPost, "/v1/calls/"+left.ID()+"/rejoin", string(body))

	before := frames.Load()
	p.first.signal(syscall.SIGCONT)
	<-left.Done()
	if played := frames.Load() - before; played > 1 { // it may have stopped with a frame in hand
		t.Errorf("the node woke to play %d frames", played)
	}
	p.route(p.first, p.second)
	p.wantWhole(line.ID())
	if story := p.story(left.ID()); !strings.HasPrefix(story, "call.resumed") || strings.Contains(story, "node_lost") {
		t.Errorf("the other call went %q", story)
	}
}

// twilioLine plays a phone in real time, and counts the frames in which it hears sound.
func twilioLine(t *testing.T, account twiliotest.Account, stream twiliotest.Stream) (heard *atomic.Int64, ended <-chan struct{}) {
	heard, done := new(atomic.Int64), make(chan struct{})
	account.Hear = func(frame []byte) {
		if audio.PCMU.Loud(frame) {
			heard.Add(1)
		}
	}
	phone, err := account.Open(t.Context(), stream)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(done)
		for ticks := time.Tick(audio.FrameDuration); phone.Err() == nil; <-ticks {
			phone.Write(nil)
		}
	}()
	t.Cleanup(func() {
		phone.Close()
		<-done
	})
	return heard, done
}

func testTwilioOutlivesItsNode(t *testing.T, program string) {
	p := newPair(t, program)
	account := twiliotest.Account{Server: p.url, Token: fleetTwilioToken}
	stream, err := account.Ring(t.Context(), "+15550100", "+15550199")
	if err != nil {
		t.Fatal(err)
	}
	_, ended := twilioLine(t, account, stream)
	id := p.liveCall()
	p.brief(id)
	p.ask(id, "billing", billingKnows)

	killed := time.Now()
	p.first.signal(syscall.SIGKILL)
	<-ended
	<-p.first.exited
	if stream, err = account.Continue(t.Context(), stream); err != nil {
		t.Fatal(err)
	}
	heard, ended := twilioLine(t, account, stream)
	p.waitForEvent(id, "call.resumed")
	t.Logf("resumed %s after the kill", time.Since(killed).Round(time.Millisecond))
	p.wantWhole(id)
	if heard.Load() == 0 {
		t.Error("nothing was heard on the new stream")
	}

	p.request(http.MethodDelete, "/v1/calls/"+id)
	<-ended
	if _, err := account.Continue(t.Context(), stream); !errors.Is(err, twiliotest.ErrHungUp) {
		t.Errorf("after the end, the redirect gave %v", err)
	}
}

func (tab browserTab) signIn() {
	tab.t.Helper()
	tab.do(chromedp.SendKeys(chromedp.ID("api-key"), browserKey+kb.Enter))
}

// awaitRejoin does harm, and returns how long the page then takes to be live on a new connection.
func (tab browserTab) awaitRejoin(harm func()) time.Duration {
	tab.t.Helper()
	evaluate[bool](tab, `{
		const speaker = document.querySelector("audio") ?? document.querySelector(".callengine-button").shadowRoot.querySelector("audio");
		const old = speaker.srcObject.getAudioTracks()[0];
		window.rejoined = () => speaker.srcObject && speaker.srcObject.getAudioTracks()[0] !== old;
		true
	}`)
	began := time.Now()
	harm()
	tab.waitFor("rejoined()")
	took := time.Since(began).Round(time.Millisecond)
	tab.t.Logf("the page was live again after %s", took)
	return took
}
