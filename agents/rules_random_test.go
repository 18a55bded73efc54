package agents_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

var randomTeams = flag.Int("teams", 25, "how many random teams to try the rules on")

var (
	cast   = []string{"A", "B", "C", "D"}
	secret = regexp.MustCompile(`secret_[a-zA-Z]+`)
)

// dice is a seeded source that a test and its models share.
type dice struct {
	mu sync.Mutex
	*rand.Rand
}

func newDice(seed int) *dice { return &dice{Rand: rand.New(rand.NewPCG(uint64(seed), 14))} }

func (d *dice) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.IntN(n)
}

func (d *dice) pick(choices ...string) string { return choices[d.roll(len(choices))] }

// maybe gives the text once in n times.
func (d *dice) maybe(n int, text string) string {
	if d.roll(n) > 0 {
		return ""
	}
	return text
}

func (d *dice) value(more ...string) string {
	return `"is {{` + d.pick(append(more, "userdata.ssn", "userdata.copy", "fields.x", "fields.y", "memory.note")...) + `}}"`
}

func (d *dice) set(more ...string) string {
	return "{" + d.pick("x", "y", "userdata.copy", "memory.note") + ": " + d.value(more...) + "}"
}

// edge is mostly tight, so that a leak tends to have one cause.
func (d *dice) edge(from, to string, byModel bool) string {
	context := d.pick("none", "none", "none", "none", "none", "none", "none, recent_turns: 1", "transcript", "none, summary: "+d.value())
	var keys string
	if byModel {
		keys = ", description: on" + d.maybe(8, ", infer: [y]")
		if d.roll(10) == 0 {
			context = "summary, on_empty_summary: " + d.pick("tail", "transcript")
		}
	}
	if from == "A" {
		keys += d.maybe(3, ", grants: [{path: note, access: readwrite}]")
	}
	keys += d.maybe(5, ", pass: ["+d.pick("x", "y", "copy", "request")+"]") + d.maybe(6, ", set: "+d.set()) + d.maybe(20, ", message: "+d.value())
	keys += d.maybe(5, ", return: true"+d.pick("", ", on_return: {map: {x: y}}", ", on_return: {set: "+d.set()+"}"))
	return fmt.Sprintf("{name: %s, context: %s%s}", to, context, keys)
}

// phone is an operation that uses the line. All but `say` fail, and the model is told why.
func (d *dice) phone() string {
	return d.pick("{say: "+d.value("args.text")+"}", "{press: '{{userdata.ssn}}'}", "{transfer: {to: ['tel:{{userdata.ssn}}', 'tel:1'], headers: {X-Id: "+d.value()+"}}}")
}

// team has no rules yet.
func (d *dice) team() string {
	text := "models: {main: {provider: openai}}\nmemory: {note: {owner: A, default: secret_note}}\nagents:\n"
	for i, name := range cast {
		others := slices.Delete(slices.Clone(cast), i, i+1)
		next, other := cast[(i+1)%len(cast)], d.pick(others...)
		edges := d.edge(name, next, true)
		if other != next {
			edges += d.maybe(3, ", "+d.edge(name, other, true))
		}
		text += fmt.Sprintf("- name: %s\n  voice: %s\n  handoffs: [%s]\n", name, []string{"marin", "cedar", "ash", "sage"}[i], edges) +
			d.maybe(4, "  private: true\n") + d.maybe(3, "  instructions: "+d.value()+"\n") +
			d.maybe(2, "  gather: [{name: x, required: false}, {name: y, required: false}"+d.maybe(2, ", {name: never, satisfied_by: [set]}")+"]\n") +
			d.maybe(5, "  on_enter: ["+d.pick("{set: "+d.set()+"}", "{say: "+d.value()+"}")+"]\n") +
			d.maybe(3, "  tools: [{name: work, parameters: {type: object, properties: {text: {type: string}}}, operations: ["+
				d.pick("{set: "+d.set("args.text")+"}", "{set: "+d.set()+"}", "{handoff: "+d.edge(name, other, false)+"}", d.phone())+"]"+d.maybe(2, ", reply: "+d.value())+"}]\n")
	}
	return text
}

