package aftercall

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/testkit/redistest"
	"github.com/callengine/callengine/internal/text/contact"
)

// rig is a store, a service that notes its requests, and a log.
type rig struct {
	*testing.T
	store  *store.Redis
	team   *agents.Team
	others []*agents.Team // on the node, after team

	mu       sync.Mutex
	requests []string // "path key body"
	log      strings.Builder
}

// newRig takes the team's own keys, with URL standing for the service. answer is
// given the number of the request, from 1.
func newRig(t *testing.T, url, keys string, answer func(n int, r *http.Request) (int, string)) *rig {
	r := &rig{T: t}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		r.requests = append(r.requests, request.URL.Path+" "+request.Header.Get("Idempotency-Key")+" "+string(body))
		n := len(r.requests)
		r.mu.Unlock()
		status, text := answer(n, request)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, text)
	}))
	t.Cleanup(service.Close)
	var err error
	if r.team, err = agents.Parse("team.yaml", []byte(strings.ReplaceAll(keys, "URL", service.URL)+`
models: {main: {provider: scripted}}
agents: [{name: Brief, conversation: {context: summary}}, {name: Full, conversation: {context: transcript}}]`)); err != nil {
		t.Fatal(err)
	}
	if r.store, err = store.Open(t.Context(), store.Config{URL: url}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.store.Close(context.Background()) })
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.log.String(), text)
}

func (r *rig) sent() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

func (r *rig) teams() []*agents.Team { return append([]*agents.Team{r.team}, r.others...) }

// work starts a worker, and returns what stops it at once.
func (r *rig) work(config Config) (stop func()) {
	config.Store, config.Teams, config.Getenv, config.Log = r.store, r.teams, os.Getenv, zerolog.New(r)
	config.poll, config.firstWait = 5*time.Millisecond, 4*time.Millisecond
	w := Start(config)
	stop = sync.OnceFunc(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		w.Close(ctx)
	})
	r.Cleanup(stop)
	return stop
}

// finish stores a whole call. Its lines alternate, the caller first; "" is a private one.
func (r *rig) finish(id string, started map[string]any, lines ...string) {
	journal, seq := r.store.Open(id, []string{"card"}), 0
	write := func(kind string, payload map[string]any) {
		seq++
		journal.Append(call.Event{Seq: seq, Time: time.Now(), SessionID: id, Type: kind, Payload: encode(payload)})
	}
	write("call.started", started)
	journal.SetUserdata("card", json.RawMessage(`"4111"`))
	for i, text := range lines {
		write("message", map[string]any{"role": []string{"user", "assistant"}[i%2], "agent": "Brief", "text": text, "position": i + 1, "private": text == ""})
	}
	write("call.ended", map[string]any{"reason": "caller_hangup"})
	if err := r.store.Flush(r.Context()); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s; sent %q", what, r.sent())
		}
	}
}

func (r *rig) drained() {
	r.Helper()
	r.until("the queue to empty", func() bool {
		left, err := r.store.Client().ZCard(r.Context(), "callengine:{index}:after").Result()
		return err == nil && left == 0
	})
}

func (r *rig) lines(got []string, want ...string) {
	r.Helper()
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		r.Errorf("\n got %.300q\nwant %q", got, want)
	}
}

func (r *rig) recall(agent, contact, from string) (lines []string) {
	for _, item := range (Memory{Store: r.store, Teams: r.teams}).Recall(r.Context(), r.team.Agent(agent), contact, from) {
		lines = append(lines, string(item.Role)+": "+item.Text)
	}
	return lines
}

// onEachRedis runs a test on the embedded Redis, a real one, and one in cluster
// mode, which refuses any command that spans slots.
func onEachRedis(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, "") })
	t.Run("redis", func(t *testing.T) { test(t, redistest.Start(t).URL) })
	t.Run("cluster", func(t *testing.T) {
		server := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", redistest.FreePort(t), "--cluster-announce-ip", "127.0.0.1")
		formCluster(t, server.Addr)
		test(t, "redis+cluster://"+server.Addr)
	})
}

func ok(int, *http.Request) (int, string) { return http.StatusOK, "" }

const postRecord = `on_end: [{http: {url: "URL/calls", body: "{{record}}"}}]`

