package store

import (
	"context"
	_ "embed"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	scriptBytes = 4 << 10              // what running write.lua is reckoned to cost, in bytes sent
	linger      = 2 * time.Millisecond // lets the writes of one moment share a round
	batchBytes  = 256 << 10            // of one call in one round
	roundBytes  = 512 << 10            // of all calls in one round, which must fit in ioTimeout

	// A live call's keys expire liveGrace later than an ended one's, and that is
	// put off every renewInterval: they outlast an outage, but not a dead process.
	liveGrace     = time.Hour
	renewInterval = time.Minute
)

//go:embed write.lua
var writeScript string

// batch is one call's part of a round.
type batch struct {
	journal  *journal
	listing  listing
	progress progress // as the round began
	writes   []write
	bytes    int // estimate of what the round sends for it
}

// upTo is the number of the last write that Redis has once it has the batch.
func (b *batch) upTo() int {
	if len(b.writes) == 0 {
		return b.progress.written
	}
	return b.writes[len(b.writes)-1].number
}

// cutRound splits off as many batches as go in one round.
func cutRound(batches []*batch) (round, rest []*batch) {
	count := 0
	for size := 0; count < len(batches) && size < roundBytes; count++ {
		size += batches[count].bytes
	}
	return batches[:count], batches[count:]
}

// writer moves the journals' writes to Redis. One goroutine owns it.
type writer struct {
	*backend
	queue        *queue
	witness      *witness
	restored     *atomic.Int64 // events
	failing      bool          // an outage has been logged, and its end has not
	sharedBroken bool          // likewise for a shared stream of the wrong type
}

func (w *writer) run(ctx context.Context) {
	retry := time.NewTicker(retryInterval)
	defer retry.Stop()
	audit := time.NewTicker(w.tuning.heartbeat)
	defer audit.Stop()
	w.witness.audit(ctx)
	for {
		select {
		case <-w.queue.wake:
			sleep(ctx, linger)
		case <-retry.C:
		case <-audit.C:
			w.witness.audit(ctx)
		case <-ctx.Done():
			return
		}
		w.flush(ctx)
	}
}

// flush gives each call that has work a turn.
func (w *writer) flush(ctx context.Context) {
	var batches []*batch
	now := time.Now()
	for _, j := range w.queue.all() {
		if b := j.nextBatch(now); b != nil {
			batches = append(batches, b)
		}
	}
	if len(batches) == 0 {
		return
	}
	var failed error
	for len(batches) > 0 {
		var round []*batch
		round, batches = cutRound(batches)
		// The stages go in this order so that a node can die between any two:
		// the index leads the sweeper to the call, and its keys tell what is left.
		for _, stage := range []func(context.Context, []*batch) ([]*batch, error){w.store, w.share, w.finish} {
			var err error
			if round, err = stage(ctx, round); err != nil {
				failed = err
			}
			if len(round) == 0 {
				break
			}
		}
		w.queue.advance()
	}
	w.queue.wakeWriter() // for calls with more than one batch waiting
	if ctx.Err() == nil {
		w.report(failed)
	}
}

func (w *writer) report(err error) {
	switch {
	case err != nil && !w.failing:
		w.Log.Warn().Err(err).Msg("cannot write to Redis: calls go on, and their writes wait")
		w.failing = true
	case err == nil && w.failing && w.queue.lag() < retryInterval:
		w.Log.Info().Msg("writing to Redis again")
		w.failing = false
	}
}

func (b *batch) retryLater() {
	b.journal.update(func(p *progress) { p.retryAt = time.Now().Add(retryInterval / 2) })
}

// store writes to the calls' own keys, and lists new calls. It returns the batches that got there.
func (w *writer) store(ctx context.Context, batches []*batch) (stored []*batch, err error) {
	pipe := w.client.Pipeline()
	listings := make([][]redis.Cmder, len(batches))
	scripts := make([]*redis.Cmd, len(batches))
	for i, b := range batches {
		if !b.progress.listed && b.listing != "" {
			listings[i] = listActive(ctx, pipe, b.listing, w.node)
			if w.queue.delivers.Load() {
				listings[i] = append(listings[i], pipe.ZAddNX(ctx, deliveriesKey, redis.Z{Member: string(b.listing)}))
			}
		}
		// Sending an ended call's script again could bring it back after its erasure.
		if b.progress.endedAt.IsZero() || len(b.writes) > 0 {
			id := b.journal.id
			scripts[i] = pipe.Eval(ctx, writeScript, []string{metaKey(id), eventsKey(id), userdataKey(id), fenceKey(id)}, w.arguments(b)...)
		}
	}
	settle, err := w.witness.exchange(ctx, pipe)
	defer settle()
	for i, b := range batches {
		if failure(listings[i]...) != nil {
			b.retryLater()
		} else if listings[i] != nil {
			b.journal.update(func(p *progress) { p.listed = true })
		}
		if scripts[i] == nil || w.acknowledge(ctx, b, scripts[i]) {
			stored = append(stored, b)
		}
	}
	return stored, err
}

