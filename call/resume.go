package call

import (
	"encoding/json"
	"fmt"

	"github.com/callengine/callengine/call/internal/saved"
	"github.com/callengine/callengine/event"
)

// Resumption is what a store holds of a call whose node has gone.
type Resumption struct {
	ID       string
	Node     string  // that takes the call on
	Journal  Journal // goes on after Events
	Events   []Event
	State    json.RawMessage
	Userdata map[string]any
}

// AdmitResumption returns the error that Resume would return now for a call in
// that state, so that a node takes over no call that it cannot run.
func (e *Engine) AdmitResumption(state json.RawMessage) error {
	s, err := readState(state)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.admitState("", s)
}

func readState(data json.RawMessage) (saved.State, error) {
	s, err := saved.Read(data)
	if err != nil {
		return s, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return s, nil
}

func (e *Engine) admitState(id string, s saved.State) error {
	for _, v := range s.Visits {
		if _, err := e.admit(Request{ID: id, Agent: v.Agent}); err != nil {
			return err
		}
	}
	return nil
}

// Resume goes on with a call on a new line, with the agent that had it. After an
// error the line is still the caller's to close.
func (e *Engine) Resume(leg Leg, r Resumption) (*Call, error) {
	if len(r.Events) == 0 {
		return nil, fmt.Errorf("%w: the call has no events", ErrInvalid)
	}
	state, err := readState(r.State)
	if err != nil {
		return nil, err
	}
	past := saved.ReadPast(r.Events)
	origin := Request{ID: r.ID, Channel: past.Started.Channel, From: past.Started.From, To: past.Started.To}
	c, err := e.enrol(func() (*Call, error) {
		if err := e.admitState(r.ID, state); err != nil {
			return nil, err
		}
		return newCall(e, e.staff, leg, origin, r.Journal, r.Events[len(r.Events)-1].Seq), nil
	})
	if err != nil {
		return nil, err
	}
	c.life.startedAt = r.Events[0].Time
	c.values.Adopt(r.Userdata)
	c.keeper.Restore(state, past)
	c.report.Emit(event.CallResumed{Node: r.Node, Agent: c.report.Agent.Name})
	go e.run(c, func() {})
	return c, nil
}