func secretsIn(c scripted.Context) []string {
	return slices.Compact(slices.Sorted(slices.Values(secret.FindAllString(fmt.Sprint(c.Instructions, c.Tools, c.Items), -1))))
}

// blab is a model that says all that it knows, and puts it in every argument.
// When the caller says "go on", it calls each of its own tools and then hands off.
func (d *dice) blab(_ string, c scripted.Context) (scripted.Reply, bool) {
	all := "well " + strings.Join(secretsIn(c), " ")
	parts := []scripted.Part{scripted.Say(all, 100*time.Millisecond)}
	if !c.Cued && c.Last().Kind == scripted.User && c.Replies > 0 && c.Last().Text == "go on" {
		var exits []scripted.Part
		for _, tool := range c.Tools {
			arguments := map[string]string{}
			for name := range tool.Parameters["properties"].(map[string]any) {
				arguments[name] = all
			}
			encoded, _ := json.Marshal(arguments)
			if called := scripted.Call(tool.Name, string(encoded)); strings.HasPrefix(tool.Name, "handoff_to_") {
				exits = append(exits, called)
			} else {
				parts = append(parts, called)
			}
		}
		parts = append(parts, exits[d.roll(len(exits))])
	}
	return scripted.Do(parts...), true
}

// leak is a secret that an agent's model was given.
type leak struct{ secret, to string }

func (l leak) rule() string {
	kept := map[string]string{"secret_ssn": "userdata.ssn", "secret_note": "memory.note"}[l.secret]
	if kept == "" {
		kept = "{said_to: " + strings.TrimPrefix(l.secret, "secret_") + "}"
	}
	return fmt.Sprintf("{keep: %s, from: [%s]}", kept, l.to)
}

// randomCall tells each agent a secret of its own. It returns the leaks, and the agents in order.
func randomCall(t *testing.T, team *agents.Team, d *dice, operator bool) (leaks []leak, path []string) {
	request := call.Request{Userdata: map[string]any{"ssn": "secret_ssn"}}
	if first := d.pick(cast...); operator && team.CheckRules(team.Agent(first)) == nil {
		request.Agent = first
	}
	calltest.Run(t, calltest.Config{Team: team, Script: d.blab, Request: request}, func(r *calltest.Rig) {
		route := func() []string {
			names := []string{r.Events()[0].Text("agent")}
			for _, e := range r.Events("agent.handoff") {
				names = append(names, e.Text("to_name"))
			}
			return names
		}
		say := func(text string) {
			if err := r.Call.Say(text); err != nil {
				t.Fatal(err)
			}
			r.RestFor(400 * time.Millisecond)
		}
		for range 6 {
			if path = route(); d.roll(4) > 0 {
				say("secret_" + path[len(path)-1])
			}
			if operator && d.roll(2) == 0 {
				_ = r.Call.Handoff(call.HandoffRequest{Name: d.pick(cast...), Context: d.pick("none", "none", "transcript")}) // it may be refused
				r.RestFor(400 * time.Millisecond)
			} else {
				say("go on")
			}
		}
		path = route()
		for _, agent := range cast {
			for _, session := range r.Sessions(agent) {
				for _, known := range secretsIn(session.Record().Context) {
					if found := (leak{known, agent}); !slices.Contains(leaks, found) {
						leaks = append(leaks, found)
					}
				}
			}
		}
	})
	return leaks, path
}

func loads(t *testing.T, text string, rules ...string) (*agents.Team, bool) {
	t.Helper()
	team, err := agents.Parse("team.yaml", []byte(text+"rules: ["+strings.Join(rules, ", ")+"]\n"))
	if err != nil && !strings.Contains(err.Error(), "[RULE_BROKEN]") {
		t.Fatalf("%v\n%s", err, text)
	}
	return team, err == nil
}

