package replay_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/command/replay"
	"github.com/callengine/callengine/internal/node/api"
	"github.com/callengine/callengine/internal/node/store"
)

func TestRecentCallsAreThoseOfTheTeamsName(t *testing.T) {
	var page api.CallPage
	for i, team := range []string{"sales", "help", "sales", "", "help", "help"} {
		page.Calls = append(page.Calls, store.Summary{SessionID: fmt.Sprint(i), Team: team, StartedAt: time.Now().Add(-time.Duration(i) * time.Hour)})
	}
	for _, c := range []struct {
		name   string
		served []api.TeamVersion
		limit  int
		want   string
	}{
		{"Sales", []api.TeamVersion{{Name: "help"}, {Name: "sales"}}, 2, "[0 2]"},
		{"help", []api.TeamVersion{{Name: "help"}, {Name: "sales"}}, 9, "[1 3 4]"},
		{"help", []api.TeamVersion{{Name: "help"}, {Name: "default"}}, 9, "[1 4]"},
		{"any", nil, 9, "[3]"}, // a node from before teams had names
	} {
		node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = json.NewEncoder(w).Encode(map[string]any{"/v1/calls": page, "/v1/team": api.Team{Teams: c.served}}[r.URL.Path])
		}))
		defer node.Close()
		server, err := client.New(node.URL, "")
		if err != nil {
			t.Fatal(err)
		}
		ids, err := replay.Recent(t.Context(), server, &agents.Team{Name: c.name}, 270*time.Minute, c.limit)
		if fmt.Sprint(ids) != c.want || err != nil {
			t.Errorf("%s among %v has the calls %v, want %s; error: %v", c.name, c.served, ids, c.want, err)
		}
	}
}
