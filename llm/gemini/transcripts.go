package gemini

import (
	"strings"
	"time"

	"github.com/callengine/callengine/llm"
)

const (
	// trailingText is how long a transcription is given to catch up with what
	// follows it, since Gemini promises no order between them.
	trailingText = 200 * time.Millisecond
	// A turn's text is waited for this long, and less once another turn needs its own.
	transcriptPatience = 3 * time.Second
	crowdedPatience    = 1200 * time.Millisecond

	maxTranscript = 64 << 10 // bytes; the rest is dropped
)

// heardTurn is a turn of the caller's whose text may yet grow.
type heardTurn struct {
	id        string // given at its end; none if it was cleared
	continues bool   // the turn before
	text      strings.Builder
	finished  bool      // by Gemini's word, which not every model gives
	followed  bool      // by a reply
	stoppedAt time.Time // zero while it is being spoken
	changedAt time.Time
}

// transcripts joins fragments, which name no turn, into the text of the oldest
// turn that is still open.
type transcripts struct {
	turns []*heardTurn
	last  string // the latest that was emitted
}

func (t *transcripts) start() { t.turns = append(t.turns, &heardTurn{}) }

func (t *transcripts) stop(id string, continues bool, now time.Time) {
	last := t.turns[len(t.turns)-1]
	last.id, last.continues, last.stoppedAt, last.changedAt = id, continues, now, now
}

func (t *transcripts) add(fragment transcription, now time.Time) {
	if len(t.turns) == 0 || fragment == (transcription{}) {
		return
	}
	oldest := t.turns[0]
	if oldest.text.Len() < maxTranscript {
		oldest.text.WriteString(fragment.Text)
	}
	oldest.finished, oldest.changedAt = fragment.Finished && !oldest.stoppedAt.IsZero(), now
}

func (t *transcripts) replyBegan() {
	for _, turn := range t.turns {
		turn.followed = true
	}
}

// flush emits the transcripts that are due, and returns when the next will be.
func (t *transcripts) flush(now time.Time, emit func(llm.Event)) time.Time {
	for ; len(t.turns) > 0 && !t.turns[0].stoppedAt.IsZero(); t.turns = t.turns[1:] {
		turn, crowded := t.turns[0], len(t.turns) > 1
		due := turn.stoppedAt.Add(transcriptPatience)
		switch {
		case turn.finished:
			due = now
		case turn.text.Len() > 0 && (turn.followed || crowded):
			due = turn.changedAt.Add(trailingText)
		case crowded:
			due = turn.stoppedAt.Add(crowdedPatience)
		}
		if now.Before(due) {
			return due
		}
		if turn.id == "" {
			continue
		}
		if !turn.continues {
			t.last = ""
		}
		t.last = strings.TrimSpace(t.last + " " + strings.TrimSpace(turn.text.String()))
		emit(llm.Transcript{ItemID: turn.id, Text: t.last})
	}
	return time.Time{}
}
