package teamtest_test

import (
	"encoding/xml"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/callengine/callengine/internal/command/teamtest"
)

const flows = "../../../examples/flows/team.yaml"

const (
	claim  = "steps:\n- caller: My window broke.\n- {agent: Desk, call: {save_fields: {intent: claim}}}\n"
	lookup = "steps:\n- caller: It is 42.\n- {agent: Desk, call: {lookup: {id: '42'}}}\n"
)

func run(t *testing.T, text string) teamtest.Result {
	t.Helper()
	tests, err := teamtest.Load(write(t, text), flows)
	if err != nil {
		t.Fatal(err)
	}
	return tests[0].Run()
}

func TestEveryKindOfCheckCanFail(t *testing.T) {
	for text, want := range map[string]string{
		claim + "- expect: {agent.handoff: {to_name: Sales}}":                `≠ to_name: "Sales" │ to_name: "Claims"`,
		claim + "- expect: {agent.handoff: {to: Claims}}":                    `≠ to: "Claims" │ (no to)`,
		claim + "- expect: {agent.handoff: {tail_items: '1'}}":               `≠ tail_items: "1" │ tail_items: 1`,
		claim + "- expect: {handoff_context_seed: {seededFields: []}}":       `│ seededFields: ["request"]`,
		claim + "- expect: {handoff: {context: {}}}":                         ":4: handoff has another payload",
		claim + "- expect: {handoff: {to: {$contains: [Cl, x]}}}":            ":4: handoff has another payload",
		claim + "- expect: memory_error":                                     ":4: no memory_error came in this turn",
		claim + "- expect: [agent.handoff, agent.handoff]":                   "no further agent.handoff came",
		claim + "- caller: And?\n- expect: agent.handoff":                    ":5: no agent.handoff came",
		claim + "- expect_no: {agent.handoff: {to_name: Claims}}":            "agent.handoff came, and must not",
		claim + "never: call.ended":                                          ":4: call.ended came",
		claim + "- knows: {Claims: Tuesday}":                                 `Claims does not know "Tuesday"`,
		claim + "- knows: {Claims: unscripted}":                              "does not know",
		claim + "- does_not_know: {Claims: WINDOW}":                          `Claims knows "WINDOW", and must not`,
		claim + "- does_not_know: {Sales: window}":                           "Sales has had no session",
		claim + "- explain: {cause: not_passed}":                             "explain finds something else",
		claim + "- trail: {value: window, agent: Claims, ways: summary}":     "by [pass tail], not by [summary]",
		claim + "- {agent: Sales, say: Hello}\n- expect: handoff":            ":4: Sales was not asked for this reply: the last to be asked was Claims",
		claim + "- webhook: {}\n- expect: handoff":                           ":4: no request came",
		claim + "- hang_up: true\n- caller: Hello?\n- expect: message":       ":5: this step could not be taken: the call had ended",
		lookup + "- expect: tool.called":                                     "no `webhook` step of this turn answers POST https://webhook.test/accounts",
		lookup + "- webhook: {sent: {id: 42}}\n- expect: tool.called":        `≠ id: 42 │ id: "42"`,
		"steps: [{agent: Desk, say: A}, {agent: Desk, say: B}]\nnever: dtmf": "put `say` and `call` in one step",
	} {
		got := strings.Join(strings.Fields(strings.Join(run(t, text).Lines(), " ")), " ")
		if !strings.Contains(got, want) {
			t.Errorf("%s\ngave %q, want %q", text, got, want)
		}
	}
}

