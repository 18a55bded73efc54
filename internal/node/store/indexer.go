package store

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A pass comes sooner after one that found work, since a node of an earlier release may still run.
	passInterval     = time.Hour
	busyPassInterval = 15 * time.Second
)

// ErrIndexing means that a search would miss calls that have no terms yet.
var ErrIndexing = errors.New("the calls that an earlier release stored are still being indexed: ask again")

// indexer gives terms to the ended calls that lack them, and drops the terms of
// calls that have gone. Only a release that knew no terms leaves it such work.
type indexer struct {
	*backend
	wake chan struct{}
	// Passes are numbered, so that a search can wait for one that began after it.
	begun, completed atomic.Int64
}

func (x *indexer) run(ctx context.Context) {
	for {
		pass, wait := x.begun.Add(1), passInterval
		added, err := x.fileMissing(ctx)
		if err == nil {
			x.completed.Store(pass)
			err = x.dropStale(ctx)
		}
		if added > 0 {
			x.Log.Info().Int("calls", added).Msg("indexed calls that an earlier release stored")
		}
		if added > 0 || err != nil { // the writer reports outages
			wait = busyPassInterval
		}
		select {
		case <-x.wake:
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// await returns once the index has every ended call.
func (x *indexer) await(ctx context.Context) error {
	tx := x.client.TxPipeline()
	ended, filed := tx.ZCard(ctx, endedKey), tx.HLen(ctx, termsOfKey)
	if err := exec(ctx, tx); err != nil || ended.Val() == filed.Val() && x.completed.Load() > 0 {
		return err
	}
	needed := int64(1)
	if ended.Val() != filed.Val() {
		needed = x.begun.Load() + 1
	}
	for x.completed.Load() < needed {
		if signal(x.wake); !sleep(ctx, 10*time.Millisecond) {
			return ErrIndexing
		}
	}
	return nil
}

func (x *indexer) fileMissing(ctx context.Context) (added int, err error) {
	for before := listing(""); ; {
		listings, err := x.listBefore(ctx, []source{{key: endedKey}}, "", before, maxLimit)
		if err != nil || len(listings) == 0 {
			return added, err
		}
		before = listings[len(listings)-1]
		filed, err := x.filedTerms(ctx, listings)
		if err != nil {
			return added, err
		}
		listings = slices.DeleteFunc(listings, func(l listing) bool { _, has := filed[l]; return has })
		found, err := x.readTerms(ctx, listings)
		if err != nil {
			return added, err
		}
		pipe := x.client.Pipeline()
		for i, l := range listings {
			fileEnded(ctx, pipe, l, found[i], ifListed)
		}
		if err := exec(ctx, pipe); err != nil {
			return added, err
		}
		added += len(listings)
	}
}

func (x *indexer) dropStale(ctx context.Context) error {
	for cursor := uint64(0); ; {
		scan := x.client.HScan(ctx, termsOfKey, cursor, "", maxLimit)
		if err := failure(scan); err != nil {
			return err
		}
		pairs, next := scan.Val()
		pipe, scores := x.client.Pipeline(), map[string]*redis.FloatCmd{}
		for pair := range slices.Chunk(pairs, 2) {
			scores[pair[0]] = pipe.ZScore(ctx, endedKey, pair[0])
		}
		if err := exec(ctx, pipe); err != nil {
			return err
		}
		for member, score := range scores {
			if missing(score.Err()) {
				unlist(ctx, pipe, member)
			}
		}
		if err := exec(ctx, pipe); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}
