package media

import (
	"time"

	"github.com/callengine/callengine/audio"
)

const (
	// cushion is how long even the latest packets should wait, against jitter.
	cushion = audio.FrameDuration
	// jitterMemory is how long a late packet keeps the delay that it caused.
	jitterMemory = 2 * time.Second
	// maxJitter is the most delay that is kept for that long.
	maxJitter = 200 * time.Millisecond
	// minPause keeps the short quiet inside and between words whole.
	minPause = 100 * time.Millisecond

	// A frame is quiet if its mean square is under quietPower (-47 dBFS) or, for
	// the sake of noisy lines, quietShare (-20 dB) of the recent peak.
	quietPower = 150 * 150
	quietShare = 0.01
	peakDecay  = 0.99 // a frame: 3 dB in 1.4 s
)

// backlog learns from how long packets wait how much delay is not needed.
type backlog struct {
	excess   time.Duration // delay to shed
	shortest time.Duration // wait since the last review
	reviewed time.Duration // when that was
}

func (b *backlog) observe(now, wait time.Duration) {
	b.shortest = min(b.shortest, wait)
	if now-b.reviewed >= jitterMemory {
		b.excess = b.shortest - cushion
		b.shortest, b.reviewed = wait, now
	}
	b.excess = max(min(b.excess, wait-cushion), wait-maxJitter)
}

// shed notes that a frame was skipped.
func (b *backlog) shed() {
	b.excess -= audio.FrameDuration
	b.shortest -= audio.FrameDuration
}

// pauseFinder finds the stretches where a frame can be skipped unnoticed.
type pauseFinder struct {
	format audio.Format
	peak   float64
	quiet  time.Duration
}

// inPause takes each frame in turn, and reports whether it is well into a pause.
func (p *pauseFinder) inPause(frame []byte) bool {
	var buffer [opusFrame]int16
	samples := p.format.Decode(buffer[:0], frame)
	var energy int64
	for _, s := range samples {
		energy += int64(s) * int64(s)
	}
	power := float64(energy) / float64(len(samples))
	p.peak = max(power, p.peak*peakDecay, quietPower/quietShare)
	p.quiet += audio.FrameDuration
	if power >= p.peak*quietShare {
		p.quiet = 0
	}
	return p.quiet > minPause
}
