package scripted

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// Session is one connection. Its methods may be called from any goroutine,
// hooks included, and do not wait.
type Session struct {
	server *Server
	number int
	azure  bool
	denied *denial // nil for a client that is let in
	link   *link
	agenda *agenda // runs all that changes the fields below

	mu         sync.Mutex // held by each task of the agenda, but not across a hook
	faults     Faults
	settings   settings
	configured bool // by a session.update
	spoke      bool // which locks the voice
	inbox      []request
	held       bool // the inbox waits for a slow event
	ids        int
	history    conversation
	ear        ear
	replies    replies
	log        Record // only the parts that have no other home
}

func newSession(server *Server, link *link, number int, model string) *Session {
	s := &Session{server: server, number: number, link: link, agenda: newAgenda(link.end)}
	s.settings.Model = model
	s.log = Record{Opened: time.Now(), Results: map[string][]string{}, ItemAudio: map[string][]byte{}}
	return s
}

// Drop cuts the socket now. What was on its way in either direction is lost.
func (s *Session) Drop() { s.link.end() }

// GoDead leaves the socket open, but nothing more is heard or sent on it, not
// even the answer to a ping.
func (s *Session) GoDead() { s.link.dead.Store(true) }

// Push starts a reply that nobody asked for, once the one under way has ended.
func (s *Session) Push(reply Reply) {
	s.agenda.after(0, func() {
		s.replies.whenFree(func() { s.startReply(s.settings, s.context(), nil, func(Context) Reply { return reply }) })
	})
}

func (s *Session) serve(faults Faults) {
	s.agenda.after(0, func() { s.open(faults) })
	var running sync.WaitGroup
	running.Go(s.link.write)
	running.Go(func() {
		s.link.read(s.receive)
		s.agenda.after(s.link.latency, s.link.end) // behind the events still on their way
	})
	s.agenda.run(s.link.ctx, func(task func()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		task()
	})
	_ = s.link.conn.CloseNow()
	running.Wait()
}

func (s *Session) open(faults Faults) {
	life := cmp.Or(faults.ExpireAfter, time.Hour)
	s.settings = defaultSettings(s.newID("sess"), s.settings.Model, time.Now().Add(life))
	s.agenda.after(life, func() { s.fail("session_expired", websocket.StatusGoingAway) })
	if s.denied != nil {
		s.sendError(s.denied.openai.withoutBlame(), "")
		s.link.close(s.denied.closeStatus, "invalid_request_error."+s.denied.openai.code)
	}
	s.adopt(faults)
	s.link.send("session.created", object{"session": s.settings.wire})
}

func (s *Session) adopt(faults Faults) {
	s.faults = faults
	if faults.Fatal != "" {
		s.fail(faults.Fatal, 3000)
	}
	if faults.DropAfter > 0 {
		s.agenda.after(faults.DropAfter, s.Drop)
	}
	if faults.DeadAfter > 0 {
		s.agenda.after(faults.DeadAfter, s.GoDead)
	}
}

func (s *Session) fail(code string, status websocket.StatusCode) {
	s.sendError(refuse(code, "", "The session cannot go on: %s.", code).withoutBlame(), "")
	s.link.close(status, code)
}

// receive runs on the reader's goroutine.
func (s *Session) receive(kind websocket.MessageType, message []byte) {
	r := parse(message)
	if kind != websocket.MessageText {
		r.refusal = refuse("invalid_event", "", "Events must come in text frames.")
	}
	var raw []byte
	if s.server.options.Record {
		raw = bytes.Clone(message)
	}
	s.agenda.after(s.link.latency, func() {
		if raw != nil {
			s.log.Events = append(s.log.Events, ClientEvent{At: time.Now(), Type: r.kind, JSON: raw})
		}
		if s.inbox = append(s.inbox, r); len(s.inbox) > maxWaiting {
			s.Drop()
		}
		s.drain()
	})
}

func (s *Session) drain() {
	for len(s.inbox) > 0 && !s.held && !s.link.closing {
		r := s.inbox[0]
		s.inbox[0], s.inbox = request{}, s.inbox[1:]
		s.answer(r, s.handle(r))
	}
}

// hold keeps later events waiting until finish has run, d from now.
func (s *Session) hold(d time.Duration, finish func()) {
	if d == 0 {
		finish()
		return
	}
	s.held = true
	s.agenda.after(d, func() {
		s.held = false
		finish()
		s.drain()
	})
}

