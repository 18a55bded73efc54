// Package llm says what a speech-to-speech model session is to the engine.
// A provider implements [Model] and [Session].
package llm

import (
	"errors"
	"time"

	"github.com/callengine/callengine/audio"
)

// Model makes sessions. It is shared by all calls.
type Model interface {
	// Open returns at once and connects in the background. The session reports
	// through emit: one event at a time, in order, and never from inside one of
	// its own methods. emit may block, and may be called until Close returns.
	Open(emit func(Event)) Session
	Traits() Traits
}

// Traits are the things that the engine must know before it builds a history.
type Traits struct {
	AudioHistory bool // an [Item] may hold the caller's audio in place of text
	LateUsage    bool // a reply's [Usage] comes as an event of its own, after it
	HistoryLimit int  // bytes of text that a history may hold; 0 for no limit

	Follows bool // its sessions are [Follower]s
	// Forgets says that a follower can commit a turn without replying to it, and
	// can Forget and Retract. One that cannot is given a sound only once it is
	// known to be a turn, and Commit only when the turn has ended.
	Forgets bool
	// WordsFirst says that a reply is made from the turn's text, so that waiting
	// for the [Transcript] before asking for it costs nothing.
	WordsFirst bool
}

// Session is one agent's conversation with a model. One goroutine calls its
// methods. None of them blocks or fails: they take effect in the order called,
// and a session that cannot go on emits [Lost].
//
// The session detects the caller's turns and replies to each by itself. When
// the caller starts to speak it cancels the reply that it is making. A
// [Follower] can be told to leave all that to the engine.
type Session interface {
	// Prepare comes first, and is answered by [Ready]. It is called again when
	// more is known, and the latest setup replaces the earlier one, history
	// included. After the first Listen or Respond it only corrects the history,
	// and a provider that cannot do so ignores it.
	Prepare(Setup)
	// Listen takes the caller's next audio, in whole frames, and does not keep
	// the slice. It comes a frame at a time, or faster when catching up.
	Listen(frames []byte)
	// Add puts an item at the end of the conversation, and starts no reply.
	Add(Item)
	// Answer gives a tool call of this session its result, and starts no reply.
	Answer(callID, result string)
	// Respond starts a reply. If the model has begun one meanwhile, that one
	// serves, and the request is dropped.
	Respond(Prompt)
	// Cancel stops the reply being made, if any. Its [ReplyDone] still comes.
	Cancel()
	// Cut says that the caller heard only so much of a spoken item, perhaps
	// none. The model should forget the rest, if the provider allows that.
	Cut(itemID string, heard time.Duration)
	// Close ends the session without waiting for the provider.
	Close()
}

// Setup is all that a session starts from.
type Setup struct {
	Instructions string
	Voice        string       // empty for the provider's default
	Language     string       // of the caller's speech, such as "en"; may be empty
	Format       audio.Format // of all audio, both ways; the session converts if it must
	Tools        []Tool
	History      []Item
	// Retry says that an earlier session failed on this setup, so the history
	// should go in the form that the provider takes most surely.
	Retry bool
	// EngineTurns tells a [Follower] that the engine finds the caller's turns.
	EngineTurns bool
	// TextOnly says that the caller reads. Listen is never called, and only the
	// [Words] of a reply count, so a provider that can should make no [Audio].
	TextOnly bool
	// Remote is set for an agent that another service speaks for. The model then
	// only lends it ears and a voice.
	Remote *Remote
}

// Remote says where a remote agent is, and what it is told of the handoff.
type Remote struct {
	URL, TokenEnv string
	ContextID     string // the same for all of the agent's sessions on one call
	ReturnTool    string // goes back to the agent who waits; empty if none does
	Metadata      map[string]any
}

// Tool is a function that the model may call.
type Tool struct {
	Name, Description string
	Parameters        map[string]any // a JSON Schema of an object
}

// Role says whose words an item holds.
type Role string

// The roles of a conversation.
const (
	Caller Role = "user"
	Agent  Role = "assistant"
	Note   Role = "system" // the engine's own words, which may quote data
)

// Item is one entry of a conversation.
type Item struct {
	ID      string // unique in its session; at most 24 letters, digits and underscores
	Role    Role
	Speaker string // the agent's name, for the role Agent
	Text    string
	// Audio stands in for the text of a caller's item. A session that can
	// transcribe it emits a [Transcript] with the item's ID.
	Audio []byte
}

// Prompt shapes one reply.
type Prompt struct {
	Cue     string // added to the instructions
	NoTools bool   // the model must speak
}

// ErrPermanent marks a failure that trying again will not mend, such as a
// wrong key. Providers wrap it.
var ErrPermanent = errors.New("not retried")

// ErrContextFull marks a reply that failed because the conversation no longer
// fits the model. The engine goes on in a new session, with less. Providers wrap it.
var ErrContextFull = errors.New("the model's context is full")

// BusyError is a reply or a connection that the provider refused for now, as
// under a rate limit. The engine waits and tries again.
type BusyError struct {
	Wait time.Duration // as the provider said; 0 if it did not
	Err  error
}

func (e *BusyError) Error() string { return e.Err.Error() }
func (e *BusyError) Unwrap() error { return e.Err }
