package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/template"
)

// folder holds a team file, and some files that it may name.
func folder(text string) fstest.MapFS {
	return fstest.MapFS{
		"teams/team.yaml":  {Data: []byte(text)},
		"teams/faq.md":     {Data: []byte("\uFEFFOpen\r\ndaily.\r\n")},
		"teams/empty.md":   {Data: []byte("\n")},
		"teams/latin1.txt": {Data: []byte("caf\xe9")},
		"teams/hold.wav": {Data: append([]byte("RIFF\xe4\x03\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00"+
			"\xc0\x5d\x00\x00\x80\xbb\x00\x00\x02\x00\x10\x00data\xc0\x03\x00\x00"), make([]byte, 960)...)},
	}
}

func load(text string) (*Team, error) { return LoadFS(folder(text), "teams/team.yaml") }

func mustLoad(t *testing.T, text string) *Team {
	t.Helper()
	team, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	return team
}

func problemsOf(t *testing.T, text string) Problems {
	t.Helper()
	_, err := load(text)
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		t.Fatalf("got %v, want Problems", err)
	}
	return problems
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func TestFullTeam(t *testing.T) {
	team, err := Load("testdata/team.yaml")
	if err != nil {
		t.Fatal(err)
	}
	desk, billing, claims := team.Agents[0], team.Agent(" BILLING "), team.Agents[2]
	same(t, "warnings", len(team.Warnings), 0)
	same(t, "unknown agent", team.Agent("nobody") == nil, true)
	same(t, "limits", team.Limits, Limits{10, 3 * time.Second, 150 * time.Millisecond, time.Second, 20 * time.Second})
	same(t, "model", *desk.Model, Model{"main", "openai", "gpt-realtime-2.1", "", "OPENAI_API_KEY", "gpt-transcribe", Access{}, nil, claims.Model, nil})
	same(t, "one voice", desk.Voices, map[string]string{"main": "marin", "spare": "marin"})
	same(t, "voices", billing.Voices, map[string]string{"main": "cedar", "spare": "ash"})
	same(t, "userdata", team.Userdata, map[string]Declaration{"account_id": {ReadOnly: true}, "card": {Sensitive: true}})
	same(t, "memory", team.Memory["claim_notes"], Memory{desk, ""})
	same(t, "on_failure", []any{team.OnFailure[0].HTTP.Method, team.OnFailure[1].HangUp}, []any{"POST", true})
	same(t, "knowledge", strings.HasSuffix(desk.Knowledge, "{{Braces}} here are not a template."), true)
	same(t, "private", []bool{desk.Private, claims.Private}, []bool{false, true})
	same(t, "required", []bool{desk.Field("policy_number").Required, desk.Field("claim_ref").Required}, []bool{true, false})
	same(t, "default sources", claims.Field("request").SatisfiedBy, []Source{FromCaller, FromPass, FromSet, FromModel})
	same(t, "sources", claims.Field("consent").SatisfiedBy, []Source{FromCaller})

	ops := desk.Tools[0].Operations
	same(t, "request", []any{ops[0].HTTP.Method, ops[0].HTTP.Timeout}, []any{"GET", 10 * time.Second})
	same(t, "operation's tool", ops[2].Handoff.Tool, "")
	same(t, "operation's summary", ops[2].Handoff.Summary.Fill(&template.Scope{Args: map[string]any{"id": "7"}}), "Account 7 is overdue.")
	same(t, "no prompt beside a summary", ops[2].Handoff.SummaryPrompt.IsZero(), true)
	same(t, "default prompt", strings.Contains(desk.Handoffs[0].SummaryPrompt.Fill(nil), "Billing"), true)

	e := desk.Handoffs[1]
	same(t, "names", [][]string{e.Pass, e.Infer}, [][]string{{"policy_number", "request"}, {"incident"}})
	same(t, "set", e.Set[0].To.String(), "fields.priority")
	same(t, "grants", e.Grants, []Grant{{Path: "claim_notes"}})
	same(t, "map", e.OnReturn.Map, []Mapping{{From: "claim_id", To: "claim_ref"}})
	same(t, "clear", e.OnReturn.Clear, []Path{{Root: InFields, Key: "policy_number"}})
	same(t, "lines", []int{e.Lines["pass"] - e.Line, e.Lines["on_return.map"] - e.Line}, []int{3, 8})
}

