//go:build unix && topology

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// TestVersionsShareRealCalls places 1,000 WebRTC calls on one node, and calls a fifth of them again on another.
func TestVersionsShareRealCalls(t *testing.T) {
	p := salesFleet(t, engineProgram(t), 90, 10)
	versionOf := func(caller int) string {
		line, version := p.dialSales(fmt.Sprint("caller ", caller))
		line.Close()
		return version
	}
	versions, calls := make([]string, 1000), map[string]int{}
	for i := range versions {
		versions[i] = versionOf(i)
		calls[versions[i]]++
	}
	t.Logf("calls by version: %v", calls)
	stats, team := p.must(http.MethodGet, "/v1/stats?by=team_version", ""), p.must(http.MethodGet, "/v1/team", "")
	for version, count := range calls {
		weight := 10 * ((count + 50) / 100)
		if off := count - 10*weight; max(off, -off) > 30 || !strings.Contains(string(team), fmt.Sprintf(`%q,"weight":%d}`, version, weight)) {
			t.Errorf("%s had %d calls, which is not its share: %s", version, count, team)
		}
		if !strings.Contains(string(stats), fmt.Sprintf(`%q,"calls":%d,`, version, count)) {
			t.Errorf("%s had %d calls, but the statistics are %s", version, count, stats)
		}
	}

	p.route(p.second)
	for i, first := range versions[:200] {
		if again := versionOf(i); again != first {
			t.Errorf("caller %d had %s, and then %s", i, first, again)
		}
	}
}
