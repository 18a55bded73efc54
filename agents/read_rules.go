package agents

import (
	"strings"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

const maxRules = 100

// rule is an entry of `rules`: a `keep` or a `reach`.
type rule struct {
	at      *node
	barred  map[*Agent]bool // from the value or, without through, from the call
	value   place           // zero under said_to and `reach`
	saidTo  *Agent
	through *Agent // nil for a `keep`
}

func (l *loader) readRules(value setting) []*rule {
	var rules []*rule
	for i, item := range value.list() {
		if i == maxRules {
			item.fail(codeLimit, "a team may have %d rules; `from` takes a list, so join those that keep the same value", maxRules)
			break
		}
		s := item.section("a rule")
		r := &rule{at: item.node, barred: map[*Agent]bool{}}
		if s.get("reach").given() {
			l.readReach(r, s)
		} else {
			l.readKeep(r, s)
		}
		s.close()
		rules = append(rules, r)
	}
	return rules
}

func (l *loader) readReach(r *rule, s *section) {
	s.refuse("keep", "and `reach` are two rules; start each with its own -")
	s.refuse("from", "goes with `keep`; `reach` takes `only_through`")
	r.through = l.agents.find(s.require("only_through", "the agent that a call must have been with first"), "agent")
	target := l.agents.find(s.get("reach"), "agent")
	if r.barred[target] = true; target != nil && target == r.through {
		s.fail(codeConflict, "`reach` and `only_through` name the same agent; name the one that must come first in `only_through`")
	}
}

func (l *loader) readKeep(r *rule, s *section) {
	s.refuse("only_through", "goes with `reach`; `keep` takes `from`")
	switch kept := s.require("keep", "a value such as userdata.ssn, or {said_to: AGENT}; or else `reach` and `only_through`"); {
	case !kept.given():
		s.get("from")
		return
	case kept.Kind == yamlfile.Map:
		words := kept.section("`keep`")
		r.saidTo = l.agents.find(words.require("said_to", "the agent that the caller speaks to"), "agent")
		words.close()
	case kept.Kind == yamlfile.Scalar && !strings.Contains(kept.Text, "."):
		kept.fail(codeValue, "%s does not say where the value is; write userdata.NAME, fields.NAME or memory.NAME", quote(kept.Text))
	default:
		r.value = placeOf(l.readPath(kept, site{agent: &Agent{}}))
	}
	from := s.require("from", "the agents that must never have it")
	names := from.list()
	if from.given() && from.Kind == yamlfile.List && len(names) == 0 {
		from.fail(codeMissingKey, "`from` is empty; name the agents that must never have it")
	}
	for _, name := range names {
		r.barred[l.agents.find(name, "agent")] = true
	}
}

// proveRules runs only on a team without errors.
func (l *loader) proveRules(rules []*rule) {
	if len(rules) == 0 {
		return
	}
	p, v := &prover{graph: newGraph(l.team, &l.index)}, l.vocabulary()
	for _, r := range rules {
		l.warnAboutKept(r, v)
		if c, breach := p.prove(r); breach != nil {
			l.fail(r.at, codeRule, "this rule can be broken: %s; %s", c.describe(breach), c.wayOut(breach))
		}
	}
	l.team.prover = p
}

// warnAboutKept catches a misspelt name, about which anything can be proved.
func (l *loader) warnAboutKept(r *rule, v vocabulary) {
	known := v.userdata
	switch r.value.kind {
	case inUserdata:
	case inField:
		known = nameSet{}
		for _, a := range l.team.Agents {
			for _, names := range []nameSet{v.fields[a], v.mapped[a]} {
				for name := range names {
					known[name] = true
				}
			}
		}
	default:
		return
	}
	if key, _, _ := strings.Cut(r.value.name, "."); !known[key] {
		l.about(nil)
		l.warn(r.at, codeNoEffect, "nothing else in the team names %s, so this rule guards nothing yet; %s", r.value,
			l.orMeant(key, "declare it, or remove the rule", known))
	}
}
