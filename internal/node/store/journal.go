package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/callengine/callengine/call"
)

// The kinds of write, as write.lua knows them.
const (
	kindEvent  = "event"
	kindSet    = "set"
	kindDelete = "delete"
	kindFields = "fields"
	kindState  = "state"
	kindTally  = "tally"
	kindTouch  = "touch" // changes nothing, but is refused and counted like the others
)

// write is one change to a call's keys.
type write struct {
	number int // rises within a call; Redis keeps the last it applied, and skips repeats
	queued time.Time
	kind   string
	name   string // the event's type, or the userdata key
	value  []byte

	// Of an event only:
	seq     int
	mark    int64   // of the exchange that shared it; see witness
	summary outline // the call, once this event has happened
}

// size estimates the memory that a waiting write takes.
func (w write) size() int { return 256 + len(w.name) + len(w.value) }

func (w write) replaces(old write) bool {
	isUserdata := func(w write) bool { return w.kind == kindSet || w.kind == kindDelete }
	return w.kind == old.kind && !isUserdata(w) || isUserdata(w) && isUserdata(old) && w.name == old.name
}

// journal holds a call's writes until they are in Redis. Each goes from pending
// to the call's own keys, and an event then goes from unshared to the shared stream
// and into history.
type journal struct {
	queue     *queue
	id        string
	epoch     int    // how many takeovers the call had before this journal
	origin    string // tells this call from another with its id; empty after a takeover
	sensitive []byte // JSON array

	mu          sync.Mutex
	summary     outline
	tally       tally
	listing     listing // empty until the first event
	closed      bool    // takes no more writes
	discarded   bool    // and has dropped those that it had
	last        int     // number of the last write taken
	pending     []write
	unshared    []write
	history     history
	bytes       int // of pending and unshared
	overflowed  bool
	userdata    map[string]write // the last write of each key
	fields      []byte
	state       []byte
	traceparent []byte
	progress    progress
}

// progress is what Redis is known to have of a call.
type progress struct {
	written   int       // number of the last write in its own keys
	seq       int       // of the last event there
	summary   outline   // as of that event
	sharedSeq int       // seq of the last event in the shared stream
	listed    bool      // it is in the index
	endedAt   time.Time // when call.ended was queued, once it is in its own keys
	renewed   time.Time // when the keys' expiry was last put off
	retryAt   time.Time
}

func (j *journal) Append(event call.Event) {
	envelope, err := json.Marshal(event)
	if err != nil {
		j.queue.Log.Error().Err(err).Str("session_id", j.id).Str("type", event.Type).
			Msg("an event is stored without its payload, which is not JSON")
		event.Payload = json.RawMessage("{}")
		envelope, _ = json.Marshal(event)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return
	}
	if j.listing == "" {
		j.listing = newListing(event.Time, j.id)
		j.summary.StartedAt = event.Time
	}
	j.summary.apply(event)
	ended := event.Type == typeEnded
	if j.tally.apply(event); ended && j.tally.started { // a call that was taken over is tallied from its events
		j.add(write{kind: kindTally, value: j.tally.encode()})
	}
	if ended || event.Type == typeStarted || !j.full() {
		j.add(write{kind: kindEvent, name: event.Type, value: envelope, seq: event.Seq, summary: j.summary})
	}
	j.closed = ended
}

func (j *journal) SetUserdata(key string, value json.RawMessage) {
	w := write{kind: kindSet, name: key, value: bytes.Clone(value)}
	if value == nil {
		w.kind = kindDelete
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		j.userdata[key] = w // unnumbered: only a journal that was given up reads it
		return
	}
	j.userdata[key] = j.add(w)
}

func (j *journal) SetFields(fields json.RawMessage) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.closed {
		j.fields = j.add(write{kind: kindFields, value: bytes.Clone(fields)}).value
	}
}

func (j *journal) SetState(state json.RawMessage) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.closed {
		j.state = j.add(write{kind: kindState, value: bytes.Clone(state)}).value
	}
}

func (j *journal) touch() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.closed && j.last > 0 {
		j.add(write{kind: kindTouch})
	}
}

// full reports whether the queue is at its bound, and logs that once a call.
func (j *journal) full() bool {
	full := j.bytes >= j.queue.tuning.callQueue || j.queue.full()
	if full && !j.overflowed {
		j.overflowed = true
		j.queue.Log.Error().Str("session_id", j.id).Msg("too many writes are waiting for Redis: events of this call are being dropped")
	}
	return full
}

func (j *journal) add(w write) write {
	j.last++
	w.number, w.queued = j.last, time.Now()
	if w.kind == kindState || w.kind != kindEvent && j.full() { // states are large, and only the last is read
		j.pending = slices.DeleteFunc(j.pending, func(old write) bool {
			if w.replaces(old) {
				j.account(-old.size())
			}
			return w.replaces(old)
		})
	}
	j.pending = append(j.pending, w)
	j.account(w.size())
	j.queue.wakeWriter()
	return w
}

