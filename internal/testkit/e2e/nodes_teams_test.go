//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sim/caller"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// salesFleet is a pair of nodes that serve, after the fleet's own team, an old and
// a new version of "sales". Only the new one has the usual instructions.
func salesFleet(t *testing.T, program string, oldWeight, newWeight int) pair {
	f := newFleet(t, program, redistest.Start(t))
	team, err := os.ReadFile(f.flags[slices.Index(f.flags, "--team")+1])
	if err != nil {
		t.Fatal(err)
	}
	add := func(text string, weight int) {
		path := filepath.Join(t.TempDir(), "sales.yaml")
		if err := os.WriteFile(path, fmt.Appendf(nil, "name: sales\nweight: %d%s", weight, text), 0o600); err != nil {
			t.Fatal(err)
		}
		f.flags = append(f.flags, "--team", path)
	}
	add(strings.ReplaceAll(string(team), " serves ", " once served "), oldWeight)
	add(string(team), newWeight)
	p := pair{f, f.startNode(), f.startNode()}
	f.route(p.first)
	return p
}

// dialSales returns the line, and the version that answered it.
func (f *fleet) dialSales(contact string) (*caller.Call, string) {
	f.t.Helper()
	var issued struct{ Ticket string }
	if err := json.Unmarshal(f.must(http.MethodPost, "/v1/tickets", fmt.Sprintf(`{"team": "sales", "contact": %q}`, contact)), &issued); err != nil {
		f.t.Fatal(err)
	}
	line, err := caller.Dial(f.t.Context(), caller.Config{Server: f.url, APIKey: issued.Ticket, Codec: media.PCMU, Rejoin: true})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(line.Close)
	var record struct {
		Version string `json:"team_version"`
	}
	pollUntil(f.t, "the call to be stored", func() bool {
		reply, err := f.send(http.MethodGet, "/v1/calls/"+line.ID(), "")
		return err == nil && json.Unmarshal(reply, &record) == nil && record.Version != ""
	})
	return line, record.Version
}

func testTakeoverKeepsTheVersion(t *testing.T, program string) {
	p := salesFleet(t, program, 0, 100)
	line, version := p.dialSales("ada")
	p.brief(line.ID())
	p.ask(line.ID(), "billing", billingKnows)

	p.first.signal(syscall.SIGKILL)
	<-p.first.exited
	p.waitForEvent(line.ID(), "call.resumed")
	p.wantWhole(line.ID())
	for _, e := range p.events(line.ID()) {
		if e.Type == "call.resumed" && (e.Payload["team"] != "sales" || e.Payload["team_version"] != version) {
			t.Errorf("a call of sales %s went on with %v", version, e.Payload)
		}
	}
	p.must(http.MethodDelete, "/v1/calls/"+line.ID(), "")
	<-line.Done()
	want := fmt.Sprintf(`"team":"sales","team_version":%q,"calls":1,"handoffs":2`, version)
	if stats := p.must(http.MethodGet, "/v1/stats?by=team_version", ""); !strings.Contains(string(stats), want) {
		t.Errorf("the statistics lack %s: %s", want, stats)
	}
}