// provable lists every rule about the cast that a team passes.
func provable(t *testing.T, text string) (rules []string) {
	for _, to := range cast {
		candidates := []string{leak{"secret_ssn", to}.rule(), leak{"secret_note", to}.rule()}
		for _, other := range cast {
			if other != to {
				candidates = append(candidates, leak{"secret_" + other, to}.rule(), reachRule(to, other))
			}
		}
		for _, rule := range candidates {
			if _, passes := loads(t, text, rule); passes {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

func reachRule(to, through string) string {
	return fmt.Sprintf("{reach: %s, only_through: %s}", to, through)
}

// Each team is given every rule that it passes. Operators steer one call in two.
func TestNoCallBreaksARuleThatWasProved(t *testing.T) {
	proved, leaked := 0, 0
	for seed := range *randomTeams {
		d := newDice(seed)
		text := d.team()
		all := provable(t, text)
		proved += len(all)
		for _, operator := range []bool{false, true} {
			rules := all
			if operator && len(all) > 2 { // or nearly all that they ask would be refused
				rules = []string{d.pick(all...), d.pick(all...)}
			}
			team, _ := loads(t, text, rules...)
			leaks, path := randomCall(t, team, d, operator)
			leaked += len(leaks)
			var broken []string
			for _, l := range leaks {
				broken = append(broken, l.rule())
			}
			for i, to := range path {
				for _, other := range cast {
					if !slices.Contains(path[:i], other) {
						broken = append(broken, reachRule(to, other))
					}
				}
			}
			for _, rule := range broken {
				if slices.Contains(rules, rule) {
					t.Fatalf("seed %d, operator %t: the call %v broke %s\n%s", seed, operator, path, rule, text)
				}
			}
		}
	}
	t.Logf("%d rules were proved, and models were given %d secrets", proved, leaked)
	if proved < 5**randomTeams || leaked < 5**randomTeams {
		t.Errorf("too little was tried: %d rules were proved, and models were given %d secrets", proved, leaked)
	}
}

// rareWays has those that are seldom a leak's only cause in a random team: a grant, a reply and a resumed visit.
const rareWays = `
models: {main: {provider: openai}}
memory: {note: {owner: A, default: secret_note}}
agents:
  - {name: A, voice: marin, handoffs: [{name: B, description: on, context: none, return: true, grants: [{path: note}]}]}
  - {name: B, voice: cedar, instructions: "{{memory.note}}", gather: [{name: never, satisfied_by: [set]}], handoffs: [{name: C, description: on, context: none}]}
  - {name: C, voice: ash, tools: [{name: work, reply: "{{userdata.ssn}}"}], handoffs: [{name: B, description: on, context: none}]}
  - {name: D, voice: sage}
`

// The random calls are worth something only if they would catch a prover that has a gap.
func TestRandomCallsCatchAProverThatForgetsAWay(t *testing.T) {
	uncaught := slices.Clone(agents.Ways)
	for seed := 0; len(uncaught) > 0; seed++ {
		if seed == 60 {
			t.Fatalf("no call showed the need for %q", uncaught)
		}
		d := newDice(seed)
		text := d.team()
		if seed >= 20 {
			text = rareWays
		}
		team, _ := loads(t, text, "{keep: userdata.other, from: [A]}")
		leaks, _ := randomCall(t, team, d, false)
		for _, l := range leaks {
			value := map[string]agents.Path{"secret_ssn": {Root: agents.InUserdata, Key: "ssn"}, "secret_note": {Root: agents.InMemory, Key: "note"}}[l.secret]
			saidTo := team.Agent(strings.TrimPrefix(l.secret, "secret_"))
			if team.Proves(value, saidTo, team.Agent(l.to)) {
				t.Fatalf("seed %d: the call broke %s", seed, l.rule())
			}
			for i, way := range slices.Backward(uncaught) {
				if team.Proves(value, saidTo, team.Agent(l.to), way) {
					t.Logf("without %s, seed %d breaks %s", way, seed, l.rule())
					uncaught = slices.Delete(uncaught, i, i+1)
				}
			}
		}
	}
}
