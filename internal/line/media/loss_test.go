package media

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/rtp"
	"github.com/thesyncim/gopus"

	"github.com/callengine/callengine/audio"
)

// vowel is a frame of a steady voice, whose period is no whole number of samples.
func vowel(format audio.Format, frame int) []int16 {
	samples := make([]int16, format.Rate()/50)
	for i := range samples {
		phase := 2 * math.Pi * 143 * float64(frame*len(samples)+i) / float64(format.Rate())
		samples[i] = int16(5000*math.Sin(phase) + 3000*math.Sin(3*phase+1) + 1500*math.Sin(5*phase))
	}
	return samples
}

// sing is a second of the vowel.
func sing(codec Codec, encode func(frame int, samples []int16) []byte) (flights []flight) {
	for i := range 50 {
		at := time.Duration(i) * 20 * ms
		header := rtp.Header{SSRC: 1, SequenceNumber: uint16(i - 7), Timestamp: codec.units(at)}
		flights = append(flights, flight{rtp.Packet{Header: header, Payload: bytes.Clone(encode(i, vowel(codec.Format(), i)))}, at + 5*ms})
	}
	return flights
}

func singPlainly(codec Codec) []flight {
	e := codec.newEncoder()
	return sing(codec, func(_ int, samples []int16) []byte { return e.encode(codec.Format().Encode(nil, samples)) })
}

func without(flights []flight, lost ...int) (left []flight) {
	for i, f := range flights {
		if !slices.Contains(lost, i) {
			left = append(left, f)
		}
	}
	return left
}

// heardFrames has the sound of packet i at i.
func heardFrames(codec Codec, flights []flight) [][]int16 {
	format := codec.Format()
	return slices.Collect(slices.Chunk(format.Decode(nil, play(NewReceiver(codec), flights)), format.Rate()/50))[2:]
}

// level is in dB.
func level(samples []int16) float64 { return distance(samples, make([]int16, len(samples))) }

func distance(a, b []int16) float64 {
	var sum float64
	for i := range a {
		sum += math.Pow(float64(a[i])-float64(b[i]), 2)
	}
	return 10 * math.Log10(sum/float64(len(a))+1)
}

const hiss = 20 // dB; A-law has no zero

func TestALostPacketSoundsLikeItself(t *testing.T) {
	for _, codec := range []Codec{PCMU, PCMA, Opus, G722} {
		flights := singPlainly(codec)
		whole, heard := heardFrames(codec, flights), heardFrames(codec, without(flights, 20))
		if off := distance(heard[20], whole[20]) - level(whole[20]); off > -10 {
			t.Errorf("%v: the error is at %.0f dB", codec, off)
		}
		if codec == Opus || codec == G722 { // whose decoders remember
			continue
		}
		// The next packet's first 10 ms may be blended.
		copy(heard[20], whole[20])
		copy(heard[21], whole[21][:80])
		if !slices.Equal(slices.Concat(heard[:50]...), slices.Concat(whole[:50]...)) {
			t.Errorf("%v: sound that came was changed", codec)
		}
	}
}

func TestConcealmentMakesNoClick(t *testing.T) {
	steepest := func(frames [][]int16) (step float64) {
		sound := slices.Concat(frames[1:49]...)
		for i := 1; i < len(sound); i++ {
			step = max(step, math.Abs(float64(sound[i])-float64(sound[i-1])))
		}
		return step
	}
	flights := singPlainly(PCMU)
	heard := heardFrames(PCMU, without(flights, 5, 10, 11, 16, 17, 18, 23, 25, 30, 31, 32, 33, 34, 35, 36, 37))
	if got, usual := steepest(heard), steepest(heardFrames(PCMU, flights)); got > 1.2*usual {
		t.Errorf("a step of %v, where the voice has %v", got, usual)
	}
}

