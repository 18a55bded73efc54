package store

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	historyBytes = 1 << 20 // of each call

	// An ended call's journal is kept for longer than a failover takes, within these bounds.
	endedKept      = time.Minute
	mostEnded      = 5000
	mostEndedBytes = 64 << 20

	markTTL = time.Hour
)

// witness finds out when Redis has lost writes that it acknowledged, as it does
// in a failover, and has the journals write them again.
//
// Each of the writer's exchanges ends by setting the node's mark to a higher
// number, and reading the one before. A replica applies writes in order, so a
// Redis that has a mark has all that came before it. The writer's goroutine owns
// all but the ended journals.
type witness struct {
	*backend
	queue *queue

	mark      int64 // the last that was sent
	confirmed int64 // the last that Redis took
	markedAt  time.Time

	mu         sync.Mutex
	ended      []endedCall // oldest first
	endedBytes int
}

type endedCall struct {
	journal *journal
	mark    int64 // of the exchange that listed it as ended
	at      time.Time
	bytes   int
}

// exchange sends a pipeline with the next mark. Once the replies have been acted
// on, the writer must call settle.
func (w *witness) exchange(ctx context.Context, pipe redis.Pipeliner) (settle func(), err error) {
	if w.tuning.history == 0 {
		return func() {}, exec(ctx, pipe)
	}
	w.mark++
	before := pipe.SetArgs(ctx, markKey(w.node), w.mark, redis.SetArgs{TTL: markTTL, Get: true})
	err = exec(ctx, pipe)
	return func() {
		if failure(before) == nil {
			had, _ := strconv.ParseInt(before.Val(), 10, 64) // 0 if it is gone
			w.compare(had)
		}
	}, err
}

func (w *witness) compare(had int64) {
	expected, expired := w.confirmed, time.Since(w.markedAt) > markTTL
	if w.confirmed, w.markedAt = w.mark, time.Now(); had >= expected {
		return
	}
	if had > 0 {
		w.troubles.note(rolledBack, nil)
	} else if !expired {
		w.troubles.note(emptied, nil)
	}
	for _, j := range w.queue.all() {
		j.doubt(had)
	}
	// With no mark, nothing tells an ended call that was lost from one that was erased.
	for _, j := range w.release(func(e endedCall) bool { return e.mark > had }) {
		if had > 0 {
			w.revive(j, had)
		}
	}
}

func (w *witness) revive(j *journal, mark int64) {
	if !w.queue.holds(j.id) { // or else its id is a later call's by now
		j.doubt(mark)
		w.queue.adopt(j)
	}
}

// retain keeps the journal of a call that has just been listed as ended.
func (w *witness) retain(j *journal) {
	if w.tuning.history == 0 {
		return
	}
	j.mu.Lock()
	j.state = nil
	e := endedCall{j, w.mark, time.Now(), j.history.bytes}
	j.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended, w.endedBytes = append(w.ended, e), w.endedBytes+e.bytes
	for len(w.ended) > mostEnded || w.endedBytes > mostEndedBytes {
		w.endedBytes -= w.ended[0].bytes
		w.ended[0], w.ended = endedCall{}, w.ended[1:]
	}
}

// release stops keeping some ended calls, and returns their journals.
func (w *witness) release(which func(endedCall) bool) (released []*journal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = slices.DeleteFunc(w.ended, func(e endedCall) bool {
		if !which(e) {
			return false
		}
		released, w.endedBytes = append(released, e.journal), w.endedBytes-e.bytes
		return true
	})
	return released
}

// audit sets the mark of a node that has nothing to write, and looks at each
// call's own keys: in a Cluster they fail over apart from the mark.
func (w *witness) audit(ctx context.Context) {
	w.mu.Lock()
	ended := slices.Clone(w.ended)
	w.mu.Unlock()
	live := w.queue.all()
	pipe, stored := w.client.Pipeline(), map[*journal]*redis.SliceCmd{}
	if _, sharded := w.client.(*redis.ClusterClient); sharded {
		for _, e := range ended {
			live = append(live, e.journal)
		}
		for _, j := range live {
			stored[j] = pipe.HMGet(ctx, metaKey(j.id), "written", "node")
		}
	}
	settle, err := w.exchange(ctx, pipe)
	if settle(); err != nil {
		return // the calls are kept until Redis is back
	}
	behind := func(j *journal) bool { return stored[j] != nil && j.isAheadOf(stored[j].Val()) }
	for _, j := range w.queue.all() {
		if behind(j) {
			j.doubt(w.mark)
		}
	}
	keep := min(endedKept, w.Retention/2)
	for _, j := range w.release(func(e endedCall) bool { return behind(e.journal) || time.Since(e.at) > keep }) {
		if behind(j) {
			w.revive(j, w.mark)
		}
	}
}

// isAheadOf reports whether a call's meta hash is this node's, and lacks writes.
func (j *journal) isAheadOf(writtenAndNode []any) bool {
	if len(writtenAndNode) != 2 || writtenAndNode[1] != j.queue.node {
		return false
	}
	text, _ := writtenAndNode[0].(string)
	written, _ := strconv.Atoi(text)
	j.mu.Lock()
	defer j.mu.Unlock()
	return written < j.progress.written
}
