package handoff_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/template"
)

// valuesEdge loads a team whose one edge has these keys, and gives its source these fields from the caller.
func valuesEdge(t *testing.T, keys string, fields map[string]any) (*agents.Edge, handoff.Holdings) {
	t.Helper()
	team, err := agents.Parse("team.yaml", []byte(`
userdata: {account: {readonly: true}}
memory: {notes: {owner: Desk}, theirs: {owner: Claims}}
agents:
  - name: Desk
    gather: [{name: policy, pattern: '^[A-Z]+$'}, {name: ref, required: false}, account]
    handoffs: [{name: Claims, description: claims, `+keys+`}]
  - name: Claims
    gather: [policy, account, {name: kind, enum: [theft]}, {name: consent, satisfied_by: [caller]}, request]
`))
	if err != nil {
		t.Fatal(err)
	}
	from := handoff.NewHoldings(team, team.Entry)
	for name, value := range fields {
		from.Fields[name] = handoff.Field{Value: value, Source: agents.FromCaller}
	}
	return team.Entry.Handoffs[0], from
}

func wantJSON(t *testing.T, want string, got ...any) {
	t.Helper()
	if data, err := json.Marshal(got); err != nil || string(data) != want {
		t.Errorf("got  %s\nwant %s", data, want)
	}
}

func TestWhatAnEdgeSendsAndFills(t *testing.T) {
	type values = map[string]any
	for name, c := range map[string]struct {
		edge                        string
		fields, userdata, arguments values
		want                        string // the target's fields, what was skipped, and what filled nothing
	}{
		"nothing crosses unasked":         {"context: none", values{"policy": "A"}, values{"account": 1}, values{"kind": "theft"}, `[{},{},{}]`},
		"a field beats userdata":          {"pass: policy", values{"policy": "A"}, values{"policy": "B"}, nil, `[{"policy":"A"},{},{}]`},
		"userdata stands in for a blank":  {"pass: policy", values{"policy": " "}, values{"policy": "B"}, nil, `[{"policy":"B"},{},{}]`},
		"zero and false are values":       {"pass: [policy, account]", nil, values{"policy": 0, "account": false}, nil, `[{"account":false,"policy":0},{},{}]`},
		"empty is not unknown":            {"pass: [policy, other]", nil, nil, nil, `[{},{"other":"not_found","policy":"empty"},{}]`},
		"request is the caller's words":   {"pass: request", nil, nil, nil, `[{"request":"help"},{},{}]`},
		"unless something has that name":  {"pass: request", nil, values{"request": "mine"}, nil, `[{"request":"mine"},{},{}]`},
		"passed beats inferred":           {"pass: policy, infer: policy", values{"policy": "A"}, nil, values{"policy": "B"}, `[{"policy":"A"},{},{}]`},
		"inferred stands in":              {"pass: policy, infer: policy", nil, nil, values{"policy": "B"}, `[{"policy":"B"},{},{}]`},
		"set beats passed":                {"pass: policy, set: {policy: C}", values{"policy": "A"}, nil, nil, `[{"policy":"C"},{},{}]`},
		"an empty set beats nothing":      {"pass: policy, set: {policy: '{{userdata.x}}'}", values{"policy": "A"}, nil, nil, `[{"policy":"A"},{},{}]`},
		"a model cannot forge":            {"infer: account", nil, nil, values{"account": "forged"}, `[{},{"account":"readonly"},{}]`},
		"an inferred value is checked":    {"infer: kind", nil, nil, values{"kind": "flood"}, `[{},{"kind":"invalid"},{}]`},
		"the target's own rules hold":     {"pass: [kind, consent, ref]", values{"ref": "R"}, values{"kind": "flood", "consent": true}, nil, `[{},{},{"consent":"satisfied_by","kind":"invalid","ref":"not_gathered"}]`},
		"another's memory cannot be set":  {"set: {memory.theirs: x}", nil, nil, nil, `[{},{"memory.theirs":"no_access"},{}]`},
		"a grant needs a value":           {"grants: [{path: notes}]", nil, nil, nil, `[{},{"memory.notes":"grant_without_value"},{}]`},
		"which the same edge may give it": {"grants: [{path: notes}], set: {memory.notes: x}", nil, nil, nil, `[{},{},{}]`},
	} {
		t.Run(name, func(t *testing.T) {
			edge, from := valuesEdge(t, c.edge, c.fields)
			passed := handoff.Pass(edge, handoff.Departure{
				From: from, Scope: &template.Scope{Userdata: c.userdata, Fields: from.Values()}, Arguments: c.arguments, Words: &handoff.Message{Text: "help"},
			})
			to := handoff.NewHoldings(from.Team, edge.To)
			seeding := passed.Seed(to)
			wantJSON(t, c.want, to.Values(), passed.Skipped, seeding.Unseeded)
		})
	}
}

