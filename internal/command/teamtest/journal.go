package teamtest

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/callengine/callengine/call"
)

// journal is the store of one call.
type journal struct {
	pulse *pulse

	mu       sync.Mutex
	events   []call.Event
	userdata map[string]any
}

func newJournal(p *pulse) *journal { return &journal{pulse: p, userdata: map[string]any{}} }

func (j *journal) Open(string, []string) call.Journal { return j }

func (j *journal) SetFields(json.RawMessage) {}

func (j *journal) Append(event call.Event) {
	j.pulse.beat(lull)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, event)
}

func (j *journal) SetUserdata(key string, value json.RawMessage) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if value == nil {
		delete(j.userdata, key)
	} else {
		j.userdata[key] = decode[any](value)
	}
}

func (j *journal) Userdata(context.Context) (map[string]any, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.userdata), nil
}

// since is the events after the first so many.
func (j *journal) since(seen int) []call.Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.events[seen:])
}

// decode keeps every digit of a number, and leaves zero what does not fit.
func decode[T any](data []byte) T {
	var value T
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

// SetState is not kept, since a test is never resumed.
func (j *journal) SetState(json.RawMessage) {}
