package geminitest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
)

type task struct {
	at time.Time
	do func()
}

// session is one connection. All of it runs on one goroutine, as timed tasks.
type session struct {
	server *Server
	conn   *websocket.Conn
	keyOK  bool
	ctx    context.Context
	end    context.CancelFunc
	tasks  []task // in order of time

	known     scripted.Context
	seeding   bool
	begun     bool // a turn has been started, by either side
	active    bool // the caller is speaking
	utterance []byte
	turn      *turn    // the model's, until its turnComplete
	awaited   []string // ids of the calls that block it
	withdrawn []string
	closing   bool
}

func (s *session) run(live context.Context) {
	s.ctx, s.end = context.WithCancel(live)
	messages := make(chan []byte)
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		defer s.end()
		for {
			_, data, err := s.conn.Read(s.ctx)
			if err != nil {
				return
			}
			select {
			case messages <- data:
			case <-s.ctx.Done():
			}
		}
	})
	if lifetime := s.server.options.Lifetime; lifetime > 0 {
		s.after(lifetime/2, func() { s.send(object{"goAway": object{"timeLeft": fmt.Sprint((lifetime / 2).Seconds(), "s")}}) })
		s.after(lifetime, func() { s.close(websocket.StatusInternalError, "The deadline has passed.") })
	}
	for s.ctx.Err() == nil {
		var due <-chan time.Time
		if len(s.tasks) > 0 {
			due = time.After(time.Until(s.tasks[0].at))
		}
		select {
		case data := <-messages:
			s.after(s.server.options.Profile.Latency, func() { s.receive(data) })
		case <-due:
			next := s.tasks[0]
			s.tasks = s.tasks[1:]
			next.do()
		case <-s.ctx.Done():
		}
	}
}

func (s *session) after(delay time.Duration, do func()) {
	at, i := time.Now().Add(delay), len(s.tasks)
	for i > 0 && s.tasks[i-1].at.After(at) {
		i--
	}
	s.tasks = slices.Insert(s.tasks, i, task{at, do})
}

func (s *session) send(message object) {
	data, _ := json.Marshal(message)
	s.after(s.server.options.Profile.Latency, func() {
		_ = s.conn.Write(s.ctx, websocket.MessageBinary, data) // the reader sees the failure too
	})
}

func (s *session) sendContent(content object) { s.send(object{"serverContent": content}) }

func (s *session) close(code websocket.StatusCode, reason string) {
	s.closing = true
	s.after(s.server.options.Profile.Latency, func() {
		// The handshake reads, so it cannot wait on this goroutine.
		go func() { _ = s.conn.Close(code, fmt.Sprintf("%.100s", reason)) }()
	})
}

func (s *session) receive(data []byte) {
	if s.closing {
		return
	}
	if err := s.obey(data); err != nil {
		s.server.locked(func() {
			s.server.violations = append(s.server.violations, fmt.Sprintf("session %d: %v", s.known.Session, err))
		})
		s.close(websocket.StatusInvalidFramePayloadData, err.Error())
	}
}

func (s *session) obey(data []byte) error {
	m, err := parse(data)
	switch {
	case err != nil:
		return err
	case (m.Setup != nil) != (s.known.Model == ""):
		return errors.New("setup comes first, and once")
	case m.Setup != nil:
		return s.setUp(m.Setup)
	case m.ClientContent != nil && !s.seeding && !s.begun && len(m.ClientContent.Turns) == 1 && m.ClientContent.TurnComplete:
		defer s.startTurn()
		return s.seed(m.ClientContent.Turns)
	case (m.ClientContent != nil) != s.seeding:
		return errors.New("clientContent is for the history that historyConfig announces, which comes first, and for the first turn")
	case m.ClientContent != nil:
		s.seeding = !m.ClientContent.TurnComplete
		return s.seed(m.ClientContent.Turns)
	case m.RealtimeInput != nil:
		return s.hear(m.RealtimeInput)
	case m.ToolResponse != nil:
		return s.takeResults(m.ToolResponse.FunctionResponses)
	}
	return errors.New("a message is null")
}

