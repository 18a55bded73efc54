package aftercall

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
)

func TestMemoryAndOnEndStayWithinAName(t *testing.T) {
	ok := func(int, *http.Request) (int, string) { return http.StatusOK, "" }
	team := func(keys string) *rig { return newRig(t, "", keys+"\non_end: [{http: {url: URL/end}}]", ok) }
	r, next, sales := team("name: help"), team("name: help\nweight: 1"), team("name: sales")
	r.others = []*agents.Team{next.team, sales.team}

	// An earlier release filed this one under the caller alone.
	r.finish("old", map[string]any{"contact": "ada"}, "from before")
	if err := r.store.FileUnder(t.Context(), "old", "contact:ada"); err != nil {
		t.Fatal(err)
	}
	r.finish("a", map[string]any{"contact": "ada", "team": "help", "team_version": next.team.Version}, "to help")
	r.finish("b", map[string]any{"contact": "ada", "team": "sales", "team_version": "gone"}, "to sales")
	r.finish("c", map[string]any{"contact": "ada", "team": "default"}, "to a team of another node")
	r.work(Config{patience: time.Hour})
	r.until("all but one call's work", func() bool { return r.store.Client().ZCard(t.Context(), "callengine:{index}:after").Val() == 1 })
	r.lines(r.sent(), "/end old-1")
	r.lines(next.sent(), "/end a-1")
	r.lines(sales.sent(), "/end b-1")
	if err := r.store.FileUnder(t.Context(), "c", "contact:ada"); err != nil {
		t.Fatal(err)
	}

	for team, want := range map[*agents.Team]string{r.team: "from before, to help", next.team: "from before, to help", sales.team: "to sales"} {
		var said []string
		for _, item := range (Memory{Store: r.store, Teams: r.teams}).Recall(t.Context(), team.Agent("Full"), "ada", "") {
			if item.Role == "user" {
				said = append(said, item.Text)
			}
		}
		slices.Sort(said) // the calls may have ended in the same millisecond
		if got := strings.Join(said, ", "); got != want {
			t.Errorf("%s recalls %q, want %q", team.Name, got, want)
		}
	}
}
