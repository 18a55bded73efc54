package scripted

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
)

// Script decides a reply from what the model knows when the reply starts.
type Script func(Context) Reply

// Context is what a session knows at one moment. It is a copy, and may be kept.
type Context struct {
	Session int // counts the server's connections from 1
	Config
	Items     []Item
	Replies   int  // that the session began before this moment, less those retracted
	Cued      bool // this reply has instructions of its own, which are in Config
	OutOfBand bool // this reply stays out of the conversation
	Seeded    bool // the utterance to transcribe is history, which another session heard
	Continues bool // the utterance to transcribe is more of the turn before
}

// Config is a session's configuration, or that of one reply.
type Config struct {
	Model, Voice, Instructions string
	Tools                      []Tool
	ToolChoice                 string // auto, none, required, or a tool's name
	Input, Output              audio.Format
	Transcriber                string // the model that transcribes; empty for none
	Language                   string // asked of the transcriber
}

// Tool is a function that the client has offered.
type Tool struct {
	Name, Description string
	Parameters        map[string]any
}

// HasTool reports whether the client has offered a tool of that name.
func (c Config) HasTool(name string) bool {
	return slices.ContainsFunc(c.Tools, func(t Tool) bool { return t.Name == name })
}

// Last is the newest item, or the zero Item if there is none.
func (c Context) Last() Item {
	if len(c.Items) == 0 {
		return Item{}
	}
	return c.Items[len(c.Items)-1]
}

// Mentions reports whether the text of any item contains text.
func (c Context) Mentions(text string) bool {
	return slices.ContainsFunc(c.Items, func(it Item) bool { return strings.Contains(it.Text, text) })
}

// Kind says what an [Item] is.
type Kind string

// The kinds of item. The first three are messages, named for their roles.
const (
	System     Kind = "system"
	User       Kind = "user"
	Assistant  Kind = "assistant"
	ToolCall   Kind = "function_call"
	ToolResult Kind = "function_call_output"
)

// Item is one entry of a conversation.
type Item struct {
	ID   string
	Kind Kind
	// Text is a message's words, a call's arguments or a result's output. A
	// model hears audio whether or not the client is sent its transcript, so a
	// spoken item has its text from the start.
	Text       string
	Name       string        // of the tool, on a call and on its result
	CallID     string        // on a call and on its result
	Audio      time.Duration // the length of its sound, if it was spoken
	FromClient bool          // made by conversation.item.create, or committed as history
	Continues  bool          // it is more of the caller's turn before
	Incomplete bool          // the model has not finished it, or never did
	Truncated  bool
	Commentary bool

	spoken bool // its content is audio, though perhaps of no length
}

// Reply is what the model does in one response. With no parts it is empty.
type Reply struct {
	Parts   []Part
	Outcome Outcome
	Reason  string        // of Incomplete, such as content_filter; default max_output_tokens
	Delay   time.Duration // before the first part, on top of the profile's

	Chunk        time.Duration // audio in each delta; default 100 ms
	DoneDelay    time.Duration // between the last part and the outcome, so that usage comes late
	Padding      int           // bytes added to response.created, to make a huge event
	IgnoreCancel bool          // go on to the end whatever the client or the caller does

	// Undo is called if the client retracts the reply, before the next one is
	// asked for. A script that counts its steps takes this one back.
	Undo func()
}

// Outcome is how a reply ends once its parts have been sent.
type Outcome int

// The outcomes.
const (
	Completed   Outcome = iota
	Failed              // status failed, with no error event
	Incomplete          // cut short: the last part is left unfinished
	TextOnly            // completed, but its speech came as text with no sound
	Stall               // nothing more until a cancel; the last part is left open
	Drop                // the socket drops; the last part is left open
	ContextFull         // failed, because the conversation no longer fits
)

// Part is a tool call if Tool is set, and otherwise speech. Calls are left out
// of a reply under tool_choice none, but need not name a tool that exists.
type Part struct {
	Text  string
	Audio func(audio.Format) []byte // the sound, which is only read; default: a tone
	Tone  int                       // default: tone.ForVoice of the session's voice
	// Continues adds this speech to the reply's previous message, which stays
	// open across any calls between them.
	Continues bool
	// Commentary marks a message that only leads up to an answer or a call.
	Commentary bool

	Tool      string
	Arguments string // sent as they are, so they need not parse

	// Length is that of the tone (default 60 ms a character, and at least
	// 200 ms), or the time that the arguments take (default: the profile's).
	Length time.Duration
	Delay  time.Duration // before this part
}

// Say is speech that sounds as the voice's tone for so long.
func Say(text string, length time.Duration) Part { return Part{Text: text, Length: length} }

// Call is a tool call.
func Call(tool, arguments string) Part { return Part{Tool: tool, Arguments: arguments} }

// Do is a reply of those parts that completes.
func Do(parts ...Part) Reply { return Reply{Parts: parts} }

// ToneText names the tones of an utterance in order, as in "tone 15 tone 16".
// Other sound is "(speech)".
func ToneText(c Context, utterance []byte) string {
	var words []string
	var tones, other time.Duration
	for _, run := range tone.Runs(c.Input, utterance) {
		switch {
		case run.ID == tone.Unknown:
			other += run.Length
		case run.ID != tone.Silence:
			tones += run.Length
			words = append(words, fmt.Sprint("tone ", run.ID))
		}
	}
	if other > tones { // a vowel passes for a tone now and then
		return "(speech)"
	}
	return strings.Join(slices.Compact(words), " ")
}
