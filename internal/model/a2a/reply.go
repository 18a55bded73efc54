package a2a

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

const (
	saveTool = agents.SaveFieldsTool

	// A caller who waits for the agent hears phraseWait after the first delay,
	// and again after each later one. The first is within the engine's patience.
	firstPhraseDelay = 4 * time.Second
	laterPhraseDelay = 15 * time.Second
)

// reply is one being made. A slow turn of the remote agent's spans several.
type reply struct {
	ctx             context.Context
	stop            context.CancelFunc
	speaking, spoke bool
}

// step does whatever the state allows. The task's lock is held.
func (s *session) step() {
	t := s.task
	if t.broken != nil {
		s.post(llm.Lost{Err: fmt.Errorf("%w (%w)", t.broken, llm.ErrPermanent)})
	}
	if s.ctx.Err() != nil || t.client == nil {
		return
	}
	if s.earsReady {
		s.earsReady, s.ready = false, true
		s.post(llm.Ready{})
	}
	if !s.ready || !s.begun || s.held || s.callerSpeaking || s.unasked.any() && s.reply == nil && !s.owed {
		return
	}
	if s.owed {
		s.startReply()
	}
	switch {
	case s.reply != nil && s.reply.speaking:
	case s.cue != "":
		s.speak(utterance{cue: s.cue})
	case !s.inbox.complete() || time.Now().Before(s.sendAfter):
		s.wakeIn(cancelWindow)
	case t.ending != nil:
		s.conclude()
	case !t.busy && (len(s.inbox.turns) > 0 || !t.opened && s.reply != nil && !s.reply.spoke):
		s.pass()
	case t.unspoken != "" && len(s.inbox.turns) == 0: // or the caller has moved on from them
		s.speakUnspoken()
	case t.busy:
		s.wait()
	case s.reply != nil && !s.heard && t.lastSaid != "":
		s.speak(utterance{text: t.lastSaid}) // the session before was lost while saying it
	default:
		s.endReply()
	}
}

func (s *session) wakeIn(d time.Duration) {
	if s.alarm == nil {
		s.alarm = time.AfterFunc(d, func() { s.task.update(func() {}) })
	}
	s.alarm.Reset(d)
}

// pass gives the remote agent the caller's words.
func (s *session) pass() {
	t := s.task
	words, metadata := s.inbox.takeWords(), map[string]any{}
	switch {
	case !t.opened:
		if metadata = s.inbox.opening(s.setup); len(words) == 0 {
			words = s.inbox.latestWords()
		}
	case len(words) > 0:
	// What follows is for a noise, or a turn whose transcription failed.
	case t.unspoken != "":
		s.speakUnspoken()
		return
	case s.interrupted && t.lastSaid != "":
		s.speak(utterance{text: t.lastSaid})
		return
	default:
		s.speak(utterance{text: phraseRepeat, phrase: true})
		return
	}
	maps.Copy(metadata, s.setup.Remote.Metadata)
	if s.interrupted || t.unspoken != "" {
		metadata["interrupted"] = true
	}
	if len(s.inbox.notes) > 0 {
		metadata["notes"] = s.inbox.notes
	}
	t.sent, t.unspoken, s.inbox.notes, s.interrupted = append(t.sent, words...), "", nil, false
	if len(words) == 0 {
		words = []string{nothingSaid}
	}
	t.send(strings.Join(words, " "), metadata)
	s.wait()
}

// wait keeps the caller company while the agent works. Until the agent has been
// heard nothing is said, so that a handoff to one that hangs can time out.
func (s *session) wait() {
	if s.reply != nil && s.reply.spoke {
		s.endReply()
	}
	if s.task.lastSaid == "" && s.setup.Remote.Metadata["handoff_id"] != nil && !s.heard {
		return
	}
	if left := s.phraseDelay - time.Since(s.quietSince); left > 0 {
		s.wakeIn(left)
		return
	}
	s.phraseDelay = laterPhraseDelay
	s.speak(utterance{text: phraseWait, phrase: true})
}

