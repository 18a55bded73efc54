package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/store"
)

// Health is the reply of a check that passes.
type Health struct {
	Status   string          `json:"status" enum:"ok,degraded" doc:"degraded: Redis is in trouble, and calls go on."`
	Problems []store.Trouble `json:"problems,omitempty"`
}

func (a *API) addHealth() {
	open := []map[string][]string{{}}
	register(a, huma.Operation{
		OperationID: "health", Method: http.MethodGet, Path: "/healthz", Summary: "Whether the process runs", Security: open,
	}, func(context.Context, *struct{}) (*struct{ Body Health }, error) {
		return &struct{ Body Health }{Health{Status: "ok"}}, nil
	})
	register(a, huma.Operation{
		OperationID: "readiness", Method: http.MethodGet, Path: "/readyz", Summary: "Whether the node takes calls", Security: open,
		Description: "503 when it is full or draining.",
	}, a.readiness)
}

// readiness passes whatever is wrong with Redis: every node shares it, so failing would
// leave a load balancer with none, although all of them can carry calls.
func (a *API) readiness(ctx context.Context, _ *struct{}) (*struct{ Body Health }, error) {
	if err := a.config.Engine.Admit(call.Request{}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if problems := a.config.Store.Check(ctx); problems != nil {
		return &struct{ Body Health }{Health{"degraded", problems}}, nil
	}
	return &struct{ Body Health }{Health{Status: "ok"}}, nil
}
