package teamtest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/command/live"
	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
)

const liveTeam = `
models: {main: {provider: cascade, stt: {url: MODELS/v1, model: m}, llm: {url: MODELS/v1, model: m}, tts: {url: MODELS/v1, model: m}}}
summaries: {url: MODELS/judge, model: m}
agents:
  - name: Desk
    instructions: Desk.
    gather: [order]
    handoffs: [{name: Billing, description: d, context: none, pass: [order]}]
  - {name: Billing, instructions: "It is {{system_vars.now}}.", gather: [order]}
`

// serveModels stands in for real ones. Desk saves the order A17 and hands off if it hears of a refund.
func serveModels(t *testing.T) string {
	routes := http.NewServeMux()
	routes.Handle("/", scriptedchat.New(scriptedchat.Options{
		Transcribe: func([]byte, string) string { return "A refund, as heard." },
		Chat: func(request openai.ChatCompletionRequest) scriptedchat.Reply {
			if all := fmt.Sprint(request.Messages); strings.HasPrefix(request.Messages[0].Content, "Desk.") && strings.Contains(all, "refund") {
				return scriptedchat.Reply{Calls: []openai.FunctionCall{{Name: "save_fields", Arguments: `{"order": "A17"}`}, {Name: "handoff_to_billing", Arguments: "{}"}}}
			}
			return scriptedchat.Reply{Text: "Very well.", Length: 100 * time.Millisecond}
		},
	}))
	routes.HandleFunc("/judge/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer, has := "No.", func(text string) bool { return strings.Contains(string(body), text) }
		switch {
		case has("You play") && has("I want a refund"):
			answer = "DONE"
		case has("You play") && has("A17"):
			answer = "I want a refund."
		case has("Vague?"):
			answer = "Perhaps."
		case has("Polite?") && has("Very well"):
			answer = "Yes."
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}, "finish_reason": "stop"}]}`, answer)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

func TestLive(t *testing.T) {
	team := write(t, strings.ReplaceAll(liveTeam, "MODELS", serveModels(t)))
	recording := filepath.Join(t.TempDir(), "a.wav")
	file, _ := os.Create(recording)
	sound := []byte(strings.Repeat(string(tone.Frame(audio.PCM16, tone.FirstFree)), 30))
	if err := audio.WriteWAV(file, audio.PCM16, sound); err != nil || file.Close() != nil {
		t.Fatal(err)
	}
	const (
		asks   = "steps:\n- caller: A refund.\n"
		routed = "- {agent: Desk, say: Other words, call: [{save_fields: {order: {$contains: A1}}}, {handoff_to_billing: {summary: Prose}}]}\n- {agent: Billing, say: Hi}\n"
		heard  = "- expect: {message: {text: 'A refund, as heard.'}}\n"
	)
	var runs sync.WaitGroup // they take real time, and little else
	for text, want := range map[string]string{
		"now: 2030-01-02T03:00:00Z\n" + asks + routed + "- knows: {Billing: [A17, 2030-01-02]}\n- does_not_know: {Billing: refund}\n- judge: Polite?": "",
		"steps:\n- caller: {goal: A refund, facts: {order: A17}}\n" + routed + "- expect: agent.handoff":                                              "",
		"steps:\n- caller: {wav: '" + recording + "'}\n" + routed + heard:                                                                             "",
		"name: spoken\n" + asks + routed + heard:                                                                                                      "",
		"steps:\n- caller: Hello.\n" + routed:                                                                                                         "Desk did not call handoff_to_billing",
		"steps:\n- caller: Hello.\n- {agent: Billing, say: Hi}":                                                                                       "Billing did not speak",
		asks + "- {agent: Desk, call: {save_fields: {order: B2}}}":                                                                                    "Desk called save_fields with other arguments",
		asks + "- does_not_know: {Billing: A17}":                                                                                                      `Billing knows "A17"`,
		asks + "- judge: Rude?":                                                                                                                       "model-judged no: Rude?",
		asks + "- judge: Vague?":                                                                                                                      "neither yes nor no",
	} {
		tests, err := teamtest.LoadLive(write(t, text), team)
		if err != nil {
			t.Fatal(err)
		}
		models, err := live.Connect(tests[0].Team(), &live.Meter{})
		if err != nil {
			t.Fatal(err)
		}
		runs.Go(func() {
			defer models.Close()
			result := tests[0].RunLive(t.Context(), teamtest.Live{Models: models, Speak: tests[0].Name == "spoken"})
			if got := strings.Join(result.Lines(), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s\ngave %q, want %q\n%q", text, got, want, result.Transcript())
			}
		})
	}
	runs.Wait()
}

func TestStepsThatNeedLiveAreSkipped(t *testing.T) {
	const rest = "- judge: Polite?\n- caller: {goal: A refund}\n- expect: memory_error\n"
	if r := run(t, claim+"- expect: handoff\n"+rest); len(r.Failures) > 0 || r.Skipped != 3 || r.Unchecked != "" {
		t.Errorf("%q, %d skipped, %q", r.Lines(), r.Skipped, r.Unchecked)
	}
	if r := run(t, claim+rest); r.Unchecked == "" {
		t.Error("a test that checked nothing passed")
	}
}

func TestAFileFromACallKeepsASlowToolInItsTurn(t *testing.T) {
	events := run(t, lookup+"- webhook: {after_turns: 1, body: {vip: false}}\n- caller: Still there?\n- {agent: Desk, say: One moment.}\n- expect: tool.called").Events
	for _, record := range []string{"as written", "with no start_position"} {
		file, _, err := teamtest.FromCall(events)
		called, asked := strings.Index(file, "lookup: {id"), strings.Index(file, "Still there?")
		if err != nil || called < 0 || called > asked || !strings.Contains(file, "after_turns: 1") {
			t.Fatalf("%s: %v\n%s", record, err, file)
		}
		if result := run(t, file); len(result.Failures) > 0 {
			t.Errorf("%s: %s\n%s", record, result.Lines(), file)
		}
		for i := range events {
			events[i].Payload = []byte(strings.Replace(string(events[i].Payload), `"start_position"`, `"unknown"`, 1))
		}
	}
}

func TestAFileFromACallHasItsTransfers(t *testing.T) {
	tests, err := teamtest.Load("../../../examples/insurer/claims.test.yaml", "")
	if err != nil {
		t.Fatal(err)
	}
	file, warnings, _ := teamtest.FromCall(tests[1].Run().Events)
	for _, step := range []string{"person: busy", "person: no_answer", "person: answers", "person_hangs_up: true", "via: transfer"} {
		if !strings.Contains(file, step) || len(warnings) > 0 {
			t.Errorf("no %q, or warnings %q, in\n%s", step, warnings, file)
		}
	}
}
