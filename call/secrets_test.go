package call_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const secretsTeam = `
userdata: {ssn: {sensitive: true}, pin: {sensitive: true}, token: {sensitive: true}}
x-tools: &tools
  - {name: echo, parameters: {type: object, properties: {text: {}, pin: {}}},
     operations: [{http: {url: "http://hooks/?text={{args.text}}"}}, {set: {fields.note: "{{result.text}}"}}]}
  - {name: fail, parameters: {type: object, properties: {text: {}}}, operations: [{when: "int(args.text) > 0", set: {userdata.failed: false}}]}
agents:
  - name: A
    voice: marin
    instructions: The caller's number is {{userdata.ssn}}.
    gather: [{name: card, sensitive: true}, {name: note, required: false}]
    tools: *tools
    handoffs:
      - {name: B, description: b, context: summary, pass: [card, ssn, note, request], return: true}
      - {name: P, description: p, digit: "7"}
  - name: B
    voice: cedar
    instructions: "{{fields}}"
    gather: [card, note]
    tools: *tools
    handoffs: [{name: A, description: a, infer: [note]}, {name: P, description: p, context: summary}]
  - name: P
    voice: ash
    private: true
    gather: [note]
    tools: *tools
    handoffs: [{name: A, description: a, context: summary, digit: "9"}, {name: B, description: b}]
`

// The first three are learnt from userdata, a field and a tool's argument, and the last from a tool's result.
var planted = []string{"8305 7162 9483", "4417 5528 6639 1234", "7391 5064", "zebra crossing umbrella"}

// privateWord is said only to and by the private agent.
const privateWord = "confidential"

// blabber is a model that repeats secrets wherever it can.
func (d *dice) blabber(agent string, c scripted.Context) (scripted.Reply, bool) {
	secret := planted[d.roll(len(planted))]
	secret = []string{secret, strings.ReplaceAll(secret, " ", ""), strings.ReplaceAll(secret, " ", "-")}[d.roll(3)]
	if agent == "P" {
		secret += " " + privateWord
	}
	var reply scripted.Reply
	if len(c.Tools) == 0 || d.roll(3) > 0 {
		reply.Parts = append(reply.Parts, say("It is "+secret+" as you said", time.Second))
	}
	if len(c.Tools) > 0 && d.roll(2) == 1 {
		arguments := fmt.Sprintf(`{"text":%[1]q,"summary":%[1]q,"note":%[1]q,%[1]q:1}`, secret)
		reply.Parts = append(reply.Parts, scripted.Call(c.Tools[d.roll(len(c.Tools))].Name, arguments))
	}
	return reply, len(reply.Parts) > 0
}

func echoWebhook(w http.ResponseWriter, request *http.Request) {
	_, _ = fmt.Fprintf(w, `{"text":%q,"account":{"token":%q}}`, request.FormValue("text"), planted[3])
}

// soundTimes keeps when a recording was given sound.
type soundTimes struct {
	mu    sync.Mutex
	times []time.Time
}

func (s *soundTimes) Record(string, audio.Format) call.Recording {
	s.times = nil
	return s
}

func (s *soundTimes) Close() {}

func (s *soundTimes) Write(fromCaller, toCaller []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fromCaller != nil || toCaller != nil {
		s.times = append(s.times, time.Now())
	}
}

func (s *soundTimes) expectNoneWith(r *calltest.Rig, agent string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	handoffs := r.Events("agent.handoff")
	for i, h := range handoffs {
		until := time.Now()
		if i+1 < len(handoffs) {
			until = handoffs[i+1].Time.Add(-audio.FrameDuration)
		}
		during := func(at time.Time) bool { return at.After(h.Time) && at.Before(until) }
		if h.Text("to_name") == agent && slices.ContainsFunc(s.times, during) {
			r.T.Errorf("the stretch with %s from %v is in the recording", agent, h.Time)
		}
	}
}

func TestRandomCallsLeakNoSecret(t *testing.T) {
	team := calltest.Team(t, secretsTeam)
	for seed := range *randomCalls / 10 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d, recorded := &dice{rand: rand.New(rand.NewPCG(uint64(seed), 1))}, &soundTimes{}
			config := calltest.Config{
				Team: team, Profile: scripted.Standard, Script: d.blabber, Webhook: echoWebhook, DivertsCaller: true,
				Request: call.Request{Userdata: map[string]any{"ssn": planted[0]}}, Options: call.Options{Recorder: recorded, StateKey: "key"},
			}
			play := func(r *calltest.Rig) {
				for range 2 + d.roll(4) {
					time.Sleep(d.upTo(2 * time.Second))
					d.disturb(r)
					expectNoSecret(r)
				}
				recorded.expectNoneWith(r, "P")
			}
			failOver(t, config, func(r *calltest.Rig) {
				r.Reply("A", do(scripted.Call("save_fields", `{"card":"`+planted[1]+`"}`), scripted.Call("echo", `{"pin":"`+planted[2]+`"}`)))
				r.Speak("my card is "+planted[1], 400*ms)
				r.Until("the secrets to be known", func() bool { return len(r.Events("tool.called")) >= 2 })
				play(r)
			}, func(r *calltest.Rig) {
				play(r)
				r.HangUp()
				expectNoSecret(r)
			})
		})
	}
}

func (d *dice) disturb(r *calltest.Rig) {
	secret := planted[d.roll(len(planted))]
	switch d.roll(6) {
	case 1:
		_ = r.Call.Say("I said " + secret) // refused if the call has ended, as are the next
	case 2:
		_ = r.Call.Handoff(call.HandoffRequest{Name: []string{"A", "B", "P"}[d.roll(3)], Context: "summary", Summary: "Has " + secret})
	case 3:
		r.Line.Press([]string{"7", "9", "73915064#"}[d.roll(3)])
	default:
		r.Speak("I said "+secret, 900*ms)
	}
}

