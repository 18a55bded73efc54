package vad

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
)

const ms = time.Millisecond

type span struct{ start, end time.Duration }

// turns also checks, once the stream is over, that each turn's sound is its part of it.
func turns(t *testing.T, f audio.Format, config Config, stream []byte) (found []span) {
	t.Helper()
	d := New(f, config)
	var sounds [][]byte
	for frame := range slices.Chunk(stream, f.FrameSize()) {
		if d.Hear(frame) == Stopped {
			start, sound := d.Turn()
			found, sounds = append(found, span{start, d.Heard()}), append(sounds, sound)
		}
	}
	for i, turn := range found {
		if !bytes.Equal(sounds[i], stream[f.Size(turn.start):f.Size(turn.end)]) {
			t.Errorf("the sound of %v is not the stream's", turn)
		}
	}
	if d.Speaking() {
		t.Error("the last turn has not ended")
	}
	return found
}

// alternate makes quiet, sound, quiet and so on, of these lengths in milliseconds.
func alternate(f audio.Format, lengths ...time.Duration) (stream []byte) {
	for i, length := range lengths {
		stream = append(stream, tone.Make(f, i%2*tone.FirstFree, length*ms)...)
	}
	return stream
}

func TestTurns(t *testing.T) {
	for name, c := range map[string]struct {
		config  Config
		lengths []time.Duration
		want    []span
	}{
		"one turn":             {lengths: []time.Duration{2000, 1000, 1000}, want: []span{{1700 * ms, 3500 * ms}}},
		"from the first frame": {lengths: []time.Duration{0, 1000, 1000}, want: []span{{0, 1500 * ms}}},
		"clicks":               {lengths: []time.Duration{500, 40, 200, 40, 200, 60, 1000}},
		"a pause for breath":   {lengths: []time.Duration{1000, 500, 400, 500, 1000}, want: []span{{700 * ms, 2900 * ms}}},
		"turns never overlap":  {lengths: []time.Duration{1000, 500, 600, 500, 1000}, want: []span{{700 * ms, 2000 * ms}, {2000 * ms, 3100 * ms}}},
		"a long steady voice":  {lengths: []time.Duration{0, 30000, 1000}, want: []span{{0, 30500 * ms}}},
		"past the longest turn": {
			config: Config{MaxTurn: 2 * time.Second}, lengths: []time.Duration{0, 3000, 1000},
			want: []span{{0, 2000 * ms}, {2000 * ms, 3500 * ms}},
		},
	} {
		for _, f := range []audio.Format{audio.PCM24, audio.PCM16, audio.PCMU, audio.PCMA} {
			if got := turns(t, f, c.config, alternate(f, c.lengths...)); !slices.Equal(got, c.want) {
				t.Errorf("%s, %v: got %v, want %v", name, f, got, c.want)
			}
		}
	}
}

func TestLearnsTheNoiseOfALine(t *testing.T) {
	const f = audio.PCM16
	samples := f.Decode(nil, alternate(f, 20000, 1000, 2000))
	random := rand.New(rand.NewPCG(1, 2))
	for i := range samples {
		samples[i] += int16(600 * random.NormFloat64())
	}
	stream := f.Encode(nil, samples)
	f.Silence(stream[f.Size(15*time.Second):][:2*f.FrameSize()]) // lost packets

	got := turns(t, f, Config{}, stream)
	if len(got) != 2 || got[0].end > 4*time.Second || got[1] != (span{19700 * ms, 21500 * ms}) {
		t.Errorf("got %v, want the noise learnt within 4s and then only the speech", got)
	}
}

func TestIgnoresAConstantOffset(t *testing.T) {
	if got := turns(t, audio.PCM16, Config{}, audio.PCM16.Encode(nil, slices.Repeat([]int16{4000}, 32000))); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}
