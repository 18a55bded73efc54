package cascade

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/compat"
	"github.com/callengine/callengine/llm"
)

const (
	transcriptionsAtOnce = 4
	transcriptionTimeout = time.Minute // the wait for its turn included
	// refusalLimit is how many clips in a row the server may refuse before the
	// fault is taken to be the server's.
	refusalLimit = 3
)

// scribe is what a session's transcriptions share.
type scribe struct {
	slots    chan struct{}
	refusals int
	reported map[int]bool // by HTTP status
}

func newScribe() scribe {
	return scribe{slots: make(chan struct{}, transcriptionsAtOnce), reported: map[int]bool{}}
}

// transcription is the text of a caller's audio. The session's lock guards it.
type transcription struct {
	before *transcription // the earlier part of a long turn
	sound  []byte         // nil once the text is known
	text   string

	ended   <-chan struct{} // with its latest request
	stop    context.CancelFunc
	busy    *llm.BusyError // if that was refused for now
	retryAt time.Time
}

// awaited returns a part whose text is not known yet, or nil.
func (t *transcription) awaited() *transcription {
	for t != nil && t.sound == nil {
		t = t.before
	}
	return t
}

func (t *transcription) whole() string {
	if t == nil {
		return ""
	}
	return strings.TrimSpace(t.before.whole() + " " + t.text)
}

func (s *session) transcribe(sound []byte, before *transcription) *transcription {
	t := &transcription{before: before, sound: append([]byte{}, sound...)}
	s.requestText(t)
	return t
}

func (s *session) requestText(t *transcription) {
	ctx, stop := context.WithCancel(s.ctx)
	t.ended, t.stop, t.busy = ctx.Done(), stop, nil
	format, language, sound := s.setup.Format, s.setup.Language, t.sound
	go func() {
		defer stop()
		text, err := transcribeClip(ctx, s.model.stt, s.scribe.slots, format, language, sound)
		s.locked(ctx, func() { s.takeText(t, text, err) })
	}()
}

// takeText keeps the sound for the next reply if the server is busy. If it has
// failed, the session is lost: the engine has kept the sound too, and gives it
// to the next, so the caller need not say it again.
func (s *session) takeText(t *transcription, text string, err error) {
	busy, isBusy := errors.AsType[*llm.BusyError](err)
	switch {
	case err == nil:
		t.text, t.sound, s.scribe.refusals = text, nil, 0
	case isBusy:
		t.busy, t.retryAt = busy, time.Now().Add(busy.Wait)
	case compat.SeverityOf(err) == compat.BadRequest && s.scribe.refusals+1 < refusalLimit:
		t.sound = nil
		s.scribe.refusals++
	default:
		s.post(llm.Lost{Err: err})
	}
	if cause := compat.StatusOf(err); err != nil && !s.scribe.reported[cause] {
		s.scribe.reported[cause] = true
		s.post(llm.Problem{Err: err})
	}
	s.postTranscripts()
}

func (s *session) postTranscripts() {
	for _, e := range s.talk.entries() {
		if e.heard != nil && !e.posted && e.heard.awaited() == nil {
			e.posted = true
			s.post(llm.Transcript{ItemID: e.id, Text: e.heard.whole()})
		}
	}
}

// retryTranscriptions asks again for those that were refused, once the server said to.
func (s *session) retryTranscriptions() {
	for _, e := range s.talk.entries() {
		for t := e.heard; t != nil; t = t.before {
			if t.busy != nil && !time.Now().Before(t.retryAt) {
				s.requestText(t)
			}
		}
	}
}

// soundLabel is what Whisper writes for a clip with no words, such as [BLANK_AUDIO].
var soundLabel = regexp.MustCompile(`^(\[[^\]]*\]|\([^)]*\))$`)

func transcribeClip(ctx context.Context, stt *compat.Server, slots chan struct{}, format audio.Format, language string, sound []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, transcriptionTimeout)
	defer cancel()
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return "", stt.Explain(ctx.Err())
	}
	var file bytes.Buffer
	if err := audio.WriteWAV(&file, format, sound); err != nil {
		return "", stt.Explain(err)
	}
	language, _, _ = strings.Cut(strings.ToLower(language), "-") // the route takes no region
	response, err := stt.Routes().CreateTranscription(ctx, openai.AudioRequest{
		Model: stt.Model, Reader: &file, FilePath: "turn.wav", Language: language, Format: openai.AudioResponseFormatJSON,
	})
	if err != nil {
		return "", stt.Explain(err)
	}
	return soundLabel.ReplaceAllString(strings.TrimSpace(response.Text), ""), nil
}
