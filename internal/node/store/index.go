package store

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
)

// Query selects a page of calls.
type Query struct {
	Status string // StatusActive, StatusEnded, or empty for both
	Limit  int    // 50 if zero; at most 1000
	Cursor string // the next of the page before
}

// Calls lists calls, newest first. next is empty on the last page. Calls that
// start or end meanwhile do not shift the pages.
func (r *Redis) Calls(ctx context.Context, q Query) (calls []Summary, next string, err error) {
	keys, ok := map[string][]string{
		"": {activeKey, endedKey}, StatusActive: {activeKey}, StatusEnded: {endedKey},
	}[q.Status]
	if !ok {
		return nil, "", fmt.Errorf("the status %q is neither %s nor %s", q.Status, StatusActive, StatusEnded)
	}
	cursor, err := base64.RawURLEncoding.DecodeString(q.Cursor)
	before := listing(cursor)
	if err != nil || q.Cursor != "" && !before.valid() {
		return nil, "", ErrBadCursor
	}
	limit := min(q.Limit, maxLimit)
	if limit <= 0 {
		limit = defaultLimit
	}
	r.queue.settle(ctx)

	// The index may name calls that have just expired or ended, so a page can
	// take several reads. One call past the limit shows that there is a next page.
	calls = []Summary{}
	var last listing
	for count := limit + 1; ; count = maxLimit {
		listings, summaries, err := r.listBefore(ctx, keys, before, count)
		if err != nil {
			return nil, "", fmt.Errorf("list calls in Redis: %w", err)
		}
		for i, l := range listings {
			before = l
			summary, ok := decodeSummary(summaries[i].Val())
			if !ok || q.Status != "" && summary.Status != q.Status {
				continue
			}
			if len(calls) == limit {
				return calls, base64.RawURLEncoding.EncodeToString([]byte(last)), nil
			}
			calls, last = append(calls, summary), l
		}
		if len(listings) < count {
			return calls, "", nil
		}
	}
}

// listBefore reads the count newest listings of keys that precede before, if
// that is given, and the summary of each.
func (b *backend) listBefore(ctx context.Context, keys []string, before listing, count int) ([]listing, []*redis.StringCmd, error) {
	span := &redis.ZRangeBy{Min: "-", Max: "+", Count: int64(count)}
	if before != "" {
		span.Max = "(" + string(before)
	}
	pipe := b.client.Pipeline()
	var ranges []*redis.StringSliceCmd
	for _, key := range keys {
		ranges = append(ranges, pipe.ZRevRangeByLex(ctx, key, span))
	}
	if err := exec(ctx, pipe); err != nil {
		return nil, nil, err
	}
	var listings []listing
	for _, members := range ranges {
		for _, member := range members.Val() {
			listings = append(listings, listing(member))
		}
	}
	slices.Sort(listings)
	listings = slices.Compact(listings)
	slices.Reverse(listings)
	listings = listings[:min(count, len(listings))]

	summaries := make([]*redis.StringCmd, len(listings))
	for i, l := range listings {
		summaries[i] = pipe.HGet(ctx, metaKey(l.sessionID()), "summary")
	}
	return listings, summaries, exec(ctx, pipe)
}

func listActive(ctx context.Context, pipe redis.Pipeliner, l listing, node string) []redis.Cmder {
	return []redis.Cmder{
		pipe.HSet(ctx, holdersKey, string(l), node),
		pipe.ZAdd(ctx, activeKey, redis.Z{Member: string(l)}),
	}
}

// listEnded adds before it removes, so that a reader who looks at the active
// calls and then at the ended ones finds the call.
func listEnded(ctx context.Context, pipe redis.Pipeliner, l listing, expiry time.Time) {
	pipe.ZAdd(ctx, expiryKey, redis.Z{Member: string(l), Score: float64(expiry.UnixMilli())})
	pipe.ZAdd(ctx, endedKey, redis.Z{Member: string(l)})
	pipe.ZAddNX(ctx, afterKey, redis.Z{Member: string(l)})
	pipe.ZRem(ctx, activeKey, string(l))
	pipe.HDel(ctx, holdersKey, string(l))
}

func unlist(ctx context.Context, pipe redis.Pipeliner, listings ...string) {
	pipe.ZRem(ctx, activeKey, listings)
	pipe.ZRem(ctx, endedKey, listings)
	pipe.ZRem(ctx, afterKey, listings)
	pipe.ZRem(ctx, expiryKey, listings)
	pipe.HDel(ctx, holdersKey, listings...)
}
