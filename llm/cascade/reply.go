package cascade

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/llm"
)

// partsAhead is how far writing may run ahead of speaking before it waits.
const partsAhead = 64

// reply is one being made. Its parts are reported in the order written, so that
// the engine knows of a farewell before the handoff that follows it.
type reply struct {
	session *session
	ctx     context.Context // ends when the reply does
	stop    context.CancelFunc
	setup   llm.Setup
	entry   *entry
	usage   llm.Usage
	callIDs map[*draftCall]string
}

func (s *session) startReply(prompt llm.Prompt) {
	r := &reply{session: s, setup: s.setup, entry: &entry{id: s.newID("reply-"), role: llm.Agent}, callIDs: map[*draftCall]string{}}
	r.ctx, r.stop = context.WithCancel(s.ctx)
	if prompt.NoTools {
		r.setup.Tools = nil // not every server heeds tool_choice
	}
	s.reply, s.lastReply = r, r.entry
	s.post(llm.ReplyStarted{})
	go func() {
		err := r.run(prompt.Cue)
		s.locked(r.ctx, func() {
			if err != nil && severityOf(err) >= badSession {
				s.lose(err)
			}
			s.endReply(llm.ReplyDone{Err: err})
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

func (r *reply) run(cue string) error {
	request, err := r.request(cue)
	if err != nil {
		return err
	}
	parts := make(chan part, partsAhead)
	var writeErr error
	go func() {
		defer close(parts)
		var usage llm.Usage
		usage, writeErr = r.session.model.chat.write(r.ctx, request, func(p part) {
			select {
			case parts <- p:
			case <-r.ctx.Done():
			}
		})
		r.count(usage)
	}()
	for p := range parts {
		if p.sentence == "" {
			r.session.locked(r.ctx, func() { r.reportCall(p) })
		} else if err := r.speak(p.sentence); err != nil {
			return err
		}
	}
	return writeErr
}

// request waits until all the caller's turns have their text.
func (r *reply) request(cue string) (request openai.ChatCompletionRequest, err error) {
	s := r.session
	for {
		var awaited *transcription
		s.locked(r.ctx, func() {
			if awaited = s.talk.untranscribed(); awaited == nil {
				request = s.model.chat.chatRequest(s.talk.messages(r.setup.Instructions, cue), r.setup.Tools)
				s.talk.add(r.entry)
			}
		})
		if awaited == nil {
			return request, r.ctx.Err()
		}
		select {
		case <-awaited.done:
		case <-r.ctx.Done():
		}
	}
}

func (r *reply) reportCall(p part) {
	s := r.session
	if call := p.started; call != nil {
		// Some servers repeat their IDs, and Mistral's templates take only nine letters and digits.
		s.lastID++
		r.callIDs[call] = fmt.Sprintf("call%05d", s.lastID)
		s.post(llm.ToolStarted{CallID: r.callIDs[call], Name: call.name})
		return
	}
	call := &toolCall{id: r.callIDs[p.finished], name: p.finished.name, arguments: string(p.finished.arguments)}
	r.entry.calls = append(r.entry.calls, call)
	s.post(llm.ToolCalled{CallID: call.id, Arguments: call.arguments})
}

// speak reports a sentence's words only with its first sound, so that none are
// recorded that were never spoken.
func (r *reply) speak(text string) error {
	s, e := r.session, r.entry
	var spoken *sentence
	usage, err := s.model.voice.say(r.ctx, utterance{text, r.setup.Voice, r.setup.Format}, func(sound []byte) {
		s.locked(r.ctx, func() {
			if spoken == nil {
				words := text
				if len(e.sentences) > 0 {
					words = " " + text
				}
				s.post(llm.Words{ItemID: e.id, Text: words})
				e.sentences = append(e.sentences, sentence{text: text})
				spoken = &e.sentences[len(e.sentences)-1]
			}
			spoken.length += r.setup.Format.Duration(len(sound))
			s.post(llm.Audio{ItemID: e.id, Data: sound})
		})
	})
	r.count(usage)
	if spoken == nil {
		return cmp.Or[error](err, failure{"tts: a sentence came back with no sound", badMoment})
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
