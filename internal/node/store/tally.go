package store

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/llm"
)

const (
	hangUpWindow = 10 * time.Second
	returnWindow = 2 // turns of the caller's
)

var typeFailed = event.AgentHandoffFailed{}.EventType()

// tally is what the statistics need of one call. That of an ended call is a field
// of its meta hash, so it expires and is erased with the call.
type tally struct {
	Team     string             `json:"team,omitempty"`
	Version  string             `json:"version,omitempty"`
	Attempts []attempt          `json:"attempts,omitempty"`
	Cost     map[string]float64 `json:"cost,omitempty"` // by agent

	started, ended bool
	turns          []int // the positions of the caller's messages
}

// attempt is one handoff.
type attempt struct {
	From      string `json:"from"`
	To        string `json:"to"`
	Failure   string `json:"failure,omitempty"`
	Blank     bool   `json:"blank,omitempty"`
	SilenceMS *int64 `json:"silence_ms,omitempty"`
	HungUp    bool   `json:"hung_up,omitempty"`
	Returned  bool   `json:"returned,omitempty"`

	at       time.Time
	position int
}

func (t *tally) apply(e call.Event) {
	switch e.Type {
	case typeStarted:
		p := payloadOf[event.CallStarted](e)
		t.Team, t.Version, t.started = p.Team, p.TeamVersion, true
	case typeMessage:
		if p := payloadOf[event.Message](e); p.Role == llm.Caller && !p.Backchannel {
			t.turns = append(t.turns, p.Position)
		}
	case typeHandoff:
		p := payloadOf[event.AgentHandoff](e)
		t.Attempts = append(t.Attempts, attempt{
			From: p.FromAgentName, To: p.ToName, Blank: p.SummaryFallback, SilenceMS: p.SilenceMS, at: e.Time, position: p.Position,
		})
	case typeFailed:
		p := payloadOf[event.AgentHandoffFailed](e)
		t.Attempts = append(t.Attempts, attempt{From: p.FromAgentName, To: p.ToName, Failure: cmp.Or(p.Reason, "unknown")})
	case typeEnded:
		p := payloadOf[event.CallEnded](e)
		t.ended, t.Cost = true, p.Cost
		if p.Reason == "caller_hangup" {
			for i, a := range t.Attempts {
				t.Attempts[i].HungUp = a.Failure == "" && e.Time.Sub(a.at) <= hangUpWindow
			}
		}
	}
}

// findReturns comes last, since a turn's event may follow that of the handoff which it caused.
func (t *tally) findReturns() {
	slices.Sort(t.turns)
	type arrival struct{ turnsBefore int }
	next := map[string]arrival{} // by agent
	for i, a := range slices.Backward(t.Attempts) {
		if a.Failure != "" {
			continue
		}
		before, _ := slices.BinarySearch(t.turns, a.position)
		back, comes := next[a.From]
		t.Attempts[i].Returned = comes && back.turnsBefore-before <= returnWindow
		next[a.To] = arrival{before}
	}
}

func (t *tally) encode() []byte {
	t.findReturns()
	encoded, _ := json.Marshal(t) // it has only text, numbers and booleans
	return encoded
}
