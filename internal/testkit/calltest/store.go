package calltest

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/callengine/callengine/call"
)

// Event is a call's event with its payload decoded.
type Event struct {
	Seq     int
	Time    time.Time
	Type    string
	Payload map[string]any
}

// Text is a member of the payload that is a string.
func (e Event) Text(key string) string {
	text, _ := e.Payload[key].(string)
	return text
}

// Store keeps one call in memory.
type Store struct {
	mu            sync.Mutex
	events        []Event
	userdata      map[string]json.RawMessage
	fields, state json.RawMessage
	raw           []call.Event
	hangs         bool
}

// sideCall starts the ID of a call that is not the one under test.
const sideCall = "side-"

// Open implements call.Store.
func (s *Store) Open(id string, _ []string) call.Journal {
	if strings.HasPrefix(id, sideCall) {
		return &Store{}
	}
	return s
}

// Append implements call.Journal.
func (s *Store) Append(event call.Event) {
	decoded := Event{Seq: event.Seq, Time: event.Time, Type: event.Type}
	if err := json.Unmarshal(event.Payload, &decoded.Payload); err != nil {
		panic(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events, s.raw = append(s.events, decoded), append(s.raw, event)
}

// SetUserdata implements call.Journal. A test may call it as another program would write.
func (s *Store) SetUserdata(key string, value json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.userdata == nil {
		s.userdata = map[string]json.RawMessage{}
	}
	if s.userdata[key] = value; value == nil {
		delete(s.userdata, key)
	}
}

// SetFields implements call.Journal.
func (s *Store) SetFields(fields json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fields = fields
}

// SetState implements call.Journal.
func (s *Store) SetState(state json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
}

// Fork is what another node would find if this one died now, with a store of its own to go on in.
func (s *Store) Fork() (*Store, call.Resumption) {
	userdata, _ := s.Userdata(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	fork := &Store{events: slices.Clone(s.events), raw: slices.Clone(s.raw), userdata: maps.Clone(s.userdata), state: s.state}
	return fork, call.Resumption{ID: s.raw[0].SessionID, Node: "other", Journal: fork, Events: slices.Clone(s.raw), State: s.state, Userdata: userdata}
}

// Userdata implements call.Journal.
func (s *Store) Userdata(ctx context.Context) (map[string]any, error) {
	s.mu.Lock()
	stored, hangs := maps.Clone(s.userdata), s.hangs
	s.mu.Unlock()
	if hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	values := map[string]any{}
	for key, raw := range stored {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		values[key] = value
	}
	return values, nil
}

// Hang makes every read wait for ever.
func (s *Store) Hang() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangs = true
}

// Events lists those of the given types, or all.
func (s *Store) Events(types ...string) []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.events), func(e Event) bool { return len(types) > 0 && !slices.Contains(types, e.Type) })
}

// Dump is all that is stored, as text to search.
func (s *Store) Dump() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, err := json.Marshal([]any{s.events, s.userdata, s.fields, s.state})
	if err != nil {
		panic(err)
	}
	return string(data)
}
