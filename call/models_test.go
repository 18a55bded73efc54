package call_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/calltest/providers"
	"github.com/callengine/callengine/llm"
)

// spareOnCascade keeps the model named spare clear of the rig's rate limit.
func spareOnCascade(r *calltest.Rig, m *agents.Model, standard llm.Model) llm.Model {
	if m.Name == "spare" {
		return providers.AsNamed(r, &agents.Model{Provider: "cascade"}, standard)
	}
	return standard
}

func TestABusyModel(t *testing.T) {
	const withSpare = "models: {main: {provider: openai, fallback: spare}, spare: {provider: openai}}"
	for name, test := range map[string]struct {
		settings    []string
		limit, wait time.Duration // the wait may be two seconds more
		last        string
	}{
		"is waited for":          {nil, 7 * time.Second, 6500 * ms, "A: A answers BILLING"},
		"has a fallback":         {[]string{withSpare, "A model: main", "B model: main"}, time.Minute, 0, "A: A answers BILLING"},
		"is free before it said": {[]string{"limits: {model_wait: 4s}"}, 4 * time.Second, 3500 * ms, "A: A answers BILLING"},
		"outlasts model_wait":    {[]string{"limits: {model_wait: 6s}"}, time.Minute, 6 * time.Second, "A: …"},
	} {
		t.Run(name, func(t *testing.T) {
			calltest.Run(t, calltest.Config{Team: pair(t, "", test.settings...), Profile: scripted.Standard, Prompts: true, Model: spareOnCascade}, func(r *calltest.Rig) {
				r.Server.RateLimit(test.limit)
				r.Speak("billing", 400*ms)
				r.RestFor(10*time.Second - ms)
				r.Lines("the record", r.Transcript(), "caller: billing", test.last)
				expectBetween(r, "the wait", waitAfter(r, "billing"), test.wait, test.wait+2500*ms)
				expectBetween(r, "the longest silence", longestSilence(r.Line, r.Said("billing").End), 0, neverLong)
				if test.last == "A: …" {
					r.Expect("call.ended", `{"reason":"model_error"}`)
				}
				if asked := len(r.Replies("A")); asked > 2 {
					t.Errorf("the busy model was asked %d times", asked)
				}
			})
		})
	}
}

func TestAConnectionThatIsRefusedForAWhileIsWaitedFor(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "A greeting: Hello"), Prompts: true, Warm: -1, ConnectFaults: func(c scripted.Context) (f scripted.Faults) {
		if c.Session == 1 {
			f.Status, f.RetryAfter = http.StatusTooManyRequests, 7*time.Second
		}
		return f
	}}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Hears("A", calltest.AnswerLength)
		start := r.Events()[0].Time
		expectBetween(r, "the wait", r.Line.Heard()[0].Start.Sub(start), 7*time.Second, 9*time.Second)
		expectBetween(r, "the longest silence", longestSilence(r.Line, start), 0, neverLong)
	})
}

func TestAWaitThatNobodyNoticedDoesNotShortenTheNext(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "limits: {model_wait: 6s}"), Warm: -1, ConnectFaults: func(c scripted.Context) (f scripted.Faults) {
		if c.Session == 1 {
			f.Status, f.RetryAfter = http.StatusTooManyRequests, time.Second
		}
		return f
	}}
	calltest.Run(t, config, func(r *calltest.Rig) {
		time.Sleep(12 * time.Second)
		r.Server.RateLimit(3 * time.Second)
		r.Speak("billing", 400*ms)
		r.RestFor(4 * time.Second)
		r.Lines("the record", r.Transcript(), "caller: billing", "A: A answers BILLING")
	})
}

func TestAHandoffToABusyModel(t *testing.T) {
	const models = "models: {main: {provider: openai}, spare: {provider: openai}}"
	for limit, last := range map[time.Duration]string{8 * time.Second: "B: B answers BILLING", time.Minute: "A: Nobody is free"} {
		team := pair(t, "", models, "limits: {model_wait: 12s}", "A model: spare", "B model: main")
		calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard, Prompts: true, Model: spareOnCascade}, func(r *calltest.Rig) {
			r.Server.RateLimit(limit)
			r.Reply("A", do(toB), do(say("Nobody is free", 400*ms)))
			r.Speak("billing", 400*ms)
			r.Until("an answer", func() bool { return len(r.Transcript()) == 2 })
			r.Lines("the record", r.Transcript(), "caller: billing", last)
			expectBetween(r, "the wait", waitAfter(r, "billing"), 7*time.Second, 15*time.Second)
			expectBetween(r, "the longest silence", longestSilence(r.Line, r.Said("billing").End), 0, neverLong)
		})
	}
}