// arguments is the ARGV of write.lua.
func (w *writer) arguments(b *batch) []any {
	last := b.progress.summary
	writes := make([]any, 0, 4*len(b.writes))
	for _, wr := range b.writes {
		if wr.kind == kindEvent {
			last, wr.number = wr.summary, wr.seq
		}
		writes = append(writes, wr.number, wr.kind, wr.name, wr.value)
	}
	summary := []byte{}
	if last.SessionID != "" {
		summary, _ = json.Marshal(last) // its time was encoded with the event
	}
	ttl := w.Retention
	if last.Status != StatusEnded {
		ttl += liveGrace
	}
	return append([]any{b.upTo(), w.node, ttl.Milliseconds(), b.progress.sharedSeq, b.journal.sensitive, summary, b.progress.seq,
		b.journal.epoch, fenceTTL.Milliseconds(), b.journal.origin, b.progress.written}, writes...)
}

// acknowledge acts on write.lua's reply, and reports whether the batch is stored.
func (w *writer) acknowledge(ctx context.Context, b *batch, script *redis.Cmd) bool {
	reply, err := script.Int64Slice()
	if err != nil || len(reply) != 4 {
		b.retryLater()
		return false
	}
	j, had, eventsReplaced, userdataReplaced := b.journal, int(reply[0]), reply[1] > 0, reply[2] > 0
	if had < 0 {
		if had == idInUse {
			w.Log.Error().Str("session_id", j.id).Msg("another call has this call's id: it is hung up, and nothing of it is stored")
			w.withdraw(ctx, b.listing)
		} else {
			w.Log.Warn().Str("session_id", j.id).Msg("another node has taken this call over, or ended it as node_lost: nothing more of it is stored")
		}
		if w.OnLost != nil {
			w.OnLost(j.id)
		}
		w.queue.remove(j)
		return false
	}
	if eventsReplaced || userdataReplaced {
		w.Log.Warn().Str("session_id", j.id).Msg("another program changed the type of one of the call's keys, which has been replaced")
	}
	seq := int(reply[3])
	lost := had < b.progress.written || seq < b.progress.seq // so the script has refused the batch
	if lost {
		w.rewind(j, had, seq)
	} else {
		j.stored(b.upTo())
	}
	if userdataReplaced {
		j.restoreUserdata()
	}
	return !lost
}

func (w *writer) rewind(j *journal, had, seq int) {
	again, forgotten := j.rewind(had, seq)
	w.restored.Add(int64(again))
	if forgotten > 0 {
		w.Log.Error().Str("session_id", j.id).Int("events", forgotten).Msg("Redis has lost events of this call that its node no longer has")
	}
	w.Log.Warn().Str("session_id", j.id).Int("events", again).Msg("Redis has lost writes that it had acknowledged: writing them again")
}

// share copies stored events to the shared stream. It returns the batches of complete calls.
func (w *writer) share(ctx context.Context, batches []*batch) (complete []*batch, err error) {
	pipe := w.client.Pipeline()
	added := make([][]redis.Cmder, len(batches))
	for i, b := range batches {
		for _, event := range b.journal.toShare() {
			added[i] = append(added[i], w.addShared(ctx, pipe, event.name, event.value))
		}
	}
	settle, err := w.witness.exchange(ctx, pipe)
	defer settle()
	for i, b := range batches {
		if failure(added[i]...) != nil {
			b.retryLater()
			continue
		}
		if len(added[i]) > 0 {
			broken := wrongType(added[i][0].Err())
			if broken && !w.sharedBroken {
				w.Log.Error().Msg(sharedKey + " is not a stream: events reach only their calls' own streams until it is deleted")
			}
			w.sharedBroken = broken
		}
		b.journal.shared(len(added[i]), w.witness.mark)
		if b.journal.complete() {
			complete = append(complete, b)
		}
	}
	return complete, err
}

func (b *backend) addShared(ctx context.Context, pipe redis.Pipeliner, eventType string, envelope any) redis.Cmder {
	return pipe.XAdd(ctx, &redis.XAddArgs{
		Stream: sharedKey, MaxLen: b.tuning.sharedCap, Approx: true,
		Values: []any{"type", eventType, "event", envelope},
	})
}

// finish lists complete calls as ended, and forgets them.
func (w *writer) finish(ctx context.Context, batches []*batch) ([]*batch, error) {
	pipe := w.client.Pipeline()
	for _, b := range batches {
		listEnded(ctx, pipe, b.listing, b.journal.terms(), time.Now().Add(w.Retention))
	}
	settle, err := w.witness.exchange(ctx, pipe)
	defer settle()
	for _, b := range batches {
		if err != nil {
			b.retryLater()
		} else if b.journal.complete() { // unless the stage before has cast doubt on it
			w.witness.retain(b.journal)
			w.queue.forget(b.journal)
		}
	}
	return nil, err
}
