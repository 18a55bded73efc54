package call_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/calltest/providers"
)

var randomCalls = flag.Int("calls", 240, "how many random calls to run with each detector on OpenAI; the other providers get a third as many")

const randomTeam = `
models:
  main: {provider: openai, fallback: spare}
  spare: {provider: openai}
limits: {handoff_timeout: 3s}
x-tools: &tools
  - {name: look, operations: [{http: {url: "http://hooks/{{system_vars.agent}}?wait={{args.wait}}"}}, {set: {userdata.seen: true}}],
     parameters: {type: object, properties: {wait: {type: integer}, mark: {type: string}}}}
  - {name: route, operations: [{handoff: {name: C, context: none, recent_turns: 1}}]}
agents:
  - name: A
    model: main
    voice: marin
    greeting: Hello
    tools: *tools
    handoffs:
      - {name: B, description: b, context: summary, message: One moment}
      - {name: C, description: c, return: true}
  - name: B
    model: main
    voice: cedar
    tools: *tools
    handoffs:
      - {name: A, description: a, context: none, recent_turns: 2}
      - {name: C, description: c, context: none, when: userdata.seen}
  - name: C
    model: spare
    voice: ash
    handoffs:
      - {name: B, description: b}
`

// dice is a seeded source that the test and the model's sessions share.
type dice struct {
	mu      sync.Mutex
	rand    *rand.Rand
	replies atomic.Int32
	tardy   atomic.Bool // some text may come after the floor has stopped waiting for it
	calm    bool        // from now on nothing goes wrong
}

func (d *dice) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.calm {
		return 0
	}
	return d.rand.IntN(n)
}

func (d *dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.roll(int(limit/ms))) * ms
}

func (d *dice) calmDown() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calm = true
}

func (d *dice) reply(agent string, c scripted.Context) (scripted.Reply, bool) {
	var reply scripted.Reply
	if len(c.Tools) == 0 { // its configuration was refused
		return reply, false
	}
	serial := fmt.Sprintf("reply-%d.", d.replies.Add(1))
	for range d.roll(4) {
		switch tool := c.Tools[d.roll(len(c.Tools))].Name; {
		case d.roll(3) == 0:
			reply.Parts = append(reply.Parts, say(fmt.Sprintf("%s are some words to say", serial), 100*ms+d.upTo(900*ms)))
		case tool == "look":
			reply.Parts = append(reply.Parts, scripted.Call(tool, fmt.Sprintf(`{"wait":%d,"mark":%q,"of":%q}`, d.roll(900), calltest.ToolMark(agent), serial)))
		default:
			reply.Parts = append(reply.Parts, scripted.Call(tool, []string{`{"summary":"` + serial + `"}`, `{}`, `{"summ`}[d.roll(3)]))
		}
	}
	if d.roll(12) == 1 {
		reply.Outcome = []scripted.Outcome{scripted.Failed, scripted.Incomplete, scripted.TextOnly, scripted.Drop}[d.roll(4)]
	}
	return reply, len(reply.Parts) > 0
}

func (d *dice) faults(string, int, scripted.Context) scripted.Faults {
	switch d.roll(24) {
	case 1:
		return scripted.Faults{RefuseUpdate: true}
	case 2:
		return scripted.Faults{DropAtItem: 1}
	case 3:
		return scripted.Faults{ConfirmDelay: d.upTo(2 * time.Second)}
	case 4:
		return scripted.Faults{DropAfter: ms + d.upTo(time.Second)}
	case 5:
		delay := d.upTo(2 * time.Second)
		d.tardy.CompareAndSwap(false, delay > 1400*ms)
		return scripted.Faults{TranscriptionDelay: delay}
	}
	return scripted.Faults{}
}

func slowWebhook(w http.ResponseWriter, request *http.Request) {
	wait, _ := time.ParseDuration(request.FormValue("wait") + "ms")
	time.Sleep(wait)
	_, _ = fmt.Fprintf(w, `{"mark":%q}`, calltest.ToolMark(request.URL.Path[1:]))
}

func TestRandomCallsKeepEveryPromise(t *testing.T) {
	team := calltest.Team(t, randomTeam)
	for _, provider := range providersInThisRun() {
		count := *randomCalls
		if provider != "openai" {
			count /= 3
		}
		for seed := range count {
			t.Run(fmt.Sprint(provider, "/seed ", seed), func(t *testing.T) {
				d := &dice{rand: rand.New(rand.NewPCG(uint64(seed), 0))}
				config := calltest.Config{
					Team: team, Profile: []scripted.Profile{scripted.Zero, scripted.Standard, scripted.Field}[d.roll(3)],
					Script: d.reply, Faults: d.faults, Webhook: slowWebhook, Prompts: true,
				}
				calltest.Run(t, providers.On(provider, config), func(r *calltest.Rig) {
					paused := randomCall(r, d, provider)
					r.HangUp()
					expectNoTraceOfDroppedReplies(r, paused)
				})
			})
		}
	}
}

