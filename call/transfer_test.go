package call_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// phone is one that a transfer has rung, or referred the caller to.
type phone struct {
	*calltest.Line
	carrier.Order
}

// deadTrunk is an address for which no server responds.
const deadTrunk = "tel:0"

func (p phone) Reached() bool { return p.To != deadTrunk }

// switchboard gives each order a line of its own.
type switchboard struct {
	call.Dialer
	rung chan phone
}

func (s *switchboard) DialOrder(order carrier.Order, _ audio.Format) call.Leg {
	p := phone{calltest.NewLine(audio.PCMA), order}
	s.rung <- p
	return p
}

type referredLine struct {
	*calltest.Line
	board *switchboard
}

func (l referredLine) ReferOrder(order carrier.Order) { l.board.rung <- phone{nil, order} }

// transferring runs a call whose agent has called a tool with those operations.
func transferring(t *testing.T, operations string, config calltest.Config, test func(r *calltest.Rig, next func() phone)) {
	board := &switchboard{}
	config.Team = pair(t, "", "userdata: {mobile: {sensitive: true}}", `A tools: [{name: human, parameters: {type: object, properties: {topic: {}}}, operations: [`+operations+`]}]`)
	config.Options.Dialer, config.DivertsCaller = board, true
	config.Leg = func(line *calltest.Line) call.Leg { return referredLine{line, board} }
	calltest.Run(t, config, func(r *calltest.Rig) {
		board.rung = make(chan phone, 8)
		var phones []phone
		r.Reply("A", do(scripted.Call("human", `{"topic":"tax"}`)))
		r.Speak("a person", 400*ms)
		test(r, func() phone {
			r.Until("a phone to ring", func() bool { return len(board.rung) > 0 })
			phones = append(phones, <-board.rung)
			return phones[len(phones)-1]
		})
		r.HangUp()
		if len(board.rung) > 0 || slices.ContainsFunc(phones, func(p phone) bool { return p.Line != nil && p.Closes() != 1 }) {
			t.Errorf("%d more phones rang, or one was not hung up once", len(board.rung))
		}
	})
}

func (p phone) answerWith(length time.Duration) {
	p.Signal(call.Connected)
	p.Play(tone.Make(audio.PCMA, tone.Max, length))
}

func TestAWarmTransferPassesOverAllThatIsNotAPerson(t *testing.T) {
	const operation = `{transfer: {to: ["tel:1", "tel:2", "tel:3", "tel:4", "tel:5"], accept: "1", ring_timeout: 5s, summary: "About {{args.topic}} form 1040", headers: {X-Topic: "{{args.topic}}", X-Long: "{{userdata.long}}"}}}`
	config := calltest.Config{Request: call.Request{Userdata: map[string]any{"long": strings.Repeat("a", carrier.MaxValue+1)}}}
	transferring(t, operation, config, func(r *calltest.Rig, next func() phone) {
		next().Signal(call.Busy)
		next()
		next().answerWith(10 * time.Second)
		wrongKey := next()
		wrongKey.answerWith(500 * ms)
		wrongKey.Press("2")
		person := next()
		person.answerWith(500 * ms)
		time.Sleep(4 * time.Second)
		if len(r.Events("call.transfer")) != 4 || person.Headers["X-Topic"] != "tax" || len(person.Headers) != 1 {
			t.Errorf("it was bridged before the key, or has other headers: %v", person.Headers)
		}
		person.Press("1")
		r.Speak("to the person", time.Second)
		time.Sleep(2 * time.Second)
		r.Expect("call.transfer", `{"to":"tel:1","outcome":"busy"}`, `{"outcome":"no_answer"}`, `{"outcome":"voicemail"}`, `{"outcome":"no_answer"}`, `{"to":"tel:5","mode":"warm","outcome":"connected"}`)
		if got, want := tones(person.Line), []int{tone.ForVoice("marin"), tone.FirstFree + 1}; !slices.Equal(got, want) || slices.Contains(tones(r.Line), tone.Max) {
			t.Errorf("the person heard the tones %v, want %v; the caller heard %v", got, want, tones(r.Line))
		}
		if !slices.ContainsFunc(r.Server.Records(), func(s scripted.Record) bool {
			return len(s.Items) == 1 && s.Items[0].Text == "About tax form 1040\nPress 1 to take the call."
		}) {
			t.Error("the briefing did not ask for the key")
		}
	})
}

func TestAWarmTransferTellsVoicemailFromAPersonWithNoKey(t *testing.T) {
	for name, test := range map[string]struct {
		speech  time.Duration
		beeps   bool
		outcome string
	}{
		"a long greeting": {10 * time.Second, false, "voicemail"}, "a short one": {1500 * ms, true, "voicemail"},
		"hello": {500 * ms, false, "connected"}, "a desk that answers at length": {4 * time.Second, false, "connected"},
	} {
		t.Run(name, func(t *testing.T) {
			transferring(t, `{transfer: {to: "tel:1", mode: warm}}`, calltest.Config{}, func(r *calltest.Rig, next func() phone) {
				p := next()
				if p.answerWith(test.speech); test.beeps {
					p.Play(append(tone.Make(audio.PCMA, tone.Silence, 300*ms), beep(audio.PCMA)...))
				}
				r.Await("call.transfer")
				r.Expect("call.transfer", `{"outcome":"`+test.outcome+`"}`)
				if test.outcome == "voicemail" {
					r.Rest()
					expectIn(r, "A's result", results(r, "A")[0], "voicemail")
					expectAnswered(r)
				}
			})
		})
	}
}

