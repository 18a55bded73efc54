package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/internal/node/store"
)

// StatsTimeout leaves time to read the events of calls that have no tally yet, and
// is within the server's limit on writing a reply.
const StatsTimeout = 50 * time.Second

func (a *API) addStats() {
	counting := make(chan struct{}, 1) // one count at a time takes one core at most
	registerWithin(a, StatsTimeout, huma.Operation{
		OperationID: "get-stats", Method: http.MethodGet, Path: "/v1/stats", Summary: "Count the handoffs of stored calls, by edge or by version",
	}, func(ctx context.Context, in *struct {
		Since string `query:"since" default:"24h" doc:"Count the calls that started within this long, such as 90m, 24h or 7d, or since this RFC 3339 time."`
		By    string `query:"by" enum:"edge,team_version" default:"edge"`
	}) (*struct{ Body store.Stats }, error) {
		since, err := parseMoment("since", in.Since)
		if err != nil {
			return nil, err
		}
		select {
		case counting <- struct{}{}:
			defer func() { <-counting }()
		case <-ctx.Done():
			return nil, huma.Error503ServiceUnavailable("other requests for statistics are ahead of this one")
		}
		stats, err := a.config.Store.Stats(ctx, since, in.By == "team_version")
		if ctx.Err() != nil {
			return nil, huma.Error503ServiceUnavailable("the count took too long; ask again, which goes faster, or for a shorter time")
		}
		return &struct{ Body store.Stats }{stats}, store.Outage(err)
	})
}
