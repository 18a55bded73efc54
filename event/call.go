package event

import (
	"time"

	"github.com/callengine/callengine/llm"
)

// CallStarted is the first event of a call.
type CallStarted struct {
	Channel  string `json:"channel" show:"plain"`
	Agent    string `json:"agent" show:"plain"`
	From     string `json:"from" show:"plain"`
	To       string `json:"to" show:"plain"`
	Contact  string `json:"contact,omitempty" show:"plain"`
	By       string `json:"by,omitempty" show:"plain"`       // the API key that started it, or that asked for its ticket
	Detector string `json:"detector,omitempty" show:"plain"` // voice, loudness or provider
	Userdata Values `json:"userdata" show:"open"`
	// Direction is inbound or outbound. It is empty in a call that an earlier release stored.
	Direction string `json:"direction,omitempty" show:"plain"`
	CallID    string `json:"call_id,omitempty" show:"plain"` // the SIP Call-ID, or Twilio's CallSid
	// MaskedKeys is as in [UserdataUpdated].
	MaskedKeys []string `json:"masked_keys,omitempty" show:"open"`

	Team        string `json:"team,omitempty" show:"plain"`
	TeamVersion string `json:"team_version,omitempty" show:"plain"`
}

// CallAnswered says who picked up an outgoing call. A second one, by a person,
// follows if what seemed a greeting stopped short and waited for an answer.
type CallAnswered struct {
	By       string `json:"by" show:"plain"` // person, machine or unknown
	AfterMS  int64  `json:"after_ms"`        // from picking up until this was known
	Position int    `json:"position"`
}

// CallEnded is the last.
type CallEnded struct {
	Reason     string               `json:"reason" show:"plain"`
	DurationMS int64                `json:"duration_ms"`
	Usage      map[string]llm.Usage `json:"usage" show:"plain"` // by agent
	// Cost is by agent too, for those whose models have prices.
	Cost map[string]float64 `json:"cost,omitempty" show:"plain"`
	By   string             `json:"by,omitempty" show:"plain"` // the API key that hung it up
	// These are nil for a line that does not measure them.
	PacketsLost *int     `json:"packets_lost"`
	JitterMS    *float64 `json:"jitter_ms"`
}

// CallResumed says that another node has taken the call on.
type CallResumed struct {
	Node     string `json:"node" show:"plain"`
	Agent    string `json:"agent" show:"plain"`
	Position int    `json:"position"`

	Team        string `json:"team,omitempty" show:"plain"`
	TeamVersion string `json:"team_version,omitempty" show:"plain"`
}

// CallTransfer is the outcome of a transfer to a person, for one of its addresses.
type CallTransfer struct {
	To       string `json:"to" show:"open"`
	Mode     string `json:"mode" show:"plain"`
	Outcome  string `json:"outcome" show:"plain"`
	Agent    string `json:"agent" show:"plain"`
	Position int    `json:"position"`
}

// CallSupervised says what a supervisor has done.
type CallSupervised struct {
	Action   string `json:"action" show:"plain"`           // listen, leave, wait, take, hand_back or take_failed
	Reason   string `json:"reason,omitempty" show:"plain"` // why their line has ended
	By       string `json:"by,omitempty" show:"plain"`     // their API key
	Agent    string `json:"agent" show:"plain"`
	Position int    `json:"position"`
}

// CallerQuiet says that the agent was asked to check on a caller who says nothing.
type CallerQuiet struct {
	Agent    string `json:"agent" show:"plain"`
	QuietMS  int64  `json:"quiet_ms"`
	Count    int    `json:"count"` // of checks in a row
	Position int    `json:"position"`
}

// DTMF is the keys of one turn.
type DTMF struct {
	Digits   string `json:"digits"`
	Position int    `json:"position"`
}

