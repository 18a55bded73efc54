package media

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/thesyncim/gopus"

	"github.com/callengine/callengine/audio"
)

// hum is 400 Hz at an amplitude of 8000. Its frames start and end at zero.
func hum(f audio.Format, d time.Duration) []byte {
	samples := make([]int16, f.Rate()*int(d/ms)/1000)
	for i := range samples {
		samples[i] = int16(8000 * math.Sin(2*math.Pi*400*float64(i)/float64(f.Rate())))
	}
	return f.Encode(nil, samples)
}

func TestOpusHasNoClicksAroundCannedSilence(t *testing.T) {
	const lookahead = 60 // samples
	for pause := 1; pause <= 8; pause++ {
		encoder := newOpusEncoder()
		// The bare codec stands for a browser, which has no short cut for silence.
		browser, ours := newOpusDecoder().codec, newOpusDecoder()
		sent := make([]int16, lookahead)
		var browserHeard, weHeard []int16
		var canned int
		for i := range 3 * (5 + pause) {
			frame, samples := hum(audio.PCM24, 20*ms), make([]int16, opusFrame)
			if i%(5+pause) >= 5 {
				frame = nil
			}
			audio.PCM24.Decode(samples[:0], frame)
			sent = append(sent, samples...)
			payload := encoder.encode(frame)
			if bytes.Equal(payload, opusSilence) {
				canned++
			}
			if _, err := browser.DecodeInt16(payload, samples); err != nil {
				t.Fatal(err)
			}
			browserHeard = append(browserHeard, samples...)
			weHeard = audio.PCM24.Decode(weHeard, ours.Decode(nil, payload))
		}
		if want := 3 * max(0, pause-opusTail); canned != want {
			t.Errorf("pause of %d: %d canned packets, want %d", pause, canned, want)
		}
		for who, heard := range map[string][]int16{"a browser": browserHeard, "the engine": weHeard} {
			var worst float64
			for i := range heard {
				worst = max(worst, math.Abs(float64(heard[i])-float64(sent[i])))
			}
			if worst > 800 {
				t.Errorf("pause of %d: %s hears a sample that is off by %.0f", pause, who, worst)
			}
		}
	}
}

func TestOpusFromOtherEncoders(t *testing.T) {
	for _, packetTime := range []time.Duration{10 * ms, 20 * ms, 40 * ms, 60 * ms} {
		size := int(Opus.units(packetTime))
		encoder, err := gopus.NewEncoder(gopus.EncoderConfig{SampleRate: 48000, Channels: 2, Application: gopus.ApplicationVoIP})
		if err != nil || encoder.SetFrameSize(size) != nil {
			t.Fatal("cannot set up the encoder: ", err)
		}
		stereo := make([]int16, 2*size)
		for i := range stereo {
			stereo[i] = int16(8000 * math.Sin(2*math.Pi*400*float64(i/2)/48000))
		}
		flights := talk(240*ms, packetTime, nil)
		for i := range flights {
			flights[i].Timestamp = uint32(i * size)
			if flights[i].Payload, err = encoder.EncodeInt16Slice(stereo); err != nil {
				t.Fatal(err)
			}
		}
		var shape []byte
		for frame := range slices.Chunk(hear(Opus, flights), 2*opusFrame) {
			shape = append(shape, map[bool]byte{true: '#', false: ' '}[audio.PCM24.Loud(frame)])
		}
		if got := bytes.TrimSpace(shape); string(got) != "############" {
			t.Errorf("%v packets: heard %q, want 12 frames of sound", packetTime, got)
		}
	}
}

// loop returns a function that sends one frame and receives one.
func loop(codec Codec, frame []byte) func() {
	s, r, now := NewSender(codec, 0), NewReceiver(codec), time.Now()
	out := make([]byte, codec.Format().FrameSize())
	return func() {
		now = now.Add(audio.FrameDuration)
		r.Push(s.Packet(now, frame))
		r.Read(out)
	}
}

func TestFramesDoNotAllocate(t *testing.T) {
	for _, codec := range []Codec{Opus, PCMU} {
		for _, frame := range [][]byte{nil, hum(codec.Format(), 20*ms)} {
			step := loop(codec, frame)
			for range 10 {
				step()
			}
			if n := testing.AllocsPerRun(20, step); n > 0 {
				t.Errorf("%v: %v allocations for a frame of %d bytes", codec, n, len(frame))
			}
		}
	}
}

func BenchmarkFrameBothWays(b *testing.B) {
	for _, codec := range []Codec{Opus, PCMU} {
		for name, frame := range map[string][]byte{"silence": nil, "sound": hum(codec.Format(), 20*ms)} {
			b.Run(codec.String()+"/"+name, func(b *testing.B) {
				for step := loop(codec, frame); b.Loop(); {
					step()
				}
			})
		}
	}
}

func TestOpusThatOvershootsIsClippedAndNotWrapped(t *testing.T) {
	square := make([]int16, opusFrame)
	for i := range square {
		square[i] = []int16{math.MaxInt16, math.MinInt16}[i/30%2]
	}
	encoder, ours, bare := newOpusEncoder(), newOpusDecoder(), newOpusDecoder().codec
	exact, overshoots := make([]float32, opusFrame), 0
	for range 5 {
		payload := encoder.encode(audio.PCM24.Encode(nil, square))
		if _, err := bare.Decode(payload, exact); err != nil {
			t.Fatal(err)
		}
		for i, got := range audio.PCM24.Decode(nil, ours.Decode(nil, payload)) {
			want := float64(exact[i]) * 32768
			if math.Abs(want) > 32768 {
				overshoots++
			}
			if want = min(max(want, math.MinInt16), math.MaxInt16); math.Abs(float64(got)-want) > 0.51 {
				t.Fatalf("got %d, want %.1f", got, want)
			}
		}
	}
	if overshoots == 0 {
		t.Error("no sample overshot")
	}
}