func (j *journal) account(bytes int) {
	j.bytes += bytes
	j.queue.bytes.Add(int64(bytes))
}

func (j *journal) Userdata(ctx context.Context) (map[string]any, error) {
	type snapshot struct {
		hash    map[string]string
		written int
	}
	stored, err := promptly(ctx, func(ctx context.Context) (snapshot, error) {
		tx := j.queue.client.TxPipeline()
		written, origin := tx.HGet(ctx, metaKey(j.id), "written"), tx.HGet(ctx, metaKey(j.id), "origin")
		hash := tx.HGetAll(ctx, userdataKey(j.id))
		if err := exec(ctx, tx); err != nil {
			return snapshot{}, err
		}
		number, _ := strconv.Atoi(written.Val()) // 0 before the first write
		if j.epoch == 0 && number > 0 && origin.Val() != j.origin {
			return snapshot{}, nil // the keys are another call's
		}
		return snapshot{hash.Val(), number}, hash.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("read userdata: %w", err)
	}
	values := decodeUserdata(stored.hash)

	// Redis says which writes it had at the instant of the read. Laying any of
	// those over the result would hide what another program wrote after them.
	j.mu.Lock()
	defer j.mu.Unlock()
	for key, w := range j.userdata {
		switch {
		case w.number != 0 && w.number <= stored.written:
		case w.kind == kindDelete:
			delete(values, key)
		default:
			values[key] = decodeValue(string(w.value))
		}
	}
	return values, nil
}

// oldest is when the oldest write with work left was queued, or zero.
func (j *journal) oldest() time.Time {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case len(j.unshared) > 0:
		return j.unshared[0].queued
	case len(j.pending) > 0:
		return j.pending[0].queued
	}
	return j.progress.endedAt
}

// storedUpTo reports whether the call's own keys have all that was queued by t.
func (j *journal) storedUpTo(t time.Time) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.pending) == 0 || j.pending[0].queued.After(t)
}

// nextBatch returns what Redis should be sent of the call now, or nil.
func (j *journal) nextBatch(now time.Time) *batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	p := j.progress
	idle := len(j.pending) == 0 && len(j.unshared) == 0 && p.endedAt.IsZero() && (p.listed || j.listing == "")
	if now.Before(p.retryAt) || idle && now.Sub(p.renewed) < renewInterval {
		return nil
	}
	writes, bytes := firstBatch(j.pending)
	_, unshared := firstBatch(j.unshared)
	return &batch{journal: j, listing: j.listing, progress: p, writes: slices.Clone(writes), bytes: scriptBytes + bytes + unshared}
}

// firstBatch returns as many writes as go in one round, and their size.
func firstBatch(writes []write) (first []write, bytes int) {
	count := 0
	for ; count < len(writes) && bytes < batchBytes; count++ {
		bytes += writes[count].size()
	}
	return writes[:count], bytes
}

// stored records that the call's own keys have the writes up to number.
func (j *journal) stored(number int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.progress.written, j.progress.renewed = number, time.Now()
	done := 0
	for ; done < len(j.pending) && j.pending[done].number <= number; done++ {
		switch w := j.pending[done]; {
		case w.kind != kindEvent:
			j.account(-w.size())
		case w.name == typeEnded:
			j.progress.endedAt = w.queued
			fallthrough
		default:
			j.unshared, j.progress.seq, j.progress.summary = append(j.unshared, w), w.seq, w.summary
		}
	}
	j.pending = slices.Delete(j.pending, 0, done)
}

// toShare returns the next events for the shared stream.
func (j *journal) toShare() []write {
	j.mu.Lock()
	defer j.mu.Unlock()
	events, _ := firstBatch(j.unshared)
	return slices.Clone(events)
}

// shared records that the first count unshared events are in the shared stream.
func (j *journal) shared(count int, mark int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, w := range j.unshared[:count] {
		j.account(-w.size())
		j.progress.sharedSeq = w.seq
	}
	j.history.keep(j.unshared[:count], mark, j.queue.tuning.history)
	j.unshared = slices.Delete(j.unshared, 0, count)
}

// complete reports that the call has ended, and only its index entry is left to move.
func (j *journal) complete() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.progress.endedAt.IsZero() && len(j.pending) == 0 && len(j.unshared) == 0
}

func (j *journal) terms() terms {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.summary.Terms
}

func (j *journal) update(change func(*progress)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.progress)
}

// discard drops what is waiting, and all later writes.
func (j *journal) discard() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed, j.discarded, j.pending, j.unshared = true, true, nil, nil
	j.account(-j.bytes)
}
