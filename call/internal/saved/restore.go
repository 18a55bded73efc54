package saved

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/switcher"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/jsonvalue"
	"github.com/callengine/callengine/llm"
)

// Read parses a stored state.
func Read(data []byte) (State, error) {
	s, err := jsonvalue.Decode[State](data)
	if err != nil || s.Version != version || len(s.Visits) == 0 {
		return s, errors.New("the call's stored state cannot be read")
	}
	for i, v := range s.Visits {
		if slices.ContainsFunc(v.Waiting, func(w savedWaiter) bool { return w.Visit < 0 || w.Visit >= i }) {
			return s, errors.New("the call's stored state is damaged")
		}
	}
	return s, nil
}

// Past is what a call's events say of it.
type Past struct {
	Started   event.CallStarted
	record    handoff.Record   // unheard where the events have no message
	undecided []*event.Handoff // that have no outcome
	named     []event.Values   // of fields and arguments, masked
}

// ReadPast takes the payloads in order. Some may be nil.
func ReadPast(payloads []event.Payload) (p Past) {
	decided := func(id string) {
		p.undecided = slices.DeleteFunc(p.undecided, func(h *event.Handoff) bool { return h.HandoffID == id })
	}
	for _, payload := range payloads {
		switch e := payload.(type) {
		case *event.CallStarted:
			p.Started = *e
		case *event.Message:
			if p.record = padded(p.record, e.Position); e.Position > 0 {
				*p.record[e.Position-1] = handoff.Message{
					Position: e.Position, Role: e.Role, Agent: e.Agent, Text: e.Text, Interrupted: e.Interrupted, Private: e.Private, Unheard: e.Backchannel,
				}
			}
		case *event.Handoff:
			p.undecided, p.named = append(p.undecided, e), append(p.named, e.Context)
		case *event.FieldsUpdated:
			p.named = append(p.named, e.Fields)
		case *event.ToolCalled:
			p.named = append(p.named, e.Arguments)
		case *event.AgentHandoff:
			decided(e.HandoffID)
		case *event.AgentHandoffFailed:
			decided(e.HandoffID)
		}
	}
	return p
}

// hadAny reports whether a field or an argument with one of the names was given a value.
func (p Past) hadAny(names report.Sensitive) bool {
	for _, values := range p.named {
		for name := range values {
			if names[name] {
				return true
			}
		}
	}
	return false
}

func padded(record handoff.Record, length int) handoff.Record {
	for len(record) < length {
		record = append(record, &handoff.Message{Position: len(record) + 1, Unheard: true})
	}
	return record
}

// Restore puts a new call where another node left it. Its agent has no session yet.
func (k *Keeper) Restore(s State, past Past) {
	s = k.restoreSecrets(s, past)
	k.Transcript.Messages = padded(past.record, s.Position-1)
	k.Route.Handoffs = s.Handoffs
	maps.Copy(k.Values.Memory, s.Memory)
	maps.Copy(k.Values.Headers, s.Headers)
	maps.Copy(k.Seats.Bill.Usage, s.Usage)
	maps.Copy(k.Seats.Bill.Cost, s.Cost)
	for _, agent := range k.Team.Agents {
		for _, edge := range agent.Handoffs {
			if slices.Contains(s.Autos[agent.Name], edge.Name) {
				k.Route.Autos[edge] = true
			}
		}
	}

	active := &s.Visits[len(s.Visits)-1]
	active.View = append(active.View, savedEntry{From: s.Position, To: len(k.Transcript.Messages)})
	var visits []*visit.Visit
	for _, saved := range s.Visits {
		v := k.restoreVisit(saved)
		for _, w := range saved.Waiting {
			v.Waiting = append(v.Waiting, visit.Waiter{Visit: visits[w.Visit], Edge: findEdge(visits[w.Visit].Agent, w)})
		}
		if visits = append(visits, v); saved.Latest {
			k.Route.Latest[v.Agent] = v
		}
	}
	v := visits[len(visits)-1]
	k.Seats.Give(session.Vacant(v))
	v.Debt.OweIf(s.Owed && len(k.Transcript.Messages) < s.Position)
	for _, h := range past.undecided {
		k.failHandoff(v, h)
	}
	k.goOn(v)
}

