package explain

import (
	"bytes"
	"cmp"
	"encoding/json"
)

// These are the parts of the engine's payloads that an explanation reads.

type edge struct {
	File        string
	Line        int
	Lines       map[string]int
	Pass, Infer []string
}

// remedy places an edit at the first of the keys that the edge has, or else at the edge.
func (e edge) remedy(edit string, keys ...string) Remedy {
	line := 0
	for _, key := range keys {
		line = cmp.Or(line, e.Lines[key])
	}
	if line = cmp.Or(line, e.Line); line == 0 { // an operator's handoff, or a generated return
		return Remedy{Edit: edit}
	}
	return Remedy{File: e.File, Line: line, Edit: edit}
}

type conditionCheck struct {
	From, To, Condition, Error, File string
	Result, Auto                     bool
	Line                             int
}

type departure struct {
	From, To, ReasonCode               string
	ReturnExpected                     bool
	Context                            map[string]any
	ContextSources, Skipped            map[string]string
	SourceFields, UserdataKeys, Grants []string
	SourceGathers                      map[string]int // name → line
	Edge                               edge
}

type seeding struct {
	SeededFields, RemainingWaitingFields []string
	Unseeded                             map[string]string
	TargetGathers                        map[string]int
	TargetLine                           int
	SatisfiedBy                          map[string][]string // where it is not the default
}

// filtering is either event of stage 5.
type filtering struct {
	Agent  string
	Keys   []string
	Errors map[string]string
}

type arrival struct {
	From        string `json:"from_agent_name"`
	To          string `json:"to_name"`
	Context     string
	RecentTurns int `json:"recent_turns"`
	Summary     string
	Fallback    bool `json:"summary_fallback"`
	Incomplete  bool `json:"tail_incomplete"`
	Truncated   bool `json:"history_truncated"`
	TailItems   int  `json:"tail_items"`
	Items       int  `json:"history_items"`
	Position    int  // of the first message after the handoff
	First       int  `json:"first_position"`
	Last        int  `json:"last_position"`
	Resumed     bool
	Inserted    map[string]any
}

type failure struct {
	From                  string `json:"from_agent_name"`
	To                    string `json:"to_name"`
	Reason, Phase, Detail string
}

type resumption struct {
	PreservedHistoryLength int
	PreservedDataKeys      []string
}

type homecoming struct {
	MappedFields, SetFields, ClearedFields, PreservedMappedFields []string

	Map  map[string]string
	Edge edge // the one by which the waiting agent left
}

type writeError struct{ Target, Reason string }

type message struct {
	Role, Agent, Text string
	Position          int
	Private           bool
	seq               int
}

// written is the payload of any event that gives names their values.
type written struct {
	Agent, Source            string
	Fields, Userdata, Values map[string]any
	Keys                     []string
}

// decode leaves zero whatever is missing or of another shape.
func decode[T any](payload json.RawMessage) *T {
	var value T
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return &value
}
