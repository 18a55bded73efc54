package llm

import "time"

// Event is something that a session reports: one of the types of this file.
//
// A session makes one reply at a time. [Audio], [Words], [ToolStarted] and
// [ToolCalled] come only between a [ReplyStarted] and its [ReplyDone].
type Event interface{ event() }

// Connected says that the provider has been reached.
type Connected struct{}

// Ready says that the provider has accepted the latest [Setup]. A session never
// replies on a setup that was refused in whole or in part: it is [Lost].
type Ready struct{}

// SpeechStarted says that the caller has begun a turn. At counts the audio
// given to Listen, up to a point safely before the first sound.
type SpeechStarted struct {
	ItemID string
	At     time.Duration
}

// SpeechStopped says that the caller's turn ended At this much audio.
type SpeechStopped struct {
	ItemID string
	At     time.Duration
}

// Transcript holds the whole text of a caller's item, or none if transcription
// failed. It may come late and out of order.
type Transcript struct{ ItemID, Text string }

// ReplyStarted opens a reply.
type ReplyStarted struct{}

// Audio is more sound of a spoken item. The receiver owns Data.
type Audio struct {
	ItemID string
	Data   []byte
}

// Words is more text of a spoken item. It may run ahead of the sound.
type Words struct{ ItemID, Text string }

// Preamble says, ahead of its sound, that a spoken item only leads up to the
// answer or the tool call: "let me look".
type Preamble struct{ ItemID string }

// ToolStarted says that a tool's name is known, though not its arguments.
type ToolStarted struct{ CallID, Name string }

// ToolCalled follows [ToolStarted], at most once, if the model finished the
// call. Arguments is the model's text as it came, which may not parse.
type ToolCalled struct{ CallID, Arguments string }

// ReplyDone closes a reply.
type ReplyDone struct {
	Cancelled bool  // by the caller's speech or by Cancel
	Err       error // the reply failed, or came as text with no sound
	Usage     Usage
	// CutShort is the provider's reason for ending the reply early, such as
	// content_filter. What came before that is good.
	CutShort string
	// Silent says that the model chose to say nothing, which is no failure.
	Silent bool
}

// Usage counts the tokens of a reply. Cached and audio tokens are among the
// input and output tokens, not beside them. It is an event where [Traits] say so.
type Usage struct {
	InputTokens       int `json:"input_tokens"`
	OutputTokens      int `json:"output_tokens"`
	CachedTokens      int `json:"cached_tokens"`
	InputAudioTokens  int `json:"input_audio_tokens"`
	OutputAudioTokens int `json:"output_audio_tokens"`
}

// Expiring says that the provider will soon end the session.
type Expiring struct{}

// Problem is an error that the session survives.
type Problem struct{ Err error }

// Lost is the last event of a session that ended before Close.
type Lost struct{ Err error }

func (Connected) event()     {}
func (Ready) event()         {}
func (SpeechStarted) event() {}
func (SpeechStopped) event() {}
func (Transcript) event()    {}
func (ReplyStarted) event()  {}
func (Audio) event()         {}
func (Words) event()         {}
func (Preamble) event()      {}
func (ToolStarted) event()   {}
func (ToolCalled) event()    {}
func (ReplyDone) event()     {}
func (Usage) event()         {}
func (Expiring) event()      {}
func (Problem) event()       {}
func (Lost) event()          {}
