package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
)

// Redis is asked for little at a time, so that the writes of live calls get in between.
const (
	talliesAtOnce = 500
	streamsAtOnce = 50
)

// Stats are the handoffs of the calls that started since some time.
type Stats struct {
	Since    time.Time  `json:"since"`
	Calls    int        `json:"calls"`
	Edges    []StatsRow `json:"edges" nullable:"false" doc:"The busiest first, within each team and version."`
	Versions []StatsRow `json:"versions,omitempty" nullable:"false" doc:"By team_version only: all edges of each version together."`
	Cost     *float64   `json:"cost,omitempty" doc:"Of all the rows of agents together."`
	Agents   []CostRow  `json:"agents,omitempty" nullable:"false" doc:"Those whose models have prices, the dearest first within each team and version."`
}

// StatsRow is about one edge, or one version of a team.
type StatsRow struct {
	Team        string `json:"team"`
	TeamVersion string `json:"team_version,omitempty"`
	From        string `json:"from,omitempty"`
	To          string `json:"to,omitempty"`
	Calls       int    `json:"calls,omitempty" doc:"Of a version."`

	Handoffs        int            `json:"handoffs" doc:"Those that completed."`
	Failures        map[string]int `json:"failures" doc:"By reason."`
	BlankSummaries  int            `json:"blank_summaries"`
	SilenceMedianMS *int64         `json:"silence_median_ms"`
	SilenceP95MS    *int64         `json:"silence_p95_ms"`
	HangUps         int            `json:"hangups_within_10s"`
	Returns         int            `json:"returns_within_2_turns"`

	silences []int64
}

// Stats counts the stored calls, live ones too, that started since a time.
func (r *Redis) Stats(ctx context.Context, since time.Time, byVersion bool) (Stats, error) {
	r.queue.settle(ctx)
	stats, edges, versions := Stats{Since: since}, statsRows{}, statsRows{}
	costs := costRows{}
	err := r.eachTally(ctx, since, func(t *tally) {
		stats.Calls++
		key := statsKey{team: cmp.Or(t.Team, agents.DefaultName)}
		if byVersion {
			key.version = t.Version
			row := versions.at(key)
			row.Calls++
			row.add(t.Attempts...)
		}
		costs.add(key, t.Cost)
		for _, a := range t.Attempts {
			key.from, key.to = a.From, a.To
			edges.at(key).add(a)
		}
	})
	if err != nil {
		return Stats{}, fmt.Errorf("count the calls in Redis: %w", err)
	}
	stats.Edges, stats.Versions = edges.finish(), versions.finish()
	stats.Agents, stats.Cost = costs.finish()
	return stats, nil
}

func (r *Redis) eachTally(ctx context.Context, since time.Time, count func(*tally)) error {
	// A call that ends meanwhile is in both lists.
	live := map[string]bool{}
	for _, key := range []string{activeKey, endedKey} {
		span := &redis.ZRangeBy{Min: "[" + string(newListing(since, "")), Max: "+", Count: talliesAtOnce}
		for {
			page := r.client.ZRangeByLex(ctx, key, span)
			if err := failure(page); err != nil {
				return err
			}
			var ids []string
			for _, member := range page.Val() {
				if span.Min = "(" + member; !live[member] {
					ids = append(ids, listing(member).sessionID())
				}
				if key == activeKey {
					live[member] = true
				}
			}
			if err := r.readTallies(ctx, ids, count); err != nil {
				return err
			}
			if len(page.Val()) < talliesAtOnce {
				break
			}
		}
	}
	return nil
}

func (r *Redis) readTallies(ctx context.Context, ids []string, count func(*tally)) error {
	pipe, stored := r.client.Pipeline(), make([]*redis.StringCmd, len(ids))
	for i, id := range ids {
		stored[i] = pipe.HGet(ctx, metaKey(id), kindTally)
	}
	if err := exec(ctx, pipe); err != nil {
		return err
	}
	var untallied []string
	for i, id := range ids {
		if t := new(tally); json.Unmarshal([]byte(stored[i].Val()), t) == nil {
			count(t)
		} else {
			untallied = append(untallied, id)
		}
	}
	for some := range slices.Chunk(untallied, streamsAtOnce) {
		if err := r.makeTallies(ctx, some, count); err != nil {
			return err
		}
	}
	return nil
}

// makeTallies reads the events of calls that have no tally: those that are live, changed
// node or were stored by an earlier release. It keeps the tallies of those that have ended.
func (r *Redis) makeTallies(ctx context.Context, ids []string, count func(*tally)) error {
	pipe, streams := r.client.Pipeline(), make([]*redis.XMessageSliceCmd, len(ids))
	for i, id := range ids {
		streams[i] = pipe.XRange(ctx, eventsKey(id), "-", "+")
	}
	if err := exec(ctx, pipe); err != nil {
		return err
	}
	for i, id := range ids {
		t := tallyOf(streams[i].Val())
		if !t.started { // it has expired, and is still listed
			continue
		}
		if encoded := t.encode(); t.ended {
			attach.Eval(ctx, pipe, []string{metaKey(id)}, kindTally, encoded)
		}
		count(t)
	}
	_ = exec(ctx, pipe) // a Redis that is full can still be counted
	return nil
}

// tallyOf decodes only the events that it needs.
func tallyOf(stream []redis.XMessage) *tally {
	needed, handoffs := []any{typeStarted, typeHandoff, typeFailed, typeEnded}, 0
	for _, entry := range stream {
		if entry.Values["type"] == typeHandoff {
			handoffs++
		}
	}
	if handoffs > 1 { // turns matter only between two
		needed = append(needed, typeMessage)
	}
	t := new(tally)
	for _, entry := range stream {
		var e call.Event
		if envelope, _ := entry.Values["event"].(string); slices.Contains(needed, entry.Values["type"]) && json.Unmarshal([]byte(envelope), &e) == nil {
			t.apply(e)
		}
	}
	return t
}

type statsKey struct{ team, version, from, to string }

type statsRows map[statsKey]*StatsRow

func (rows statsRows) at(key statsKey) *StatsRow {
	if rows[key] == nil {
		rows[key] = &StatsRow{Team: key.team, TeamVersion: key.version, From: key.from, To: key.to, Failures: map[string]int{}}
	}
	return rows[key]
}

func (row *StatsRow) add(attempts ...attempt) {
	for _, a := range attempts {
		if a.Failure != "" {
			row.Failures[a.Failure]++
			continue
		}
		row.Handoffs++
		if a.SilenceMS != nil {
			row.silences = append(row.silences, *a.SilenceMS)
		}
		if a.Blank {
			row.BlankSummaries++
		}
		if a.HungUp {
			row.HangUps++
		}
		if a.Returned {
			row.Returns++
		}
	}
}

func (rows statsRows) finish() []StatsRow {
	all := []StatsRow{}
	for row := range maps.Values(rows) {
		if n := len(row.silences); n > 0 { // by nearest rank
			slices.Sort(row.silences)
			row.SilenceMedianMS, row.SilenceP95MS = &row.silences[(n-1)/2], &row.silences[(95*n-1)/100]
		}
		all = append(all, *row)
	}
	slices.SortFunc(all, func(a, b StatsRow) int {
		return cmp.Or(cmp.Compare(a.Team, b.Team), cmp.Compare(a.TeamVersion, b.TeamVersion), b.Handoffs-a.Handoffs,
			cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	return all
}