func TestOnEndRetriesOnlyTheRequestThatFailed(t *testing.T) {
	onEachRedis(t, func(t *testing.T, url string) {
		r := newRig(t, url, `
on_end:
  - http: {url: "URL/calls", body: "{{record}}"}
  - set: {userdata.case: "{{result.id}}"}
  - {when: "record.reason == 'idle'", http: {url: "URL/never"}}
  - http: {url: "URL/cases/{{userdata.case}}", body: {status: "{{status}}"}}`,
			func(n int, _ *http.Request) (int, string) {
				return []int{201, 503, 429, 200}[n-1], `{"id":9007199254740993}`
			})
		r.finish("a", nil, "hello") // before any worker runs, as after a restart
		r.work(Config{})
		r.drained()
		const second = `/cases/9007199254740993 a-4 {"status":201}`
		r.lines(r.sent(), "/calls a-1 {", second, second, second)

		record, err := r.store.Call(t.Context(), "a")
		posted := decode[any]([]byte(strings.TrimPrefix(r.sent()[0], "/calls a-1 ")))
		if err != nil || fmt.Sprint(posted) != fmt.Sprint(decode[any](encode(record))) || !strings.Contains(r.sent()[0], `"card":"[masked]"`) {
			t.Errorf("posted %v, stored %+v, %v", posted, record, err)
		}
	})
}

func TestOnEndGivesUpLoudly(t *testing.T) {
	for status, once := range map[int]bool{422: true, 500: false} {
		r := newRig(t, "", `on_end: [{http: {url: "URL/calls"}}, {http: {url: "URL/never"}}]`, func(int, *http.Request) (int, string) { return status, "" })
		r.work(Config{patience: 300 * time.Millisecond})
		r.finish("a", nil)
		r.drained()
		if sent := r.sent(); (len(sent) == 1) != once || len(slices.Compact(sent)) != 1 || !r.logged(`"level":"error"`) || !r.logged("given up") {
			t.Errorf("after %d: sent %q, logged %s", status, sent, &r.log)
		}
	}
}

func TestOnEndCanAnswerARefusal(t *testing.T) {
	r := newRig(t, "", `on_end: [{http: {url: "URL/update"}}, {when: status == 404, http: {url: "URL/create"}}]`,
		func(n int, _ *http.Request) (int, string) { return []int{404, 200}[n-1], "" })
	r.work(Config{})
	r.finish("a", nil)
	r.drained()
	r.lines(r.sent(), "/update a-1", "/create a-2")
	if r.logged(`"level":"error"`) {
		t.Error(&r.log)
	}
}

func TestWorkersShareTheCallsAndRepeatNone(t *testing.T) {
	r := newRig(t, "", postRecord, ok)
	for i := range 80 {
		r.finish(fmt.Sprint("call", i), nil)
	}
	r.work(Config{})
	r.work(Config{})
	r.drained()
	if sent := r.sent(); len(sent) != 80 || len(slices.Compact(slices.Sorted(slices.Values(sent)))) != 80 {
		t.Errorf("%d requests for 80 calls", len(sent))
	}
}

func TestAnotherNodeTakesOverFromOneThatDied(t *testing.T) {
	r := newRig(t, "", postRecord, ok)
	r.finish("a", nil)
	jobs, err := r.store.TakeJobs(t.Context(), 1, 20*time.Millisecond) // and is never heard of again
	if err != nil || len(jobs) != 1 {
		t.Fatal(jobs, err)
	}
	r.work(Config{})
	r.drained()
	r.lines(r.sent(), "/calls a-1")
	if held, err := r.store.Postpone(t.Context(), &jobs[0], time.Hour); held || err != nil {
		t.Errorf("the old holder has the job still: %v", err)
	}
}

func TestALongRequestKeepsItsLeaseAndAStoppedNodeHandsItOn(t *testing.T) {
	r := newRig(t, "", postRecord, func(n int, request *http.Request) (int, string) {
		if n == 1 {
			<-request.Context().Done()
		}
		return http.StatusOK, ""
	})
	stop := r.work(Config{lease: 3 * time.Second})
	r.finish("a", nil)
	r.until("the request", func() bool { return len(r.sent()) == 1 })
	r.work(Config{})
	lease := func() float64 {
		return r.store.Client().ZRangeWithScores(t.Context(), "callengine:{index}:after", 0, 0).Val()[0].Score
	}
	first := lease()
	r.until("the lease to be renewed", func() bool { return lease() > first })
	r.lines(r.sent(), "/calls a-1")
	stop()
	r.drained()
	r.lines(r.sent(), "/calls a-1", r.sent()[0])
}