// Each is the same team.
func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "agents:\n  - name: Café\n    instructions: |\n      Hi 😀\n      there\n    handoffs:\n      - {name: B, description: b, context: summary}\n  - name: B\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"clean":      clean,
		"CRLF":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":        "\uFEFF" + clean,
		"UTF-16 LE":  utf16(unicode.LittleEndian),
		"UTF-16 BE":  utf16(unicode.BigEndian),
		"markers":    "---\n" + clean + "---\n# nothing\n",
		"case":       strings.Replace(clean, "name: B, description: b, context: summary", `name: " b ", description: b, context: " Summary"`, 1),
		"decomposed": "entry: cafe\u0301\n" + clean,
		"nulls":      "entry:\nvars: ~\nlimits: null\non_end:\n" + strings.Replace(clean, "summary}", "summary, recent_turns: null, message: }", 1) + "  -\n",
		"merge":      "x-edge: &e {context: summary, name: Z}\n" + strings.Replace(clean, "context: summary", "<<: *e", 1),
		"JSON": "{\n\t\"agents\": [{\"name\":\"Caf\\u00e9\",\"instructions\":\"Hi \\ud83d\\ude00\\nthere\\n\",\n" +
			"\t\t\"handoffs\":[{\"name\":\"B\",\"description\":\"a\\/b\",\"context\":\"summary\"}]},{\"name\":\"B\"}]}",
	} {
		t.Run(name, func(t *testing.T) {
			a := mustLoad(t, text).Entry
			e := a.Handoffs[0]
			same(t, "team", []any{a.Name, a.Instructions.Source(), e.Name, e.Context, e.RecentTurns}, []any{"Café", "Hi 😀\nthere\n", "B", Summary, 2})
		})
	}
}

func TestScalarsStayAsTyped(t *testing.T) {
	team := mustLoad(t, `
vars: {zip: 01234, phone: +15550100, no: no, day: 2026-12-25, at: 12:30, hex: 0x1F, id: 12345678901234567890123,
       price: 1.10, on: true, quoted: "5", tagged: !!str 5}
limits: {max_handoffs: "08", handoff_timeout: 2 s, handoff_pause: 0}
agents: [{name: 007, language: no, private: Yes, voice: Marin, gather: [{name: ok, enum: [yes, no, 1]}]}]`)
	same(t, "vars", team.Vars, map[string]any{
		"zip": "01234", "phone": "+15550100", "no": "no", "day": "2026-12-25", "at": "12:30", "hex": "0x1F",
		"id": json.Number("12345678901234567890123"), "price": json.Number("1.10"), "on": true, "quoted": "5", "tagged": "5",
	})
	same(t, "limits", team.Limits, Limits{8, 2 * time.Second, 0, time.Second, 20 * time.Second})
	a := team.Entry
	same(t, "agent", []any{a.Name, a.Language, a.Private, a.Voices["main"]}, []any{"007", "no", true, "marin"})
	same(t, "enum", a.Gather[0].Schema()["enum"], []any{"yes", "no", "1"})
}

func TestShortForms(t *testing.T) {
	team := mustLoad(t, `
agents:
  - name: A
    gather: [x]
    knowledge: .\faq.md
    on_enter:
      - {when: "false", handoff: b}
      - {when: "false", hang_up: }
      - {when: "false", hang_up: {}}
      - hang_up
    handoffs:
      - {name: Refunds, agent: B, description: d, pass: x, message_audio: hold.wav}
      - {agent: B, auto: true, when: fields.x}
      - {name: B, description: d, context: summary, on_empty_summary: Tail}
  - {name: B, gather: x}`)
	a := team.Entry
	same(t, "knowledge", a.Knowledge, "Reference material from faq.md:\n\nOpen\ndaily.")
	same(t, "operations", []any{a.OnEnter[0].Handoff.To.Name, a.OnEnter[1].HangUp, a.OnEnter[2].HangUp, a.OnEnter[3].HangUp}, []any{"B", true, true, true})
	same(t, "tools", []string{a.Handoffs[0].Tool, a.Handoffs[1].Tool}, []string{"handoff_to_refunds", ""})
	same(t, "pass", a.Handoffs[0].Pass, []string{"x"})
	same(t, "audio", audio.PCM24.Duration(len(a.Handoffs[0].MessageAudio)), 20*time.Millisecond)
	same(t, "tail", a.Handoffs[2].TailOnEmpty, true)
}

