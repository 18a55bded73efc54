package aftercall

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/webhook"
)

const (
	// followedAtOnce is large, since the job of a live call mostly waits for its next event.
	followedAtOnce     = 4096
	connectionsPerHost = 64
	// shift is how long a node follows a call before it queues the job again, and
	// so how soon a reloaded team's webhooks apply to a live call.
	shift = time.Minute
)

var (
	errCallOver = errors.New("the call's last event has been dealt with")
	errLater    = errors.New("the event must be sent again")
)

func hasWebhooks(team *agents.Team) bool { return len(team.Webhooks) > 0 }

func newWebhookClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second, TLSHandshakeTimeout: 10 * time.Second,
		MaxConnsPerHost: connectionsPerHost, MaxIdleConnsPerHost: connectionsPerHost,
	}}
}

// deliver sends a call's events to its team's webhooks for one shift. Each
// webhook goes at its own pace. It returns when to go on, or 0 if all is sent.
func (w *Worker) deliver(ctx context.Context, job store.Job) (retryIn time.Duration, err error) {
	if retryIn, err = w.deliverCall(ctx, job.SessionID); errors.Is(err, store.ErrNotFound) {
		// A call is listed just before its keys are written, or written again.
		if live, failed := w.Store.ListedActive(ctx, job); failed != nil || live {
			return w.firstWait, failed
		}
	}
	return retryIn, err
}

func (w *Worker) deliverCall(ctx context.Context, id string) (retryIn time.Duration, err error) {
	summary, err := w.Store.Summary(ctx, id)
	if err != nil {
		return 0, err
	}
	log, versions := w.Log.With().Str("session_id", id).Logger(), versionsFor(summary, w.Teams())
	if len(versions) == 0 {
		return w.leaveToOthers(summary, log), nil
	}
	waiting, endShift := context.WithTimeout(ctx, shift)
	defer endShift()
	defer context.AfterFunc(w.draining, endShift)()

	var sending sync.WaitGroup
	hooks := versions[0].Webhooks
	waits, errs := make([]time.Duration, len(hooks)), make([]error, len(hooks))
	for i, hook := range hooks {
		d := &delivery{Worker: w, id: id, hook: hook, vars: versions[0].Vars, log: log.With().Int("line", hook.Line).Logger()}
		sending.Go(func() {
			if waits[i], errs[i] = d.run(ctx, waiting); errs[i] != nil {
				endShift()
			}
		})
	}
	sending.Wait()
	if waits = slices.DeleteFunc(waits, func(wait time.Duration) bool { return wait == 0 }); len(waits) > 0 {
		retryIn = slices.Min(waits)
	}
	return retryIn, cmp.Or(errs...)
}

// delivery is the sending of one call's events to one webhook.
type delivery struct {
	*Worker
	id   string
	hook agents.Webhook
	vars map[string]any
	log  zerolog.Logger

	// place is stored with the call.
	place struct {
		Seq       int       `json:"seq"` // of the last event that was sent or given up
		Done      bool      `json:"done,omitempty"`
		NotBefore time.Time `json:"not_before,omitzero"`
		tries               // since the last success
	}
}

// The name may hold a key in its URL, so only its hash is stored.
func (d *delivery) attachment() string {
	return fmt.Sprintf("webhook:%.8x", sha256.Sum256([]byte(d.hook.Name)))
}

// run waits for events and for retries until waiting ends, and then sends only what is due.
func (d *delivery) run(ctx, waiting context.Context) (retryIn time.Duration, err error) {
	stored, err := d.Store.Attachment(ctx, d.id, d.attachment())
	_ = json.Unmarshal([]byte(stored), &d.place) // there is none at first
	shiftEnd, _ := waiting.Deadline()
	for err == nil && !d.place.Done {
		if wait := time.Until(d.place.NotBefore); wait > 0 && (d.place.NotBefore.After(shiftEnd) || !sleep(waiting, wait)) {
			return max(time.Until(d.place.NotBefore), time.Millisecond), nil
		}
		reading, filter := waiting, store.Filter{SessionID: d.id, FromStart: true, Follow: waiting.Err() == nil}
		if !filter.Follow {
			reading = ctx
		}
		err = d.Store.Events(reading, filter, func(entry store.Entry) error { return d.take(ctx, entry.Event) })
		switch {
		case errors.Is(err, errCallOver), errors.Is(err, errLater):
			err = d.save(ctx)
		case err == nil:
			return time.Millisecond, nil
		case filter.Follow && waiting.Err() != nil:
			err = ctx.Err()
		}
	}
	return 0, err
}

func (d *delivery) save(ctx context.Context) error {
	return d.Store.Attach(ctx, d.id, d.attachment(), string(encode(d.place)))
}

// take deals with the call's next event.
func (d *delivery) take(ctx context.Context, e call.Event) error {
	if e.Seq <= d.place.Seq {
		return nil
	}
	wanted := len(d.hook.Types) == 0 || slices.Contains(d.hook.Types, e.Type)
	if wanted {
		if err := d.settle(ctx, e); err != nil {
			return err
		}
	}
	switch d.place.Seq, d.place.Done = e.Seq, e.Type == (event.CallEnded{}).EventType(); {
	case d.place.Done:
		return errCallOver
	case wanted:
		return d.save(ctx)
	}
	return nil
}

// settle returns nil once an event has been taken, or given up.
func (d *delivery) settle(ctx context.Context, e call.Event) error {
	last := d.place.count(d.Config)
	response, err := d.post(ctx, e)
	retry, err := failureOf(response, err)
	if ctx.Err() != nil && err != nil {
		return ctx.Err()
	}
	log := d.log.With().Err(err).Int("seq", e.Seq).Int("attempts", d.place.Attempts).Logger()
	switch {
	case retry && !last:
		log.Warn().Msg("a webhook failed, and will be tried again")
		d.place.NotBefore = time.Now().Add(d.place.backoff(d.Config))
		return errLater
	case err != nil:
		log.Error().Msg("a webhook has given up an event")
	}
	if !retry { // or else each later event gets one try, and not a day of its own
		d.place.tries = tries{}
	}
	return nil
}

func (d *delivery) post(ctx context.Context, e call.Event) (webhook.Response, error) {
	address, err := d.hook.Request.Build(&template.Scope{Vars: d.vars})
	if err != nil {
		return webhook.Response{}, err
	}
	request, _ := http.NewRequest(http.MethodPost, address.URL.String(), bytes.NewReader(encode(e))) // Build has made one like it
	request.Header.Set("Content-Type", "application/json")
	if err := d.sign(request, d.hook.Request.SecretEnv, fmt.Sprintf("evt_%s_%d", url.QueryEscape(d.id), e.Seq)); err != nil {
		return webhook.Response{}, err
	}
	return webhook.Do(ctx, d.webhookClient, request, d.hook.Request.Timeout)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
