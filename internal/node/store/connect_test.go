package store

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

func wantRefusal(t *testing.T, url, want string) {
	t.Helper()
	r, err := Open(t.Context(), Config{URL: url})
	if err == nil {
		kill(r)
		t.Fatalf("%s was opened", url)
	}
	if text := err.Error(); !strings.Contains(text, want) || strings.Contains(text, "sesame") || strings.Contains(text, "\n") {
		t.Errorf("%s: got %q, want one line with %q and no password", url, text, want)
	}
}

func TestBadURL(t *testing.T) {
	t.Parallel()
	nobody := "127.0.0.1:" + redistest.FreePort(t)
	for url, want := range map[string]string{
		nobody:                                    "write it as redis://",
		"http://:sesame@" + nobody:                "must start with redis://",
		"redis+ring://:sesame@" + nobody:          "must start with redis://",
		"redis://:sesame/x@" + nobody:             "percent-encoded",
		"redis://:12/sesame@" + nobody:            "percent-encoded",
		"redis://:12?sesame@" + nobody:            "percent-encoded",
		"redis://:12#sesame@" + nobody:            "percent-encoded",
		"redis://:sesame%zz@" + nobody:            "percent-encoded",
		"redis://:sesame@" + nobody + "/first":    "invalid database number",
		"redis://:sesame@" + nobody + "?colour=1": "unexpected option: colour",
		"redis+sentinel://:sesame@" + nobody:      "master_name",

		"redis://:sesame@" + nobody:                             "cannot reach Redis at " + nobody,
		"rediss://:sesame@" + nobody:                            "cannot reach Redis at " + nobody,
		"redis+cluster://:sesame@" + nobody:                     "cannot reach Redis at " + nobody,
		"redis+sentinel://:sesame@" + nobody + "?master_name=m": "cannot reach Redis at " + nobody,
	} {
		wantRefusal(t, url, want)
	}
	if _, err := Open(t.Context(), Config{Retention: -time.Hour}); err == nil {
		t.Error("a negative retention was taken")
	}
}

func TestPassword(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--requirepass", "open/sesame")
	wantRefusal(t, server.URL, "password")
	wantRefusal(t, "redis://:sesame@"+server.Addr, "password")
	check(t, open(t, Config{URL: " redis://:open%2Fsesame@" + server.Addr + "/2\r\n"}).Ping(t.Context()))
}

func TestWrongTopology(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", redistest.FreePort(t))
	wantRefusal(t, node.URL, "redis+cluster://")
	wantRefusal(t, "redis+cluster://"+redistest.Start(t).Addr, "cluster support disabled")
}

func TestEmbeddedWantsItsPassword(t *testing.T) {
	t.Parallel()
	stranger := redis.NewClient(&redis.Options{Addr: open(t, Config{}).embedded.server.Addr()})
	defer func() { _ = stranger.Close() }()
	if err := stranger.Get(t.Context(), formatKey).Err(); !redis.IsAuthError(err) {
		t.Fatalf("a client with no password got: %v", err)
	}
}

func TestUnknownFormatIsRefused(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for version, want := range map[string]string{"2": "upgrade callengine", "two": "not a format version"} {
		check(t, server.Client().Set(t.Context(), formatKey, version, 0).Err())
		wantRefusal(t, server.URL, want)
	}
}

// The sample is what format 1 wrote. It never changes: a new format adds its own.
func TestFormat1Opens(t *testing.T) {
	onEachBackend(t, Config{Retention: 100 * 365 * 24 * time.Hour, tuning: unswept}, func(t *testing.T, loader *Redis) {
		sample, err := os.ReadFile("testdata/format1.tsv")
		check(t, err)
		for line := range strings.Lines(string(sample)) {
			var command []any
			for word := range strings.SplitSeq(strings.TrimRight(line, "\r\n"), "\t") {
				command = append(command, word)
			}
			check(t, loader.client.Do(t.Context(), command...).Err())
		}
		r := peer(t, loader)

		got := record(t, r, "ended")
		equal(t, "summary", got.Summary, Summary{
			SessionID: "ended", Status: StatusEnded, Reason: "caller_hangup", Agent: "Billing", Channel: "sip",
			From: "+15550100", To: "+15550199", StartedAt: time.Date(2026, 1, 1, 0, 0, 0, 1e6, time.UTC), DurationMS: 1500, Handoffs: 1,
		})
		equal(t, "userdata", got.Userdata, map[string]any{"card": "[masked]", "name": "Ada"})
		equal(t, "fields", got.Fields, map[string]any{"policy": "AB1"})
		equal(t, "transcript", got.Transcript, []Message{{Role: "user", Text: "hello", Position: 1}})
		listed, _ := ids(t, r, Query{})
		equal(t, "calls", listed, []string{"active", "ended"})
		wantFound(t, r, Query{Traits: Traits{Agent: "Front desk", From: "+15550100"}}, "active ended")
		wantFound(t, loader, Query{Traits: Traits{Agent: "Billing", Reason: "caller_hangup"}}, "ended")
		shared, _ := replay(t, r, Filter{FromStart: true})
		equal(t, "shared stream", shared, []string{"ended/1", "ended/2", "ended/3", "ended/4", "active/1"})

		check(t, r.Erase(t.Context(), "ended"))
		orphan := awaitOrphan(t, r, "active")
		equal(t, "state", string(orphan.State), `{"agent":"Front desk"}`)
		equal(t, "takeovers", orphan.epoch(), 1)
		sweeperOf(r).rounds(t, missedBeats+1)
		equal(t, "the call that was active", record(t, r, "active").Reason, "node_lost")
		wantFound(t, r, Query{Traits: Traits{Agent: "Front desk", Reason: "node_lost"}}, "active")
	})
}
