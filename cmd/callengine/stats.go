package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/text/plural"
)

type statsCommand struct {
	Remote remote        `embed:""`
	Since  time.Duration `default:"24h" help:"Count the calls that started within this long."`
	By     string        `enum:"edge,team_version" default:"edge" help:"What to compare: ${enum}."`
	JSON   bool          `help:"Print JSON."`
}

func (c statsCommand) Run() error {
	server, err := c.Remote.client()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	stats, err := server.Stats(ctx, c.Since, c.By)
	if err != nil {
		return err
	}
	if c.JSON {
		data, err := json.Marshal(stats)
		return cmp.Or(err, printLines("", []string{string(data)}))
	}
	weights := map[string]int{}
	if len(stats.Versions) > 0 {
		node, err := server.Team(ctx)
		if err != nil {
			return err
		}
		for _, team := range node.Teams {
			weights[team.Version] = team.Weight
		}
	}
	_, err = os.Stdout.WriteString(statsTable(stats, weights) + costTable(stats))
	return err
}

// statsTable puts each version's totals above its edges. The weights, of the versions
// in force, tell a reader which hash is which file.
func statsTable(stats store.Stats, weights map[string]int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s since %s\n", plural.Count(stats.Calls, "call"), stats.Since.Local().Format("2006-01-02 15:04 MST"))
	rows := slices.Concat(stats.Versions, stats.Edges)
	if len(rows) == 0 {
		return text.String()
	}
	slices.SortStableFunc(rows, func(a, b store.StatsRow) int {
		return cmp.Or(cmp.Compare(a.Team, b.Team), cmp.Compare(a.TeamVersion, b.TeamVersion))
	})
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nTEAM\tEDGE\tHANDOFFS\tBLANK\tSILENCE\tP95\tHUNG UP\tCAME BACK\tFAILURES")
	for _, row := range rows {
		edge := row.From + " → " + row.To
		if row.Calls > 0 {
			edge = "all, in " + plural.Count(row.Calls, "call")
			if weight, served := weights[row.TeamVersion]; served {
				edge += fmt.Sprint(", now at weight ", weight)
			}
		}
		var failures []string
		for _, reason := range slices.Sorted(maps.Keys(row.Failures)) {
			failures = append(failures, fmt.Sprint(row.Failures[reason], " ", reason))
		}
		share := func(count int) string {
			if count == 0 {
				return "0"
			}
			return fmt.Sprintf("%d (%.1f%%)", count, 100*float64(count)/float64(row.Handoffs))
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\n", safe(strings.TrimSpace(row.Team+" "+row.TeamVersion)), safe(edge), row.Handoffs,
			share(row.BlankSummaries), silenceText(row.SilenceMedianMS), silenceText(row.SilenceP95MS), share(row.HangUps), share(row.Returns),
			safe(cmp.Or(strings.Join(failures, ", "), "0")))
	}
	_ = table.Flush()
	return text.String()
}

func costTable(stats store.Stats) string {
	if stats.Cost == nil {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nTEAM\tAGENT\tCALLS\tCOST\tEACH")
	for _, row := range stats.Agents {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%.4f\t%.4f\n", safe(strings.TrimSpace(row.Team+" "+row.TeamVersion)), safe(row.Agent), row.Calls, row.Cost, row.Cost/float64(row.Calls))
	}
	_, _ = fmt.Fprintf(table, "all\t\t\t%.4f\n", *stats.Cost)
	_ = table.Flush()
	return text.String()
}

func silenceText(ms *int64) string {
	if ms == nil {
		return "-"
	}
	return fmt.Sprint(*ms, " ms")
}
