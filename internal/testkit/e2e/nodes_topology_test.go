//go:build unix && topology

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sim/caller"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// TestNodesAtLength takes minutes, and logs what it measures: go test -tags topology -v
func TestNodesAtLength(t *testing.T) {
	program := engineProgram(t)
	for name, test := range map[string]func(*testing.T, string){
		"killed in mid-handoff":  testKilledInMidHandoff,
		"paused under a browser": testPausedUnderABrowser,
		"call button":            testCallButtonRejoins,
		"nobody rejoins":         testNobodyRejoins,
		"a caller vanishes":      testCallerVanishes,
		"Redis stopped":          testRedisStopped,
		"Sentinel failover":      testSentinelFailover,
		"rolling restart":        testRollingRestart,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, program)
		})
	}
}

func testKilledInMidHandoff(t *testing.T, program string) {
	p := newPair(t, program)
	page, id := p.callFromConsole()
	p.brief(id)
	p.say(id, "billing, slowly")
	p.waitForEvent(id, "handoff")

	took := page.awaitRejoin(func() { p.first.signal(syscall.SIGKILL) })
	back := time.Now()
	page.waitFor(`document.querySelector(".stage").dataset.speaking === "agent"`)
	t.Logf("the agent was heard, unprompted, %s after the kill", (took + time.Since(back)).Round(time.Millisecond))
	p.ask(id, "are you there", deskKnows)
	p.ask(id, "billing", billingKnows)
	p.wantStory(id, "agent.handoff_failed, call.resumed, Billing")
}

// The page's event stream is left hanging on the paused node, and so is its first try to rejoin.
func testPausedUnderABrowser(t *testing.T, program string) {
	p := newPair(t, program)
	page, id := p.callFromConsole()
	p.brief(id)
	p.ask(id, "billing", billingKnows)

	page.awaitRejoin(func() {
		p.route(p.first)
		p.first.signal(syscall.SIGSTOP)
		page.waitForText(".stage", "Reconnecting")
		time.Sleep(500 * time.Millisecond)
		p.route(p.second)
	})
	page.waitForText(".timeline", "Taken on by node")
	p.first.signal(syscall.SIGCONT)
	pollUntil(t, "the paused node to drop the call", func() bool { return strings.Contains(p.first.log(), `"node_lost"`) })
	p.wantWhole(id)
	page.waitForText(".timeline", deskKnows)
	page.waitFor(`document.body.dataset.call === "live"`)
}

