package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/internal/node/console"
)

// addLayout adds a route that is only the console's. It is under /v1 so that it needs a key.
func (a *API) addLayout() {
	register(a, huma.Operation{
		OperationID: "lay-out-graph", Method: http.MethodPost, Path: "/v1/console/layout", Hidden: true,
	}, func(_ context.Context, in *struct{ Body console.Graph }) (*struct{ Body console.Layout }, error) {
		layout, err := console.Arrange(in.Body)
		if err != nil {
			return nil, huma.Error422UnprocessableEntity(err.Error())
		}
		return &struct{ Body console.Layout }{layout}, nil
	})
}
