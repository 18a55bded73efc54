package replay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/replay"
	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
)

const shop = `
models: {main: {provider: cascade, stt: {url: MODELS/v1, model: m}, llm: {url: MODELS/v1, model: m}, tts: {url: MODELS/v1, model: m}}}
summaries: {url: JUDGE, model: m}
userdata: {card: {sensitive: true}}
on_end: [{http: {url: WORLD/end}}]
webhooks: [{url: WORLD/events, secret_env: NOT_SET}]
agents:
  - name: Desk
    instructions: "On refund: handoff_to_billing. On order: lookup. On person: ring. On pin: handoff_to_vault. On partner: handoff_to_partner. On cancel: cancel_order. On owner: ring_owner."
    on_voicemail: [{http: {url: WORLD/missed}}, {say: Ring us.}]
    mcp: [{url: WORLD/mcp, headers: {Authorization: "{{env.NOT_SET}}"}, tools: [cancel_order]}]
    tools:
      - {name: lookup, description: d, operations: [{http: {url: WORLD/orders}}], reply: "{{result.day}}"}
      - {name: ring, description: d, operations: [{transfer: {to: "sip:a@127.0.0.1"}}]}
      - name: ring_owner
        description: d
        reply: done
        operations:
          - {http: {url: WORLD/log}, optional: true}
          - http: {url: WORLD/owner}
          - say: One moment.
          - transfer: {to: ["tel:{{result.phone}}", "sip:a@127.0.0.1"], headers: {X-Case: "{{result.case}}"}}
    handoffs:
      - {name: Billing, description: d}
      - {name: Sales, description: d}
      - {name: Vault, description: d}
      - {name: Partner, description: d}
  - {name: Billing, instructions: Billing.}
  - {name: Sales, instructions: Sales.}
  - {name: Vault, instructions: Vault., private: true}
  - {name: Partner, a2a: {url: WORLD/agent}}
`

const (
	lookup = "- caller: My order?\n- {agent: Desk, call: lookup}\n- webhook: {body: {day: Friday, item: pan}}\n"
	owner  = "- caller: The owner please\n- {agent: Desk, call: ring_owner}\n- webhook: {status: 500}\n- webhook: {body: {phone: '+15550123', case: 7}}\n" +
		"- person: busy\n- person: answers\nallow_destination: ['+1555']\n"
	refund = "- caller: A refund for A17 <script>alert(1)</script>\n- {agent: Desk, call: handoff_to_billing}\n"
)