// conclude acts on the end of the task: its last words, and then the way back.
func (s *session) conclude() {
	t, end, back := s.task, s.task.ending, s.wayBack()
	switch {
	case end.err != nil && (t.lastSaid == "" && !s.heard || back == nil && t.failures > 1):
		t.broken = end.err
		s.step()
	case end.err != nil:
		s.post(llm.Problem{Err: end.err})
		end.err, t.unspoken = nil, ""
		s.speak(utterance{text: phraseFailed, phrase: true})
	case t.unspoken != "":
		s.speakUnspoken()
	case s.returnCall != "" && s.reply == nil: // the engine is at work on it
	case s.returnNotTaken && len(s.inbox.turns) == 0:
		t.ending, s.returnCall, s.returnNotTaken = nil, "", false
		s.speak(utterance{text: phraseRefused, phrase: true})
	default:
		s.startReply()
		if save := findTool(s.setup.Tools, saveTool); save != nil && len(end.data) > 0 {
			s.call(save, end.data)
		}
		if back == nil {
			t.ending = nil
			s.endReply()
			s.step()
			return
		}
		arguments := map[string]any{"summary": t.lastSaid}
		maps.Copy(arguments, end.data)
		s.returnCall, s.returnNotTaken, s.inbox.turns = s.call(back, arguments), false, nil
		s.endReply()
	}
}

// wayBack is the tool by which a finished task returns the caller, or nil.
func (s *session) wayBack() *llm.Tool { return findTool(s.setup.Tools, s.setup.Remote.ReturnTool) }

func findTool(tools []llm.Tool, name string) *llm.Tool {
	for i := range tools {
		if tools[i].Name == name {
			return &tools[i]
		}
	}
	return nil
}

// call calls a tool with those of the values that it takes.
func (s *session) call(tool *llm.Tool, values map[string]any) (callID string) {
	taken, _ := tool.Parameters["properties"].(map[string]any)
	arguments := map[string]any{}
	for name := range taken {
		if value := values[name]; value != nil {
			arguments[name] = value
		}
	}
	callID, s.reply.spoke = s.newID("remote_call_"), true
	s.post(llm.ToolStarted{CallID: callID, Name: tool.Name})
	s.post(llm.ToolCalled{CallID: callID, Arguments: template.Format(arguments)})
	return callID
}

func (s *session) startReply() {
	if s.owed = false; s.reply == nil {
		s.reply = &reply{}
		s.reply.ctx, s.reply.stop = context.WithCancel(s.ctx)
		s.post(llm.ReplyStarted{})
	}
}

// endReply marks a reply with nothing in it as cancelled: the agent may keep
// silent, and that is no failure of the model's.
func (s *session) endReply() {
	if s.reply != nil {
		s.closeReply(llm.ReplyDone{Cancelled: !s.reply.spoke})
	}
}

func (s *session) cancelReply() {
	if s.reply != nil {
		s.interrupted = s.interrupted || s.reply.speaking
		s.closeReply(llm.ReplyDone{Cancelled: true})
	}
}

func (s *session) closeReply(done llm.ReplyDone) {
	s.reply.stop()
	done.Usage = s.usage
	s.post(done)
	if s.lender.Traits().LateUsage {
		s.post(llm.Usage{}) // the voice's sessions are closed, so the engine need not wait
	}
	s.reply, s.usage = nil, llm.Usage{}
}

func (s *session) speakUnspoken() {
	t := s.task
	text := t.unspoken
	t.unspoken, t.lastSaid, t.sent = "", text, nil
	s.speak(utterance{text: text})
}

func (s *session) speak(u utterance) {
	s.startReply()
	r, id, setup := s.reply, s.newID("remote_"), s.setup
	r.speaking, s.heard, s.interrupted, s.cue = true, true, false, ""
	whileOpen := func(change func()) {
		s.task.update(func() {
			if r.ctx.Err() == nil {
				change()
			}
		})
	}
	go func() {
		usage, err := say(r.ctx, s.lender, setup, u, func(event llm.Event) {
			whileOpen(func() {
				switch event := event.(type) {
				case llm.Audio:
					s.post(llm.Audio{ItemID: id, Data: event.Data})
				case llm.Words:
					if event.Text != "" {
						s.post(llm.Words{ItemID: id, Text: event.Text})
					}
				}
			})
		})
		whileOpen(func() {
			addUsage(&s.usage, usage)
			r.speaking, r.spoke, s.quietSince = false, true, time.Now()
			if err == nil {
				return
			}
			s.task.sayAgain(u)
			if _, busy := errors.AsType[*llm.BusyError](err); busy {
				s.held = true // until the engine has waited, and asks again
				s.closeReply(llm.ReplyDone{Err: err})
			} else {
				s.post(llm.Lost{Err: err})
			}
		})
	}()
}

// sayAgain keeps words that a failed voice did not finish, for the next try.
func (t *task) sayAgain(u utterance) {
	if !u.phrase {
		t.unspoken = strings.TrimSpace(u.text + " " + t.unspoken)
	}
}
