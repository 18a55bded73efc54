package cascade

import (
	"bytes"
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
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
}

func newScribe() scribe { return scribe{slots: make(chan struct{}, transcriptionsAtOnce)} }

// transcription is the text of a caller's audio, once done is closed.
type transcription struct {
	before *transcription // the earlier part of a long turn
	text   string         // with that of before
	done   chan struct{}
	stop   context.CancelFunc
}

func (t *transcription) finished() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// transcribe loses the session if the server fails: the engine has kept the
// sound, and gives it to the next session, so the caller need not say it again.
func (s *session) transcribe(itemID string, sound []byte, before *transcription) *transcription {
	ctx, stop := context.WithCancel(s.ctx)
	t := &transcription{before: before, done: make(chan struct{}), stop: stop}
	format, language := s.setup.Format, s.setup.Language
	go func() {
		defer stop()
		text, err := s.model.stt.transcribe(ctx, s.scribe.slots, format, language, sound)
		if before != nil {
			<-before.done
			text = strings.TrimSpace(before.text + " " + text)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		defer close(t.done)
		switch t.text = text; {
		case ctx.Err() != nil:
			return
		case err == nil:
			s.scribe.refusals = 0
		case severityOf(err) == badRequest && s.scribe.refusals+1 < refusalLimit:
			s.scribe.refusals++
			s.post(llm.Problem{Err: err})
		default:
			s.lose(err)
		}
		s.post(llm.Transcript{ItemID: itemID, Text: t.text})
	}()
	return t
}

// soundLabel is what Whisper writes for a clip with no words, such as [BLANK_AUDIO].
var soundLabel = regexp.MustCompile(`^(\[[^\]]*\]|\([^)]*\))$`)

func (s *stage) transcribe(ctx context.Context, slots chan struct{}, format audio.Format, language string, sound []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, transcriptionTimeout)
	defer cancel()
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return "", s.explain(ctx.Err())
	}
	var file bytes.Buffer
	if err := audio.WriteWAV(&file, format, sound); err != nil {
		return "", s.explain(err)
	}
	language, _, _ = strings.Cut(strings.ToLower(language), "-") // the route takes no region
	response, err := s.CreateTranscription(ctx, openai.AudioRequest{
		Model: s.model, Reader: &file, FilePath: "turn.wav", Language: language, Format: openai.AudioResponseFormatJSON,
	})
	if err != nil {
		return "", s.explain(err)
	}
	return soundLabel.ReplaceAllString(strings.TrimSpace(response.Text), ""), nil
}
