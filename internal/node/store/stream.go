package store

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/call"
)

// pageSize is how many entries of a stream are read at once.
const pageSize = 500

// streamID is an entry's place in a stream. The zero value precedes them all.
type streamID struct{ ms, n uint64 }

func parseStreamID(text string) (id streamID, ok bool) {
	ms, n, hasN := strings.Cut(text, "-")
	var errMS, errN error
	id.ms, errMS = strconv.ParseUint(ms, 10, 63)
	if hasN {
		id.n, errN = strconv.ParseUint(n, 10, 64)
	}
	return id, errMS == nil && errN == nil
}

func (id streamID) String() string {
	return strconv.FormatUint(id.ms, 10) + "-" + strconv.FormatUint(id.n, 10)
}

func (id streamID) compare(other streamID) int {
	return cmp.Or(cmp.Compare(id.ms, other.ms), cmp.Compare(id.n, other.n))
}

func (id streamID) next() streamID {
	if id.n == math.MaxUint64 {
		return streamID{ms: id.ms + 1}
	}
	return streamID{id.ms, id.n + 1}
}

// streamEntry is an entry of either stream.
type streamEntry struct {
	Entry
	id        streamID
	readable  bool // false for what another program added that is not an event
	gapBefore bool // entries before this one were trimmed unread
}

func decodeEntries(messages []redis.XMessage) []streamEntry {
	entries := make([]streamEntry, len(messages))
	for i, message := range messages {
		e := &entries[i]
		e.ID = message.ID
		e.id, _ = parseStreamID(message.ID)
		envelope, _ := message.Values["event"].(string)
		e.readable = json.Unmarshal([]byte(envelope), &e.Event) == nil && e.Event.Type != ""
	}
	return entries
}

// eventsOf leaves out the entries that are not events.
func eventsOf(entries []streamEntry) []call.Event {
	events := []call.Event{}
	for _, entry := range entries {
		if entry.readable {
			events = append(events, entry.Event)
		}
	}
	return events
}

type page struct {
	entries []streamEntry
	trimmed bool // the stream no longer reaches back to the place asked for
}

func (p page) full() bool { return len(p.entries) == pageSize }

func (b *backend) readPage(ctx context.Context, key string, after streamID) (page, error) {
	// The oldest entry is read last: a trim in between can add a gap, but not hide one.
	pipe := b.client.Pipeline()
	entries := pipe.XRangeN(ctx, key, after.next().String(), "+", pageSize)
	oldest := pipe.XRangeN(ctx, key, "-", "+", 1)
	if err := exec(ctx, pipe); err != nil {
		return page{}, err
	}
	first := decodeEntries(oldest.Val())
	trimmed := after != streamID{} && (len(first) == 0 || first[0].id.compare(after) > 0)
	return page{decodeEntries(entries.Val()), trimmed}, nil
}

// streamEnd is the place of a stream's newest entry.
func (b *backend) streamEnd(ctx context.Context, key string) (streamID, error) {
	newest := b.client.XRevRangeN(ctx, key, "+", "-", 1)
	if len(newest.Val()) == 0 {
		return streamID{}, failure(newest)
	}
	id, _ := parseStreamID(newest.Val()[0].ID)
	return id, nil
}
