package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/node/api"
	"github.com/callengine/callengine/internal/node/store"
)

// Recent finds the newest ended calls of any version of a team.
func Recent(ctx context.Context, server *client.Client, team *agents.Team, within time.Duration, limit int) (ids []string, err error) {
	node, err := server.Team(ctx)
	if err != nil {
		return nil, err
	}
	unnamed, others := cmp.Or(heirOfUnnamed(node.Teams), team.Name), map[string]bool{}
	calls, err := server.EndedCalls(ctx, time.Now().Add(-within), limit, func(call store.Summary) bool {
		name := cmp.Or(call.Team, unnamed)
		others[name] = true
		return team.Named(name)
	})
	for _, call := range calls {
		ids = append(ids, call.SessionID)
	}
	switch {
	case err != nil || len(ids) > 0:
		return ids, err
	case len(others) > 0:
		return nil, fmt.Errorf("%s is the team %q, but the ended calls of the last %v are of %q: give the file one of those as its `name`, try a longer --since, or choose calls with --call",
			team.File, team.Name, within, slices.Sorted(maps.Keys(others)))
	}
	return nil, fmt.Errorf("%s has no ended call from the last %v: try a longer --since", server.URL(), within)
}

// heirOfUnnamed is the team that has the calls from before teams had names, as it
// has their memory and `on_end`. It is empty on a node that is itself that old.
func heirOfUnnamed(teams []api.TeamVersion) string {
	if len(teams) == 0 {
		return ""
	}
	return teams[max(slices.IndexFunc(teams, func(t api.TeamVersion) bool { return t.Name == agents.DefaultName }), 0)].Name
}
