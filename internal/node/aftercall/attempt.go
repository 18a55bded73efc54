package aftercall

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/node/store"
)

const stateAttachment = "state"

// state is how far a call's work has come. It is stored with the call.
type state struct {
	tries
	Replies map[int]reply `json:"replies,omitempty"` // of on_end's requests, by the operation's index
	Ended   bool          `json:"on_end_done"`
	Summed  bool          `json:"summary_done"`
}

// attempt is one try at the work that a call has left.
type attempt struct {
	*Worker
	team   *agents.Team
	record store.Record
	state  state
	trace  string // the call's traceparent, if it has one
	log    zerolog.Logger
	last   bool // what fails now is given up
}

func (w *Worker) attempt(ctx context.Context, job store.Job) (retryIn time.Duration, err error) {
	id := job.SessionID
	a := &attempt{Worker: w, log: w.Log.With().Str("session_id", id).Logger()}
	call, err := w.Store.Summary(ctx, id)
	if err != nil {
		return 0, err
	}
	versions := versionsFor(call, w.Teams())
	if len(versions) == 0 {
		return w.leaveToOthers(call, a.log), nil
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
		retryIn = a.state.backoff(a.Config)
	}
	return retryIn, a.save(ctx)
}

// leaveToOthers puts off a call whose team this node lacks, for one that has it.
func (w *Worker) leaveToOthers(call store.Summary, log zerolog.Logger) (retryIn time.Duration) {
	waited := time.Since(call.StartedAt.Add(time.Duration(call.DurationMS) * time.Millisecond))
	if waited >= w.patience {
		log.Error().Str("team", call.Team).Msg("after-call work is given up: no node has taken it that has the call's team")
		return 0
	}
	return min(max(waited/10, w.poll), longestWait)
}

func (a *attempt) load(ctx context.Context, id string) (err error) {
	if a.record, err = a.Store.Call(ctx, id); err != nil {
		return err
	}
	if a.trace, err = a.Store.Traceparent(ctx, id); err != nil {
		return err
	}
	stored, err := a.Store.Attachment(ctx, id, stateAttachment)
	a.state = state{Replies: map[int]reply{}}
	_ = json.Unmarshal([]byte(stored), &a.state) // there is none at first
	a.last = a.state.count(a.Config)
	return err
}

func (a *attempt) save(ctx context.Context) error {
	encoded, err := json.Marshal(a.state)
	if err != nil {
		return err
	}
	return a.Store.Attach(ctx, a.record.SessionID, stateAttachment, string(encoded))
}
