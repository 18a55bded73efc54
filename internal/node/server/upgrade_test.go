package server_test

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// The sample is the keys of a call whose node was killed, one Redis command a
// line. Claims has the line, and Desk waits for it. Never write it again: in an
// upgrade, a new build takes over what an old one stored.
func TestACallStoredInFormat1IsTakenOver(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/format1.tsv")
	if err != nil {
		t.Fatal(err)
	}
	team, err := agents.Load("testdata/format1.yaml")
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
	const century = 100 * 365 * 24 * time.Hour
	n := startAsIs(t, server.Config{Team: team, Redis: redis.URL, MaxDuration: century})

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