func testCallButtonRejoins(t *testing.T, program string) {
	routes := http.NewServeMux()
	site := httptest.NewServer(routes)
	t.Cleanup(site.Close)
	p := newPair(t, program, "--allow-origin", site.URL, "--ice-servers", "stun:127.0.0.1:"+silentUDPPort(t))
	ticket := p.ticket()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><body><script src="%s/embed.js" data-ticket-url="/ticket" async></script>`, p.url)
	})
	routes.HandleFunc("POST /ticket", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, `{"ticket": %q}`, ticket) })

	const host = `document.querySelector(".callengine-button")`
	page := browserRig{chromium: findChromium(t)}.openTab(t, allowMicrophone)
	page.open(site.URL)
	page.waitFor(host)
	page.record(host + `.shadowRoot.querySelector("audio")`)
	page.do(chromedp.Click(chromedp.JSPath(host + `.shadowRoot.querySelector("button")`)))
	page.waitFor(host + `.dataset.state === "live"`)
	id := p.liveCall()
	p.brief(id)
	p.ask(id, "billing", billingKnows)

	page.awaitRejoin(func() { p.first.signal(syscall.SIGKILL) })
	page.waitFor(`peer.getConfiguration().iceServers.length === 1`)
	p.wantWhole(id)
	p.request(http.MethodDelete, "/v1/calls/"+id)
	page.waitFor(host + `.shadowRoot.querySelector("[role=status]").textContent === "Call ended"`)
}

// silentUDPPort stands for a STUN server that never answers, which is the slowest kind.
func silentUDPPort(t *testing.T) string {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return fmt.Sprint(socket.LocalAddr().(*net.UDPAddr).Port)
}

func testNobodyRejoins(t *testing.T, program string) {
	p := newPair(t, program)
	line := p.dial(caller.Config{})
	p.brief(line.ID())
	killed := time.Now()
	p.first.signal(syscall.SIGKILL)
	p.waitForEvent(line.ID(), "call.ended")
	t.Logf("ended %s after the kill", time.Since(killed).Round(time.Millisecond))
	p.wantStory(line.ID(), "node_lost")
}

func testCallerVanishes(t *testing.T, program string) {
	p := newPair(t, program)
	line := p.dial(caller.Config{})
	p.brief(line.ID())
	gone := time.Now()
	line.Vanish()
	p.waitForEvent(line.ID(), "call.ended")
	p.wantStory(line.ID(), "connection_lost")
	took := time.Since(gone).Round(time.Millisecond)
	if t.Logf("ended %s after the caller vanished", took); took < 14*time.Second {
		t.Error("the line was not given its 15 s")
	}
}

// listener is a caller who notes the longest wait for a packet, and each time that an agent speaks.
type listener struct {
	*caller.Call
	holder     *fleetNode
	longestGap atomic.Int64 // ns
	replies    atomic.Int64
}

func (l *listener) config() caller.Config {
	var last, lastSound time.Time
	return caller.Config{Rejoin: true, Codec: media.PCMU, OnFrame: func(at time.Time, _ *rtp.Header, frame []byte) {
		if !last.IsZero() {
			l.longestGap.Store(max(l.longestGap.Load(), int64(at.Sub(last))))
		}
		if last = at; audio.PCMU.Loud(frame) {
			if at.Sub(lastSound) > time.Second {
				l.replies.Add(1)
			}
			lastSound = at
		}
	}}
}

// crowd is 30 calls on a pair of nodes.
type crowd []*listener

func (p pair) gather() (c crowd) {
	for i := range 30 {
		l := &listener{holder: []*fleetNode{p.first, p.second}[i%2]}
		p.route(l.holder)
		l.Call, c = p.dial(l.config()), append(c, l)
	}
	for _, l := range c {
		p.waitForEvent(l.ID(), "message")
	}
	time.Sleep(2 * time.Second) // a listener tells replies apart by the quiet between them
	return c
}

// shuttle hands every call to Billing and back, rounds times in 10 s each. The
// turns go straight to each call's node, which needs no Redis.
func (p pair) shuttle(c crowd, rounds int) {
	for range rounds {
		for _, text := range []string{"billing", "go back"} {
			next, before := time.Now().Add(5*time.Second), make([]int64, len(c))
			for i, l := range c {
				before[i] = l.replies.Load()
				p.route(l.holder)
				p.say(l.ID(), text)
			}
			for i, l := range c {
				pollUntil(p.t, "the next agent to be heard", func() bool { return l.replies.Load() > before[i] })
			}
			time.Sleep(max(time.Until(next), 2*time.Second))
		}
	}
}

// longestGap is that of any call since it was last asked for.
func (c crowd) longestGap() (longest time.Duration) {
	for _, l := range c {
		longest = max(longest, time.Duration(l.longestGap.Swap(0)))
	}
	return longest.Round(time.Millisecond)
}

// endure runs a round in peace and three after harm, and returns the story that each call should then have.
func (p pair) endure(c crowd, harm, mend func()) string {
	c.longestGap()
	p.shuttle(c, 1)
	before := c.longestGap()
	harm()
	p.shuttle(c, 3)
	mend()
	p.shuttle(c, 1)
	p.t.Logf("the longest wait for a packet on any call: %s before, %s from then on", before, c.longestGap())
	for _, l := range c {
		if l.Err() != nil {
			p.t.Errorf("a call was dropped: %v", l.Err())
		}
		l.Close()
	}
	for _, n := range []*fleetNode{p.first, p.second} {
		p.route(n)
		if metrics := string(p.request(http.MethodGet, "/metrics")); !strings.Contains(metrics, `callengine_handoffs_total{outcome="completed"} 150`) {
			p.t.Errorf("a node did not complete its 150 handoffs:\n%s", metrics)
		}
	}
	return strings.Repeat("Billing, Desk, ", 5) + "caller_hangup"
}

func testRedisStopped(t *testing.T, program string) {
	store := redistest.Start(t)
	f := newFleet(t, program, store)
	p := pair{f, f.startNode(), f.startNode()}
	c := p.gather()
	story := p.endure(c, store.Stop, store.Restart)
	for _, l := range c {
		p.waitForEvent(l.ID(), "call.ended")
		p.wantStory(l.ID(), story)
	}
}

func testSentinelFailover(t *testing.T, program string) {
	ctx, master := t.Context(), redistest.Start(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(master.Addr)
	replica, sentinel := redistest.Start(t, "--replicaof", host, port), redistest.Start(t, "--sentinel")
	sentinels, replicas := sentinel.Client(), replica.Client()
	pollUntil(t, "the replica to be in step", func() bool {
		return strings.Contains(replicas.Info(ctx, "replication").Val(), "master_link_status:up")
	})
	if err := sentinels.Do(ctx, "SENTINEL", "MONITOR", "main", host, port, 1).Err(); err != nil {
		t.Fatal(err)
	}
	f := newFleet(t, program, replica, "--redis", "redis+sentinel://"+sentinel.Addr+"?master_name=main")
	p := pair{f, f.startNode(), f.startNode()}
	c := p.gather()

	p.endure(c, func() {
		pollUntil(t, "Sentinel to start a failover", func() bool { return sentinels.Do(ctx, "SENTINEL", "FAILOVER", "main").Err() == nil })
	}, func() {
		if !strings.Contains(replicas.Info(ctx, "replication").Val(), "role:master") {
			t.Error("the replica was not promoted")
		}
	})
	// What the old master took after the promotion has been written again.
	stored, written := 0, 0
	for _, l := range c {
		p.waitForEvent(l.ID(), "call.ended")
		events := p.events(l.ID())
		for i, event := range events[1:] {
			if event.Seq <= events[i].Seq || event.Type == "call.resumed" || event.Payload["reason"] == "node_lost" {
				t.Errorf("after seq %d came %+v", events[i].Seq, event)
			}
		}
		stored, written = stored+len(events), written+events[len(events)-1].Seq
	}
	if stored != written {
		t.Errorf("the failover lost %d of %d events", written-stored, written)
	}
}

// Ten callers place one call after another, while each node in turn is replaced.
func testRollingRestart(t *testing.T, program string) {
	p := newPair(t, program)
	nodes := []*fleetNode{p.first, p.second}
	p.route(nodes...)
	var callers sync.WaitGroup
	var stop atomic.Bool
	var placed, refused atomic.Int64
	for range 10 {
		callers.Go(func() {
			for !stop.Load() && !t.Failed() {
				err := p.shortCall()
				if problem, ok := errors.AsType[*caller.Problem](err); ok && problem.Status == http.StatusServiceUnavailable {
					refused.Add(1)
					time.Sleep(200 * time.Millisecond)
				} else if placed.Add(1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	defer callers.Wait()
	defer stop.Store(true)
	for i, old := range nodes {
		so := placed.Load()
		pollUntil(t, "more calls", func() bool { return placed.Load() >= so+15 })
		old.signal(syscall.SIGTERM)
		time.Sleep(500 * time.Millisecond) // until the balancer's next look at /readyz
		p.route(nodes[1-i])
		<-old.exited
		if !strings.Contains(old.log(), "waiting for calls to end") {
			t.Error("the node had no calls to drain")
		}
		nodes[i] = p.startNode()
		p.route(nodes...)
	}
	stop.Store(true)
	callers.Wait()

	var list struct {
		Calls []struct {
			SessionID string `json:"session_id"`
		}
	}
	if err := json.Unmarshal(p.request(http.MethodGet, "/v1/calls?limit=1000"), &list); err != nil || len(list.Calls) != int(placed.Load()) {
		t.Errorf("%d of %d calls are listed; error: %v", len(list.Calls), placed.Load(), err)
	}
	for _, c := range list.Calls {
		p.waitForEvent(c.SessionID, "call.ended")
		p.wantStory(c.SessionID, "Billing, caller_hangup")
	}
	t.Logf("%d calls, and %d tries that a draining node refused", placed.Load(), refused.Load())
}

// shortCall hears the greeting, asks for Billing, hears that, and hangs up.
func (p pair) shortCall() error {
	l := new(listener)
	config := l.config()
	config.Server, config.APIKey = p.url, browserKey
	line, err := caller.Dial(p.t.Context(), config)
	if err != nil {
		return err
	}
	defer line.Close()
	hear := func(replies int64) error {
		for deadline := time.Now().Add(browserPatience); l.replies.Load() < replies; time.Sleep(50 * time.Millisecond) {
			if line.Err() != nil || time.Now().After(deadline) {
				return fmt.Errorf("reply %d never came; the line: %v", replies, line.Err())
			}
		}
		time.Sleep(2 * time.Second)
		return line.Err()
	}
	if err := hear(1); err != nil {
		return err
	}
	if _, err := p.send(http.MethodPost, "/v1/calls/"+line.ID()+"/messages", `{"text": "billing"}`); err != nil {
		return err
	}
	return hear(2)
}
