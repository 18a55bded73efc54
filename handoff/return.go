package handoff

import (
	"errors"
	"maps"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
)

// Returned is what a return does to the agent that waited.
type Returned struct {
	Holdings Holdings // the waiting agent's, afterwards
	Writes   []Write  // to userdata and memory

	Mapped, Set, Cleared []string
	Preserved            []string // mapped from an empty value, so left as they were

	// Err says why Failed, a place, could not be written. Then nothing was.
	Err    error
	Failed string
}

// Return applies `map`, `set` and `clear` together, to a copy of what the
// waiting agent holds. The scope is that agent's, and results are the fields of
// the one it waited for.
func Return(on agents.OnReturn, waiting Holdings, scope template.Scope, results map[string]any) Returned {
	r := unchanged(waiting)
	for _, mapping := range on.Map {
		if value := results[mapping.From]; template.Empty(value) {
			r.Preserved = append(r.Preserved, mapping.To)
		} else {
			r.write(&r.Mapped, Write{To: fieldPath(mapping.To), Value: value}, agents.FromPass)
		}
	}

	// `set` reads the fields of both agents, and the waiting one's win.
	scope.Fields = map[string]any{}
	maps.Copy(scope.Fields, results)
	maps.Copy(scope.Fields, r.Holdings.Values())
	for _, assignment := range on.Set {
		if value, err := assignment.Value.Eval(&scope); err != nil {
			r.fail(assignment.To, err)
		} else if !template.Empty(value) {
			r.write(&r.Set, Write{To: assignment.To, Value: value}, agents.FromSet)
		}
	}
	for _, path := range on.Clear {
		r.write(&r.Cleared, Write{To: path}, agents.FromSet)
	}

	if r.Err != nil {
		none := unchanged(waiting)
		none.Err, none.Failed = r.Err, r.Failed
		return none
	}
	return r
}

func unchanged(waiting Holdings) Returned {
	return Returned{Holdings: waiting.Clone(), Mapped: []string{}, Set: []string{}, Cleared: []string{}, Preserved: []string{}}
}

func (r *Returned) write(done *[]string, w Write, source agents.Source) {
	err := r.Holdings.Check(w, source)
	if r.Holdings.ReadOnly(w.To) {
		err = errors.New("it is readonly")
	}
	switch {
	case err != nil:
		r.fail(w.To, err)
		return
	case w.To.Root == agents.InFields:
		r.Holdings.SetField(w, source)
	default:
		r.Writes = append(r.Writes, w)
	}
	*done = append(*done, placeName(w.To))
}

func (r *Returned) fail(path agents.Path, err error) {
	if r.Err == nil {
		r.Err, r.Failed = err, path.String()
	}
}

// Note shows the agent that waited the fields that the return filled.
func (r Returned) Note() string {
	shown := map[string]any{}
	for _, names := range [][]string{r.Mapped, r.Set} {
		for _, name := range names {
			if r.Holdings.Filled(name) {
				shown[name] = r.Holdings.Fields[name].Value
			}
		}
	}
	return valuesNote("Values that came back with the caller", shown)
}
