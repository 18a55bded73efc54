package event

// The types of this file are the seven stages of a handoff's trace. Besides what
// happened they say what the team file asked for, and where, so that they can be
// explained without it. docs/fields.md goes through them.

// ConditionCheck is stage 1: an edge's `when` was tried.
type ConditionCheck struct {
	HandoffID string `json:"handoff_id" show:"plain"`
	From      string `json:"from" show:"plain"`
	To        string `json:"to" show:"plain"`
	Condition string `json:"condition" show:"plain"`
	Result    bool   `json:"result"`
	Error     string `json:"error,omitempty"`
	Auto      bool   `json:"auto"`
	File      string `json:"file" show:"plain"`
	Line      int    `json:"line"`
}

// Handoff is stages 1 and 2: the edge that was taken, and the values that it sent.
type Handoff struct {
	HandoffID      string `json:"handoff_id" show:"plain"`
	From           string `json:"from" show:"plain"`
	To             string `json:"to" show:"plain"`
	ReturnExpected bool   `json:"returnExpected"`
	ReasonCode     string `json:"reasonCode" show:"plain"`
	Edge           Edge   `json:"edge" show:"plain"`
	Position       int    `json:"position"`

	Context        Values            `json:"context"`
	Arguments      Values            `json:"arguments"` // that the model gave for `infer`
	ContextSources map[string]string `json:"contextSources" show:"plain"`
	Skipped        map[string]string `json:"skipped" show:"plain"`
	Grants         []string          `json:"grants" show:"plain"`

	SourceFields  []string       `json:"sourceFields" show:"plain"`  // that were filled
	SourceGathers map[string]int `json:"sourceGathers" show:"plain"` // field → line
	UserdataKeys  []string       `json:"userdataKeys" show:"open"`
}

// Edge is a handoff as the team file has it.
type Edge struct {
	Name  string         `json:"name"`
	Tool  string         `json:"tool"`
	File  string         `json:"file"`
	Line  int            `json:"line"`
	Lines map[string]int `json:"lines"` // of its keys
	Pass  []string       `json:"pass"`
	Infer []string       `json:"infer"`
}

// RemoteEnvelope is stage 2 for a remote agent.
type RemoteEnvelope struct {
	HandoffID   string   `json:"handoff_id" show:"plain"`
	To          string   `json:"to" show:"plain"`
	ContextKeys []string `json:"contextKeys" show:"plain"`
}

// ContextSeed is stage 3: the target's fields that the values filled.
type ContextSeed struct {
	HandoffID              string              `json:"handoff_id" show:"plain"`
	SeededFields           []string            `json:"seededFields" show:"plain"`
	RemainingWaitingFields []string            `json:"remainingWaitingFields" show:"plain"`
	ReasonCode             string              `json:"reasonCode" show:"plain"`
	Unseeded               map[string]string   `json:"unseeded" show:"plain"`      // name → why
	TargetGathers          map[string]int      `json:"targetGathers" show:"plain"` // field → line
	TargetLine             int                 `json:"targetLine"`
	SatisfiedBy            map[string][]string `json:"satisfiedBy" show:"plain"` // of the fields that do not allow every source
}

// SetApplied is stage 4: the places that the edge's `set` gave a value.
type SetApplied struct {
	HandoffID string   `json:"handoff_id" show:"plain"`
	Fields    []string `json:"fields" show:"plain"`
}

// PassResolved is stage 4: the names that took the caller's latest words.
type PassResolved struct {
	HandoffID string   `json:"handoff_id" show:"plain"`
	Fields    []string `json:"fields" show:"plain"`
}

// Decision is stage 5: a model's values for readonly names were dropped. Outside
// a handoff it has Agent in place of HandoffID.
type Decision struct {
	HandoffID  string   `json:"handoff_id,omitempty" show:"plain"`
	Agent      string   `json:"agent,omitempty" show:"plain"`
	ReasonCode string   `json:"reasonCode" show:"plain"`
	Keys       []string `json:"keys" show:"plain"`
}

// ValidationRejected is stage 5: values failed their fields' checks. Outside a
// handoff it has Agent in place of HandoffID.
type ValidationRejected struct {
	HandoffID string            `json:"handoff_id,omitempty" show:"plain"`
	Agent     string            `json:"agent,omitempty" show:"plain"`
	Fields    []string          `json:"fields" show:"open"`
	Errors    map[string]string `json:"errors" show:"open"` // these quote no value
}

// ThreadResume is stage 6 for an agent that was waiting.
type ThreadResume struct {
	HandoffID              string   `json:"handoff_id" show:"plain"`
	Agent                  string   `json:"agent" show:"plain"`
	PreservedHistoryLength int      `json:"preservedHistoryLength"`
	PreservedDataKeys      []string `json:"preservedDataKeys" show:"plain"`
}

// ReturnHandler is stage 7: what `on_return` did.
type ReturnHandler struct {
	HandoffID             string            `json:"handoff_id" show:"plain"`
	MappedFields          []string          `json:"mappedFields" show:"plain"`
	SetFields             []string          `json:"setFields" show:"plain"`
	ClearedFields         []string          `json:"clearedFields" show:"plain"`
	PreservedMappedFields []string          `json:"preservedMappedFields" show:"plain"`
	Map                   map[string]string `json:"map" show:"plain"`
	Edge                  Edge              `json:"edge" show:"plain"`
}

// MemoryError is stage 7: a place could not be written, so none was.
type MemoryError struct {
	HandoffID string `json:"handoff_id" show:"plain"`
	Target    string `json:"target" show:"plain"`
	Reason    string `json:"reason"`
}

func (ConditionCheck) EventType() string     { return "handoff_condition_check" }
func (Handoff) EventType() string            { return "handoff" }
func (RemoteEnvelope) EventType() string     { return "a2a_invocation_envelope" }
func (ContextSeed) EventType() string        { return "handoff_context_seed" }
func (SetApplied) EventType() string         { return "handoff_context_set_applied" }
func (PassResolved) EventType() string       { return "handoff_context_pass_resolved" }
func (Decision) EventType() string           { return "decision" }
func (ValidationRejected) EventType() string { return "handoff_context_validation_rejected" }
func (ThreadResume) EventType() string       { return "thread_resume" }
func (ReturnHandler) EventType() string      { return "handoff_return_handler" }
func (MemoryError) EventType() string        { return "memory_error" }