func TestFloorOfFiftyCallsOutlastsARateLimit(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "turns: {check_after: never}"), Profile: scripted.Standard, Prompts: true}, func(r *calltest.Rig) {
		lines := r.MoreCalls(50)
		time.Sleep(time.Second)
		r.Server.RateLimit(10 * time.Second)
		start := time.Now()
		for _, line := range lines {
			line.Play(tone.Make(audio.PCMU, tone.Max, 400*ms))
			time.Sleep(10 * ms)
		}
		time.Sleep(13 * time.Second)
		for _, line := range lines {
			if silence := longestSilence(line, start); len(line.Heard()) != 1 || line.Closes() > 0 || silence > neverLong {
				t.Errorf("a caller heard %v, and %v of silence", line.Heard(), silence)
			}
			line.Signal(call.HungUp)
		}
		var retries []time.Duration
		for _, asked := range r.Asked() {
			retries = append(retries, asked.At.Sub(start))
		}
		together := 0
		for i, at := range retries {
			later, _ := slices.BinarySearch(retries, at+100*ms)
			together = max(together, later-i)
		}
		refused := len(r.Replies("A")) - len(retries)
		t.Logf("%d were refused; asked again from %v to %v, at most %d in 100 ms", refused, retries[0], retries[len(retries)-1], together)
		if len(retries) != len(lines) || together > 20 || refused > 25 {
			t.Error("the calls did not spare the model")
		}
	})
}

func TestAFullContextLosesItsOldestTurnsAndCutsAResult(t *testing.T) {
	config := calltest.Config{
		Team: pair(t, "", lookup("")), Profile: scripted.Standard, Webhook: slowHook(0, `{"rows":"`+strings.Repeat("row ", 15_000)+`"}`),
		Script: func(_ string, c scripted.Context) (scripted.Reply, bool) {
			return scripted.Reply{Outcome: scripted.ContextFull}, len(strings.Join(calltest.Items(c), "")) > 3000
		},
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say(strings.Repeat("old ", 600), 400*ms)), do(look))
		r.Ask("the first thing")
		r.Ask("my order")
		r.Lines("the record", r.Transcript()[2:], "caller: my order", "A: A answers MY ORDER")
		r.Expect("tool.called", `{"status":"ok"}`)
		expectIn(r, "what the model knew", told(lastAsked(r)), "row row", "[cut: too long]")
		if lastAsked(r).Mentions("old old") {
			t.Error("the oldest turns were kept")
		}
	})
}

func TestAReplyThatIsCutShortIsTakenUpAndThenApologisedFor(t *testing.T) {
	cut := scripted.Reply{Parts: []scripted.Part{say("The dose is", 400*ms)}, Outcome: scripted.Incomplete, Reason: "content_filter"}
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", cut, cut, do(say("Sorry", 400*ms)))
		r.Ask("how much")
		r.Lines("the record", r.Transcript(), "caller: how much", "A: The …", "A: The …", "A: Sorry")
		r.Expect("model.error", `{}`, `{}`)
		expectIn(r, "the reason", r.Await("model.error").Text("reason"), "content_filter")
		expectIn(r, "the second request", told(r.Asked()[1]), "Go on from where it stopped")
		expectIn(r, "the third", told(r.Asked()[2]), "sorry that you cannot finish")
		r.Expect("model.reconnected")
	})
}

func TestAModelMaySayNothingButNotAboutAResult(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", lookup("")), Profile: scripted.Standard, Webhook: slowHook(0, `{}`)}, func(r *calltest.Rig) {
		r.Reply("A", do(), do(look), do(), do(say("It has shipped", 400*ms)))
		r.Ask("hold on while I find it")
		r.Ask("my order")
		r.Lines("the record", r.Transcript(), "caller: hold on while I find it", "caller: my order", "A: It has shipped")
		r.Expect("model.error")
	})
}

func TestARepeatedCallSharesTheResultOfTheOneThatIsRunning(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", lookup("")), Profile: scripted.Standard, Webhook: slowHook(5*time.Second, `{"n":1}`)}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(look), do(scripted.Call("look", `{ "order": "A7" }`), scripted.Call("look", `{"order":"B8"}`)))
		r.Ask("my order")
		r.Speak("and my other one", 400*ms)
		r.RestFor(6 * time.Second)
		r.Expect("tool.called", `{"arguments":{"order":"A7"}}`, `{"arguments":{"order":"B8"}}`)
		r.Lines("the results", results(r, "A"), `{"n":1}`, `{"n":1}`, `{"n":1}`)
		r.Lines("heard", r.Heard(), "A 400ms")
		r.CheckResults()
	})
}

func TestARequestTranscribedInTheWrongScriptCrossesAsSound(t *testing.T) {
	const korean = "결제에 문제가 있어요"
	calltest.Run(t, calltest.Config{Team: pair(t, "", "A language: en"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Ask(korean)
		r.Reply("A", do(toB))
		r.Ask(korean)
		r.Expect("model.error", `{"agent":"A"}`)
		r.Expect("agent.handoff", `{"tail_incomplete":false}`)
		if last := r.Knew("B").Last(); last.Audio == 0 {
			t.Errorf("B was given %+v", last)
		}
	})
}

func TestFloorOfACascadeNeverHasAToolCallReadAloud(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", lookup("")), Webhook: slowHook(0, `{}`)}
	calltest.Run(t, providers.On("cascade", config), func(r *calltest.Rig) {
		r.Reply("A", do(say(`look({"order": "A7"})`, time.Second)), do(say("It has shipped", 400*ms)))
		r.Ask("my order")
		r.Lines("the record", r.Transcript(), "caller: my order", "A: It has shipped")
		r.Lines("heard", r.Heard(), "A 400ms")
	})
}