func TestErrorsGiveTheirLineAndCause(t *testing.T) {
	bomb := "a: &a [x, x, x, x, x, x, x, x, x, x]\n"
	for name := 'b'; name < 'j'; name++ {
		bomb += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+", ", 10) + "]\n"
	}
	for text, want := range map[string]string{
		"":                                       "the file is empty",
		bomb:                                     "with its aliases written out",
		"steps: &a [*a]":                         "an alias inside its own anchor",
		"steps:\n\t- caller: Hi":                 "indent with spaces, not tabs",
		"```yaml\nsteps: []\n```":                ":1:1: this is not valid YAML; remove the ``` lines",
		"steps: [expect: agent.handof]":          `:1:17: no event has the type "agent.handof"`,
		claim + "- expect: !handoff":             ":4:11: YAML reads \"!handoff\" as a tag",
		"agents: []":                             "this is a team",
		"team: gone.yaml":                        ":1:7: the team does not load",
		"step: []":                               `:1:1: "step" is not a key of a conversation`,
		"now: tomorrow":                          ":1:6: `now` must be a time",
		claim:                                    ":1:1: this test expects nothing",
		claim + "- expect:":                      ":4:3: this step is empty",
		claim + "- expect: []":                   "names nothing",
		claim + "- expct: handoff":               `:4:3: "expct" is not a key of a step`,
		claim + "- expect_no: agent.handof":      `:4:14: no event has the type "agent.handof"`,
		claim + "- {caller: Hi, say: Hello}":     "has both `caller` and `agent`",
		claim + "- caller: a\n  caller: b":       `:5:3: "caller" is already set on line 4`,
		claim + "- say: Hello":                   "name the `agent`",
		claim + "- {agent: Nobody, say: Hello}":  `:4:11: ` + flows + ` has no agent named "Nobody"`,
		claim + "- {agent: Desk, fail: slowly}":  "`fail` is error or timeout",
		claim + "- knows: {Claims: ''}":          "this text is blank",
		claim + "- knows: Claims":                "maps an agent's name to a text",
		claim + "- wait: 5":                      "with a unit",
		claim + "- press: hello":                 "takes the keys",
		claim + "- webhook: {status: ok}":        "from 200 to 599",
		claim + "- trail: {field: request}":      "`trail` needs",
		claim + "- caller: {Note: this is text}": "must be text",
	} {
		if _, err := teamtest.Load(write(t, text), flows); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngave %v, want %q", text, err, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const text = "userdata: {id: 007, big: 12345678901234567890}\nfrom: +15550100\n" + claim +
		"- expect: {handoff: {to: Claims}}\n- knows: {claims: my window}\nnever: {call.started: {from: 15550100}}\n---\n"
	wide := []byte{0xff, 0xfe}
	for _, b := range []byte(text) {
		wide = append(wide, b, 0)
	}
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), string(wide)} {
		if result := run(t, saved); len(result.Failures) > 0 {
			t.Errorf("%q: %s", saved, result.Lines())
		}
	}
}

func TestTimeIsVirtual(t *testing.T) {
	result := run(t, "now: 2026-12-25T17:00:00Z\nsteps:\n- wait: 3m\n- expect: {call.ended: {reason: idle}}")
	if len(result.Failures) > 0 {
		t.Fatal(result.Lines())
	}
	if got := result.Events[len(result.Events)-1].Time.Format("2006-01-02 15:04"); got != "2026-12-25 17:02" {
		t.Errorf("the call ended at %s", got)
	}
}

func TestTheRealEnvironmentIsNotRead(t *testing.T) {
	t.Setenv("CRM_URL", "https://crm.invalid/real-key")
	if got := strings.Join(run(t, lookup+"- expect: tool.called").Lines(), "\n"); got == "" || strings.Contains(got, "real-key") {
		t.Errorf("the failure is %q", got)
	}
	if result := run(t, "env: {CRM_URL: 'http://mine.test'}\n"+lookup+"- webhook: {url: mine.test/accounts}\n- expect: tool.called"); len(result.Failures) > 0 {
		t.Error(result.Lines())
	}
	if got := os.Getenv("CRM_URL"); got != "https://crm.invalid/real-key" {
		t.Errorf("the variable is now %q", got)
	}
}

func TestJUnitCountsFailuresAndErrors(t *testing.T) {
	var out strings.Builder
	err := teamtest.WriteJUnit(&out, []teamtest.FileReport{
		{File: "a.yaml", Results: []teamtest.Result{run(t, claim+"- expect: handoff"), run(t, claim+`- knows: {Claims: "<\e]]>"}`)}},
		{File: "b.yaml", Err: errors.New("no\x00good")},
	})
	var got struct {
		Tests    int      `xml:"tests,attr"`
		Failures []string `xml:"testsuite>testcase>failure"`
		Errors   []string `xml:"testsuite>testcase>error"`
	}
	if err != nil || xml.Unmarshal([]byte(out.String()), &got) != nil || got.Tests != 3 || len(got.Failures) != 1 || len(got.Errors) != 1 {
		t.Errorf("%v: %+v from\n%s", err, got, out.String())
	}
}
