package session

import (
	"slices"
	"time"

	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/llm"
)

// replyLull is how long a decision waits for the end of a reply that has made its
// call and gone quiet.
const replyLull = 500 * time.Millisecond

// Reply is one response of a model.
type Reply struct {
	Done     bool
	Spoke    bool // some sound came, or a message was played in its place
	Called   bool // it finished a tool call
	Silenced bool // the rest of its sound is dropped
	Void     bool // its tool calls are not run
	Running  int  // of its tool calls

	retracted bool // the session has forgotten it
	written   int  // bytes, in a text call
	cutItems  []string
	preambles []string // its items that are one
	answers   bool     // it has an item that is none
}

// Answered reports whether it has said more than a preamble.
func (r *Reply) Answered() bool { return r.answers }

// SpeakFor says that a message is played in its place.
func (r *Reply) SpeakFor() { r.Spoke, r.answers = true, true }

func (r *Reply) onlyPreamble() bool { return r.Spoke && len(r.preambles) > 0 && !r.answers }

// Replies is where one session stands in the conversation.
type Replies struct {
	Latest *Reply
	Calls  []*ToolCall // named by the model, and not yet taken up

	AskedAt  time.Time // for the reply that gave the first output
	OutputAt time.Time // of the first sound or tool call
	Misfires int       // replies in a row that came to nothing

	// Of the reply last asked for.
	prompt    llm.Prompt
	toCaller  bool        // it answers their turn
	yields    floor.Force // the least that stops it
	withdrawn bool        // before it began

	cutShort   int       // replies in a row that the provider cut short
	awaited    bool      // a reply is due and has not started
	nudgeAt    time.Time // when to ask for one that the session should have started itself
	progressAt time.Time // of the last sign of life from a reply
	holdUntil  time.Time // no reply is asked for sooner
	answeredAt time.Time // of the last tool result
	usageDue   bool      // the latest reply has not been counted yet
	suppressed bool      // a reply was dropped because the session was muted
}

// Current is the reply being made, or nil.
func (r *Replies) Current() *Reply {
	if r.Latest == nil || r.Latest.Done {
		return nil
	}
	return r.Latest
}

// Due reports whether a reply has been asked for, and has not started.
func (r *Replies) Due() bool { return r.awaited }

// Busy reports whether a reply is due or being made.
func (r *Replies) Busy() bool { return r.awaited || r.Current() != nil }

// HoldUntil keeps a reply from being asked for sooner.
func (r *Replies) HoldUntil(then time.Time) { r.holdUntil = then }

func (r *Replies) await(now time.Time) {
	r.awaited, r.progressAt, r.nudgeAt, r.holdUntil = true, now, time.Time{}, time.Time{}
	if r.OutputAt.IsZero() {
		r.AskedAt = now
	}
}

// owed reports whether the caller would be left waiting if the session went now.
// A reply that finished a tool call goes on through the tool's result.
func (r *Replies) owed() bool {
	current := r.Current()
	return r.awaited && !r.withdrawn || r.suppressed || current != nil && !current.Silenced && !current.Called
}

// ReplyOver reports whether the agent has said and called all that it is going to.
func (s *Seat) ReplyOver(now time.Time) bool {
	r := s.Replies.Current()
	if r == nil || r.Void {
		return !slices.ContainsFunc(s.Replies.Calls, func(call *ToolCall) bool { return !call.Reply.Void })
	}
	return r.Called && len(s.Replies.Calls) == 0 && !s.Playout.LacksSound() && now.Sub(s.Replies.progressAt) >= replyLull
}
