package switcher

import (
	"reflect"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/template"
)

// mayAskEarly reports whether the target can be asked for its opening while the
// tool call is still being written, since nothing that it starts from depends on that.
func (s *Switcher) mayAskEarly() bool {
	h, source := s.change.handover, s.Seats.Active
	edge, from, to := h.Edge, h.from.Agent, h.to.Agent
	readsClock := slices.ContainsFunc(to.Instructions.Refs(), func(ref template.Ref) bool { return ref.String() == "system_vars.now" })
	return s.Seats.Next.Follows && from.Turns.Speculate && !from.Private &&
		edge.Context != agents.Summary && edge.Summary.IsZero() && len(edge.Infer) == 0 && !handoff.NeedsWords(edge) &&
		len(to.OnEnter) == 0 && to.Remote == nil && !readsClock && !slices.ContainsFunc(to.Handoffs, func(e *agents.Edge) bool { return e.Auto }) &&
		// Speech of the source's covers the wait anyway, and another tool may change what the target is told.
		!h.Call.Reply.Spoke && len(source.Replies.Calls) == 1 && h.from.Running == 0 && !s.Seats.CallerUnsettled()
}

// keepOrRedo takes up the final plan of a handoff whose target was asked early. If
// that was on anything else than this plan gives, another session is opened.
func (s *Switcher) keepOrRedo(h *handover) {
	ch := s.change
	early := ch.visit
	same := early.Instructions == h.to.Instructions && reflect.DeepEqual(early.Tools, h.to.Tools) &&
		slices.EqualFunc(early.View, h.to.View, func(a, b handoff.Entry) bool {
			return a.Message == b.Message && (a.Message != nil || a.Note.Text == b.Note.Text)
		})
	if !same {
		s.drop()
	}
	if s.follow(h); same {
		h.to.Debt, ch.stale = early.Debt, false
	}
}