// Message is one thing said. Messages may come out of order: sort them by Position.
type Message struct {
	Role          llm.Role `json:"role" show:"plain"`
	Agent         string   `json:"agent" show:"plain"`
	Text          string   `json:"text"`
	Interrupted   bool     `json:"interrupted"`
	Position      int      `json:"position"`
	Private       bool     `json:"private,omitempty"`
	Untranscribed bool     `json:"untranscribed,omitempty"`
	By            string   `json:"by,omitempty" show:"plain"` // the API key that typed it
	// Backchannel marks a listener's "okay", which no model was asked to answer.
	Backchannel bool `json:"backchannel,omitempty"`
	// TalkedOver marks a turn in which the caller went on, after the agent had taken
	// a pause for the end of their turn before.
	TalkedOver bool `json:"talked_over,omitempty"`
	// Recited marks the words of a `say` operation, which were no reply of a model's.
	Recited bool `json:"recited,omitempty"`

	// SpokenAt is when the first sound of an agent's message was played.
	SpokenAt time.Time `json:"spoken_at,omitzero" show:"plain"`
	// WaitMS is from the caller's last word to an agent's first sound. It and
	// TimingsMS are nil if the message answered nothing.
	WaitMS    *int64        `json:"wait_ms"`
	TimingsMS *ReplyTimings `json:"timings_ms,omitempty"`
}

// ReplyTimings divide a reply's wait, and add up to it.
type ReplyTimings struct {
	Turn  int64 `json:"turn"`  // until the turn was taken to have ended
	Model int64 `json:"model"` // the rest
	Tools int64 `json:"tools"` // in which a tool ran
}

// ToolCalled says that a tool, or an on_enter or on_failure, has finished.
type ToolCalled struct {
	Name       string     `json:"name" show:"open"`
	Agent      string     `json:"agent" show:"plain"`
	Status     string     `json:"status" show:"plain"` // ok or error
	Error      string     `json:"error,omitempty"`
	DurationMS int64      `json:"duration_ms"`
	Position   int        `json:"position"`
	Arguments  Values     `json:"arguments,omitempty"`
	HTTP       []Exchange `json:"http,omitempty"`
	// StartPosition is what Position was when its operations began. It may be 0, for not known.
	StartPosition int `json:"start_position,omitempty"`
}

// Exchange is the reply to a tool's request, as far as the tool read it.
type Exchange struct {
	Status int    `json:"status"`
	Read   Values `json:"read"`
	Line   int    `json:"line,omitempty"` // of the operation; 0 for a Go function or an MCP tool
}

// UserdataUpdated is a write to userdata.
type UserdataUpdated struct {
	Keys     []string `json:"keys" show:"open"`
	Values   Values   `json:"values" show:"open"`
	Source   string   `json:"source" show:"plain"`
	Position int      `json:"position"`
	By       string   `json:"by,omitempty" show:"plain"` // the API key that wrote it
	// MaskedKeys are not sensitive, but have been given a copy of a value that is.
	MaskedKeys []string `json:"masked_keys,omitempty" show:"open"`
}

// FieldsUpdated is a write to an agent's fields.
type FieldsUpdated struct {
	Agent    string `json:"agent" show:"plain"`
	Fields   Values `json:"fields"`
	Source   string `json:"source" show:"plain"`
	Position int    `json:"position"`
}

// ModelError is a failure of a model, which the call may survive.
type ModelError struct {
	Agent  string `json:"agent" show:"plain"`
	Model  string `json:"model" show:"plain"`
	Reason string `json:"reason" show:"open"`
}

// ModelReconnected says that an agent goes on in a new session.
type ModelReconnected struct {
	Agent  string `json:"agent" show:"plain"`
	Model  string `json:"model" show:"plain"`
	Reason string `json:"reason" show:"plain"`
}

func (CallStarted) EventType() string      { return "call.started" }
func (CallAnswered) EventType() string     { return "call.answered" }
func (CallEnded) EventType() string        { return "call.ended" }
func (CallResumed) EventType() string      { return "call.resumed" }
func (CallSupervised) EventType() string   { return "call.supervised" }
func (CallTransfer) EventType() string     { return "call.transfer" }
func (CallerQuiet) EventType() string      { return "caller.quiet" }
func (DTMF) EventType() string             { return "dtmf" }
func (Message) EventType() string          { return "message" }
func (ToolCalled) EventType() string       { return "tool.called" }
func (UserdataUpdated) EventType() string  { return "userdata.updated" }
func (FieldsUpdated) EventType() string    { return "fields.updated" }
func (ModelError) EventType() string       { return "model.error" }
func (ModelReconnected) EventType() string { return "model.reconnected" }
