package call

import (
	"cmp"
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

// AdmitResumption is [Engine.AdmitResume] for a call of the first team, of which only the state is known.
func (e *Engine) AdmitResumption(state json.RawMessage) error {
	return e.admitResume(state, event.CallStarted{Team: e.Team().Name})
}

// AdmitResume returns the error that Resume would return now, so that a node takes
// over no call that it cannot run. It reads only State and the first of Events.
func (e *Engine) AdmitResume(r Resumption) error {
	return e.admitResume(r.State, readPast(r.Events[:min(len(r.Events), 1)]).Started)
}

func (e *Engine) admitResume(data json.RawMessage, started event.CallStarted) error {
	state, err := readState(data)
	if err == nil {
		_, err = e.roster.Load().heir(started, state)
	}
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.admit("")
}

func readPast(events []Event) saved.Past {
	payloads := make([]event.Payload, len(events))
	for i, stored := range events {
		payloads[i], _ = stored.Decode() // one that cannot be read is left out
	}
	return saved.ReadPast(payloads)
}

func readState(data json.RawMessage) (saved.State, error) {
	s, err := saved.Read(data)
	if err != nil {
		return s, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return s, nil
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
	past := readPast(r.Events)
	origin := Request{ID: r.ID, Channel: past.Started.Channel, From: past.Started.From, To: past.Started.To, CallID: past.Started.CallID}
	s, err := e.roster.Load().heir(past.Started, state)
	if err != nil {
		return nil, err
	}
	c, err := e.enrol(func() (*Call, error) {
		if err := e.admit(r.ID); err != nil {
			return nil, err
		}
		return newCall(e, s, leg, origin, r.Journal, r.Events[len(r.Events)-1].Seq), nil
	})
	if err != nil {
		return nil, err
	}
	c.life.startedAt = r.Events[0].Time
	c.course.retrace(r.Events)
	c.values.SetDirection(cmp.Or(past.Started.Direction, inbound))
	c.values.Adopt(r.Userdata)
	c.keeper.Restore(state, past)
	c.report.Emit(event.CallResumed{Node: r.Node, Agent: c.report.Agent.Name, Team: s.team.Name, TeamVersion: s.team.Version})
	go e.run(c, func() {})
	return c, nil
}
