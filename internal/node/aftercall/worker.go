// Package aftercall does what outlasts a call: the team's on_end, and the memory
// that a caller's next call starts from. docs/across-calls.md describes both.
package aftercall

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/node/store"
)

const (
	jobsAtOnce    = 32
	longestWait   = 10 * time.Minute // between two attempts
	longestTrying = 24 * time.Hour
	redisTimeout  = 2 * time.Second

	stateAttachment = "state"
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

// Worker takes ended calls from the queue that all nodes share.
type Worker struct {
	Config
	stop     context.CancelFunc
	draining chan struct{}
	done     chan struct{}
}

// Start works in the background until Close.
func Start(config Config) *Worker {
	config.poll, config.lease = cmp.Or(config.poll, 250*time.Millisecond), cmp.Or(config.lease, 15*time.Second)
	config.firstWait = cmp.Or(config.firstWait, time.Second)
	// Work that outlasted its call's keys would end in silence.
	config.patience = cmp.Or(config.patience, min(longestTrying, config.Store.Retention/2))
	ctx, stop := context.WithCancel(context.Background())
	w := &Worker{Config: config, stop: stop, draining: make(chan struct{}), done: make(chan struct{})}
	go w.run(ctx)
	return w
}

// Close gives the work that is due one attempt, for as long as ctx allows. The
// rest stays in the queue. It comes before the store's Close.
func (w *Worker) Close(ctx context.Context) {
	defer w.stop()
	if teams := w.Teams(); slices.ContainsFunc(teams, hasOnEnd) || slices.ContainsFunc(teams, remembers) {
		_ = w.Store.Flush(ctx) // the store's Close reports a failure
	} else {
		w.stop()
	}
	close(w.draining)
	defer context.AfterFunc(ctx, w.stop)()
	<-w.done
}

func hasOnEnd(team *agents.Team) bool { return len(team.OnEnd) > 0 }

func remembers(team *agents.Team) bool {
	return slices.ContainsFunc(team.Agents, func(a *agents.Agent) bool { return a.Conversation != "" })
}

func (w *Worker) run(ctx context.Context) {
	defer close(w.done)
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, jobsAtOnce)
	for last := false; ctx.Err() == nil; {
		// Waiting for a slot here keeps a backlog moving without waiting for the poll.
		select {
		case slots <- struct{}{}:
			<-slots
		case <-ctx.Done():
			return
		}
		free := jobsAtOnce - len(slots)
		jobs := w.take(ctx, free)
		for _, job := range jobs {
			slots <- struct{}{}
			running.Go(func() {
				w.serve(ctx, job)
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
		case <-w.draining:
			last = true
		}
	}
}

func (w *Worker) take(ctx context.Context, count int) []store.Job {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	jobs, err := w.Store.TakeJobs(ctx, count, w.lease)
	if err != nil {
		w.Log.Debug().Err(err).Msg("cannot look for after-call work") // the store reports outages
	}
	return jobs
}

// serve makes one attempt at a job, and keeps its lease meanwhile.
func (w *Worker) serve(ctx context.Context, job store.Job) {
	leased, drop := context.WithCancel(ctx)
	defer drop()
	id, attempted := job.SessionID, make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		w.renew(&job, attempted)
		drop()
	})
	retryIn, err := w.attempt(leased, id)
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
		w.Log.Warn().Err(err).Str("session_id", id).Msg("after-call work was cut short, and will be taken up again")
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

// state is how far a call's work has come. It is stored with the call.
type state struct {
	Since    time.Time     `json:"since"`
	Attempts int           `json:"attempts"`
	Replies  map[int]reply `json:"replies,omitempty"` // of on_end's requests, by the operation's index
	Ended    bool          `json:"on_end_done"`
	Summed   bool          `json:"summary_done"`
}

// attempt is one try at the work that a call has left.
type attempt struct {
	*Worker
	team   *agents.Team
	record store.Record
	state  state
	log    zerolog.Logger
	last   bool // what fails now is given up
}

// attempt returns when to try again, or 0 if all is done. Its errors are Redis's or ctx's.
func (w *Worker) attempt(ctx context.Context, id string) (retryIn time.Duration, err error) {
	a := &attempt{Worker: w, log: w.Log.With().Str("session_id", id).Logger()}
	call, err := w.Store.Summary(ctx, id)
	if err != nil {
		return 0, err
	}
	versions := versionsFor(call, w.Teams())
	if len(versions) == 0 {
		return a.leaveToOthers(call), nil
	}
	// The caller's next call may get another version.
	remembered := slices.ContainsFunc(versions, remembers)
	if a.team = versions[0]; !hasOnEnd(a.team) && !remembered {
		return 0, nil
	}
	if err := a.load(ctx, id); err != nil {
		return 0, err
	}
	contact := contactOf(a.record)
	if contact != "" && remembered {
		if err := w.Store.FileUnder(ctx, id, within(a.team.Name, contact)); err != nil {
			return 0, err
		}
	}
	if !a.state.Ended {
		if a.state.Ended, err = a.runOnEnd(ctx); err != nil {
			return 0, err
		}
	}
	if a.state.Summed = a.state.Summed || contact == "" || a.team.Summaries == nil; !a.state.Summed {
		if a.state.Summed, err = a.sumUp(ctx); err != nil {
			return 0, err
		}
	}
	if a.state.Ended {
		a.state.Replies = nil
	}
	if !a.state.Ended || !a.state.Summed {
		retryIn = a.backoff()
	}
	return retryIn, a.save(ctx)
}

// leaveToOthers puts off a call whose team this node lacks, for one that has it.
func (a *attempt) leaveToOthers(call store.Summary) (retryIn time.Duration) {
	waited := time.Since(call.StartedAt.Add(time.Duration(call.DurationMS) * time.Millisecond))
	if waited >= a.patience {
		a.log.Error().Str("team", call.Team).Msg("after-call work is given up: no node has taken it that has the call's team")
		return 0
	}
	return min(max(waited/10, a.poll), longestWait)
}

func (a *attempt) load(ctx context.Context, id string) (err error) {
	if a.record, err = a.Store.Call(ctx, id); err != nil {
		return err
	}
	stored, err := a.Store.Attachment(ctx, id, stateAttachment)
	a.state = state{Since: time.Now(), Replies: map[int]reply{}}
	_ = json.Unmarshal([]byte(stored), &a.state) // there is none at first
	a.state.Attempts++
	a.last = time.Since(a.state.Since) >= a.patience
	return err
}

func (a *attempt) save(ctx context.Context) error {
	encoded, err := json.Marshal(a.state)
	if err != nil {
		return err
	}
	return a.Store.Attach(ctx, a.record.SessionID, stateAttachment, string(encoded))
}

// backoff doubles, and is spread so that a service that comes back is not met by all calls at once.
func (a *attempt) backoff() time.Duration {
	wait := min(a.firstWait<<min(a.state.Attempts-1, 20), longestWait)
	wait -= rand.N(wait / 4)
	return max(min(wait, a.patience-time.Since(a.state.Since)), time.Millisecond)
}

// mayPass reports whether a request that got this status could succeed later.
// A refused key counts: someone can mend it, and the record should not be lost.
func mayPass(status int) bool {
	return status >= http.StatusInternalServerError || slices.Contains([]int{
		http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests,
	}, status)
}
