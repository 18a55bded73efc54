package aftercall

import (
	"cmp"
	"math"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/node/store"
)

// heirOf names the team that has the calls which were stored before teams had
// names: the one that still has none, or else the first.
func heirOf(teams []*agents.Team) string {
	if slices.ContainsFunc(teams, func(team *agents.Team) bool { return team.Name == agents.DefaultName }) {
		return agents.DefaultName
	}
	return teams[0].Name
}

// versionsFor lists the teams of a call's name: its own version first, and then by weight.
func versionsFor(call store.Summary, teams []*agents.Team) []*agents.Team {
	name := cmp.Or(call.Team, heirOf(teams))
	versions := slices.DeleteFunc(slices.Clone(teams), func(team *agents.Team) bool { return team.Name != name })
	rank := func(team *agents.Team) int {
		if team.Version == call.TeamVersion {
			return math.MaxInt32
		}
		return team.Weight
	}
	slices.SortStableFunc(versions, func(a, b *agents.Team) int { return rank(b) - rank(a) })
	return versions
}

// within is what a caller's calls to one team are filed under. No caller's own name starts with "team".
func within(team, caller string) string {
	if team == agents.DefaultName {
		return caller
	}
	return "team:" + team + "\n" + caller
}