// expectNoSecret looks for any group of any secret, in all but the userdata that holds one by design.
func expectNoSecret(r *calltest.Rig) {
	r.T.Helper()
	// These are random, and may hold any digits.
	noise := regexp.MustCompile(`"(sealed|handoff_id|session_id)":"[^"]*"|"ssn":"` + planted[0] + `"}(,(null|\{))`)
	all := noise.ReplaceAllString(r.Dump()+r.Log(), "$2")
	for _, part := range append(strings.Fields(strings.Join(planted[:3], " ")), "zebra", privateWord) {
		if at := strings.Index(all, part); at >= 0 {
			r.T.Fatalf("%q was stored or logged: %s", part, all[max(at-200, 0):min(at+50, len(all))])
		}
	}
}

func TestANumberThatIsCutShortIsMasked(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "userdata: {card: {sensitive: true}}"), Request: call.Request{Userdata: map[string]any{"card": "4417552866391234"}}}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("It is 4417 5528 6639 1234", 4*time.Second)))
		r.Speak("my card?", 400*ms)
		r.Hears("A", 2600*ms)
		r.Ask("stop there")
		r.Lines("the record", r.Transcript(), "caller: my card?", "A: It is [masked]—", "caller: stop there", "A: …")
	})
}

func TestSecretsOutliveTheirNode(t *testing.T) {
	team := pair(t, "", "A gather: [{name: card, sensitive: true}]", "A instructions: Card <{{fields.card}}>.")
	for key, known := range map[string]string{"the same": card, "another": ""} {
		config := calltest.Config{Team: team, Options: call.Options{StateKey: "the same"}}
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Reply("A", save(`{"card":"`+card+`"}`))
			r.Ask("my card")
			expectNowhere(r, card)
			config.Resume, _ = r.Fork()
		})
		config.Options.StateKey = key
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Rest()
			r.Ask("again, it is " + card)
			expectNowhere(r, card)
			expectIn(r, "the instructions, with "+key+" key", r.Knew("A").Instructions, "Card <"+known+">")
		})
	}
}

func TestADigitThatLeavesAPrivateAgentIsMasked(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, `digit: "4"`, "A private: true")}, func(r *calltest.Rig) {
		r.Rest()
		r.Line.Press("4")
		r.Rest()
		r.Expect("dtmf", `{"digits":"[masked]"}`)
		r.Expect("agent.handoff", `{"to_name":"B"}`)
	})
}

func TestAnAgentKnowsThatAPrivateOneHasDealtWithTheRequest(t *testing.T) {
	for _, edge := range []string{"context: transcript", "context: transcript, return: true", "context: none, recent_turns: 1"} {
		calltest.Run(t, calltest.Config{Team: pair(t, edge, "B private: true"), DivertsCaller: true}, func(r *calltest.Rig) {
			r.Reply("A", do(toB))
			r.Ask("I want to pay")
			r.Reply("B", do(toA))
			r.Ask("secret")
			a := r.Knew("A")
			r.Lines("A's history", calltest.Items(a), "user: I want to pay", "system: Here the call went to B, who dealt with this in private.")
			if expectIn(r, "A's instructions", a.Instructions, "went to B, who has dealt with it"); strings.Contains(a.Instructions, "go straight to") {
				t.Errorf("A is told to take the request up: %s", a.Instructions)
			}
		})
	}
}

func TestLostSecretsStayMaskedOnEveryLaterNode(t *testing.T) {
	team := pair(t, "", "A gather: [{name: card, sensitive: true}]")
	losses := map[string]func(*calltest.Config){
		"another key": func(config *calltest.Config) { config.Options.StateKey = "another" },
		"a release that sealed nothing": func(config *calltest.Config) {
			_, stored := config.Resume.Fork()
			config.Resume.SetState(regexp.MustCompile(`,"sealed":"[^"]*"`).ReplaceAll(stored.State, nil))
		},
	}
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			config := calltest.Config{Team: team}
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Reply("A", save(`{"card":"`+card+`"}`))
				r.Ask("my card")
				config.Resume, _ = r.Fork()
			})
			lose(&config)
			for range 2 {
				calltest.Run(t, config, func(r *calltest.Rig) {
					r.Rest()
					r.Ask("again, it is " + card)
					config.Resume, _ = r.Fork()
					r.HangUp()
					expectNowhere(r, card)
				})
			}
		})
	}
}

func TestANumberThatIsSaidSlowlyWaitsToBeMasked(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "A gather: [{name: pin, sensitive: true}]")}, func(r *calltest.Rig) {
		r.Ask("7... 3... 9... 1")
		r.RestFor(8 * time.Second)
		r.Reply("A", save(`{"pin":"7391"}`))
		r.Ask("Yes, that is right.")
		r.HangUp()
		expectNowhere(r, "7... 3")
	})
}

func TestWhatIsMaskedIsNotTakenForASecret(t *testing.T) {
	team := pair(t, "", "userdata: {pin: {sensitive: true}}", `B instructions: "{{userdata}}"`)
	calltest.Run(t, calltest.Config{Team: team, Request: call.Request{Userdata: map[string]any{"pin": "7391"}}}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Ask("B, please")
		r.Expect("agent.handoff", `{"inserted":{"userdata":{"pin":"[masked]"}}}`)
	})
}

func TestAToolThatAPrivateAgentMakesUpIsNotNamed(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "A private: true")}, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("file_"+privateWord, "{}")))
		r.Ask("hello")
		r.Expect("tool.called", `{"name":"[masked]","status":"error"}`)
		expectNowhere(r, privateWord)
	})
}
