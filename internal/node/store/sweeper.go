package store

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/llm"
)

const (
	// missedBeats is how many heartbeats in a row a node may miss and keep its calls.
	missedBeats  = 10
	heartbeatTTL = time.Minute
	fenceTTL     = 24 * time.Hour // far longer than a call may last
)

//go:embed lost.lua
var lostScript string

// sweeper sends the node's heartbeat, ends the calls of nodes that have none,
// and trims what has outlived the retention. One goroutine owns it.
//
// It compares no clocks. It counts its own rounds in which Redis answered and
// another node's heartbeat stood still, and starts again after any failure. An
// outage, or a pause of this node, therefore counts against nobody.
type sweeper struct {
	*backend
	holds func(sessionID string) bool

	beat    int
	beats   map[string]string // each holder's heartbeat in the last round
	silence map[holding]int   // rounds in a row in which nobody answered for a call
}

// holding is an entry of the holders hash.
type holding struct {
	listing listing
	node    string
}

func (s *sweeper) run(ctx context.Context) {
	s.round(ctx)
	for sleep(ctx, s.tuning.heartbeat) {
		s.round(ctx)
	}
}

func (s *sweeper) round(ctx context.Context) {
	abandoned, err := s.observe(ctx)
	if err != nil {
		s.beats, s.silence = nil, nil
	} else {
		err = s.sweep(ctx, abandoned)
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Debug().Err(err).Msg("cannot sweep Redis")
	}
}

// observe beats, and returns the calls that nobody has answered for in missedBeats rounds.
func (s *sweeper) observe(ctx context.Context) (abandoned []holding, err error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	s.beat++
	pipe := s.client.Pipeline()
	pipe.Set(ctx, heartbeatKey(s.node), s.beat, heartbeatTTL)
	pipe.SetNX(ctx, formatKey, format, 0) // again, in case Redis came back empty
	holders := pipe.HGetAll(ctx, holdersKey)
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	reads := map[string]*redis.StringCmd{}
	for _, node := range holders.Val() {
		if reads[node] == nil {
			reads[node] = pipe.Get(ctx, heartbeatKey(node))
		}
	}
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	beats, silence := map[string]string{}, map[holding]int{}
	for member, node := range holders.Val() {
		h := holding{listing(member), node}
		beats[node] = reads[node].Val()
		last, seen := s.beats[node]
		if seen && last == beats[node] || node == s.node && !s.holds(h.listing.sessionID()) {
			silence[h] = s.silence[h] + 1
		}
		if silence[h] >= missedBeats {
			abandoned = append(abandoned, h)
		}
	}
	s.beats, s.silence = beats, silence
	return abandoned, nil
}

// sweep works for at most one heartbeat's time, so that this node's own goes
// on. The next round finds what is left.
func (s *sweeper) sweep(ctx context.Context, abandoned []holding) (err error) {
	until := time.Now().Add(s.tuning.heartbeat)
	ctx, cancel := context.WithDeadline(ctx, until.Add(ioTimeout))
	defer cancel()
	for _, h := range abandoned {
		if err = errors.Join(err, s.endLost(ctx, h.listing, h.node)); time.Now().After(until) {
			break
		}
	}
	return errors.Join(err, s.trim(ctx, until))
}

// endLost does what a call's node left undone. Any number of nodes may run it
// at once, and one may die in it.
func (s *sweeper) endLost(ctx context.Context, l listing, silentNode string) error {
	id := l.sessionID()
	tx := s.client.TxPipeline()
	metaCmd, stream, ttl := tx.HGetAll(ctx, metaKey(id)), tx.XRange(ctx, eventsKey(id), "-", "+"), tx.PTTL(ctx, metaKey(id))
	if err := exec(ctx, tx); err != nil {
		return err
	}
	meta, entries := metaCmd.Val(), decodeEntries(stream.Val())
	sharedSeq, _ := strconv.Atoi(meta["shared"])
	var unshared []call.Event
	for _, entry := range entries {
		if entry.readable && entry.Event.Seq > sharedSeq {
			unshared = append(unshared, entry.Event)
		}
	}
	expiry := time.Now().Add(ttl.Val())

	stored, exists := decodeSummary(meta["summary"])
	summary := outlineOf(stored, eventsOf(entries))
	if summary.Status != StatusEnded {
		if exists && meta["node"] != silentNode { // taken over, and the index is behind
			return s.client.HSet(ctx, holdersKey, string(l), meta["node"]).Err()
		}
		if s.holds(id) && silentNode == s.node { // taken by this node just now
			return nil
		}
		var seq int
		var envelope, ended []byte
		if exists {
			seq, _ = strconv.Atoi(meta["seq"])
			end := lostEvent(stored, seq+1, entries)
			summary.apply(end)
			envelope, _ = json.Marshal(end) // both were built from decoded JSON
			ended, _ = json.Marshal(summary)
			unshared, expiry = append(unshared, end), time.Now().Add(s.Retention)
		}
		taken, err := s.client.Eval(ctx, lostScript, []string{metaKey(id), eventsKey(id), userdataKey(id), fenceKey(id)},
			meta["written"], seq+1, ended, envelope, s.Retention.Milliseconds(), fenceTTL.Milliseconds()).Bool()
		if err != nil || !taken {
			return err
		}
		s.Log.Warn().Str("session_id", id).Str("node", meta["node"]).Msg("ended a call whose node is gone")
	}

	pipe := s.client.Pipeline()
	for _, e := range unshared {
		envelope, _ := json.Marshal(e)
		s.addShared(ctx, pipe, e.Type, envelope)
	}
	if err := exec(ctx, pipe); err != nil {
		return err
	}
	if exists {
		listEnded(ctx, pipe, l, summary.Terms, expiry)
	} else {
		unlist(ctx, pipe, string(l))
	}
	return exec(ctx, pipe)
}

// lostEvent is the call.ended of a call whose node is gone. Its duration runs
// to its last event, since the sweep may come days later.
func lostEvent(summary Summary, seq int, entries []streamEntry) call.Event {
	var duration time.Duration
	for _, entry := range entries {
		if entry.readable {
			duration = max(duration, entry.Event.Time.Sub(summary.StartedAt))
		}
	}
	payload, _ := json.Marshal(event.CallEnded{Reason: "node_lost", DurationMS: duration.Milliseconds(), Usage: map[string]llm.Usage{}})
	return call.Event{
		Seq: seq, Time: time.Now().UTC().Truncate(time.Millisecond),
		SessionID: summary.SessionID, Type: typeEnded, Payload: payload,
	}
}

// trim drops expired calls from the index, and their events from the shared stream.
func (s *sweeper) trim(ctx context.Context, until time.Time) error {
	now := time.Now()
	pipe := s.client.Pipeline()
	pipe.XTrimMinID(ctx, sharedKey, streamID{ms: uint64(max(now.Add(-s.Retention).UnixMilli(), 0))}.String())
	for {
		expired := pipe.ZRangeByScore(ctx, expiryKey, &redis.ZRangeBy{Min: "-inf", Max: strconv.FormatInt(now.UnixMilli(), 10), Count: maxLimit})
		if err := exec(ctx, pipe); err != nil || len(expired.Val()) == 0 {
			return err
		}
		unlist(ctx, pipe, expired.Val()...)
		if err := exec(ctx, pipe); err != nil || time.Now().After(until) {
			return err
		}
	}
}
