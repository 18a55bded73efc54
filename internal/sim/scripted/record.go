package scripted

import (
	"maps"
	"slices"
	"time"

	"github.com/callengine/callengine/llm"
)

// Record is a copy of what a session has been through. Read it only.
type Record struct {
	Context         // as it is now
	Configured bool // false for a spare connection that no client has used
	Opened     time.Time
	Closed     bool

	// The rest is kept only under Options.Record.
	Events    []ClientEvent
	Replies   []ReplyRecord       // retracted ones too
	Results   map[string][]string // the outputs given for each call id
	Heard     []byte              // all audio appended, in the Input format
	ItemAudio map[string][]byte   // of each of the caller's spoken items, by id
	Errors    []string            // the code of each error event sent
}

// ClientEvent is a message as the client sent it.
type ClientEvent struct {
	At   time.Time // when it reached the server
	Type string
	JSON []byte
}

// ReplyRecord is one response.
type ReplyRecord struct {
	Context   Context // what the script was told
	Reply     Reply   // what it answered
	Started   time.Time
	Status    string // in_progress, completed, cancelled, failed or incomplete
	Retracted bool   // the client took it back, as one asked for too early

	// These are set when it ends.
	Ended  time.Time
	Output []Item
	Usage  llm.Usage
}

// Record returns what has happened so far.
func (s *Session) Record() Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.log
	r.Context, r.Configured, r.Closed = s.context(), s.configured, s.Closed()
	r.Events, r.Heard, r.Errors = slices.Clip(r.Events), slices.Clip(r.Heard), slices.Clip(r.Errors) // these only grow
	r.Replies, r.Results, r.ItemAudio = slices.Clone(r.Replies), maps.Clone(r.Results), maps.Clone(r.ItemAudio)
	return r
}

// Closed reports whether either side has closed the socket.
func (s *Session) Closed() bool { return s.link.closed.Load() || s.link.ctx.Err() != nil }

// Records returns the record of each of [Server.Sessions].
func (s *Server) Records() []Record {
	var records []Record
	for _, session := range s.Sessions() {
		records = append(records, session.Record())
	}
	return records
}
