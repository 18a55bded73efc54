package tone_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/thesyncim/gopus"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
)

const ms = time.Millisecond

var formats = []audio.Format{audio.PCM24, audio.PCM16, audio.PCMU, audio.PCMA}

func TestEveryToneSurvivesEveryConversion(t *testing.T) {
	for id := tone.Silence; id <= tone.Max; id++ {
		for _, from := range formats {
			for _, to := range formats {
				sound := audio.NewConverter(from, to).Convert(nil, tone.Make(from, id, 60*ms))
				if got := tone.Runs(to, sound); !slices.Equal(got, []tone.Run{{ID: id, Length: 60 * ms}}) {
					t.Errorf("tone %d from %v to %v: %v", id, from, to, got)
				}
			}
		}
	}
}

func TestEveryToneSurvivesOpus(t *testing.T) {
	const f = audio.PCM24
	for _, application := range []gopus.Application{gopus.ApplicationLowDelay, gopus.ApplicationVoIP} {
		encoder, err := gopus.NewEncoder(gopus.EncoderConfig{SampleRate: f.Rate(), Channels: 1, Application: application})
		check(t, err)
		check(t, encoder.SetBitrate(32000))
		check(t, encoder.SetFrameSize(480))
		decoder, err := gopus.NewDecoder(gopus.DefaultDecoderConfig(f.Rate(), 1))
		check(t, err)
		packet, samples := make([]byte, 1500), make([]int16, 480)
		for id := 1; id <= tone.Max; id++ {
			for frame := range 4 {
				size, err := encoder.EncodeInt16(f.Decode(nil, tone.Frame(f, id)), packet)
				check(t, err)
				_, err = decoder.DecodeInt16(packet[:size], samples)
				check(t, err)
				// The codec's delay puts the change inside the first frame.
				if got := tone.Identify(f, f.Encode(nil, samples)); got != id && (frame > 0 || got != id-1 && got != tone.Unknown) {
					t.Errorf("application %v: frame %d of tone %d is %d", application, frame, id, got)
				}
			}
		}
	}
}

func TestNoiseAndTwoVoicesAtOnceAreUnknown(t *testing.T) {
	const f = audio.PCMU
	random := rand.New(rand.NewPCG(1, 2))
	first, second := f.Decode(nil, tone.Frame(f, 9)), f.Decode(nil, tone.Frame(f, 10))
	var noise, both, noisy []int16
	for i := range first {
		hiss := int16(random.IntN(8000) - 4000)
		noise, both, noisy = append(noise, hiss), append(both, first[i]+second[i]), append(noisy, first[i]+hiss)
	}
	var got []int
	for _, samples := range [][]int16{noise, both, noisy} {
		got = append(got, tone.Identify(f, f.Encode(nil, samples)))
	}
	if want := []int{tone.Unknown, tone.Unknown, 9}; !slices.Equal(got, want) {
		t.Errorf("noise, two tones and a noisy tone: got %v, want %v", got, want)
	}
}

func TestVoicesKeepOffTheFreeTones(t *testing.T) {
	seen := map[int]bool{}
	for _, voice := range []string{"alloy", "ash", "ballad", "coral", "echo", "sage", "shimmer", "verse", "marin", "cedar", "Puck"} {
		id := tone.ForVoice(voice)
		if seen[id] || id < 1 || id >= tone.FirstFree {
			t.Errorf("%s has tone %d", voice, id)
		}
		seen[id] = true
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
