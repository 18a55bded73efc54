package store

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

func wantTrouble(t *testing.T, r *Redis, cause string) {
	t.Helper()
	eventually(t, "Redis is known to be "+cause, func() bool {
		return slices.ContainsFunc(r.Check(t.Context()), func(found Trouble) bool { return found.Cause == cause })
	})
}

type logLines struct {
	sync.Mutex
	text string
}

func (l *logLines) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.text += string(line)
	return len(line), nil
}

func TestEachTroubleIsNamedWithItsSetting(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ cause, harm, mend, logged string }{
		"full":         {"full", "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "raise maxmemory"},
		"a command":    {"denied", "ACL SETUSER engine -eval", "ACL SETUSER engine +eval", "EVAL: NOPERM"},
		"in a script":  {"denied", "ACL SETUSER engine -pexpire", "ACL SETUSER engine +pexpire", "ACL refuses"},
		"a key":        {"denied", "ACL SETUSER engine resetkeys ~callengine:call:*", "ACL SETUSER engine ~callengine:*", "~callengine:*"},
		"a replica":    {"read_only", "REPLICAOF 127.0.0.1 0", "REPLICAOF NO ONE", "give --redis the master"},
		"few replicas": {"too_few_replicas", "CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0", "min-replicas-to-write"},
		"eviction":     {"evicting", "CONFIG SET maxmemory-policy volatile-lru maxmemory 1", "CONFIG SET maxmemory 0", "maxmemory-policy is volatile-lru"},
		"flushed":      {"emptied", "FLUSHALL", "PING", "FLUSHALL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, log := redistest.Start(t), new(logLines)
			admin := server.Client()
			do := func(command string) {
				var words []any
				for word := range strings.FieldsSeq(command) {
					words = append(words, word)
				}
				check(t, admin.Do(t.Context(), words...).Err())
			}
			do("ACL SETUSER engine on >sesame ~callengine:* &callengine:* +@all -@dangerous +info")
			r := open(t, Config{URL: "redis://engine:sesame@" + server.Addr, Log: zerolog.New(log), tuning: tuning{heartbeat: 50 * time.Millisecond}})
			c := startCall(r, "a")
			flush(t, r)
			asked := 0
			eventually(t, "Redis has been examined", func() bool {
				stats := admin.Info(t.Context(), "commandstats").Val()
				asked++
				return strings.Contains(stats, "cmdstat_info") && !strings.Contains(stats, fmt.Sprintf("cmdstat_info:calls=%d,", asked-1))
			})
			equal(t, "troubles at first", r.Check(t.Context()), nil)

			do(test.harm)
			c.say(2)
			wantTrouble(t, r, test.cause)
			do(test.mend)
			c.end()
			wantEverywhere(t, r, c)
			log.Lock()
			defer log.Unlock()
			if !strings.Contains(log.text, test.logged) || strings.Count(log.text, `"cause":"`+test.cause+`","message":"Redis`) != 1 {
				t.Errorf("the log should say %q, once:\n%s", test.logged, log.text)
			}
		})
	}
}
