package event

// AgentHandoff says that another agent has the call, and what it was given.
type AgentHandoff struct {
	HandoffID     string `json:"handoff_id" show:"plain"`
	FromAgentName string `json:"from_agent_name" show:"plain"`
	ToName        string `json:"to_name" show:"plain"`
	Edge          string `json:"edge" show:"plain"`
	Via           string `json:"via" show:"plain"`
	By            string `json:"by,omitempty" show:"plain"` // the API key that asked for it
	Position      int    `json:"position"`

	Context         string  `json:"context" show:"plain"`
	RecentTurns     *int    `json:"recent_turns"`
	Summary         *string `json:"summary" show:"open"`
	SummaryAuthor   *string `json:"summary_author" show:"plain"`
	SummaryFallback bool    `json:"summary_fallback"`

	HistoryItems     int    `json:"history_items"`
	TailItems        int    `json:"tail_items"`
	FirstPosition    *int   `json:"first_position"`
	LastPosition     *int   `json:"last_position"`
	TailIncomplete   bool   `json:"tail_incomplete"`
	HistoryTruncated bool   `json:"history_truncated"`
	Resumed          bool   `json:"resumed"`
	Inserted         Values `json:"inserted" show:"open"`

	SilenceMS *int64         `json:"silence_ms"`
	TimingsMS HandoffTimings `json:"timings_ms"`
}

// HandoffTimings are the times for which each phase held a handoff up. One that
// was not measured is nil.
type HandoffTimings struct {
	Arguments  *int64 `json:"arguments"`
	Connect    *int64 `json:"connect"`
	Seed       *int64 `json:"seed"`
	FirstAudio *int64 `json:"first_audio"`
}

// AgentHandoffFailed says that the agent still has the call, and why.
type AgentHandoffFailed struct {
	HandoffID     string `json:"handoff_id" show:"plain"`
	FromAgentName string `json:"from_agent_name" show:"plain"`
	ToName        string `json:"to_name" show:"plain"`
	Edge          string `json:"edge" show:"plain"`
	Via           string `json:"via" show:"plain"`
	By            string `json:"by,omitempty" show:"plain"` // the API key that asked for it
	Reason        string `json:"reason" show:"plain"`
	Phase         string `json:"phase" show:"plain"`
	Detail        string `json:"detail" show:"open"`
	Position      int    `json:"position"`
}

func (AgentHandoff) EventType() string       { return "agent.handoff" }
func (AgentHandoffFailed) EventType() string { return "agent.handoff_failed" }
