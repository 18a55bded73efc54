package visit

import (
	"fmt"

	"github.com/callengine/callengine/agents"
)

// streakLimit is how many handoffs may follow one another while the caller says nothing.
const streakLimit = 3

// Route is where a call has been.
type Route struct {
	Handoffs int
	Latest   map[*agents.Agent]*Visit // each agent's last finished visit, if someone was waiting for it
	// Autos holds each auto edge's last result. One fires when that turns true.
	Autos map[*agents.Edge]bool

	streak int
}

// NewRoute is that of a new call.
func NewRoute() *Route {
	return &Route{Latest: map[*agents.Agent]*Visit{}, Autos: map[*agents.Edge]bool{}}
}

// Refusal says why no handoff is allowed now, or is empty.
func (r *Route) Refusal(limits agents.Limits) string {
	switch {
	case r.Handoffs >= limits.MaxHandoffs:
		return fmt.Sprintf("the call has had the %d handoffs that it may have", limits.MaxHandoffs)
	case r.streak >= streakLimit:
		return fmt.Sprintf("the caller has been handed on %d times without saying anything", streakLimit)
	}
	return ""
}

// CallerSpoke ends a streak of handoffs.
func (r *Route) CallerSpoke() { r.streak = 0 }

// Leave counts a handoff.
func (r *Route) Leave(v *Visit) {
	r.Handoffs++
	r.streak++
	if len(v.Waiting) > 0 {
		r.Latest[v.Agent] = v
	} else {
		delete(r.Latest, v.Agent) // nothing would read it, and its view is as long as the call
	}
}
