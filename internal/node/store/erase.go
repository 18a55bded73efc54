package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// clockSkew is how far apart the clocks of a Cluster's servers may be.
const clockSkew = 10 * time.Minute

// Erase deletes all that is stored of an ended call, its entries in the shared
// stream included. It returns [ErrActive] for a call that has not ended. After
// any other failure it can be tried again.
func (r *Redis) Erase(ctx context.Context, id string) error {
	if err := r.queue.awaitCall(ctx, id); err != nil {
		return err
	}
	pipe := r.client.Pipeline()
	stored, first := pipe.HGet(ctx, metaKey(id), "summary"), pipe.XRangeN(ctx, eventsKey(id), "-", "+", 1)
	if err := exec(ctx, pipe); err != nil {
		return fmt.Errorf("erase the call: %w", err)
	}
	summary, ok := decodeSummary(stored.Val())
	if !ok {
		return ErrNotFound
	}
	if summary.Status != StatusEnded {
		return ErrActive
	}
	var since streamID
	if entries := decodeEntries(first.Val()); len(entries) > 0 {
		since.ms = entries[0].id.ms - min(entries[0].id.ms, uint64(clockSkew.Milliseconds()))
	}
	l := newListing(summary.StartedAt, id)

	err := r.awaitReleased(ctx, l)
	if err == nil {
		r.witness.release(func(e endedCall) bool { return e.journal.id == id })
		err = r.eraseShared(ctx, id, since)
	}
	if err == nil {
		err = r.unfile(ctx, id)
	}
	if err == nil {
		unlist(ctx, pipe, string(l))
		err = exec(ctx, pipe)
	}
	if err == nil {
		err = r.client.Del(ctx, metaKey(id), eventsKey(id), userdataKey(id)).Err()
	}
	if err != nil {
		return fmt.Errorf("erase the call: %w", err)
	}
	return nil
}

// awaitReleased waits until the call's node, whichever it is, has copied its
// last events to the shared stream. Erasing sooner would miss them.
func (b *backend) awaitReleased(ctx context.Context, l listing) error {
	ctx, cancel := context.WithTimeout(ctx, flushWait)
	defer cancel()
	for {
		held := b.client.HExists(ctx, holdersKey, string(l))
		if err := failure(held); err != nil || !held.Val() {
			return err
		}
		if !sleep(ctx, 10*time.Millisecond) {
			return fmt.Errorf("its node is still writing it: %w", ctx.Err())
		}
	}
}

// eraseShared may read the whole stream, so it decodes only the entries that mention the call.
func (b *backend) eraseShared(ctx context.Context, id string, after streamID) error {
	quoted, _ := json.Marshal(id) // strings always encode
	mention := string(quoted)
	for {
		read := b.client.XRangeN(ctx, sharedKey, after.next().String(), "+", pageSize)
		if err := failure(read); err != nil || len(read.Val()) == 0 {
			return err
		}
		messages := read.Val()
		after, _ = parseStreamID(messages[len(messages)-1].ID)
		full := len(messages) == pageSize
		messages = slices.DeleteFunc(messages, func(m redis.XMessage) bool {
			envelope, _ := m.Values["event"].(string)
			return !strings.Contains(envelope, mention)
		})
		var ids []string
		for _, entry := range decodeEntries(messages) {
			if entry.Event.SessionID == id {
				ids = append(ids, entry.ID)
			}
		}
		if len(ids) > 0 {
			if err := b.client.XDel(ctx, sharedKey, ids...).Err(); err != nil {
				return err
			}
		}
		if !full {
			return nil
		}
	}
}