func TestATransferThatNoServerTakesHasFailed(t *testing.T) {
	transferring(t, `{transfer: {to: ["`+deadTrunk+`", "tel:1"], mode: warm, ring_timeout: 1s}}`, calltest.Config{}, func(r *calltest.Rig, next func() phone) {
		next()
		next()
		r.Rest()
		r.Expect("call.transfer", `{"outcome":"failed"}`, `{"outcome":"no_answer"}`)
	})
}

func TestAShortBriefingWaitsForAMailboxThatIsSlowToSpeak(t *testing.T) {
	transferring(t, `{transfer: {to: ["tel:1", "tel:2"], mode: warm, summary: A refund.}}`, calltest.Config{Recital: 600 * ms}, func(r *calltest.Rig, next func() phone) {
		mailbox := next()
		time.Sleep(3 * time.Second)
		mailbox.Signal(call.Connected)
		time.Sleep(1500 * ms)
		mailbox.Play(tone.Make(audio.PCMA, tone.Max, 10*time.Second))
		next().Signal(call.Connected)
		time.Sleep(2100 * ms)
		r.Expect("call.transfer", `{"outcome":"voicemail"}`, `{"to":"tel:2","outcome":"connected"}`)
	})
}

func TestAnAddressFromTheCallsValuesMustBeAllowed(t *testing.T) {
	config := calltest.Config{
		Options: call.Options{AllowDestinations: []string{"+1555"}}, Webhook: slowHook(0, `{"a":"+1900 555 0100","b":"x@pbx;maddr=y"}`),
		Request: call.Request{Userdata: map[string]any{"mobile": "+1 (555) 010-0177"}},
	}
	const operations = `{http: {url: "http://hooks/"}}, {transfer: {mode: warm, to: ["tel:{{result.a}}", "sip:{{result.b}}", "{{result.none}}", "{{userdata.mobile}}"]}}`
	transferring(t, operations, config, func(r *calltest.Rig, next func() phone) {
		p := next()
		p.Signal(call.Connected)
		r.Rest()
		r.Lines("the phone rung", []string{p.To}, "tel:+15550100177")
		r.Expect("call.transfer", `{"outcome":"failed"}`, `{"outcome":"failed"}`, `{"outcome":"failed"}`, `{"to":"+[masked]","outcome":"connected"}`)
	})
}

func TestARefusedREFERFallsBackToABridge(t *testing.T) {
	transferring(t, `{transfer: {to: ["tel:1", "tel:2", "tel:3"], headers: {User-to-User: "{{args.topic}}"}}}`, calltest.Config{}, func(r *calltest.Rig, next func() phone) {
		var tried []string
		for _, answer := range []call.SignalKind{call.Busy, call.ReferRefused, call.Declined, call.Connected} {
			p, way := next(), " rung "
			if p.Line == nil {
				p.Line, way = r.Line, " referred "
			}
			tried = append(tried, p.To+way+p.Headers["User-to-User"])
			p.Signal(answer)
		}
		time.Sleep(time.Second)
		r.Lines("tried", tried, "tel:1 referred tax", "tel:2 referred tax", "tel:2 rung tax", "tel:3 rung tax")
		r.Expect("call.transfer", `{"outcome":"busy"}`, `{"to":"tel:2","outcome":"declined"}`, `{"mode":"cold","outcome":"connected"}`)
	})
}

func TestALateAnswerToAREFERIsItsOutcome(t *testing.T) {
	for after, outcomes := range map[time.Duration][]string{
		10 * time.Second: {`{"outcome":"connected"}`}, 50 * time.Second: {`{"outcome":"no_answer"}`, `{"to":"tel:1","outcome":"connected"}`},
	} {
		transferring(t, `{transfer: {to: ["tel:1", "tel:2"], ring_timeout: 2s}}`, calltest.Config{}, func(r *calltest.Rig, next func() phone) {
			next()
			time.Sleep(after)
			r.Line.Signal(call.Referred)
			r.Await("call.ended")
			r.Expect("call.transfer", outcomes...)
			r.Expect("call.ended", `{"reason":"transferred"}`)
		})
	}
}

func TestAnOptionalRequestNeverStopsItsList(t *testing.T) {
	config := calltest.Config{Webhook: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }}
	const operations = `{http: {url: "http://hooks/", optional: true}}, {set: {userdata.status: "{{status}}"}}, {http: {url: "http://nowhere/"}, optional: true},
      {http: {url: "http://hooks/", headers: {X-Key: "{{env.CALLENGINE_NOT_SET}}"}, optional: true}}, {transfer: {to: "tel:1"}}`
	transferring(t, operations, config, func(r *calltest.Rig, next func() phone) {
		next()
		r.Expect("tool.called", `{"status":"ok"}`)
		r.Expect("userdata.updated", `{"values":{"status":502}}`)
	})
}
