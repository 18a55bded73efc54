package server_test

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/command/replay"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

const century = 100 * 365 * 24 * time.Hour

// startOnSample starts a node on keys that a release stored, one Redis command a line.
// Never write a sample again: in an upgrade, a new build takes over what an old one stored.
func startOnSample(t *testing.T, name string) node {
	sample, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	redis := redistest.Start(t)
	keys := redis.Client()
	for line := range strings.Lines(string(sample)) {
		var command []any
		for word := range strings.SplitSeq(strings.TrimRight(line, "\r\n"), "\t") {
			command = append(command, word)
		}
		if err := keys.Do(t.Context(), command...).Err(); err != nil {
			t.Fatal(err)
		}
	}
	return startAsIs(t, server.Config{Team: samplesTeam(t), Redis: redis.URL, MaxDuration: century, Retention: century})
}

func samplesTeam(t *testing.T) *agents.Team {
	team, err := agents.Load("testdata/format1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return team
}

// The sample is a call that went to Claims and back, and ended.
func TestAnEndedCallOfFormat1IsListedCountedAndReplayed(t *testing.T) {
	t.Parallel()
	n := startOnSample(t, "format1-ended.tsv")
	for _, filters := range []string{"", "?agent=Claims&team=default"} {
		n.expect(200, "GET /v1/calls"+filters, "").has(t, `"status":"ended"`, `"handoffs":2`)
	}
	n.expect(200, "GET /v1/stats?since=2000-01-01T00:00:00Z", "").has(t, `"calls":1`, `"from":"Desk","to":"Claims","handoffs":1`, `"returns_within_2_turns":1`)

	api, err := client.New(n.URL(), "")
	if err != nil {
		t.Fatal(err)
	}
	o := replay.Options{Team: samplesTeam(t), Events: func(ctx context.Context, id string) ([]call.Event, error) {
		record, err := api.Call(ctx, id)
		return record.Events, err
	}}
	if o.Calls, err = replay.Recent(t.Context(), api, o.Team, century, 9); err != nil {
		t.Fatal(err)
	}
	before := n.expect(200, "GET /v1/calls/"+o.Calls[0], "")
	report, err := replay.Run(t.Context(), o)
	if err != nil || len(report.Calls) != 1 || report.Calls[0].Verdict() != "the same, in 2 turns" {
		t.Errorf("%v: %+v", err, report)
	}
	n.expect(200, "GET /v1/calls/"+o.Calls[0], "").has(t, before.body)
}

// The sample is a call whose node was killed. Claims has the line, and Desk waits for it.
func TestACallStoredInFormat1IsTakenOver(t *testing.T) {
	t.Parallel()
	n := startOnSample(t, "format1.tsv")
	peer, body := offer(t, media.Opus)
	// A node takes no call until it has had Redis for the length of a lease.
	for range 10 {
		if response := n.send("POST /v1/calls/sample/rejoin", body); response.StatusCode != 503 {
			answer, _ := io.ReadAll(response.Body)
			if err := peer.Accept(reply{body: string(answer)}.field(t, "sdp")); err != nil {
				t.Fatalf("%v: %s", err, answer)
			}
			break
		}
	}
	n.expect(200, "GET /v1/calls/sample", "").has(t, "call.resumed", `"agent":"Claims"`, `"card":"[masked]"`)
	n.expect(202, "POST /v1/calls/sample/messages", `{"text": "Desk please"}`)
	n.awaitOf("sample", "thread_resume")
	n.awaitOf("sample", "handoff_return_handler").has(t, `"mappedFields":["claim_ref"]`)
	n.expect(200, "GET /v1/stats?since=2000-01-01T00:00:00Z", "").has(t, `"calls":1`, `"from":"Desk","to":"Claims","handoffs":1`)
}
