package agents_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/callengine/callengine/agents"
)

func withRule(rule string, team ...string) string {
	return "models: {main: {provider: scripted}}\nuserdata: {ssn: {}}\nmemory: {note: {owner: Desk}}\nrules: [" + rule + "]\nagents:\n- " + strings.Join(team, "\n- ") + "\n"
}

func TestRulesAtLoad(t *testing.T) {
	const (
		ssn, said, gate = "{keep: userdata.ssn, from: [Sales]}", "{keep: {said_to: ID}, from: Sales}", "{reach: Sales, only_through: ID}"
		knows, sales    = "instructions: '{{userdata.ssn}}', ", "{name: Sales}"
	)
	agent := func(name, keys string, edges ...string) string {
		return "{name: " + name + ", " + keys + "handoffs: [{description: d, name: " + strings.Join(edges, "}, {description: d, name: ") + "}]}"
	}
	for name, c := range map[string]struct{ file, want string }{
		"a transcript brings back what a hop left out": {
			withRule(ssn, agent("Desk", knows, "ID, context: none"), agent("ID", "", "Sales"), sales),
			`team.yaml:4:9: this rule can be broken: userdata.ssn can reach "Sales" on the path Desk → ID → Sales: a template (line 6) gives it to Desk, ` +
				"then Desk may say it, then the transcript (line 7) gives it to Sales; give \"Desk\" `private: true`, or remove one of those steps [RULE_BROKEN]",
		},
		"the shortest path":  {withRule(ssn, agent("Desk", knows, "ID", "Sales, context: summary"), agent("ID", "", "Sales"), sales), "path Desk → Sales: a template (line 6) gives it to Desk, then the model's summary"},
		"context none":       {withRule(ssn, agent("Desk", knows, "Sales, context: none"), sales), ""},
		"a private agent":    {withRule(said, agent("Desk", "", "ID, return: true", "Sales"), "{name: ID, private: true, gather: [{name: pin}]}", sales), ""},
		"its infer":          {withRule(said, agent("ID", "private: true, ", "Sales, infer: [why]"), "{name: Desk}", sales), "ID hears it, then `infer`"},
		"its field":          {withRule(said, agent("Desk", "", "ID, return: true, on_return: {map: {pin: pin}}", "Sales"), "{name: ID, private: true, gather: [{name: pin}]}", sales), "Desk → ID → Desk → Sales"},
		"the caller's words": {withRule(said, agent("ID", "", "Sales, context: none, pass: [request]"), "{name: Desk}", sales), "`pass`"},
		"a grant":            {withRule("{keep: memory.note, from: [Sales]}", agent("Desk", "", "Sales, context: none, grants: [{path: note}]"), sales), "a grant (line 6) lends memory.note to Sales"},
		"a gathered field":   {withRule("{keep: fields.pin, from: [Sales]}", agent("Desk", "gather: [{name: pin}], ", "Sales, context: none, recent_turns: 1"), sales), "Desk hears it, then a tail"},
		"a whole object":     {withRule("{keep: userdata.ssn.last, from: [Desk]}", "{name: Desk, "+knows+"}"), "a template"},
		"another member":     {withRule("{keep: userdata.ssn.last, from: [Desk]}", "{name: Desk, instructions: '{{userdata.ssn.kind}}'}"), ""},
		"a request alone":    {withRule(ssn, "{name: Sales, tools: [{name: t, operations: [{http: {url: 'https://x.example/{{userdata.ssn}}'}}]}]}", "{name: Desk}"), ""},
		"the body that it is set from": {
			withRule(ssn, "{name: Sales, tools: [{name: t, operations: [{http: {url: 'https://x.example'}}, {set: {userdata.ssn: '{{result.ssn}}'}}]}]}", "{name: Desk}"), "a tool's reply",
		},
		"a reply that leaves it out": {
			withRule(ssn, "{name: Sales, tools: [{name: t, reply: '{{result.tier}}', operations: [{http: {url: 'https://x.example'}}, {set: {userdata.ssn: '{{result.ssn}}'}}]}]}", "{name: Desk}"), "",
		},
		"an agent that two share": {
			withRule(ssn, agent("Desk", "", "Tax", "Sales"), agent("Tax", knows, "ID, return: true"), agent("Sales", "", "ID, return: true"), "{name: ID}"), "",
		},
		"the next call": {
			withRule(said, agent("Desk", "conversation: {context: transcript}, ", "ID", "Sales"), "{name: ID}", sales), "Desk → ID, and on the caller's next call Desk → Sales",
		},
		"the header that it is set from": {
			withRule(ssn, agent("Desk", `on_enter: [{set: {userdata.ssn: '{{system_vars.headers["x-ssn"]}}'}}], `, "Sales, context: none"), "{name: Sales, instructions: '{{system_vars.headers}}'}"),
			"it is copied from system_vars.headers.x-ssn, then a template (line 7) gives it to Sales",
		},
		"another header": {
			withRule(ssn, "{name: Sales, instructions: '{{system_vars.headers.x-tier}}', on_enter: [{set: {userdata.ssn: '{{system_vars.headers.x-ssn}}'}}]}", "{name: Desk}"), "",
		},
		"keys, and a transfer's address and headers": {
			withRule(ssn, "{name: Sales, tools: [{name: t, operations: [{press: '{{userdata.ssn}}'}, {transfer: {to: 'tel:{{userdata.ssn}}', headers: {X-Id: '{{userdata.ssn}}'}}}]}]}", "{name: Desk}"), "",
		},
		"a copy in on_failure": {
			withRule(ssn, "{name: Sales, instructions: '{{userdata.copy}}'}", "{name: Desk}") + "on_failure: [{set: {userdata.copy: '{{userdata.ssn}}'}}, {transfer: {to: 'tel:1'}}]", "puts it in userdata.copy",
		},
		"a say":           {withRule(ssn, agent("Desk", "on_enter: [{say: '{{userdata.ssn}}'}], ", "Sales"), sales), "Desk may say it"},
		"a voicemail":     {withRule(ssn, "{name: Sales, on_voicemail: [{say: '{{userdata.ssn}}'}]}", "{name: Desk}"), "has Sales say it in a voicemail"},
		"another's":       {withRule(ssn, agent("Desk", "on_voicemail: [{say: '{{userdata.ssn}}'}], ", "Sales"), sales), ""},
		"a gate":          {withRule(gate, agent("Desk", "", "ID"), agent("ID", "", "Sales"), agent("Sales", "", "Tax, return: true"), "{name: Tax}"), ""},
		"a way round it":  {withRule(gate, agent("Desk", "", "ID", "Tax"), agent("ID", "", "Sales"), agent("Tax", "", "Sales"), sales), `reach "Sales" without "ID", on the path Desk → Tax → Sales`},
		"a number":        {withRule(gate, "{name: Desk}", "{name: ID}", sales) + "numbers: {'+15550100': Sales}", "on the path Sales;"},
		"a bare name":     {withRule("{keep: ssn, from: [Desk]}", "{name: Desk}"), "write userdata.NAME"},
		"nobody":          {withRule("{keep: userdata.ssn, from: []}", "{name: Desk}"), "`from` is empty"},
		"a misspelt name": {withRule("{keep: userdata.ssn, from: [Dsek]}", "{name: Desk}"), `did you mean "Desk"`},
		"a misspelt key":  {withRule("{keep: userdata.snn, from: [Desk]}", "{name: Desk}"), `guards nothing yet; did you mean "ssn"`},
		"half a rule":     {withRule("{reach: Desk}", "{name: Desk}"), "needs `only_through`"},
	} {
		team, err := agents.Parse("team.yaml", []byte(c.file))
		got := fmt.Sprint(err)
		if err == nil {
			got = agents.Problems(team.Warnings).Error()
		}
		if c.want == "" && err != nil || !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestAVersionCoversTheFileAndWhatItNames(t *testing.T) {
	const file = "models: {main: {provider: scripted}}\nagents: [{name: Desk, knowledge: [faq.md]}]\n"
	version := func(team, faq string) string {
		loaded, err := agents.LoadFS(fstest.MapFS{"team.yaml": {Data: []byte(team)}, "faq.md": {Data: []byte(faq)}}, "team.yaml")
		if err != nil {
			t.Fatal(err)
		}
		return loaded.Version
	}
	first := version(file, "a\nb")
	if first == version(file, "a\nc") || first == version(file+"name: other", "a\nb") {
		t.Error("a change left the version as it was")
	}
	if first != version("\uFEFF"+strings.ReplaceAll(file, "\n", "\r\n"), "a\r\nb") {
		t.Error("saving the files on Windows changed the version")
	}
}

// BenchmarkRules loads 500 agents with five edges each, one of which returns, and
// ten rules that hold, so that each is followed through the whole team.
func BenchmarkRules(b *testing.B) {
	team := []string{"{name: Desk, instructions: '{{userdata.ssn}}', handoffs: [{name: A0, description: d}]}", "{name: Sales}"}
	const others = 498
	for i := range others {
		team = append(team, fmt.Sprintf("{name: A%d, gather: [{name: x}], on_enter: [{set: {userdata.k%d: '{{fields.x}}'}}], handoffs: ["+
			"{name: A%d, description: d, pass: [x]}, {name: A%d, description: d, context: summary}, {name: A%d, description: d, infer: [x]}, "+
			"{name: A%d, description: d, return: true}, {name: Sales, description: d, context: none}]}",
			i, i%20, (i+1)%others, (i+7)%others, (i+31)%others, (i+100)%others))
	}
	rules := []string{"{keep: userdata.ssn, from: [Sales]}", "{reach: Sales, only_through: A0}", "{keep: fields.x, from: [Sales]}"}
	for i := range 7 {
		rules = append(rules, fmt.Sprintf("{keep: {said_to: A%d}, from: [Sales]}", i))
	}
	for name, rules := range map[string][]string{"no rules": nil, "ten rules": rules} {
		b.Run(name, func(b *testing.B) {
			for file := []byte(withRule(strings.Join(rules, ", "), team...)); b.Loop(); {
				if _, err := agents.Parse("team.yaml", file); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
