package store

import (
	"cmp"
	"math"
	"slices"
)

// CostRow is what one agent has cost, in the calls that have ended.
type CostRow struct {
	Team        string  `json:"team"`
	TeamVersion string  `json:"team_version,omitempty"`
	Agent       string  `json:"agent"`
	Calls       int     `json:"calls" doc:"In which it used a model with prices."`
	Cost        float64 `json:"cost"`
}

// costRows are keyed with the agent as from.
type costRows map[statsKey]CostRow

func (rows costRows) add(key statsKey, byAgent map[string]float64) {
	for agent, cost := range byAgent {
		key.from = agent
		rows[key] = CostRow{key.team, key.version, agent, rows[key].Calls + 1, rows[key].Cost + cost}
	}
}

// finish gives no total if nothing had a price.
func (rows costRows) finish() (all []CostRow, total *float64) {
	if len(rows) == 0 {
		return nil, nil
	}
	round := func(cost float64) float64 { return math.Round(cost*1e9) / 1e9 }
	var sum float64
	for _, row := range rows {
		sum, row.Cost = sum+row.Cost, round(row.Cost)
		all = append(all, row)
	}
	slices.SortFunc(all, func(a, b CostRow) int {
		return cmp.Or(cmp.Compare(a.Team, b.Team), cmp.Compare(a.TeamVersion, b.TeamVersion), cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Agent, b.Agent))
	})
	return all, new(round(sum))
}