func TestAPassedValueRefreshesOnlyAPassedOne(t *testing.T) {
	for source, want := range map[agents.Source]string{agents.FromPass: "NEW", agents.FromCaller: "OLD"} {
		edge, from := valuesEdge(t, "pass: policy", map[string]any{"policy": "NEW"})
		to := handoff.NewHoldings(from.Team, edge.To)
		to.Fields["policy"] = handoff.Field{Value: "OLD", Source: source}
		passed := handoff.Pass(edge, handoff.Departure{From: from, Scope: &template.Scope{}})
		note := passed.Note(passed.Seed(to))
		if to.Fields["policy"].Value != want || strings.Contains(note, "NEW") != (want == "NEW") {
			t.Errorf("over one from %s: %v, with the note %q", source, to.Values(), note)
		}
	}
}

func TestAGrantGivesOnlyItsAccess(t *testing.T) {
	for access, want := range map[string]string{"read": "[true,false]", "readwrite": "[true,true]"} {
		edge, from := valuesEdge(t, "grants: [{path: notes, access: "+access+"}]", nil)
		to := handoff.NewHoldings(from.Team, edge.To)
		read, write := to.Access("notes")
		wantJSON(t, "[false,false]", read, write)
		to.Grants = handoff.Pass(edge, handoff.Departure{From: from, Scope: &template.Scope{Memory: map[string]any{"notes": ""}}}).Grants
		read, write = to.Access("notes")
		wantJSON(t, want, read, write)
	}
}

func TestSaveKeepsTheGoodValues(t *testing.T) {
	_, desk := valuesEdge(t, "context: none", map[string]any{"policy": "OLD"})
	saved, filtered := desk.Save(handoff.Arguments{"policy": "secret 1", "ref": "R", "account": "forged", "other": 1})
	wantJSON(t, `[["ref"],["account"],{"policy":"OLD","ref":"R"},2]`, saved, filtered.ReadOnly, desk.Values(), len(filtered.Invalid))
	if why := filtered.Invalid["policy"]; why == "" || strings.Contains(why, "secret") {
		t.Errorf("the reason is %q", why)
	}
	desk.Save(handoff.Arguments{"ref": ""})
	wantJSON(t, `["Already known, so do not ask for: policy, ref."]`, desk.Briefing())
}

func TestAReturnIsWholeOrNothing(t *testing.T) {
	const untouched = `[{"policy":"OLD"},0,[],`
	for onReturn, want := range map[string]string{
		"map: {kind: ref}, set: {userdata.done: true}, clear: [policy]": `[{"ref":"theft"},1,[],""]`,
		"map: {request: policy}":                          `[{"policy":"OLD"},0,["policy"],""]`,
		"set: {policy: '{{fields.request}}'}":             untouched + `""]`,
		"map: {kind: ref}, set: {userdata.account: x}":    untouched + `"userdata.account"]`,
		"map: {kind: ref}, set: {memory.theirs: x}":       untouched + `"memory.theirs"]`,
		"map: {kind: policy}, set: {userdata.done: true}": untouched + `"fields.policy"]`,
		"map: {kind: ref}, clear: [userdata.account]":     untouched + `"userdata.account"]`,
	} {
		t.Run(onReturn, func(t *testing.T) {
			edge, desk := valuesEdge(t, "return: true, on_return: {"+onReturn+"}", map[string]any{"policy": "OLD"})
			before := maps.Clone(desk.Fields)
			r := handoff.Return(edge.OnReturn, desk, template.Scope{}, map[string]any{"kind": "theft", "request": ""})
			wantJSON(t, want, r.Holdings.Values(), len(r.Writes), r.Preserved, r.Failed)
			if !maps.Equal(before, desk.Fields) {
				t.Errorf("the waiting agent's own fields became %v", desk.Fields)
			}
		})
	}
}