func TestSummariesAreWrittenRecalledAndErased(t *testing.T) {
	onEachRedis(t, func(t *testing.T, url string) {
		mended := make(chan struct{})
		r := newRig(t, url, `summaries: {url: URL/v1, model: small}`, func(int, *http.Request) (int, string) {
			select {
			case <-mended:
				return http.StatusOK, `{"choices":[{"message":{"content":"Wants a refund."}}]}`
			default:
				return http.StatusBadGateway, ""
			}
		})
		stop := r.work(Config{})
		r.finish("a", map[string]any{"contact": "ada"}, "one", "ONE", "two", "TWO", "", "", "three", "THREE", "four")
		r.until("a failure", func() bool { return r.logged("will be tried again") })
		const closing = "system: That was an earlier call"
		r.lines(r.recall("Brief", "ada", ""), "system: What follows is part", "user: one", "assistant: ONE", "user: three", "assistant: THREE", "user: four", closing)

		stop()
		close(mended)
		r.work(Config{})
		r.drained()
		told := r.recall("Brief", " ada ", "")
		r.lines(told, "system: A summary of an earlier call", closing)
		if !strings.HasSuffix(told[0], "\"\"\"\nWants a refund.\n\"\"\"") || !strings.Contains(r.sent()[0], "THREE") {
			t.Errorf("told %q after %q", told, r.sent()[0])
		}
		r.lines(r.recall("Full", "ada", ""), "system: What follows was said", "user: one", "assistant: ONE", "user: two", "assistant: TWO",
			"user: three", "assistant: THREE", "user: four", closing)
		r.lines(r.recall("Full", "bob", ""))
		r.lines(r.recall("Full", "", "ada"))

		index := (func() string { key, _ := r.store.Attachment(t.Context(), "a", "contact"); return key })()
		if ttl := r.store.Client().TTL(t.Context(), index).Val(); ttl < 167*time.Hour || ttl > 168*time.Hour {
			t.Errorf("the index expires in %s", ttl)
		}
		if err := r.store.Erase(t.Context(), "a"); err != nil || r.store.Client().Exists(t.Context(), index).Val() != 0 {
			t.Errorf("the index is left: %v", err)
		}
		r.lines(r.recall("Brief", "ada", ""))
	})
}

func TestRecallIsBoundedAndInOrder(t *testing.T) {
	r := newRig(t, "", "", ok)
	r.work(Config{})
	finish := func(id string, lines ...string) {
		time.Sleep(2 * time.Millisecond) // calls are ordered by the millisecond
		r.finish(id, map[string]any{"from": "+15550100123"}, lines...)
		r.drained()
	}
	for _, id := range []string{"a", "b", "c", "d"} {
		finish(id, "call "+id)
	}
	finish("silent")
	r.lines(r.recall("Full", "+1 (555) 010-0123", ""), "system", "user: call b", "system", "user: call c", "system", "user: call d", "system")

	finish("long", "first", strings.Repeat("é", 40_000))
	if told := strings.Join(r.recall("Full", "", "15550100123"), ""); len(told) > maxRecalled+512 || !strings.Contains(told, "é"+cutMark) {
		t.Errorf("told %d bytes", len(told))
	}
}

func TestAWithheldNumberIsNobody(t *testing.T) {
	for _, from := range []string{"", "anonymous", "Restricted", "client:Anonymous", "sipp", "1001", "+266696687", "+17378742833", "0000000000"} {
		if caller := contact.Identify("", from); caller != "" {
			t.Errorf("%q is taken for %s", from, caller)
		}
	}
	if contact.Identify("1234567", "") == contact.Identify("", "1234567") {
		t.Error("a calling number reaches a customer id")
	}
}

func formCluster(t *testing.T, address string) {
	client := redis.NewClient(&redis.Options{Addr: address})
	defer func() { _ = client.Close() }()
	if err := client.ClusterAddSlotsRange(t.Context(), 0, 16383).Err(); err != nil {
		t.Fatal(err)
	}
	(&rig{T: t}).until("the cluster", func() bool { return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
}
