package agents

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/callengine/callengine/internal/template"
)

// This file lists the ways in which a value can move. It mirrors package handoff:
// a new way there needs one here, and the random calls of rules_random_test.go check that.

// place is somewhere that a value can be, while some agent has the call.
type place struct {
	kind placeKind
	name string // a dotted path; empty for all of its kind
}

type placeKind int

const (
	nowhere placeKind = iota // the call itself, before the value has come into it

	// These last for the call.
	inUserdata
	inMemory
	inSystem // what the network says of the caller
	inSpeech // of agents, in the part of the record that others can be given
	inWords  // of the caller, likewise

	// These belong to the agent.
	inModel
	inField
	inLoan   // memory that it can read
	inResult // of a request; the name starts with the list's number
	inVoice  // words that it reads out to a machine, after which no agent has the call

	// These are there only until the first agent speaks.
	inEarlierCalls
	inRecall

	inFile // a constant, or what a service returns: no kept value is ever there
)

var (
	mind         = place{kind: inModel}
	speech       = place{kind: inSpeech}
	words        = place{kind: inWords}
	earlierCalls = place{kind: inEarlierCalls}
	outside      = place{kind: inFile}
	recall       = place{kind: inRecall}
)

func placeOf(path Path) place {
	kind := map[Root]placeKind{InUserdata: inUserdata, InMemory: inMemory, InFields: inField}[path.Root]
	return place{kind, strings.Join(append([]string{path.Key}, path.Within...), ".")}
}

func (p place) lasts() bool { return p.kind >= inUserdata && p.kind <= inWords }

// isShared is true of the places that every agent's templates find as they were left.
func (p place) isShared() bool { return p.kind >= inUserdata && p.kind <= inSystem }

func (p place) as(kind placeKind) place { return place{kind, p.name} }

// overlaps reports whether one place is the other, or a part of it.
func (p place) overlaps(q place) bool {
	if p.kind != q.kind {
		return false
	}
	if len(p.name) > len(q.name) {
		p, q = q, p
	}
	return p.name == "" || strings.HasPrefix(q.name, p.name) && (len(q.name) == len(p.name) || q.name[len(p.name)] == '.')
}

func (p place) String() string {
	return map[placeKind]string{inUserdata: "userdata.", inMemory: "memory.", inSystem: "system_vars.", inLoan: "memory.", inField: "fields."}[p.kind] + p.name
}

// way is how a value moves, as an error names it.
type way string

const (
	byTemplate   way = "a template"
	byPass       way = "`pass`"
	bySet        way = "`set`"
	byGrant      way = "a grant"
	byReturn     way = "a return"
	byReply      way = "a tool's reply"
	byTail       way = "a tail"
	byTranscript way = "the transcript"
	bySummary    way = "the model's summary"
	byInfer      way = "`infer`"
	bySaving     way = "`save_fields`"
	bySpeaking   way = "speech"
	byResuming   way = "the last turn of a resumed visit"
	byRecall     way = "`conversation`"
	byOwning     way = "ownership"
	byOrder      way = "the conversation"
)

// flow takes what is in one place to another.
type flow struct {
	from, to place
	way      way // empty if it is not worth a mention
	line     int
	// copies says that what arrives is what was there, which so is the kept value too.
	copies bool
}

// flows gathers those within one agent, or across one edge.
type flows struct {
	all  []flow
	list string // the name of the results of the list of operations at hand
}

func (f *flows) add(from, to place, by way, line int) {
	f.all = append(f.all, flow{from: from, to: to, way: by, line: line})
}

func (f *flows) copy(from, to place, by way, line int) {
	f.all = append(f.all, flow{from, to, by, line, true})
}

// placeRead is where a reference reads, unless no call can put a value there.
func (f *flows) placeRead(ref template.Ref) (place, bool) {
	name := strings.Join(ref.Path, ".")
	switch ref.Root {
	case template.RootUserdata:
		return place{inUserdata, name}, true
	case template.RootMemory:
		return place{inLoan, name}, true
	case template.RootFields:
		return place{inField, name}, true
	case template.RootSystem:
		return place{inSystem, name}, name == "" || slices.Contains([]string{"headers", "from", "to"}, ref.Path[0])
	case template.RootArgs:
		return mind, true
	case template.RootResult:
		return place{inResult, strings.TrimSuffix(f.list+"."+name, ".")}, true
	}
	return place{}, false
}

// show gives a model what references read.
func (f *flows) show(by way, line int, refs ...[]template.Ref) {
	f.give(mind, by, line, slices.Concat(refs...))
}

func (f *flows) give(to place, by way, line int, refs []template.Ref) {
	for _, ref := range refs {
		if from, ok := f.placeRead(ref); ok {
			f.add(from, to, by, line)
		}
	}
}

// dotted writes a["b"][0] as a.b.0.
var dotted = strings.NewReplacer(`["`, ".", `"]`, "", `['`, ".", `']`, "", "[", ".", "]", "")

func (f *flows) assign(a Assignment, to place, by way, line int) {
	if to.kind == inField {
		f.add(outside, to, by, line)
	}
	for _, ref := range a.Value.Refs() {
		if from, ok := f.placeRead(ref); ok {
			whole := dotted.Replace(strings.Trim(a.Value.Source(), "{} ")) == ref.String()
			f.all = append(f.all, flow{from, to, by, line, to != mind && (whole || from == mind || from.kind == inResult)})
		}
	}
}

// write is an assignment of the agent that has the call, which can read the memory that it writes.
func (f *flows) write(a Assignment, by way, line int) {
	to := placeOf(a.To)
	if f.assign(a, to, by, line); to.kind == inMemory {
		f.assign(a, to.as(inLoan), by, line)
	}
}

