package line

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/handoff"
)

// fastSpeech, in characters a second, bounds a guess at what has been said.
const fastSpeech = 18

// Speech is one spoken item on its way to the caller.
type Speech struct {
	itemID  string // empty for a stored clip
	Message *handoff.Message
	// Yields is the least force that stops it.
	Yields floor.Force
	words  strings.Builder
	format audio.Format
	cut    func(itemID string, heard time.Duration) // tells its session; nil for a clip

	chunks           [][]byte // not yet played; only read, since a clip's are shared
	received, played int      // bytes
	inFlight         int      // bytes played that the far end has yet to sound
	complete         bool     // no more sound will come
	written          bool     // it is read, and not heard
}

func (s *Speech) waiting() int { return s.received - s.played }

// Length is that of the sound so far.
func (s *Speech) Length() time.Duration { return s.format.Duration(s.received) }

// JustBegun reports whether its first frame is the last that was played.
func (s *Speech) JustBegun() bool { return s.played <= s.format.FrameSize() }

// Around estimates the words within so much of what is being played.
func (s *Speech) Around(behind, ahead time.Duration) string {
	from := ""
	if s.format.Duration(s.played) > behind {
		from = s.textUpTo(s.played - s.format.Size(behind))
	}
	return strings.TrimPrefix(s.textUpTo(min(s.played+s.format.Size(ahead), s.received)), from)
}

// AddWords adds to the text.
func (s *Speech) AddWords(text string) { s.words.WriteString(text) }

// AddSound adds to the sound, and keeps the slice.
func (s *Speech) AddSound(sound []byte) {
	s.chunks, s.received = append(s.chunks, sound), s.received+len(sound)
}

// MakeWritten turns it into a message of a text call. Its sound is one silent sample,
// so it keeps its place in the playout, goes out only once it is whole, and takes no time.
func (s *Speech) MakeWritten() {
	if !s.written {
		s.written = true
		s.AddSound(s.format.Encode(nil, []int16{0}))
	}
}

func (s *Speech) read(into []byte) int {
	n := 0
	for n < len(into) && len(s.chunks) > 0 {
		copied := copy(into[n:], s.chunks[0])
		n += copied
		if s.chunks[0] = s.chunks[0][copied:]; len(s.chunks[0]) == 0 {
			s.chunks[0], s.chunks = nil, s.chunks[1:]
		}
	}
	s.played += n
	return n
}

// textUpTo estimates the words that so many bytes of the sound say, since a
// transcript has no timings. It ends with the word being spoken.
func (s *Speech) textUpTo(size int) string {
	text := []rune(strings.TrimSpace(s.words.String()))
	if s.complete {
		text = []rune(s.Message.Text)
	}
	if s.written && size > 0 {
		return string(text)
	}
	end := len(text) * size / max(s.received, 1)
	if !s.complete {
		// The words run ahead of the sound, so the proportion says too much.
		end = min(end, int(s.format.Duration(size).Seconds()*fastSpeech))
	}
	if rest := slices.IndexFunc(text[end:], unicode.IsSpace); rest >= 0 {
		end += rest
	} else if slices.ContainsFunc(text, unicode.IsSpace) {
		end = len(text)
	}
	return string(text[:end])
}

// settle marks the message as final if all of it has been heard.
func (s *Speech) settle() {
	if s.complete && s.waiting() == 0 && s.inFlight == 0 {
		s.Message.Playing, s.Message.Unheard = false, s.played == 0
	}
}

// interrupt cuts the message to what has been heard, unless it is final.
func (s *Speech) interrupt() {
	m := s.Message
	if !m.Playing {
		return
	}
	s.played, s.inFlight = s.played-s.inFlight, 0
	m.Text = s.textUpTo(s.played)
	m.Interrupted, m.Unheard, m.Playing, m.Awaited = true, s.played == 0, false, false
	if s.cut != nil {
		s.cut(s.itemID, s.format.Duration(s.played))
	}
}
