package bench

import (
	"slices"
	"sync"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sim/tone"
)

const (
	frame = audio.FrameDuration
	// maxSounds bounds those of one turn. Later ones lengthen the last.
	maxSounds = 1000
	// leastWorking is more frames than a tone blurs at its ends.
	leastWorking = 5
)

// sound is frames of one tone that came on each other's heels. It lasts from
// the arrival of the first until the last has played.
type sound struct {
	tone       int
	start, end time.Time
	frames     int
}

// frameCount counts the frames that were due at a caller.
type frameCount struct {
	due, late, spoken int
	// Holes came on time, but with silence where an agent's speech should have gone on.
	holes int
}

func (c frameCount) plus(d frameCount) frameCount {
	return frameCount{c.due + d.due, c.late + d.late, c.spoken + d.spoken, c.holes + d.holes}
}

func (c frameCount) minus(d frameCount) frameCount {
	return frameCount{c.due - d.due, c.late - d.late, c.spoken - d.spoken, c.holes - d.holes}
}

// ear makes sense of the audio that one caller receives.
type ear struct {
	codec media.Codec

	mu      sync.Mutex
	sounds  []sound // since forget
	count   frameCount
	quiet   int       // punctual frames since the last sound
	other   sound     // the latest run of what is neither silence nor a speaker
	working time.Time // when the working sound was first heard, since forget
	// The newest frame's timestamp, and when it would have come had it been as
	// prompt as the promptest so far.
	timestamp uint32
	due       time.Time
}

func (e *ear) hear(at time.Time, header *rtp.Header, data []byte) {
	id := tone.Identify(e.codec.Format(), data)
	e.mu.Lock()
	defer e.mu.Unlock()
	punctual := e.time(at, header.Timestamp)
	e.noteWorking(at, id == tone.Unknown || id == workingTone)
	if id == tone.Silence || id == tone.Unknown || id == workingTone {
		if punctual {
			e.quiet++
		}
		return
	}
	n := len(e.sounds)
	goesOn := n > 0 && e.sounds[n-1].tone == id // each speaker has one piece to say in a turn
	if goesOn {
		e.count.holes += e.quiet
	}
	e.count.spoken++
	e.quiet = 0
	if n == maxSounds || goesOn && at.Sub(e.sounds[n-1].end) < frame/2 {
		e.sounds[n-1].end = at.Add(frame)
		e.sounds[n-1].frames++
	} else {
		e.sounds = append(e.sounds, sound{id, at, at.Add(frame), 1})
	}
}

func (e *ear) noteWorking(at time.Time, maybe bool) {
	if !maybe {
		e.other = sound{}
		return
	}
	if e.other.frames++; e.other.frames == 1 {
		e.other.start = at
	}
	if e.other.frames == leastWorking && e.working.IsZero() {
		e.working = e.other.start
	}
}

// workingSince is zero if no working sound has been heard.
func (e *ear) workingSince() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.working
}

// time counts a frame, and as late also those that its timestamp skips.
func (e *ear) time(at time.Time, timestamp uint32) (punctual bool) {
	step := frame
	if !e.due.IsZero() {
		step = time.Duration(int32(timestamp-e.timestamp)) * time.Second / time.Duration(e.codec.ClockRate())
	}
	if step <= 0 {
		return false // overtaken, and counted then
	}
	if e.due = e.due.Add(step); e.count.due == 0 || at.Before(e.due) {
		e.due = at
	}
	skipped := max(0, int(step/frame)-1)
	e.timestamp = timestamp
	e.count.due += 1 + skipped
	e.count.late += skipped
	if punctual = at.Sub(e.due) <= frame; !punctual {
		e.count.late++
	}
	return punctual
}

// frames counts up to now, so that a line that has gone dead is late.
func (e *ear) frames(now time.Time) frameCount {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.due.IsZero() {
		return frameCount{}
	}
	overdue := max(0, int(now.Sub(e.due)/frame)-1)
	return e.count.plus(frameCount{due: overdue, late: overdue})
}

func (e *ear) forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sounds, e.working = e.sounds[:0], time.Time{}
}

func (e *ear) heard() []sound {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.sounds)
}

// quietAfter is how long it has been quiet, and whether that tone came before.
func (e *ear) quietAfter(id int) (quiet time.Duration, heard bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !slices.ContainsFunc(e.sounds, func(s sound) bool { return s.tone == id }) {
		return 0, false
	}
	return time.Since(e.sounds[len(e.sounds)-1].end), true
}
