package agents

import "github.com/callengine/callengine/internal/text/yamlfile"

// recordKeys are those of a call as the API gives it.
var recordKeys = []string{
	"session_id", "status", "reason", "agent", "channel", "from", "to", "started_at", "duration_ms", "handoffs",
	"team", "team_version", "userdata", "fields", "transcript", "events",
}

// readOnEnd reads the operations that follow a call, when there is nobody left
// to hand off, transfer or ask.
func (l *loader) readOnEnd(value setting) []Operation {
	var operations []Operation
	for _, item := range value.list() {
		if needsCaller(item) {
			item.fail(codeConflict, "`on_end` runs after the caller has gone, so it takes only `http` and `set`; remove this operation")
			continue
		}
		operations = append(operations, l.readOperation(item, site{inOperation: true, afterCall: true}))
	}
	return operations
}

func needsCaller(item setting) bool {
	for _, key := range []string{"handoff", "transfer", "collect", "say", "press", "hang_up"} {
		if item.Kind == yamlfile.Scalar && fold(item.Text) == key || item.Member(key) != nil {
			return true
		}
	}
	return false
}
