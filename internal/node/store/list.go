package store

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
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

	Since, Until time.Time // it started at or after the one, and before the other; zero for no bound
	Traits
}

// source is a run of listings in a sorted set, each after the same prefix.
type source struct{ key, prefix string }

func (s source) span(from, before listing) *redis.ZRangeBy {
	span := &redis.ZRangeBy{Min: "[" + s.prefix + string(from), Max: "(" + s.prefix + string(before)}
	if before == "" {
		span.Max += ":" // which follows the digits
	}
	return span
}

// search is a query in the terms of the index.
type search struct {
	*backend
	status       string
	wanted       terms
	from, before listing // either may be empty
}

// Calls lists calls, newest first. next is empty on the last page. Calls that
// start or end meanwhile do not shift the pages.
func (r *Redis) Calls(ctx context.Context, q Query) (calls []Summary, next string, err error) {
	if !slices.Contains([]string{"", StatusActive, StatusEnded}, q.Status) {
		return nil, "", fmt.Errorf("the status %q is neither %s nor %s", q.Status, StatusActive, StatusEnded)
	}
	cursor, err := base64.RawURLEncoding.DecodeString(q.Cursor)
	s := search{backend: r.backend, status: q.Status, wanted: q.addTo(nil), from: newListing(q.Since, ""), before: listing(cursor)}
	if err != nil || q.Cursor != "" && !s.before.valid() {
		return nil, "", ErrBadCursor
	}
	if until := newListing(q.Until, ""); !q.Until.IsZero() && (s.before == "" || until < s.before) {
		s.before = until
	}
	limit := min(q.Limit, maxLimit)
	if limit <= 0 {
		limit = defaultLimit
	}
	r.queue.settle(ctx)
	if len(s.wanted) > 0 && q.Status != StatusActive {
		if err := r.indexer.await(ctx); err != nil {
			return nil, "", err
		}
	}
	if calls, next, err = s.page(ctx, limit); err != nil {
		return nil, "", fmt.Errorf("list calls in Redis: %w", err)
	}
	return calls, next, nil
}

// page may take several reads, since a listed call may have just expired or ended,
// or lack a term. One call past the limit shows that there is a next page.
func (s search) page(ctx context.Context, limit int) (calls []Summary, next string, err error) {
	sources, err := s.sources(ctx)
	if err != nil {
		return nil, "", err
	}
	calls = []Summary{}
	var last listing
	for count := limit + 1; ; count = min(2*count, maxLimit) {
		listings, err := s.listBefore(ctx, sources, s.from, s.before, count)
		if err != nil || len(listings) == 0 {
			return calls, "", err
		}
		exhausted := len(listings) < count
		s.before = listings[len(listings)-1]
		if listings, err = s.withTerms(ctx, listings); err != nil {
			return nil, "", err
		}
		pipe, summaries := s.client.Pipeline(), make([]*redis.StringCmd, len(listings))
		for i, l := range listings {
			summaries[i] = pipe.HGet(ctx, metaKey(l.sessionID()), "summary")
		}
		if err := exec(ctx, pipe); err != nil {
			return nil, "", err
		}
		for i, l := range listings {
			summary, ok := decodeSummary(summaries[i].Val())
			if !ok || s.status != "" && summary.Status != s.status {
				continue
			}
			if len(calls) == limit {
				return calls, base64.RawURLEncoding.EncodeToString([]byte(last)), nil
			}
			calls, last = append(calls, summary), l
		}
		if exhausted {
			return calls, "", nil
		}
	}
}

// sources are the live calls, and the ended ones that have the rarest of the wanted terms.
func (s search) sources(ctx context.Context) (sources []source, err error) {
	if s.status != StatusEnded {
		sources = append(sources, source{key: activeKey})
	}
	switch {
	case s.status == StatusActive:
		return sources, nil
	case len(s.wanted) == 0:
		return append(sources, source{key: endedKey}), nil
	}
	pipe, counts := s.client.Pipeline(), map[string]*redis.IntCmd{}
	for _, term := range s.wanted {
		span := source{termsKey, term}.span(s.from, s.before)
		counts[term] = pipe.ZLexCount(ctx, termsKey, span.Min, span.Max)
	}
	err = exec(ctx, pipe)
	rarest := slices.MinFunc(s.wanted, func(a, b string) int { return int(counts[a].Val() - counts[b].Val()) })
	return append(sources, source{termsKey, rarest}), err
}

// withTerms keeps the calls that have every wanted term.
func (s search) withTerms(ctx context.Context, listings []listing) ([]listing, error) {
	if len(s.wanted) == 0 {
		return listings, nil
	}
	known, err := s.filedTerms(ctx, listings)
	if err != nil {
		return nil, err
	}
	live := slices.DeleteFunc(slices.Clone(listings), func(l listing) bool { _, filed := known[l]; return filed })
	found, err := s.readTerms(ctx, live)
	for i := range found {
		known[live[i]] = found[i]
	}
	return slices.DeleteFunc(listings, func(l listing) bool { return !known[l].include(s.wanted) }), err
}

// listBefore reads the count newest listings of sources, from one place and before another.
func (b *backend) listBefore(ctx context.Context, sources []source, from, before listing, count int) ([]listing, error) {
	pipe, ranges := b.client.Pipeline(), make([]*redis.StringSliceCmd, len(sources))
	for i, s := range sources {
		span := s.span(from, before)
		span.Count = int64(count)
		ranges[i] = pipe.ZRevRangeByLex(ctx, s.key, span)
	}
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	var listings []listing
	for i, members := range ranges {
		for _, member := range members.Val() {
			listings = append(listings, listing(strings.TrimPrefix(member, sources[i].prefix)))
		}
	}
	slices.Sort(listings)
	listings = slices.Compact(listings)
	slices.Reverse(listings)
	return listings[:min(count, len(listings))], nil
}
