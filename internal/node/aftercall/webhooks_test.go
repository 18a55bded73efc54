package aftercall

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/callengine/callengine/call"
)

const (
	oldSecret = "whsec_b2xkIG9sZCBvbGQgb2xkIG9sZCBvbGQg"
	newSecret = "whsec_bmV3IG5ldyBuZXcgbmV3IG5ldyBuZXcg"
)

func newWebhookRig(t *testing.T, keys string, answer func(n int, r *http.Request) (int, string)) *rig {
	t.Setenv("HOOK_SECRET", oldSecret+" "+newSecret+"\n")
	r := newRig(t, "", keys, answer)
	r.store.QueueDeliveries()
	return r
}

// seqs lists the events that a path was sent.
func (r *rig) seqs(path string) string {
	var seqs []string
	for _, request := range r.sent() {
		var e call.Event
		if body, ok := strings.CutPrefix(request, path+"  "); ok && json.Unmarshal([]byte(body), &e) == nil {
			seqs = append(seqs, fmt.Sprint(e.Seq))
		}
	}
	return strings.Join(seqs, " ")
}

func (r *rig) untilDelivered() {
	r.until("no delivery is left", func() bool {
		return r.store.Client().Exists(r.Context(), "callengine:{index}:deliveries").Val() == 0
	})
}

func (r *rig) wantSeqs(path, want string) {
	r.Helper()
	if got := r.seqs(path); got != want {
		r.Errorf("%s was sent the events %q, want %q", path, got, want)
	}
}

func TestEventsAreSentInOrderAsTheyHappenAndOneWebhookHoldsUpNoOther(t *testing.T) {
	var mended atomic.Bool
	r := newWebhookRig(t, `webhooks: [{url: URL/all, secret_env: HOOK_SECRET}, {url: URL/words, types: message, secret_env: HOOK_SECRET}]`,
		func(_ int, request *http.Request) (int, string) {
			if request.URL.Path == "/words" && !mended.Load() {
				return 503, ""
			}
			return 204, ""
		})
	r.work(Config{})
	journal := r.store.Open("a", nil)
	for i, kind := range []string{"call.started", "message", "dtmf", "message", "call.ended"} {
		journal.Append(call.Event{Seq: i + 1, Time: time.Now(), SessionID: "a", Type: kind, Payload: []byte("{}")})
		r.until("the event is sent", func() bool { return strings.HasSuffix(r.seqs("/all"), fmt.Sprint(i+1)) })
	}
	r.until("the other is tried again", func() bool { return strings.HasPrefix(r.seqs("/words"), "2 2") })
	mended.Store(true)
	r.untilDelivered()
	r.wantSeqs("/all", "1 2 3 4 5")
	if words := r.seqs("/words"); strings.TrimLeft(words, "2 ") != "4" {
		t.Errorf("the webhook that failed was sent %s", words)
	}
}

func TestAnotherNodeGoesOnFromTheEventThatWasInFlight(t *testing.T) {
	r := newWebhookRig(t, `webhooks: [{url: URL/all, secret_env: HOOK_SECRET}]`, func(n int, request *http.Request) (int, string) {
		if n == 2 {
			<-request.Context().Done()
		}
		return 200, ""
	})
	r.finish("a", nil, "one", "two")
	// A node that died at once holds the job until its lease is over.
	if jobs, err := r.store.TakeDeliveries(t.Context(), 1, 20*time.Millisecond); len(jobs) != 1 {
		t.Fatal("no job: ", err)
	}
	stop := r.work(Config{})
	r.until("the second event is in flight", func() bool { return len(r.sent()) == 2 })
	stop()
	r.work(Config{})
	r.untilDelivered()
	r.wantSeqs("/all", "1 2 2 3 4")
}

func TestAnEventThatCannotBeDeliveredIsGivenUp(t *testing.T) {
	r := newWebhookRig(t, `webhooks: [{url: URL/refuses, secret_env: HOOK_SECRET}, {url: URL/down, secret_env: HOOK_SECRET}]`,
		func(_ int, request *http.Request) (int, string) {
			return map[string]int{"/refuses": 400, "/down": 500}[request.URL.Path], ""
		})
	r.finish("a", nil, "one")
	r.work(Config{patience: 100 * time.Millisecond})
	r.untilDelivered()
	r.wantSeqs("/refuses", "1 2 3")
	if down := r.seqs("/down"); !strings.HasPrefix(down, "1 1") || strings.TrimLeft(down, "1 ") != "2 3" || !r.logged("given up an event") {
		t.Errorf("the service that was down was sent %s", down)
	}
}

func TestRequestsAreSignedWithEachSecret(t *testing.T) {
	var headers sync.Map
	r := newWebhookRig(t, `
webhooks: [{url: URL/hook, types: [call.ended], secret_env: HOOK_SECRET}]
on_end: [{http: {url: URL/end, body: {id: "{{record.session_id}}"}, secret_env: HOOK_SECRET}}]`, func(n int, request *http.Request) (int, string) {
		if headers.Store(n, request.Header); n == 1 {
			return 500, ""
		}
		return 200, ""
	})
	r.finish("a", nil)
	r.work(Config{})
	r.until("both are taken", func() bool { return len(r.sent()) == 3 })
	r.untilDelivered()
	var ids []string
	for i, request := range r.sent() {
		r.until("its headers are noted", func() bool { _, noted := headers.Load(i + 1); return noted })
		noted, _ := headers.Load(i + 1)
		header, body := noted.(http.Header), strings.SplitN(request, " ", 3)[2]
		for _, secret := range []string{oldSecret, newSecret} {
			verifier, _ := standard.NewWebhook(secret)
			if err := verifier.Verify([]byte(body), header); err != nil {
				t.Errorf("%s: %v", request, err)
			}
		}
		ids = append(ids, header.Get("Webhook-Id"))
	}
	if slices.Sort(ids); !slices.Equal(slices.Compact(ids), []string{"end_a_1", "evt_a_2"}) {
		t.Errorf("the ids are %v", ids)
	}

	for value, want := range map[string]string{"": "is not set", "hunter2!": "is not whsec_ and base64"} {
		err := CheckSecrets(r.team, func(string) string { return value })
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret %q gave %v", value, err)
		}
	}
}
