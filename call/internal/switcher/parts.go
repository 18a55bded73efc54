// Package switcher moves a call from one session to the next. An [Arbiter] picks
// among the requests to leave an agent, and a [Switcher] carries out the one
// switch that is under way: a start, a handoff, a return or a reconnection.
package switcher

import (
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/clips"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/values"
	"github.com/callengine/callengine/call/internal/visit"
)

// Parts are the pieces of a call that a switch works on.
type Parts struct {
	SessionID  string
	Team       *agents.Team
	Loop       *loop.Loop
	Line       *line.Line
	Keypad     *line.Keypad
	Transcript *record.Transcript
	Report     *report.Reporter
	Values     *values.Values
	Route      *visit.Route
	Seats      *session.Seats
	Turns      *session.Turns
	Runner     *ops.Runner
	Voice      *clips.Voice
}
