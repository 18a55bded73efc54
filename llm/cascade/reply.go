package cascade

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/callengine/callengine/internal/model/compat"
	"github.com/callengine/callengine/llm"
)

// partsAhead is how far writing may run ahead of speaking before it waits.
const partsAhead = 64

// unspokenLength is that of a sentence in a text call. One with none would count as unheard.
const unspokenLength = time.Nanosecond

// reply is one being made. Its parts are reported in the order written, so that
// the engine knows of a farewell before the handoff that follows it.
type reply struct {
	session *session
	ctx     context.Context // ends when the reply does
	stop    context.CancelFunc
	setup   llm.Setup
	entry   *entry
	tools   []string // their names, also where it may call none
	usage   llm.Usage
	callIDs map[*draftCall]string
}

func (s *session) startReply(prompt llm.Prompt) {
	r := &reply{session: s, setup: s.setup, entry: &entry{id: s.newID("reply-"), role: llm.Agent}, callIDs: map[*draftCall]string{}}
	r.ctx, r.stop = context.WithCancel(s.ctx)
	for _, tool := range s.setup.Tools {
		r.tools = append(r.tools, tool.Name)
	}
	if prompt.NoTools {
		r.setup.Tools = nil // not every server heeds tool_choice
	}
	s.reply, s.lastReply = r, r.entry
	s.post(llm.ReplyStarted{})
	s.retryTranscriptions()
	go func() {
		done := r.run(prompt.Cue)
		s.locked(r.ctx, func() {
			if done.Err != nil && compat.SeverityOf(done.Err) >= compat.BadSession {
				s.post(llm.Lost{Err: done.Err})
			}
			s.endReply(done)
		})
	}()
}

func (s *session) cancelReply() {
	if s.reply != nil {
		s.endReply(llm.ReplyDone{Cancelled: true})
	}
}

func (s *session) endReply(done llm.ReplyDone) {
	s.reply.stop()
	done.Usage, s.reply = s.reply.usage, nil
	s.post(done)
}

func (r *reply) run(cue string) llm.ReplyDone {
	request, err := r.request(cue)
	if err != nil {
		return llm.ReplyDone{Err: err}
	}
	parts := make(chan part, partsAhead)
	d := &draft{splitter: splitter{sieve: sieve{tools: r.tools}}, yield: func(p part) {
		select {
		case parts <- p:
		case <-r.ctx.Done():
		}
	}}
	var writeErr error
	go func() {
		defer close(parts)
		var usage llm.Usage
		usage, writeErr = d.write(r.ctx, r.session.model.chat, request)
		r.count(usage)
	}()
	for p := range parts {
		switch {
		case p.sentence == "":
			r.session.locked(r.ctx, func() { r.reportCall(d, p) })
		case r.setup.TextOnly:
			r.session.locked(r.ctx, func() { r.reportWords(sentence{text: p.sentence, length: unspokenLength, whole: true}) })
		default:
			if err := r.speak(p.sentence); err != nil {
				return llm.ReplyDone{Err: err}
			}
		}
	}
	r.session.locked(r.ctx, func() {
		r.keepThought(d)
		r.entry.wroteCall = d.cutShort == writtenCall
	})
	return llm.ReplyDone{Err: writeErr, CutShort: d.cutShort, Silent: writeErr == nil && d.cutShort == "" && !d.spoke && len(d.calls) == 0}
}

// request waits until all the caller's turns have their text.
func (r *reply) request(cue string) (request compat.ChatRequest, err error) {
	s := r.session
	for {
		var awaited <-chan struct{}
		s.locked(r.ctx, func() {
			switch t := s.talk.untranscribed(); {
			case t == nil:
				request = compat.ChatRequest{Messages: s.talk.messages(r.setup.Instructions, cue), Tools: r.setup.Tools}
				s.talk.add(r.entry)
			case t.busy != nil:
				err = &llm.BusyError{Wait: max(0, time.Until(t.retryAt)), Err: t.busy.Err}
			default:
				awaited = t.ended
			}
		})
		if awaited == nil {
			return request, cmp.Or(err, r.ctx.Err())
		}
		select {
		case <-awaited:
		case <-r.ctx.Done():
		}
	}
}

// keepThought is for a draft that has been written to its end.
func (r *reply) keepThought(d *draft) {
	renamed := map[string]string{}
	for call, id := range r.callIDs {
		renamed[call.serverID] = id
	}
	r.entry.thought = d.thinking.Thought(renamed)
}

func (r *reply) reportCall(d *draft, p part) {
	s := r.session
	if call := p.started; call != nil {
		// Some servers repeat their IDs, and Mistral's templates take only nine letters and digits.
		s.lastID++
		r.callIDs[call] = fmt.Sprintf("call%05d", s.lastID)
		s.post(llm.ToolStarted{CallID: r.callIDs[call], Name: call.name})
		return
	}
	call := &toolCall{id: r.callIDs[p.finished], name: p.finished.name, arguments: string(p.finished.arguments), signature: p.finished.signature}
	if len(r.entry.calls) == 0 { // the reply may be cancelled before it ends, and the call run all the same
		r.keepThought(d)
	}
	r.entry.calls = append(r.entry.calls, call)
	s.post(llm.ToolCalled{CallID: call.id, Arguments: call.arguments})
}

// reportWords adds a sentence to the reply, and returns its place there.
func (r *reply) reportWords(next sentence) *sentence {
	e, words := r.entry, next.text
	if len(e.sentences) > 0 {
		words = " " + words
	}
	r.session.post(llm.Words{ItemID: e.id, Text: words})
	e.sentences = append(e.sentences, next)
	return &e.sentences[len(e.sentences)-1]
}

// speak reports a sentence's words only with its first sound, so that none are
// recorded that were never spoken.
func (r *reply) speak(text string) error {
	s, e := r.session, r.entry
	var spoken *sentence
	usage, err := s.model.voice.say(r.ctx, utterance{text, r.setup.Voice, r.setup.Format}, func(sound []byte) {
		s.locked(r.ctx, func() {
			if spoken == nil {
				spoken = r.reportWords(sentence{text: text})
			}
			spoken.length += r.setup.Format.Duration(len(sound))
			s.post(llm.Audio{ItemID: e.id, Data: sound})
		})
	})
	r.count(usage)
	if spoken == nil {
		return cmp.Or[error](err, &compat.Failure{Text: "tts: a sentence came back with no sound", Severity: compat.BadMoment})
	}
	s.locked(r.ctx, func() { spoken.whole = err == nil })
	return err
}

func (r *reply) count(more llm.Usage) {
	r.session.locked(r.ctx, func() {
		r.usage.InputTokens += more.InputTokens
		r.usage.OutputTokens += more.OutputTokens
		r.usage.CachedTokens += more.CachedTokens
		r.usage.InputAudioTokens += more.InputAudioTokens
		r.usage.OutputAudioTokens += more.OutputAudioTokens
	})
}