func (f *flows) history(by way, line int) {
	f.add(words, mind, by, line)
	f.add(speech, mind, by, line)
}

// flowsOf gives an agent's own flows, and those of each edge that leaves it.
func flowsOf(team *Team, a *Agent) (within []flow, exits []move) {
	var f flows
	leave := func(e *Edge) {
		if e == nil {
			return
		}
		f.show(byTemplate, e.Line, e.Description.Refs(), e.SummaryPrompt.Refs(), e.Message.Refs())
		for _, set := range e.OnReturn.Set {
			f.returnSet(set, e)
		}
		exits = append(exits, move{to: e.To, edge: e, flows: flowsAcross(a, e, f.list)})
	}
	run := func(number int, operations []Operation, said place) {
		f.list = strconv.Itoa(number)
		for _, op := range operations {
			for _, set := range op.Set {
				f.write(set, bySet, op.Line)
			}
			// What `press` and a transfer's `to` and `headers` read goes out, as in a request, and to no model.
			f.give(said, byTemplate, op.Line, op.Say.Refs())
			if leave(op.Handoff); op.Transfer != nil {
				leave(op.Transfer.Then)
			}
		}
	}

	f.show(byTemplate, a.Line, a.Instructions.Refs(), a.Greeting.Refs())
	for _, e := range a.Handoffs {
		leave(e)
	}
	run(0, a.OnEnter, mind)
	for i, tool := range a.Tools {
		run(i+1, tool.Operations, mind)
		f.show(byTemplate, tool.Line, tool.Description.Refs(), tool.Message.Refs())
		if f.show(byReply, tool.Line, tool.Reply.Refs()); tool.Reply.IsZero() {
			f.add(place{inResult, f.list}, mind, byReply, tool.Line)
		}
	}
	run(len(a.Tools)+1, a.OnVoicemail, place{kind: inVoice})
	run(len(a.Tools)+2, team.OnFailure, mind) // the agents go on if its transfer fails
	for _, field := range a.Gather {
		if !field.ReadOnly && !team.Userdata[field.Name].ReadOnly && slices.Contains(field.SatisfiedBy, FromCaller) {
			f.copy(mind, place{inField, field.Name}, bySaving, field.Line)
		}
	}
	if !a.Private {
		f.add(mind, speech, bySpeaking, 0)
	}
	if a.Conversation != "" {
		f.add(earlierCalls, recall, "", 0)
	}
	f.add(recall, mind, byRecall, a.Line)
	return f.all, exits
}

// returnSet is an entry of `on_return.set`. The agent is told of the fields that it fills.
func (f *flows) returnSet(set Assignment, e *Edge) {
	if f.write(set, byReturn, e.Lines["on_return.set"]); set.To.Root == InFields {
		f.assign(set, mind, byReturn, e.Lines["on_return.set"])
	}
}

// flowsAcross go from the places of an edge's source to those of its target.
func flowsAcross(from *Agent, e *Edge, list string) []flow {
	f := flows{list: list}
	send := func(source place, name string, by way, line int) {
		if f.add(source, mind, by, line); e.To.Field(name) != nil {
			f.copy(source, place{inField, name}, by, line)
		}
	}
	for _, name := range e.Pass {
		send(place{inField, name}, name, byPass, e.Lines["pass"])
		send(place{inUserdata, name}, name, byPass, e.Lines["pass"])
		if slices.Contains(requestNames, name) && from.Field(name) == nil {
			send(words, name, byPass, e.Lines["pass"])
		}
	}
	for _, name := range e.Infer {
		send(mind, name, byInfer, e.Lines["infer"])
	}
	for _, set := range e.Set {
		to, line := placeOf(set.To), e.Lines["set"]
		switch f.assign(set, to, bySet, line); {
		case to.kind == inField:
			f.assign(set, mind, bySet, line)
		case to.kind == inMemory && slices.ContainsFunc(e.Grants, func(g Grant) bool { return g.Path == set.To.Key }):
			f.assign(set, to.as(inLoan), byGrant, line)
		}
	}
	for _, g := range e.Grants {
		f.add(place{inLoan, g.Path}, place{inLoan, g.Path}, byGrant, e.Lines["grants"])
	}
	f.show(byTemplate, e.Lines["summary"], e.Summary.Refs())
	if e.Context == Summary && e.Summary.IsZero() && !from.Private {
		f.add(mind, mind, bySummary, e.Line)
	}
	// A caller may say nothing from one agent to the next, so the shortest tail can reach back to any of them.
	if e.Context == Transcript {
		f.history(byTranscript, e.Line)
	} else if e.RecentTurns > 0 {
		f.history(byTail, e.Line)
	}
	if e.Tool == "" { // it may be taken before its source has spoken
		f.add(earlierCalls, earlierCalls, "", 0)
		f.add(recall, recall, "", 0)
	}
	return f.all
}

// flowsBack go to an agent that waits, from whichever agent the call comes back.
func flowsBack(edges []*Edge, held map[string]access) []flow {
	var f flows
	for _, e := range edges {
		for _, m := range e.OnReturn.Map {
			f.add(place{inField, m.From}, mind, byReturn, e.Lines["on_return.map"])
			f.copy(place{inField, m.From}, place{inField, m.To}, byReturn, e.Lines["on_return.map"])
		}
		var sets flows
		for _, set := range e.OnReturn.Set {
			sets.returnSet(set, e)
		}
		f.all = append(f.all, slices.DeleteFunc(sets.all, func(set flow) bool { return set.from.kind != inField })...)
	}
	f.history(byReturn, edges[0].Lines["return"])
	for _, key := range slices.Sorted(maps.Keys(held)) { // its grants last while it waits
		f.add(place{inMemory, key}, place{inLoan, key}, byGrant, 0)
	}
	return f.all
}
