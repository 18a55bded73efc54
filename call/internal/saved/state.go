// Package saved stores what another node needs in order to go on with a call,
// and reads it back.
package saved

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/switcher"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/internal/text/jsonvalue"
	"github.com/callengine/callengine/llm"
)

const (
	version = 1
	// notesLimit bounds, in bytes, the notes saved of a visit. The oldest go first.
	notesLimit = 128 << 10
)

// State is what the events and userdata do not say of a call. It is stored, so a
// change must leave older ones readable.
type State struct {
	Version  int                  `json:"version"`
	Visits   []savedVisit         `json:"visits"`         // the active one last; each after those that wait for it
	Position int                  `json:"position"`       // the active visit also knows every message from here on
	Owed     bool                 `json:"owed,omitempty"` // the caller was waiting for the agent
	Handoffs int                  `json:"handoffs"`
	Autos    map[string][]string  `json:"autos,omitempty"` // by agent: the auto edges that have fired
	Memory   map[string]any       `json:"memory,omitempty"`
	Headers  map[string]any       `json:"headers,omitempty"`
	Usage    map[string]llm.Usage `json:"usage,omitempty"`
	Cost     map[string]float64   `json:"cost,omitempty"`

	// A call that has secrets is stored twice: without them, and whole in Sealed.
	Sealed  []byte   `json:"sealed,omitempty"`
	Secrets []string `json:"secrets,omitempty"` // only within Sealed
	// SecretsLost says that an earlier takeover could not learn them.
	SecretsLost bool `json:"secrets_lost,omitempty"`
}

type savedVisit struct {
	Agent    string                `json:"agent"`
	Previous string                `json:"previous,omitempty"`
	Opening  string                `json:"opening,omitempty"`
	Envelope map[string]any        `json:"envelope,omitempty"`
	Fields   map[string]savedField `json:"fields,omitempty"`
	Grants   map[string]bool       `json:"grants,omitempty"`
	View     []savedEntry          `json:"view,omitempty"`
	Waiting  []savedWaiter         `json:"waiting,omitempty"`
	Latest   bool                  `json:"latest,omitempty"` // the agent's last finished visit
}

type savedField struct {
	Value  any           `json:"value"`
	Source agents.Source `json:"source"`
}

// savedEntry is a note, or the messages from one position to another.
type savedEntry struct {
	Note string `json:"note,omitempty"`
	From int    `json:"from,omitempty"`
	To   int    `json:"to,omitempty"`
}

type savedWaiter struct {
	Visit int    `json:"visit"`
	Edge  string `json:"edge"`
	Line  int    `json:"line"` // tells edges of one name apart, while the file is the same
}

// Keeper saves a call's state whenever it has changed.
type Keeper struct {
	*switcher.Parts
	Write func(json.RawMessage)
	Key   Key

	changes int // counted at the last save
}

// Save does so if there is anything new.
func (k *Keeper) Save() {
	changes := k.Seats.Notes + k.Runner.Changes + k.Values.Changes + k.Report.Secrets.Count()
	// Until a handoff has been announced, the events say that the source has the call.
	if changes == k.changes || k.Report.Arriving() {
		return
	}
	k.changes = changes
	s := k.state()
	if secrets := &k.Report.Secrets; !secrets.None() {
		s.Secrets = secrets.Values()
		s.Sealed, s.Secrets = k.Key.seal(k.SessionID, jsonvalue.Must(s)), nil
		s.dropSecrets(k.Report)
	}
	k.Write(jsonvalue.Must(s))
}

func (k *Keeper) state() State {
	seat := k.Seats.Active
	s := State{
		Version: version, Position: k.Transcript.NextPosition(), Handoffs: k.Route.Handoffs,
		Owed:  seat.Visit.Debt.Owed() || seat.Replies.Due() || seat.Visit.Running > 0,
		Autos: map[string][]string{}, Memory: k.Values.Memory, Headers: k.Values.Headers, Usage: k.Seats.Bill.Usage, Cost: k.Seats.Bill.Cost, SecretsLost: k.Report.Secrets.AnyNumber(),
	}
	var saved []*visit.Visit
	var add func(v *visit.Visit) int
	add = func(v *visit.Visit) int {
		if at := slices.Index(saved, v); at >= 0 {
			return at
		}
		entry := saveVisit(v)
		entry.Latest = k.Route.Latest[v.Agent] == v
		for _, w := range v.Waiting {
			entry.Waiting = append(entry.Waiting, savedWaiter{Visit: add(w.Visit), Edge: w.Edge.Name, Line: w.Edge.Line})
		}
		saved, s.Visits = append(saved, v), append(s.Visits, entry)
		return len(saved) - 1
	}
	for _, agent := range k.Team.Agents {
		if v := k.Route.Latest[agent]; v != nil && len(v.Waiting) > 0 {
			add(v)
		}
		for _, edge := range agent.Handoffs {
			if k.Route.Autos[edge] {
				s.Autos[agent.Name] = append(s.Autos[agent.Name], edge.Name)
			}
		}
	}
	active := &s.Visits[add(seat.Visit)]
	for _, l := range k.Runner.Running {
		if l.Call != nil && !l.Visit.Agent.Private {
			active.View = append(active.View, savedEntry{Note: l.Call.Account("Unknown: the line broke while it ran. It may have taken effect, so check before you call it again.")})
		}
	}
	return s
}

// saveVisit keeps of a private agent only what it was given, not what it found out.
func saveVisit(v *visit.Visit) savedVisit {
	private := v.Agent.Private
	saved := savedVisit{Agent: v.Agent.Name, Previous: v.Previous, Opening: v.Opening, Envelope: v.Envelope, Grants: v.Grants, Fields: map[string]savedField{}}
	for name, field := range v.Fields {
		if !private || field.Source == agents.FromPass {
			saved.Fields[name] = savedField(field)
		}
	}
	room := notesLimit
	for _, entry := range slices.Backward(v.View) {
		last := len(saved.View) - 1
		switch m := entry.Message; {
		case m == nil:
			if room -= len(entry.Note.Text); room >= 0 && keepsNote(entry.Note.ID, private) {
				saved.View = append(saved.View, savedEntry{Note: entry.Note.Text})
			}
		case last >= 0 && saved.View[last].From == m.Position+1:
			saved.View[last].From = m.Position
		default:
			saved.View = append(saved.View, savedEntry{From: m.Position, To: m.Position})
		}
	}
	slices.Reverse(saved.View)
	return saved
}

// keepsNote is false for what came from an earlier call, which must go when that is erased.
func keepsNote(id string, private bool) bool {
	return !strings.HasPrefix(id, visit.EarlierNote) && (!private || !strings.HasPrefix(id, visit.OwnNote))
}