func (s *session) setUp(m *setup) (err error) {
	if !s.keyOK {
		s.close(websocket.StatusInvalidFramePayloadData, "API key not valid.")
		return nil
	}
	s.known.Config, err = m.config()
	switch options, model, voice := s.server.options, s.known.Model, s.known.Voice; {
	case err != nil:
	case options.Models != nil && !slices.Contains(options.Models, model):
		s.close(websocket.StatusPolicyViolation, fmt.Sprintf("%.123s", model+" is not found for API version v1beta, or is not supported for bidiGenerateContent."))
	case options.Voices != nil && voice != "" && !slices.Contains(options.Voices, voice):
		s.close(websocket.StatusInvalidFramePayloadData, fmt.Sprintf("Requested voice api_name '%.20s' is not available for model %.40s", voice, model))
	default:
		s.seeding = m.HistoryConfig.InitialHistoryInClientContent
		s.send(object{"setupComplete": object{}})
		s.send(object{})
	}
	return err
}

func (s *session) seed(turns []content) error {
	for _, turn := range turns {
		kind, ok := map[string]scripted.Kind{"user": scripted.User, "model": scripted.Assistant}[turn.Role]
		if !ok || turn.text() == "" {
			return fmt.Errorf("a turn of the role %.20q is not the user's or the model's, or is empty", turn.Role)
		}
		s.learn(scripted.Item{Kind: kind, Text: turn.text(), FromClient: true})
	}
	return nil
}

func (s *session) learn(item scripted.Item) { s.known.Items = append(s.known.Items, item) }

func (s *session) hear(in *realtimeInput) error {
	switch {
	case in.Text != nil && *in.Text != "":
		s.learn(scripted.Item{Kind: scripted.User, Text: *in.Text, FromClient: true})
		s.startTurn()
	case in.ActivityStart != nil && !s.active:
		s.active, s.begun = true, true
		s.interrupt()
	case in.Audio != nil && s.active && in.Audio.MimeType == "audio/pcm;rate=16000" && len(in.Audio.Data)%2 == 0:
		s.utterance = append(s.utterance, in.Audio.Data...)
	case in.ActivityEnd != nil && len(s.utterance) > 0:
		text := s.server.options.Transcribe(s.context(), s.utterance)
		s.learn(scripted.Item{Kind: scripted.User, Text: text, Audio: audio.PCM16.Duration(len(s.utterance))})
		s.active, s.utterance = false, nil
		s.after(s.server.options.Profile.Transcription, func() { s.sendWords("inputTranscription", text) })
		s.startTurn()
	default:
		return errors.New("realtimeInput is empty, malformed or out of turn")
	}
	return nil
}

func (s *session) takeResults(responses []functionResponse) error {
	for _, r := range responses {
		if !slices.Contains(s.awaited, r.ID) && !slices.Contains(s.withdrawn, r.ID) || r.Name == "" || r.Response == nil {
			return fmt.Errorf("the response to %.40q is incomplete, repeated or to no call", r.ID)
		}
		if at := slices.Index(s.awaited, r.ID); at >= 0 {
			text, _ := json.Marshal(r.Response)
			s.learn(scripted.Item{Kind: scripted.ToolResult, CallID: r.ID, Name: r.Name, Text: string(text), FromClient: true})
			if s.awaited = slices.Delete(s.awaited, at, at+1); len(s.awaited) == 0 {
				if isVertex(s.known.Model) { // the call's turn ends first
					s.sendContent(object{"generationComplete": true})
					s.completeTurn()
				}
				s.turn = nil // elsewhere it goes on, with no turnComplete between
				s.startTurn()
			}
		}
	}
	return nil
}

func (s *session) context() scripted.Context {
	c := s.known
	c.Items = slices.Clone(c.Items)
	return c
}