func (s *Session) handle(r request) *refusal {
	if r.refusal != nil {
		return r.refusal
	}
	if !s.configured && !s.faults.RefuseUpdate && (r.kind == appendAudio || r.kind == "response.create") {
		s.violation(r.kind + " before any session.update was accepted")
	}
	if r.means(meansRetract) {
		s.retractLast()
	}
	switch r.kind {
	case "session.update":
		return s.update(child(r.body, "session"))
	case appendAudio:
		return s.hear(r.audio)
	case "input_audio_buffer.commit":
		return s.commitBuffer(Item{FromClient: r.means(meansHistory), Continues: r.means(meansMore)})
	case "input_audio_buffer.clear":
		s.ear.clear(s.settings.Input)
		s.link.send("input_audio_buffer.cleared", object{})
	case "conversation.item.create":
		s.hold(s.server.options.Profile.PerItem, func() { s.answer(r, s.createItem(r.body)) })
	case "conversation.item.delete":
		return s.deleteItem(text(r.body, "item_id"))
	case "conversation.item.retrieve":
		return s.retrieveItem(text(r.body, "item_id"))
	case "conversation.item.truncate":
		return s.truncateItem(text(r.body, "item_id"), milliseconds(r.body, "audio_end_ms", 0))
	case "response.create":
		return s.createResponse(child(r.body, "response"))
	case "response.cancel":
		return s.cancelResponse(text(r.body, "response_id"))
	}
	return nil
}

func (s *Session) answer(r request, refused *refusal) {
	if refused != nil {
		s.sendError(refused, text(r.body, "event_id"))
	}
}

func (s *Session) sendError(r *refusal, eventID string) {
	if !r.blameless {
		s.violation(r.code + ": " + r.message)
	}
	if r.anonymous {
		eventID = ""
	}
	if s.server.options.Record {
		s.log.Errors = append(s.log.Errors, r.code)
	}
	s.link.send("error", object{"error": object{
		"type": "invalid_request_error", "code": r.code, "message": r.message, "param": orNull(r.param), "event_id": orNull(eventID),
	}})
}

func (s *Session) update(change object) *refusal {
	delete(change, "model") // acknowledged and ignored
	next, refused := s.changed("session", change)
	if refused != nil {
		return refused
	}
	if known := s.server.options.Transcribers; !s.azure && next.Transcriber != "" && lacks(known, next.Transcriber) {
		return oneOf(known...)("session.audio.input.transcription.model", next.Transcriber).withoutBlame()
	}
	if hook := s.server.options.SetupFaults; hook != nil {
		c := s.context()
		c.Config = next.Config
		if faults := unlocked(s, func() Faults { return hook(c) }); faults != (Faults{}) {
			s.adopt(faults)
		}
	}
	if s.faults.RefuseUpdate {
		return refuse("invalid_value", "session", "The update was refused.").withoutBlame()
	}
	s.settings, s.configured = next, true
	if s.faults.NeverConfirm {
		s.held = true
		return nil
	}
	s.hold(s.faults.ConfirmDelay, func() { s.link.send("session.updated", object{"session": next.wire}) })
	return nil
}

// changed returns the settings after a change, which is refused as a whole if
// its voice cannot be had.
func (s *Session) changed(path string, change object) (settings, *refusal) {
	next := s.settings.with(change)
	if voice, named := child(change, "audio", "output")["voice"].(string); named && !s.server.options.AnyVoice {
		if refused := stockVoice(path+".audio.output.voice", voice); refused != nil {
			return next, refused
		}
	}
	if s.spoke && next.Voice != s.settings.Voice {
		return next, refuse("cannot_update_voice", "", "The voice cannot change once the model has spoken.").withoutEventID()
	}
	return next, nil
}

func (s *Session) context() Context {
	return Context{Session: s.number, Config: s.settings.Config, Items: slices.Clone(s.history.items), Replies: s.replies.begun}
}

// newID is unique across sessions, so that an id sent to the wrong one is refused.
func (s *Session) newID(prefix string) string {
	s.ids++
	return fmt.Sprintf("%s_s%dn%d", prefix, s.number, s.ids)
}

func (s *Session) violation(what string) { s.server.violation(s.number, what) }

// unlocked lets a hook inspect the session. Nothing changes meanwhile, since
// only the goroutine that runs the hook makes changes.
func unlocked[T any](s *Session, hook func() T) T {
	s.mu.Unlock()
	defer s.mu.Lock()
	return hook()
}
