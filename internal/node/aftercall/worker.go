// Package aftercall does what outlasts a call: the team's on_end and webhooks, and
// the memory that a caller's next call starts from. docs/across-calls.md and
// docs/webhooks.md describe them.
package aftercall

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/node/store"
)

const (
	jobsAtOnce   = 32
	redisTimeout = 2 * time.Second
)

// Config describes a worker. Store, Teams and Getenv are required.
type Config struct {
	Store      *store.Redis
	Teams      func() []*agents.Team // the node's latest
	Getenv     func(name string) string
	HTTPClient *http.Client
	Log        zerolog.Logger

	// Tests make these short. Zero is the default.
	poll, lease, firstWait, patience time.Duration
}

// Worker takes jobs from the queues that all nodes share.
type Worker struct {
	Config
	webhookClient *http.Client

	stop     context.CancelFunc
	draining context.Context
	drain    context.CancelFunc
	lanes    sync.WaitGroup
}

// lane is one queue, and the work that its jobs stand for.
type lane struct {
	name   string
	atOnce int
	take   func(ctx context.Context, count int, lease time.Duration) ([]store.Job, error)
	// attempt returns when to try again, or 0 if all is done. Its errors are Redis's or ctx's.
	attempt func(context.Context, store.Job) (retryIn time.Duration, err error)
}

// Start works in the background until Close.
func Start(config Config) *Worker {
	config.poll, config.lease = cmp.Or(config.poll, 250*time.Millisecond), cmp.Or(config.lease, 15*time.Second)
	config.firstWait = cmp.Or(config.firstWait, time.Second)
	// Work that outlasted its call's keys would end in silence.
	config.patience = cmp.Or(config.patience, min(longestTrying, config.Store.Retention/2))
	ctx, stop := context.WithCancel(context.Background())
	w := &Worker{Config: config, stop: stop, webhookClient: newWebhookClient()}
	w.draining, w.drain = context.WithCancel(context.Background())
	w.lanes.Go(func() { w.run(ctx, lane{"after-call work", jobsAtOnce, w.Store.TakeJobs, w.attempt}) })
	w.lanes.Go(func() { w.run(ctx, lane{"the sending of webhooks", followedAtOnce, w.Store.TakeDeliveries, w.deliver}) })
	return w
}

// Close gives the work that is due one attempt, for as long as ctx allows. The
// rest stays in the queues. It comes before the store's Close.
func (w *Worker) Close(ctx context.Context) {
	defer w.webhookClient.CloseIdleConnections()
	defer w.stop()
	if slices.ContainsFunc(w.Teams(), func(t *agents.Team) bool { return hasOnEnd(t) || remembers(t) || hasWebhooks(t) }) {
		_ = w.Store.Flush(ctx) // the store's Close reports a failure
	} else {
		w.stop()
	}
	w.drain()
	defer context.AfterFunc(ctx, w.stop)()
	w.lanes.Wait()
}

func hasOnEnd(team *agents.Team) bool { return len(team.OnEnd) > 0 }

func remembers(team *agents.Team) bool {
	return slices.ContainsFunc(team.Agents, func(a *agents.Agent) bool { return a.Conversation != "" })
}

func (w *Worker) run(ctx context.Context, l lane) {
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, l.atOnce)
	for last := false; ctx.Err() == nil; {
		// Waiting for a slot here keeps a backlog moving without waiting for the poll.
		select {
		case slots <- struct{}{}:
			<-slots
		case <-ctx.Done():
			return
		}
		free := l.atOnce - len(slots)
		jobs := w.take(ctx, l, free)
		for _, job := range jobs {
			slots <- struct{}{}
			running.Go(func() {
				w.serve(ctx, l, job)
				<-slots
			})
		}
		if len(jobs) == free {
			continue
		}
		if last {
			return
		}
		select {
		case <-time.After(w.poll):
		case <-w.draining.Done():
			last = true
		}
	}
}

func (w *Worker) take(ctx context.Context, l lane, count int) []store.Job {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	jobs, err := l.take(ctx, count, w.lease)
	if err != nil {
		w.Log.Debug().Err(err).Msg("cannot take up " + l.name) // the store reports outages
	}
	return jobs
}

// serve makes one attempt at a job, and keeps its lease meanwhile.
func (w *Worker) serve(ctx context.Context, l lane, job store.Job) {
	leased, drop := context.WithCancel(ctx)
	defer drop()
	taken, attempted := job, make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		w.renew(&job, attempted)
		drop()
	})
	retryIn, err := l.attempt(leased, taken)
	close(attempted)
	renewing.Wait()

	settle, cancel := context.WithTimeout(context.Background(), redisTimeout)
	defer cancel()
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && retryIn == 0:
		err = w.Store.FinishJob(settle, job)
	case err == nil:
		_, err = w.Store.Postpone(settle, &job, retryIn)
	case ctx.Err() != nil: // another node need not wait for the lease
		_, err = w.Store.Postpone(settle, &job, 0)
	}
	if err != nil {
		w.Log.Warn().Err(err).Str("session_id", job.SessionID).Msg(l.name + " was cut short, and will be taken up again")
	}
}

// renew returns when the attempt is over, or before another node could take the job.
func (w *Worker) renew(job *store.Job, attempted <-chan struct{}) {
	for {
		select {
		case <-attempted:
			return
		case <-time.After(w.lease / 3):
		}
		ctx, cancel := context.WithTimeout(context.Background(), w.lease/3)
		held, _ := w.Store.Postpone(ctx, job, w.lease)
		cancel()
		if !held {
			return
		}
	}
}
