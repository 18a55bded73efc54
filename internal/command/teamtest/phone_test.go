package teamtest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/teamtest"
)

const phoneTeam = `
models: {main: {provider: openai}}
agents:
  - name: Desk
    on_enter: [{say: This call is recorded.}]
    on_voicemail: [{say: Please ring us.}, {press: "#"}]
    mcp: [{url: "https://crm.example/mcp", tools: [find_order]}]
    tools:
      - {name: menu, description: d, operations: [{say: One moment.}, {press: "1#"}]}
      - {name: bye, description: d, operations: [{say: Goodbye.}, hang_up]}
      - name: ring
        description: d
        operations:
          - {http: {url: "https://crm.example/log"}, optional: true}
          - http: {url: "https://crm.example/owner"}
          - transfer: {to: ["tel:{{result.phone}}", "tel:+15550199"], accept: "1", headers: {X-Call: "{{system_vars.call_id}}"}}
    handoffs: [{name: Sales, description: d}, {name: Vault, description: d}]
  - {name: Sales, on_enter: [{say: This is Sales.}]}
  - {name: Vault, private: true}
`

func agentsWords(events []call.Event) (words []string) {
	for _, e := range events {
		if payload, _ := e.Decode(); e.Type == "message" && payload.(*event.Message).Role == "assistant" {
			words = append(words, payload.(*event.Message).Text)
		}
	}
	return words
}

func TestAFileFromAPhoneOrTextCallPlaysItAgain(t *testing.T) {
	const ring = "- caller: The owner\n- {agent: Desk, call: ring}\n- webhook: {fail: error}\n- webhook: {body: {phone: '+15550123'}}\n"
	team := filepath.Join(t.TempDir(), "team.yaml")
	if err := os.WriteFile(team, []byte(phoneTeam), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ steps, inFile string }{
		"say": {"- caller: Menu\n- {agent: Desk, call: menu}\n- caller: Sales\n- {agent: Desk, call: handoff_to_sales}\n- expect: agent.handoff", "call: menu"},
		"bye": {"- caller: Bye\n- {agent: Desk, call: bye}\n- expect: call.ended", "agent_hangup"},
		"mcp": {"- caller: A17\n- {agent: Desk, call: find_order}\n- webhook: {body: {day: Friday}}\n- expect: tool.called", "tool: find_order"},
		"a list": {
			ring + "- person: voicemail\n- person: answers\n- expect: {call.transfer: {outcome: connected}}\nallow_destination: ['+1555']\nchannel: sip\ncall_id: abc",
			"call_id: abc\n# The call's headers are not stored",
		},
		"an address that is not allowed": {ring + "- person: busy\n- expect: {call.transfer: {outcome: busy}}", "person: busy"},
		"text": {
			ring + "- expect: {call.transfer: {outcome: failed}}\n- caller: Vault\n- {agent: Desk, call: handoff_to_vault}\n- expect: agent.handoff_failed\n" +
				"- caller: Sales\n- {agent: Desk, call: handoff_to_sales}\nchannel: text", "channel: text",
		},
		"answered":  {"- caller: Menu\n- {agent: Desk, call: menu}\n- expect: tool.called\ndialled: answers", "dialled: answers"},
		"voicemail": {"- expect: {call.ended: {reason: voicemail}}\ndialled: voicemail", "dialled: voicemail"},
		"no answer": {"- expect: {call.ended: {reason: no_answer}}\ndialled: no_answer", "dialled: no_answer"},
	} {
		t.Run(name, func(t *testing.T) {
			play := func(text string) []call.Event {
				tests, err := teamtest.Load(write(t, text), team)
				if err != nil {
					t.Fatalf("%v\n%s", err, text)
				}
				return mustPass(t, tests[0], text)
			}
			events := play("steps:\n" + c.steps)
			file, _, err := teamtest.FromCall(events)
			if err != nil || !strings.Contains(file, c.inFile) {
				t.Fatalf("no %q, or %v, in\n%s", c.inFile, err, file)
			}
			again := play(file)
			if !slices.Equal(traceOf(again), traceOf(events)) || fmt.Sprint(agentsWords(again)) != fmt.Sprint(agentsWords(events)) {
				t.Errorf("the file gave %v and %q, and the call %v and %q\n%s", traceOf(again), agentsWords(again), traceOf(events), agentsWords(events), file)
			}
		})
	}
}
