// Package teamtest is `callengine test`. It runs conversation files: scripted calls
// that go through the real engine and its OpenAI client, in virtual time and with
// no network. With --live the same calls go to the team's own models, in real time.
package teamtest

import (
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/text"
	"github.com/callengine/callengine/internal/sim/scripted"
)

// Test is one document of a conversation file.
type Test struct {
	Name string
	File string
	Line int

	team         *Team
	request      call.Request
	now          time.Time
	env          map[string]string
	hideValues   bool
	dialled      *pickUp // nil unless the engine places the call
	destinations []string
	turns        []*turn // the first is the start of the call, and has no input
	never        []eventCheck
}

func (t *Test) isText() bool { return t.request.Channel == text.Channel }

// turn is one thing that happens to the call, and all that follows from it.
type turn struct {
	line     int
	input    func(*run) error
	words    string // that the input says, types or keys
	spoken   bool   // the input is a `caller` or a `type`
	liveOnly bool   // the input needs a real model
	steps    int
	replies  []reply
	down     map[*agents.Agent]scripted.Outcome
	webhooks []webhook
	pickUps  []pickUp
	checks   []check
}

// reply is one response of an agent's model.
type reply struct {
	line  int
	agent *agents.Agent
	parts []scripted.Part
	calls []expectedCall // the same, as a real model is held to them
}

// Result is what came of a test.
type Result struct {
	Test     *Test
	Failures []Failure
	Events   []call.Event
	Elapsed  time.Duration // of the real clock
	Verdicts []string      // of `judge` steps
	Skipped  int           // steps
	// Unchecked says why nothing was checked, if so.
	Unchecked string
}

// Failure is a step that did not hold.
type Failure struct {
	Line    int
	Message string
	Detail  []string // lines, which may hold any character
}
