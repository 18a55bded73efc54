package calltest

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/tone"
)

// Line is a call.Leg with a test at its far end.
type Line struct {
	format  audio.Format
	signals chan call.Signal

	mu     sync.Mutex
	queue  [][]byte
	said   map[int]Sound // by utterance
	heard  []Sound
	filled []time.Time // the frames of the working sound
	closes int
}

// Sound is a stretch of one tone that the far end was played.
type Sound struct {
	Tone       int
	Start, End time.Time
}

// NewLine makes a line that has not connected yet.
func NewLine(format audio.Format) *Line {
	return &Line{format: format, signals: make(chan call.Signal, 64), said: map[int]Sound{}}
}

// Format implements call.Leg.
func (l *Line) Format() audio.Format { return l.format }

// Signals implements call.Leg.
func (l *Line) Signals() <-chan call.Signal { return l.signals }

// Read implements call.Leg.
func (l *Line) Read(frame []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		l.format.Silence(frame)
		return
	}
	copy(frame, l.queue[0])
	l.queue = l.queue[1:]
	for _, s := range stamps(l.format, frame) {
		id, now := int(s.utterance), time.Now()
		l.said[id] = Sound{Start: cmp.Or(l.said[id].Start, now.Add(-audio.FrameDuration)), End: now}
	}
}

// Write implements call.Leg.
func (l *Line) Write(frame []byte) {
	if frame == nil {
		return
	}
	id, now := tone.Identify(l.format, frame), time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isSoft(frame) {
		l.filled = append(l.filled, now)
	} else if last := len(l.heard) - 1; last >= 0 && l.heard[last].Tone == id && !l.heard[last].End.Before(now) {
		l.heard[last].End = now.Add(audio.FrameDuration)
	} else if id != tone.Silence {
		l.heard = append(l.heard, Sound{Tone: id, Start: now, End: now.Add(audio.FrameDuration)})
	}
}

// isSoft tells the working sound, whose notes are far softer than a tone and lower than any.
func (l *Line) isSoft(frame []byte) bool {
	samples, crossings := l.format.Decode(nil, frame), 0
	for i := 1; i < len(samples); i++ {
		if samples[i-1] < 0 && samples[i] >= 0 {
			crossings++
		}
	}
	peak := slices.Max(samples)
	return peak > 16 && peak < 2600 && crossings <= 9
}

// Filled is when the far end was played the working sound, a frame at a time.
func (l *Line) Filled() []time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.filled)
}

// Close implements call.Leg.
func (l *Line) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closes++
}

// Closes counts the calls of Close.
func (l *Line) Closes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closes
}

// Signal sends news from the far end.
func (l *Line) Signal(kind call.SignalKind) { l.signals <- call.Signal{Kind: kind} }

// CloseSignals closes the channel, as a careless line does.
func (l *Line) CloseSignals() { close(l.signals) }

// Press keys in digits.
func (l *Line) Press(digits string) {
	for _, digit := range []byte(digits) {
		l.signals <- call.Signal{Kind: call.Pressed, Digit: digit}
	}
}

// Play queues sound from the far end.
func (l *Line) Play(sound []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for size := l.format.FrameSize(); len(sound) >= size; sound = sound[size:] {
		l.queue = append(l.queue, sound[:size])
	}
}

// Speaking reports whether the far end has sound still to send.
func (l *Line) Speaking() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) > 0
}

// Heard is what the far end has been played.
func (l *Line) Heard() []Sound {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]Sound(nil), l.heard...)
}

// stamp numbers a frame of the caller's speech, in its first few samples.
type stamp struct{ utterance, frame uint16 }

const stampMark = "\x5a\xc3"

func (s stamp) write(frame []byte) {
	copy(frame, stampMark)
	binary.BigEndian.PutUint16(frame[2:], s.utterance)
	binary.BigEndian.PutUint16(frame[4:], s.frame)
}

func stamps(format audio.Format, sound []byte) []stamp {
	var found []stamp
	for size := format.FrameSize(); len(sound) >= size; sound = sound[size:] {
		if string(sound[:2]) == stampMark {
			found = append(found, stamp{binary.BigEndian.Uint16(sound[2:]), binary.BigEndian.Uint16(sound[4:])})
		}
	}
	return found
}
