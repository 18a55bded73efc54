package media

import (
	"bytes"
	"slices"
	"testing"
	"time"
)

// steps sends a frame at each time, in ms, and returns by how many frames each
// timestamp is ahead of the one before.
func steps(t *testing.T, frame []byte, times ...int) (steps []int) {
	t.Helper()
	s, start := NewSender(PCMU, 0), time.Now()
	last := s.Packet(start, frame).Header
	for _, at := range times {
		next := s.Packet(start.Add(time.Duration(at)*ms), frame).Header
		if next.SSRC != last.SSRC || next.SequenceNumber != last.SequenceNumber+1 {
			t.Fatalf("%v follows %v", next, last)
		}
		steps, last = append(steps, int(next.Timestamp-last.Timestamp)/160), next
	}
	return steps
}

func TestTimestampsFollowTheClock(t *testing.T) {
	sound := make([]byte, 160)
	for name, c := range map[string]struct {
		frame       []byte
		times, want []int
	}{
		"jitter":                 {nil, []int{31, 40, 79, 80, 101}, []int{1, 1, 1, 1, 1}},
		"late ticks catch up":    {nil, []int{20, 105, 105, 106, 106, 120}, []int{1, 1, 1, 1, 1, 1}},
		"missed in silence":      {nil, []int{20, 83, 100, 120, 140}, []int{1, 1, 3, 1, 1}},
		"missed, next one early": {nil, []int{20, 98, 100, 120, 140}, []int{1, 1, 1, 3, 1}},
		"missed in speech":       {sound, []int{20, 83, 100, 120, 140}, []int{1, 1, 1, 1, 1}},
		"long stall in speech":   {sound, []int{20, 1000, 1020, 1040}, []int{1, 1, 49, 1}},
		"first tick late":        {nil, []int{1, 21, 41, 61}, []int{1, 1, 1, 1}},
	} {
		if got := steps(t, c.frame, c.times...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got steps %v, want %v", name, got, c.want)
		}
	}
}

func TestG711PassesThrough(t *testing.T) {
	for codec, silence := range map[Codec]byte{PCMU: 0xFF, PCMA: 0xD5} {
		s, frame := NewSender(codec, 96), bytes.Repeat([]byte{0x7F, 3}, 80)
		if p := s.Packet(time.Now(), frame); !bytes.Equal(p.Payload, frame) || !p.Marker || p.PayloadType != 96 {
			t.Errorf("%v: the first packet is %v", codec, p)
		}
		if p := s.Packet(time.Now(), nil); !bytes.Equal(p.Payload, bytes.Repeat([]byte{silence}, 160)) || p.Marker {
			t.Errorf("%v: silence is %v", codec, p)
		}
	}
}
