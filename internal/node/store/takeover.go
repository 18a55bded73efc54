package store

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/callengine/callengine/call"
)

// ErrHeld means that the call's node is alive, or is not yet known to be gone.
var ErrHeld = errors.New("another node holds the call")

// nobody holds a call that was taken and then given up. It has no lease.
const nobody = "nobody"

//go:embed take.lua
var takeScript string

// Orphan is an active call whose node has let its lease run out, as it was at one instant.
type Orphan struct {
	Summary
	Events   []call.Event
	State    json.RawMessage // the last that was given to SetState
	Userdata map[string]any  // nothing is masked

	meta, userdata map[string]string
	fence          string
}

func (o *Orphan) number(field string) int {
	n, _ := strconv.Atoi(o.meta[field]) // 0 if it is missing
	return n
}

// epoch counts the call's takeovers so far.
func (o *Orphan) epoch() int {
	text, _, _ := strings.Cut(o.fence, " ")
	epoch, _ := strconv.Atoi(text) // 0 with no fence
	return epoch
}

// Orphan reads a call that this node could take. Otherwise its error is
// [ErrNotFound], [call.ErrEnded] or [ErrHeld]. It is cheap while the call is held.
func (r *Redis) Orphan(ctx context.Context, id string) (*Orphan, error) {
	pipe := r.client.Pipeline()
	summary, node := pipe.HGet(ctx, metaKey(id), "summary"), pipe.HGet(ctx, metaKey(id), "node")
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	if _, err := r.orphaned(ctx, summary.Val(), node.Val()); err != nil {
		return nil, err
	}

	tx := r.client.TxPipeline()
	meta, fence := tx.HGetAll(ctx, metaKey(id)), tx.Get(ctx, fenceKey(id))
	userdata, stream := tx.HGetAll(ctx, userdataKey(id)), tx.XRange(ctx, eventsKey(id), "-", "+")
	if err := exec(ctx, tx); err != nil {
		return nil, err
	}
	o := &Orphan{meta: meta.Val(), userdata: userdata.Val(), fence: fence.Val(), Userdata: decodeUserdata(userdata.Val())}
	// The lease is read after the call. A node that returns renews its lease and
	// then writes, so either this sees the lease, or Take sees the write.
	var err error
	if o.Summary, err = r.orphaned(ctx, o.meta["summary"], o.meta["node"]); err != nil {
		return nil, err
	}
	if state := o.meta["state"]; state != "" {
		o.State = json.RawMessage(state)
	}
	o.Events = eventsOf(decodeEntries(stream.Val()))
	return o, nil
}

func (r *Redis) orphaned(ctx context.Context, storedSummary, node string) (Summary, error) {
	summary, ok := decodeSummary(storedSummary)
	switch {
	case !ok:
		return summary, ErrNotFound
	case summary.Status == StatusEnded:
		return summary, call.ErrEnded
	case r.queue.holds(summary.SessionID):
		return summary, ErrHeld
	case node == r.node || node == nobody: // a takeover that did not finish
		return summary, nil
	}
	leased, err := r.client.Exists(ctx, leaseKey(node)).Result()
	if err == nil && (leased > 0 || !r.lease.steady()) {
		err = ErrHeld
	}
	return summary, err
}

// Take makes this node the holder of a call, and bars the one before from
// writing to it. It returns [ErrHeld] if the call has changed since it was read,
// so of any number of takers one succeeds. The next Open of the call goes on
// with its journal; if there is to be none, call GiveUp.
func (r *Redis) Take(ctx context.Context, o *Orphan) error {
	id := o.SessionID
	if _, racing := r.taking.LoadOrStore(id, true); racing {
		return ErrHeld
	}
	defer r.taking.Delete(id)
	if r.queue.holds(id) {
		return ErrHeld
	}
	if err := r.transfer(ctx, id, o.number("written"), o.fence, fenceOf(o.epoch()+1, r.node), r.node); err != nil {
		return err
	}
	r.queue.adopt(o.journal(r.queue))
	r.Log.Info().Str("session_id", id).Str("node", o.meta["node"]).Msg("took over a call whose node is gone")
	return nil
}

// GiveUp leaves a call that was taken, and not written since, to the other nodes.
func (r *Redis) GiveUp(ctx context.Context, o *Orphan) error {
	if j := r.queue.find(o.SessionID); j != nil {
		_ = r.queue.awaitCall(ctx, o.SessionID) // after a failure, so will the transfer fail
		r.queue.remove(j)
	}
	written, err := r.client.HGet(ctx, metaKey(o.SessionID), "written").Int()
	if err != nil {
		return err
	}
	return r.transfer(ctx, o.SessionID, written, fenceOf(o.epoch()+1, r.node), fenceOf(o.epoch()+2, nobody), nobody)
}

func (b *backend) transfer(ctx context.Context, id string, written int, oldFence, newFence, node string) error {
	won, err := b.client.Eval(ctx, takeScript, []string{metaKey(id), fenceKey(id)},
		written, oldFence, newFence, node, fenceTTL.Milliseconds()).Bool()
	if err == nil && !won {
		return ErrHeld
	}
	return err
}

// fenceOf names the one journal that may write to a call, as write.lua reads it.
func fenceOf(epoch int, node string) string { return fmt.Sprint(epoch, " ", node) }

// journal is the one that the call's node would have had, just after take.lua.
func (o *Orphan) journal(q *queue) *journal {
	written, now, summary := o.number("written")+1, time.Now(), outlineOf(o.Summary, o.Events)
	summary.DurationMS = 0 // as it is stored while active
	j := &journal{
		queue: q, id: o.SessionID, epoch: o.epoch() + 1, sensitive: []byte(o.meta["sensitive"]),
		summary: summary, listing: newListing(o.StartedAt, o.SessionID), last: written,
		userdata: map[string]write{}, state: o.State,
		progress: progress{
			written: written, sharedSeq: o.number("shared"), renewed: now,
			seq: o.number("seq"), summary: summary,
		},
	}
	if fields := o.meta["fields"]; fields != "" {
		j.fields = []byte(fields)
	}
	for key, value := range o.userdata {
		j.userdata[key] = write{number: written, kind: kindSet, name: key, value: []byte(value)}
	}
	for _, event := range o.Events {
		envelope, _ := json.Marshal(event) // it was decoded from JSON
		w := write{queued: now, kind: kindEvent, name: event.Type, value: envelope, seq: event.Seq, summary: summary}
		if event.Seq > j.progress.sharedSeq { // the node may have died before it copied these
			j.unshared = append(j.unshared, w)
			j.account(w.size())
		} else {
			j.history.keep([]write{w}, 1, q.tuning.history)
		}
	}
	return j
}

// Channel is the kind of line of a call that this node holds, or empty.
func (r *Redis) Channel(id string) string {
	j := r.queue.find(id)
	if j == nil {
		return ""
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.summary.Channel
}
