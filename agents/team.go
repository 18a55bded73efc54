// Package agents loads and checks a team file. A loaded [Team] is shared by
// calls, and must not be changed.
package agents

import (
	"time"

	"github.com/callengine/callengine/internal/template"
)

// Team is the agents of a call, and what they share.
type Team struct {
	File      string // as given to Load
	Name      string // DefaultName unless the file gives one
	Version   string // a hash of the file, and of those that it names
	Weight    int    // its share of the calls, among teams of its name
	Entry     *Agent
	Agents    []*Agent
	Models    []*Model
	Vars      map[string]any
	Limits    Limits
	Detector  Detector
	Userdata  map[string]Declaration
	Memory    map[string]Memory
	OnFailure []Operation // empty for the stored apology
	OnEnd     []Operation // only `http` and `set`
	Webhooks  []Webhook
	Summaries *Stage // the chat model that sums up finished calls; nil for none
	Warnings  []Problem

	numbers map[string]*Agent
	chat    *Stage  // as `summaries` names it
	prover  *prover // nil without rules
}

// Model is one entry of `models`, with its defaults filled in.
type Model struct {
	Name          string
	Provider      string
	Model         string
	URL           string // empty for the provider's own
	APIKeyEnv     string
	Transcription string
	Access
	Cascade  *Cascade // nil for other providers
	Fallback *Model   // chains never loop
	Prices   *Prices  // nil if the file gives none
}

// Limits bound the handoffs of a call, and its waits.
type Limits struct {
	MaxHandoffs    int
	HandoffTimeout time.Duration
	HandoffPause   time.Duration
	TranscriptWait time.Duration
	ModelWait      time.Duration // how long a busy model is waited for
}

// Declaration says how a userdata key or a field is protected.
type Declaration struct {
	ReadOnly  bool // no model may supply it
	Sensitive bool // masked in events, logs and API replies
}

// Memory is a value that one agent owns and may lend.
type Memory struct {
	Owner   *Agent
	Default any // nil for none
}

// Agent is one voice of the team.
type Agent struct {
	Name         string
	Team         string // the name of its team
	Line         int
	Model        *Model
	Voices       map[string]string // by model name; a missing one is the provider's default
	Language     string
	Instructions template.Text
	Greeting     template.Text
	Knowledge    string // the files' text, ready to follow the instructions
	Tools        []*Tool
	MCP          []*MCPServer
	Handoffs     []*Edge
	OnEnter      []Operation
	OnVoicemail  []Operation // empty to hang up
	Gather       []*Field
	Private      bool
	Turns        Turns
	WaitAudio    *WaitAudio // its own, else the team's; nil if neither names it
	Remote       *Remote    // nil unless another service does the agent's thinking
	Conversation Policy     // what a new call is told of the caller's earlier ones; empty for nothing
}

// Remote is an agent's `a2a`.
type Remote struct {
	URL      string
	TokenEnv string // names the variable that holds a bearer token; may be empty
}

// Policy decides what the target of a handoff starts from.
type Policy string

// The context policies.
const (
	Transcript Policy = "transcript"
	Summary    Policy = "summary"
	None       Policy = "none"
)

// Edge is a way from one agent to another: an entry of `handoffs`, or a
// `handoff` operation.
type Edge struct {
	Name        string
	Line        int
	Lines       map[string]int // of each key that the file sets, such as "pass" or "on_return.map"
	To          *Agent
	Tool        string // the generated tool's name; empty if no model calls the edge
	Description template.Text

	Context       Policy
	RecentTurns   int           // with its default applied; 0 for no tail
	TailOnEmpty   bool          // on_empty_summary: tail
	Summary       template.Text // the author's, in place of the model's
	SummaryPrompt template.Text // with its default applied, where the model writes the summary

	Message      template.Text
	MessageAudio []byte // audio.PCM24

	When     *template.Condition
	Auto     bool
	Digit    byte // the key that takes the edge; 0 for none
	Pass     []string
	Infer    []string
	Set      []Assignment
	Grants   []Grant
	Return   bool
	OnReturn OnReturn
}

// Grant lends memory to the target for the length of its visit.
type Grant struct {
	Path     string
	Writable bool
}

// OnReturn is what happens to the source's values when the target goes back.
type OnReturn struct {
	Map   []Mapping
	Set   []Assignment
	Clear []Path
}

// Mapping copies a field of the target to a field of the source.
type Mapping struct{ From, To string }

// Source is a way in which a field gets its value.
type Source string

// The sources that `satisfied_by` names.
const (
	FromCaller Source = "caller"
	FromPass   Source = "pass"
	FromSet    Source = "set"
	FromModel  Source = "model"
)