// rig has scripted models on loopback, and a server that stands for all else that a team can reach.
type rig struct {
	*testing.T
	text    string
	reached atomic.Int64
	friday  atomic.Bool // a model was given the stored result
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t}
	serve := func(handler http.Handler) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	r.text = strings.NewReplacer(
		"MODELS", serve(scriptedchat.New(scriptedchat.Options{Chat: r.obey})),
		"WORLD", serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { r.reached.Add(1) })),
		"JUDGE", serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			answer := "No."
			if strings.Contains(string(body), "You are handing") {
				answer = "The caller wants a refund."
			} else if strings.Contains(string(body), "Which order") {
				answer = "**Yes**, the order."
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}, "finish_reason": "stop"}]}`, answer)
		})),
	).Replace(shop)
	return r
}

// obey calls the tool that its instructions name for a word of the caller's.
func (r *rig) obey(request openai.ChatCompletionRequest) scriptedchat.Reply {
	instructions, last := request.Messages[0].Content, request.Messages[len(request.Messages)-1]
	if last.Role == "tool" && strings.Contains(last.Content, "Friday") {
		r.friday.Store(true)
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(last.Content, "?", "")) {
		if _, rule, found := strings.Cut(instructions, "On "+word+": "); found && last.Role == "user" {
			tool, _, _ := strings.Cut(rule, ".")
			return scriptedchat.Reply{Calls: []openai.FunctionCall{{Name: tool, Arguments: "{}"}}}
		}
	}
	if strings.Contains(instructions, "Billing.") && !strings.Contains(fmt.Sprint(request.Messages), "A17") {
		return scriptedchat.Reply{Text: "Which order?"}
	}
	return scriptedchat.Reply{Text: "Very well."}
}

// options stores each conversation as a call, and changes the team by pairs of texts.
func (r *rig) options(conversations []string, change ...string) replay.Options {
	folder, stored := r.TempDir(), map[string][]call.Event{}
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			r.Fatal(err)
		}
		return filepath.Join(folder, name)
	}
	write("team.yaml", r.text)
	o := replay.Options{Tokens: 1e6, Parallel: 10, Events: func(_ context.Context, id string) ([]call.Event, error) { return stored[id], nil }}
	for i, steps := range conversations {
		tests, err := teamtest.Load(write("call.yaml", "never: model.error\nsteps:\n"+steps), "")
		if err != nil {
			r.Fatal(err)
		}
		result := tests[0].Run()
		if len(result.Failures) > 0 {
			r.Fatal(result.Lines())
		}
		stored[fmt.Sprint(i)], o.Calls = result.Events, append(o.Calls, fmt.Sprint(i))
	}
	var err error
	if o.Team, err = agents.Parse("new.yaml", []byte(strings.NewReplacer(change...).Replace(r.text))); err != nil {
		r.Fatal(err)
	}
	return o
}

func (r *rig) run(o replay.Options, verdicts ...string) *replay.Report {
	r.Helper()
	report, err := replay.Run(r.Context(), o)
	if err != nil {
		r.Fatal(err)
	}
	for i, c := range report.Calls {
		if got := c.Verdict() + fmt.Sprint(c.Gaps); !strings.Contains(got, verdicts[i]) {
			r.Errorf("call %d is %q, want %q: %+v", i, got, verdicts[i], c.Difference)
		}
	}
	return report
}

func TestAReplayTouchesNothingAndSaysWhatItCannotPlay(t *testing.T) {
	r := newRig(t)
	r.run(r.options([]string{
		lookup + refund,
		"- caller: A person please\n- {agent: Desk, call: ring}\n- person: answers\n- person_hangs_up: true\n",
		"- caller: The partner please\n- {agent: Desk, call: handoff_to_partner}\n- caller: Hello\n",
		"- caller: My pin please\n- {agent: Desk, call: handoff_to_vault}\n- caller: It is 1234\n",
		"- caller: It is 4111 1111\nuserdata: {card: 4111 1111}\n",
		"- wait: 1s\n",
	}), "the same, in 2 turns[]", "the same, in 2 turns[]", "1 of 2 turns, and then not replayed: Partner is a remote agent",
		"1 of 2 turns, and then not replayed: what the caller told Vault is private", "not replayed: the caller said a sensitive value", "said nothing")
	if r.reached.Load() > 0 || !r.friday.Load() {
		t.Errorf("%d requests were sent; the stored result was given: %v", r.reached.Load(), r.friday.Load())
	}
}

func TestNeitherATestNorAReplayReachesAnMCPServer(t *testing.T) {
	r := newRig(t)
	r.run(r.options([]string{
		"- caller: Please cancel it\n- {agent: Desk, call: cancel_order}\n- webhook: {body: {refund: Monday}}\n",
		"- caller: Please cancel it\n- {agent: Desk, call: {cancel_order: {id: A17}}}\n" +
			"- webhook: {tool: cancel_order, sent: {id: A17}, body: {refund: Monday}}\n- knows: {Desk: Monday}\n",
	}), "the same, in 1 turn[cancel_order is an MCP tool", "a tool differs in turn 1 of 1, perhaps only for what the record lacks")
	if r.reached.Load() > 0 {
		t.Errorf("%d requests were sent", r.reached.Load())
	}
}

func TestPhoneAndTextCallsAreReplayedAsWhatTheyWere(t *testing.T) {
	r := newRig(t)
	r.run(r.options([]string{
		owner,
		"- caller: A person please\n- {agent: Desk, call: ring}\n- caller: My pin please\n- {agent: Desk, call: handoff_to_vault}\nchannel: text\n",
		refund + "dialled: answers\n",
		"- webhook: {}\ndialled: voicemail\n",
		"- expect: call.ended\ndialled: busy\n",
	}), "the same, in 1 turn[]", "the same, in 2 turns[]", "the same, in 1 turn[]", "no person answered this outgoing call (voicemail)", "(busy)")
	if r.reached.Load() > 0 {
		t.Errorf("%d requests were sent", r.reached.Load())
	}
}

func TestWhatAPhoneCallsRecordLacksIsNoted(t *testing.T) {
	r := newRig(t)
	r.run(r.options([]string{owner, refund + "call_id: abc\n", refund}, "result.phone", "result.mobile", "instructions: Billing.", "instructions: 'Billing. {{system_vars.headers.x-tier}}'"),
		"perhaps only for what the record lacks[the record lacks result.mobile of ring_owner]", "[the team reads system_vars.headers", "the same, in 1 turn[]")
}

func TestADifferenceOnPickingUpIsUnsure(t *testing.T) {
	r := newRig(t)
	o := r.options([]string{refund + "dialled: answers\n"}, "    on_voicemail:", "    on_enter: [{set: {userdata.rung: true}}]\n    on_voicemail:")
	events, _ := o.Events(t.Context(), "0")
	events = slices.Insert(events, 1, call.Event{Type: "message", Payload: []byte(`{"role": "user", "text": "Hello?"}`)})
	o.Events = func(context.Context, string) ([]call.Event, error) { return events, nil }
	r.run(o, "at the start, perhaps only for what the record lacks[what was said on picking up")
}

func TestASabotagedPromptReroutesCalls(t *testing.T) {
	r := newRig(t)
	report := r.run(r.options([]string{lookup + refund + "- caller: Thanks\n", lookup}, "handoff_to_billing", "handoff_to_sales"),
		"the route differs in turn 2 of 3[]", "the same")
	if d := report.Calls[0].Difference; d == nil || d.Was != "the call goes to Billing" || d.Now != "the call goes to Sales" || report.Totals.Rerouted != 1 || report.Tokens == 0 {
		t.Errorf("%+v in %+v", d, report)
	}
	var page strings.Builder
	if err := report.WriteHTML(&page); err != nil || strings.Contains(page.String(), "<script") || !strings.Contains(page.String(), "&lt;script&gt;") {
		t.Errorf("%v\n%s", err, &page)
	}
}

func TestADifferenceAfterAMissingResultIsUnsure(t *testing.T) {
	r := newRig(t)
	r.run(r.options([]string{lookup + refund}, "handoff_to_billing", "handoff_to_sales", "result.day", "result.item"),
		"perhaps only for what the record lacks[the record lacks result.item of lookup]")
}

func TestTheLimitOnTokensStopsAReplay(t *testing.T) {
	r := newRig(t)
	o := r.options([]string{lookup + refund, refund})
	o.Tokens, o.Parallel = 1, 1
	if report := r.run(o, "the limit on tokens", "not replayed: the limit on tokens"); !report.Stopped {
		t.Error("the report does not say that it stopped")
	}
}

func TestPoliciesNameTheCheapestThatLosesNothing(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("- caller: Let me think\n", 5)
	steps := long + "- caller: It is A17\n- caller: A refund\n- {agent: Desk, call: handoff_to_billing}\n"
	report, err := replay.Policies(t.Context(), r.options([]string{steps, steps + "channel: text\n"}))
	if err != nil || len(report.Edges) != 1 {
		t.Fatalf("%v: %+v", err, report)
	}
	var asked []int
	for _, row := range report.Edges[0].Rows {
		asked = append(asked, len(row.AskedAgain))
	}
	if fmt.Sprint(asked) != "[0 2 0 0 2]" || report.Edges[0].Cheapest != "summary, tail 2" || r.reached.Load() > 0 || report.WriteHTML(io.Discard) != nil {
		t.Error(strings.Join(report.Lines(), "\n"))
	}
}

func TestPoliciesThatWouldBreakARuleAreNotTried(t *testing.T) {
	r := newRig(t)
	report, err := replay.Policies(t.Context(), r.options([]string{refund},
		"{name: Billing, description: d}", "{name: Billing, description: d, context: none}", "agents:", "rules: [{keep: {said_to: Desk}, from: [Billing]}]\nagents:"))
	if err != nil || report.Compared() || report.Tokens > 0 || !strings.Contains(fmt.Sprint(report.Skipped), "a rule lets no history cross") {
		t.Errorf("%v: %+v", err, report)
	}
}

func TestACallStoredInFormat1IsReplayed(t *testing.T) {
	t.Parallel()
	const samples = "../../node/server/testdata/format1"
	sample, err := os.ReadFile(samples + ".tsv")
	if err != nil {
		t.Fatal(err)
	}
	var events []call.Event
	for line := range strings.Lines(string(sample)) {
		if _, data, found := strings.Cut(line, "\tevent\t"); found {
			events = append(events, call.Event{})
			if err := json.Unmarshal([]byte(data), &events[len(events)-1]); err != nil {
				t.Fatal(err)
			}
		}
	}
	team, err := agents.Load(samples + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	(&rig{T: t}).run(replay.Options{Team: team, Calls: []string{"sample"}, Events: func(context.Context, string) ([]call.Event, error) { return events, nil }},
		"the same, in 1 turn[the value of userdata.card is masked")
}
