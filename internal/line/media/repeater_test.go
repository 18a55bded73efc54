package media

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
)

type countingEncoder struct {
	encoder
	frames int
}

func (c *countingEncoder) encode(frame []byte) []byte {
	c.frames++
	return c.encoder.encode(frame)
}

func TestRepeatedPayloadsAreAsLargeAndSoundTheSame(t *testing.T) {
	const quiet = tone.Silence
	turn := []int{1, 1, 1, 1, 5, 5, 5, 5, 9, 9, 9, 9}
	script := slices.Concat(slices.Repeat(turn, 10), []int{7, 7, 1, 1, quiet, quiet, quiet, quiet}, turn, []int{quiet, quiet, quiet})

	live, repeating := NewSender(Opus, 0), NewSender(Opus, 0)
	counted := &countingEncoder{encoder: repeating.encoder}
	repeating.encoder = counted
	repeating.ExpectRepeats()
	first, second := Opus.NewDecoder(), Opus.NewDecoder()
	for i, id := range script {
		frame := tone.Frame(audio.PCM24, id)
		want, got := live.Packet(time.Time{}, frame).Payload, repeating.Packet(time.Time{}, frame).Payload
		if len(got) != len(want) {
			t.Fatalf("frame %d: %d bytes, want %d", i, len(got), len(want))
		}
		wanted, heard := audio.PCM24.Decode(nil, first.Decode(nil, want)), audio.PCM24.Decode(nil, second.Decode(nil, got))
		for at := range wanted {
			if off := math.Abs(float64(heard[at]) - float64(wanted[at])); off > 1500 {
				t.Fatalf("frame %d: a sample is off by %.0f", i, off)
			}
		}
	}
	if counted.frames > len(script)/4 {
		t.Errorf("encoded %d frames of %d", counted.frames, len(script))
	}
}
