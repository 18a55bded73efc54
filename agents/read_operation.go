package agents

import (
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/yamlfile"
)

func (l *loader) readOperations(value setting, where site) []Operation {
	where.inOperation = true
	var operations []Operation
	var end *Operation // the first that always ends the list
	for _, item := range value.list() {
		op := l.readOperation(item, where)
		if op.Collect != nil {
			where.collected = append(where.collected, op.Collect.Into)
		}
		if end != nil {
			item.warn(codeNoEffect, "this operation never runs, because the one on line %d ends the list; move it up, or give that one a `when`", end.Line)
		} else if op.When == nil && (op.HangUp || op.Transfer != nil || op.Handoff != nil && op.Handoff.When == nil) {
			end = &op
		}
		operations = append(operations, op)
	}
	return operations
}

func (l *loader) readOperation(item setting, where site) Operation {
	op := Operation{Line: item.Line}
	if item.Kind == yamlfile.Scalar && fold(item.Text) == "hang_up" {
		op.HangUp = true
		return op
	}
	s := item.section("an operation")
	if !s.given() {
		return op
	}
	op.When = l.readCondition(s.get("when"), where)
	var actions []string
	action := func(key string) (setting, bool) {
		value := s.get(key)
		if value.given() {
			actions = append(actions, key)
		}
		return value, value.given()
	}
	if value, ok := action("http"); ok {
		op.HTTP, op.Optional = l.readRequest(value, where)
		op.Optional = s.get("optional").boolean(op.Optional)
	} else if s.Member("optional") != nil {
		s.refuse("optional", "belongs to an `http` operation; remove it")
	}
	phone := phoneReader{l, where}
	if value, ok := action("say"); ok {
		op.Say = phone.say(value)
	}
	if value, ok := action("press"); ok {
		op.Press = phone.press(value)
	}
	if value, ok := action("set"); ok {
		op.Set = l.readAssignments(value, where, where.agent)
		if len(op.Set) == 0 && value.Kind == yamlfile.Map {
			value.fail(codeValue, "this `set` sets nothing, as null means left out; write a value, or \"\" for a blank")
		}
	}
	if value, ok := action("collect"); ok {
		op.Collect = l.readCollect(value, where)
	}
	if value, ok := action("transfer"); ok {
		op.Transfer = phone.transfer(value)
	}
	if value, ok := action("handoff"); ok {
		if where.agent == nil {
			value.fail(codeConflict, "`on_failure` runs when no model answers, so it cannot hand off; give the model a `fallback`")
		} else {
			op.Handoff = l.readEdge(value, where)
		}
	}
	if op.HangUp = readHangUp(s, len(actions) == 0); op.HangUp {
		actions = append(actions, "hang_up")
	}
	s.close()

	unknownKey := slices.ContainsFunc(s.Pairs, func(p yamlfile.Pair) bool {
		return !slices.Contains(s.asked, p.Key.Text) && p.Value.Kind != yamlfile.Null
	})
	if len(actions) > 1 {
		s.fail(codeConflict, "an operation does one thing, and this has %s; start each with its own -", strings.Join(actions, " and "))
	} else if len(actions) == 0 && !unknownKey {
		s.fail(codeMissingKey, "this operation does nothing; give it one of http, set, say, press, collect, transfer, handoff or `hang_up: true`, in the same item as its `when`")
	}
	return op
}

// readHangUp takes true, {} or, where the operation has nothing else to do, no value.
func readHangUp(s *section, alone bool) bool {
	value := s.get("hang_up")
	switch {
	case !value.given():
		return alone && s.Member("hang_up") != nil
	case value.Kind == yamlfile.Map && len(value.Pairs) == 0:
		return true
	}
	return value.boolean(true)
}

// readAssignments reads a `set`, whose bare names are fields of owner.
func (l *loader) readAssignments(value setting, where site, owner *Agent) []Assignment {
	var assignments []Assignment
	lines := map[string]int{}
	for _, e := range value.entries() {
		if !e.value.given() {
			continue
		}
		to := l.readPath(e.key, where)
		if line, taken := lines[to.String()]; taken && to.Key != "" {
			e.key.fail(codeDuplicate, "%s is already set on line %d; remove one", to, line)
		}
		lines[to.String()] = e.key.Line
		l.index.writes = append(l.index.writes, write{by: where.agent, owner: owner, to: to, at: e.key.node})
		assignments = append(assignments, Assignment{To: to, Value: l.readValue(e.value, where)})
	}
	return assignments
}

// readPath reads a place to write. It is the zero Path if it is not valid.
func (l *loader) readPath(s setting, where site) Path {
	if !s.isText() {
		return Path{}
	}
	steps := strings.Split(strings.TrimSpace(s.Text), ".")
	roots := []string{template.RootFields, template.RootUserdata, template.RootMemory}
	if len(steps) == 1 && !slices.Contains(roots, steps[0]) {
		steps = []string{template.RootFields, steps[0]}
	}
	switch {
	case len(steps) == 1 || slices.ContainsFunc(steps, func(step string) bool { return !nameSyntax.MatchString(step) }):
		s.fail(codeValue, "%s does not name a place; write a field's name, or a path such as userdata.tier", quote(s.Text))
	case !slices.Contains(roots, steps[0]):
		s.fail(codeValue, "nothing under %s can be written; %s", quote(steps[0]), l.suggest(steps[0], roots))
	case where.agent == nil && steps[0] != template.RootUserdata:
		s.fail(codeValue, "%s belongs to an agent, and these operations to the team; write userdata.%s", quote(s.Text), steps[1])
	case steps[0] != template.RootMemory || l.checkMemoryDeclared(s, codeUnknownName, steps[1]):
		path := Path{Root: Root(steps[0]), Key: steps[1]}
		if len(steps) > 2 {
			path.Within = steps[2:]
		}
		return path
	}
	return Path{}
}