func TestFilesAreFoundBesideTheTeam(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, folder("agents: [{name: A, knowledge: [../teams/faq.md]}]")); err != nil {
		t.Fatal(err)
	}
	team, err := Load(filepath.Join(dir, "teams", "team.yaml"))
	if err != nil || !strings.HasSuffix(team.Entry.Knowledge, "daily.") {
		t.Fatalf("got %v, %v", team, err)
	}
	for _, path := range []string{dir, filepath.Join(dir, "absent.yaml")} {
		if _, err := Load(path); err == nil || !strings.HasPrefix(err.Error(), path+": cannot read the team file") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestLimits(t *testing.T) {
	repeat := func(n int, format string) string {
		var out strings.Builder
		for i := range n {
			fmt.Fprintf(&out, format, i)
		}
		return out.String()
	}
	bomb := "x-0: &a0 [x, x]\n"
	for i := range 25 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for want, text := range map[string]string{
		"2 MiB":           "#" + strings.Repeat(" ", maxFileSize),
		"501 agents":      "agents:\n" + repeat(501, "- name: a%d\n"),
		"501 models":      "agents: [{name: A, model: m0}]\nmodels:\n" + repeat(501, " m%d: {provider: openai}\n"),
		"aliases":         bomb,
		"16 MiB":          "x-a: &a " + strings.Repeat("x", 1<<16) + "\nx-b: [" + strings.Repeat("*a,", 300) + "]",
		"5000 values":     tool("parameters: {properties: {" + repeat(5000, "a%d: {}, ") + "}}"),
		"own anchor":      "agents: &a [*a]",
		"nested":          "x-a: &a {<<: *a}",
		"to see the rest": "agents: [{name: A}]\n" + repeat(300, "key%d: 1\n"),
	} {
		problems := problemsOf(t, text)
		if last := problems[len(problems)-1]; last.Code != codeLimit || !strings.Contains(last.Message, want) {
			t.Errorf("want %q, got %v", want, last)
		}
	}
	same(t, "agents at the limit", len(mustLoad(t, "agents:\n"+repeat(500, "- name: a%d\n")).Agents), 500)

	files := folder("agents: [{name: A, knowledge: big.md}]")
	files["teams/big.md"] = &fstest.MapFile{Data: bytes.Repeat([]byte("x"), maxKnowledgeFile+1)}
	if _, err := LoadFS(files, "teams/team.yaml"); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("large knowledge: got %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	sample, err := os.ReadFile("testdata/team.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample))
	for _, c := range append(errorCases, warningCases...) {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		team, err := load(text)
		if problems, _ := errors.AsType[Problems](err); (team == nil) == (len(problems) == 0) {
			t.Fatalf("got team %v and error %v", team, err)
		}
		if team != nil {
			checkUsable(t, team)
		}
	})
}

// checkUsable holds a loaded team to what calls rely on.
func checkUsable(t *testing.T, team *Team) {
	team.Mermaid()
	for _, a := range team.Agents {
		if a.Model == nil || team.Agent(a.Name) != a || a.Name == "" {
			t.Fatalf("agent %q is incomplete", a.Name)
		}
		for _, e := range a.Handoffs {
			if e.To == nil || e.Context == "" || e.Auto == toolNameSyntax.MatchString(e.Tool) {
				t.Fatalf("edge %+v is incomplete", e)
			}
		}
		for _, tool := range a.Tools {
			if _, err := json.Marshal(tool.Parameters); err != nil || tool.Name == "" {
				t.Fatalf("tool %+v is incomplete", tool)
			}
		}
	}
}

func TestManualExamplesLoad(t *testing.T) {
	manual, err := os.ReadFile("../docs/team-file.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(string(manual), "```yaml")[1:]
	if len(blocks) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, block := range blocks {
		text, _, _ := strings.Cut(block, "```")
		same(t, "warnings", mustLoad(t, text).Warnings, []Problem(nil))
	}
}