// restoreSecrets returns as much of the state as this node can read.
func (k *Keeper) restoreSecrets(stored State, past Past) State {
	s, err := k.Key.unseal(k.SessionID, stored)
	if stored.Sealed == nil && past.hadAny(k.Report.Sensitive) {
		err = errors.New("the node that had the call did not list them")
	}
	if err != nil {
		k.Report.Warn(err, "some of the call's secrets are lost, so every long number will be masked")
	}
	if err != nil || s.SecretsLost {
		k.Report.Secrets.AddAnyNumber()
	}
	for _, secret := range s.Secrets {
		k.Report.Secrets.Add(secret)
	}
	return s
}

func (k *Keeper) restoreVisit(saved savedVisit) *visit.Visit {
	v, record := visit.New(k.Team, k.Team.Agent(saved.Agent)), k.Transcript.Messages
	v.Previous, v.First, v.Opening, v.Envelope, v.Grants = saved.Previous, saved.Previous == "", saved.Opening, saved.Envelope, saved.Grants
	for name, field := range saved.Fields {
		v.Fields[name] = handoff.Field(field)
	}
	k.Report.Guard(v.Values())
	for _, entry := range saved.View {
		if entry.Note != "" {
			v.Remember(entry.Note)
		}
		for at := max(entry.From, 1); at <= min(entry.To, len(record)); at++ {
			v.View = append(v.View, handoff.Entry{Message: record[at-1]})
		}
	}
	return v
}

// findEdge looks for the edge by which an agent left. If this node's team has
// lost it, the return still works, and writes nothing.
func findEdge(agent *agents.Agent, w savedWaiter) *agents.Edge {
	edges, operations := slices.Clone(agent.Handoffs), slices.Clone(agent.OnEnter)
	for _, tool := range agent.Tools {
		operations = append(operations, tool.Operations...)
	}
	for _, operation := range operations {
		if edges = append(edges, operation.Handoff); operation.Transfer != nil {
			edges = append(edges, operation.Transfer.Then)
		}
	}
	var found *agents.Edge
	for _, edge := range edges {
		if edge != nil && edge.Return && edge.Name == w.Edge && (found == nil || edge.Line == w.Line) {
			found = edge
		}
	}
	return cmp.Or(found, &agents.Edge{Name: w.Edge})
}

// failHandoff gives an outcome to one that the other node did not finish.
func (k *Keeper) failHandoff(v *visit.Visit, h *event.Handoff) {
	v.Remember(fmt.Sprintf("The handoff to %s did not happen. You still have the caller.", h.To))
	v.Debt.Owe()
	via := switcher.ViaEdge
	if slices.Contains([]string{switcher.ViaOperation, switcher.ViaAPI, switcher.ViaTransfer}, h.ReasonCode) {
		via = h.ReasonCode
	}
	k.Report.Emit(event.AgentHandoffFailed{
		HandoffID: h.HandoffID, FromAgentName: h.From, ToName: h.To, Edge: h.Edge.Name, Via: via,
		Reason: "node_lost", Phase: "connect", Detail: "the node that held the call was lost",
	})
}

// goOn has the agent speak unless it had the last word, since the caller is then waiting.
func (k *Keeper) goOn(v *visit.Visit) {
	k.Values.Brief(v)
	v.Entered = true
	record := k.Transcript.Messages
	if len(record) == 0 {
		v.Debt.OweIf(v.Greeting != "")
		return
	}
	last := record[len(record)-1]
	v.Debt.OweIf(last.Role != llm.Agent || last.Agent != v.Agent.Name || v.Agent.Private)
	note := "The line broke for a few seconds and is back. If you have missed something that the caller said, ask them to repeat it."
	if v.Agent.Private {
		note += " What you and the caller said before the break was private, and has been lost."
	}
	v.Remember(note)
}
