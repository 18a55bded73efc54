package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/internal/command/explain"
)

func (a *API) addExplanation() {
	register(a, huma.Operation{
		OperationID: "explain-call", Method: http.MethodGet, Path: "/v1/calls/{session_id}/explanation",
		Summary: "Explain each handoff of a call, stage by stage",
	}, func(ctx context.Context, in *struct {
		CallPath
		Field string `query:"field" maxLength:"256" doc:"Also follow this field, userdata key or memory through the call."`
		Value string `query:"value" maxLength:"1024" doc:"Also follow this value, whatever its name."`
	}) (*struct{ Body explain.Explanation }, error) {
		record, err := a.record(ctx, in.SessionID)
		if err != nil {
			return nil, err
		}
		return &struct{ Body explain.Explanation }{explain.Call(record.Events, explain.Question{Field: in.Field, Value: in.Value})}, nil
	})
}