func TestALongLossFadesToSilence(t *testing.T) {
	for codec, silentFrom := range map[Codec]int{PCMU: 23, G722: 23, Opus: 26} {
		heard := heardFrames(codec, without(singPlainly(codec), 5, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29))
		if first, third := level(heard[20]), level(heard[22]); first < level(heard[19])-3 || third >= first || third < hiss {
			t.Errorf("%v: %.0f dB, then %.0f", codec, first, third)
		}
		if got := level(slices.Concat(heard[silentFrom:29]...)); got > hiss {
			t.Errorf("%v: %.0f dB in the rest of the loss", codec, got)
		}
		if level(heard[31]) < level(heard[19])-3 {
			t.Errorf("%v: the voice did not come back", codec)
		}
	}
}

func TestWhatTheSenderLeftOutStaysSilent(t *testing.T) {
	for _, codec := range []Codec{PCMU, PCMA, Opus} {
		suppressed := slices.Delete(singPlainly(codec), 20, 30)
		for i := 20; i < len(suppressed); i++ {
			suppressed[i].SequenceNumber -= 10
		}
		// On a line that loses packets, only these tell a pause from a loss.
		replaced := singPlainly(codec)
		for i := 20; i < 30; i++ {
			replaced[i].PayloadType = notAudio
		}
		for name, flights := range map[string][]flight{"no packets": suppressed, "other packets": without(replaced, 5)} {
			if heard := heardFrames(codec, flights); level(slices.Concat(heard[20:30]...)) > hiss || level(heard[19]) < 60 {
				t.Errorf("%v, %s: sound was made up", codec, name)
			}
		}
	}
}

func TestOpusRecoversALostPacketFromTheNext(t *testing.T) {
	e, err := gopus.NewEncoder(gopus.EncoderConfig{SampleRate: opusRate, Channels: 1, Application: gopus.ApplicationVoIP})
	if err != nil {
		t.Fatal(err)
	}
	e.SetFEC(true)
	_, _ = e.SetPacketLoss(20), e.SetBitrate(32000)
	// The voice swells in the lost packet, which no guess could foresee.
	flights := sing(Opus, func(frame int, samples []int16) []byte {
		for i := range samples {
			if frame < 20 {
				samples[i] /= 8
			}
		}
		payload := make([]byte, maxPayload)
		n, err := e.EncodeInt16(samples, payload)
		if err != nil {
			t.Fatal(err)
		}
		return payload[:n]
	})
	whole, heard := heardFrames(Opus, flights), heardFrames(Opus, without(flights, 20))
	if got, want := level(heard[20]), level(whole[20]); math.Abs(got-want) > 4 || want < level(whole[19])+8 {
		t.Errorf("%.0f dB after %.0f, want %.0f", got, level(whole[19]), want)
	}
}

func TestLostPacketsAreCounted(t *testing.T) {
	flights := talk(4*time.Second, 20*ms, nil)
	flights[40].PayloadType = notAudio
	flights[50].at += 400 * ms
	for i := 100; i < len(flights); i++ {
		flights[i].SequenceNumber += 20000
		if i >= 150 {
			flights[i].SSRC, flights[i].SequenceNumber = 2, flights[i].SequenceNumber+30
		}
	}
	r := NewReceiver(PCMU)
	play(r, append(without(flights, 6, 7, 30, 120, 170), flights[20], flights[21]))
	if lost, _ := r.Quality(); lost != 5 {
		t.Errorf("%d were lost, want 5", lost)
	}
}

func TestJitterIsTheMeanChangeInDelay(t *testing.T) {
	for _, swing := range []time.Duration{0, 6 * ms} {
		synctest.Test(t, func(t *testing.T) {
			r, start := NewReceiver(PCMU), time.Now()
			for i, f := range talk(4*time.Second, 20*ms, nil) {
				time.Sleep(time.Until(start.Add(f.at + time.Duration(i%2)*swing)))
				if i > 190 {
					f.Timestamp += 1 << 30
				}
				r.Push(&f.Packet)
			}
			if _, jitter := r.Quality(); jitter.Round(100*time.Microsecond) != swing {
				t.Errorf("got %v, want %v", jitter, swing)
			}
		})
	}
}
