package call

import (
	"context"
	"fmt"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/ops"
)

const resultLimit = 256 << 10 // bytes of JSON

// ToolFunc is the work of a tool that the team file declares. It runs on a
// goroutine of its own, for 10 seconds at most, ahead of the tool's operations.
// They and its `reply` read the result, which must marshal to JSON, as `result`.
// An error ends the tool, and the model is told its text.
type ToolFunc func(ctx context.Context, request ToolRequest) (result any, err error)

// ToolRequest is one call of a [ToolFunc]. Its maps are the function's own, and
// their numbers are [encoding/json.Number].
type ToolRequest struct {
	SessionID, Agent string
	Args             map[string]any // checked against the tool's `parameters`
	Userdata         map[string]any
}

func checkFunctions(all []*agents.Agent, functions map[string]ToolFunc) error {
	for name := range functions {
		declares := func(agent *agents.Agent) bool {
			return slices.ContainsFunc(agent.Tools, func(tool *agents.Tool) bool { return tool.Name == name })
		}
		if !slices.ContainsFunc(all, declares) {
			return fmt.Errorf("there is a function for the tool %q, which no agent of the team has", name)
		}
	}
	return nil
}

// forCall is the function as a call's runner takes it. That of nil is nil.
func (f ToolFunc) forCall(sessionID string) ops.Function {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, agent string, args, userdata map[string]any) (any, error) {
		result, err := f(ctx, ToolRequest{SessionID: sessionID, Agent: agent, Args: args, Userdata: userdata})
		if err != nil {
			return nil, err
		}
		return asJSON[any](result, resultLimit)
	}
}