// randomCall returns the turns that had a pause in them, as their two halves.
func randomCall(r *calltest.Rig, d *dice, provider string) (paused [][2]string) {
	var said []string
	least := 100 * ms
	if provider == "gemini" {
		least = shortestTurn[provider]
	}
	for step := range 1 + d.roll(5) {
		time.Sleep(d.upTo(1500 * ms))
		agent, words := []string{"A", "B", "C"}[d.roll(3)], fmt.Sprintf("turn-%c.", 'p'+step)
		switch d.roll(11) {
		case 1:
			if r.Call.Say(words) == nil {
				said = append(said, words)
			}
		case 2:
			_ = r.Call.Handoff(call.HandoffRequest{Name: agent}) // often refused, which is fine
		case 3:
			r.Drop(agent)
		case 4:
			r.Speak("", 60*ms+d.upTo(200*ms)) // a cough
		case 5:
			r.Speak("okay", 100*ms+d.upTo(400*ms))
		case 6: // a pause long enough for a reply to be asked for, and too short to end the turn
			r.Speak(words, least+d.upTo(500*ms))
			r.Pause(220*ms + d.upTo(240*ms))
			r.Speak("more-"+words[5:], 100*ms+d.upTo(900*ms))
			said, paused = append(said, words, "more-"+words[5:]), append(paused, [2]string{words, "more-" + words[5:]})
		default:
			r.Speak(words, least+d.upTo(500*ms))
			said = append(said, words)
		}
	}
	if d.roll(3) == 1 {
		time.Sleep(d.upTo(1500 * ms))
		return paused // and so hang up, whatever is going on
	}
	time.Sleep(d.upTo(1500 * ms))
	d.calmDown()
	r.Until("the caller to finish", func() bool { return !r.Line.Speaking() })
	r.RestFor(3500 * ms)
	if filled := r.Line.Filled(); len(filled) > 0 && time.Since(filled[len(filled)-1]) < time.Second { // a long reply is still being written
		r.RestFor(3500 * ms)
	}
	if ended := r.Events("call.ended"); len(ended) > 0 {
		r.Expect("call.ended", `{"reason":"model_error"}`)
		return paused
	}
	if provider == "openai" {
		r.CheckResults()
	}
	expectNothingGarbled(r)
	if len(said) > 0 {
		expectAnswered(r)
	}
	transcript := strings.Join(r.Transcript(), "\n")
	for _, words := range said {
		if sound := r.Said(words); d.tardy.Load() && !sound.End.IsZero() && sound.End.Sub(sound.Start) < 300*ms && !strings.Contains(transcript, words) {
			continue // with no text, so short a sound over the agent is taken for noise
		}
		// A turn whose session was lost before its text came may stay untranscribed.
		if count := strings.Count(transcript, words); count > 1 || count == 0 && !strings.Contains(transcript, "[untranscribed]") {
			r.T.Errorf("%q is in the record %d times", words, count)
		}
		if !slices.ContainsFunc(r.Asked(), func(a calltest.Asked) bool { return !a.Dropped && a.Mentions(words) }) && len(r.Events("agent.handoff", "model.error")) == 0 {
			r.T.Errorf("no model was asked about %q", words)
		}
	}
	return paused
}

var replySerial = regexp.MustCompile(`reply-\d+\.`)

// expectNoTraceOfDroppedReplies checks that a reply which was taken back, or which
// answered half a turn, is in no event, as it would be had it been played or run,
// and that no model knew of it later.
func expectNoTraceOfDroppedReplies(r *calltest.Rig, paused [][2]string) {
	all := r.Asked()
	for _, asked := range all {
		serial := replySerial.FindString(fmt.Sprint(asked.Reply.Parts))
		early := r.EngineTurns() && slices.ContainsFunc(paused, func(halves [2]string) bool {
			return strings.HasSuffix(asked.Last().Text, halves[0]) && asked.At.After(r.Said(halves[0]).End) && asked.At.Before(r.Said(halves[1]).Start)
		})
		if serial != "" && (asked.Dropped || early) &&
			(strings.Contains(r.Dump(), serial) || slices.ContainsFunc(all, func(later calltest.Asked) bool { return later.Mentions(serial) })) {
			r.T.Errorf("%s was asked for too early, and has left a trace", serial)
		}
	}
	for _, halves := range paused {
		from, to := r.Said(halves[0]).End, r.Said(halves[1]).End.Add(400*ms)
		for _, sound := range r.Line.Heard() {
			if r.EngineTurns() && r.Speaker(sound.Tone) != "?" && sound.End.After(from) && sound.Start.Before(to) {
				r.T.Errorf("%s spoke in the middle of %q", r.Speaker(sound.Tone), halves)
			}
		}
	}
}
