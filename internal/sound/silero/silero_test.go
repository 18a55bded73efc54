package silero

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/callengine/callengine/audio"
)

var lineFormats = []audio.Format{audio.PCMU, audio.PCMA, audio.PCM24}

func modelFile(t testing.TB) string {
	path := os.Getenv("CALLENGINE_VOICE_MODEL")
	if path == "" || path == "none" {
		t.Skip("CALLENGINE_VOICE_MODEL names no file")
	}
	return path
}

func load(t testing.TB) *Model {
	model, err := Load(modelFile(t))
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// kernels runs f with plain Go, and with assembly if this processor has any.
func kernels(f func(name string)) {
	had := vectors
	defer func() { vectors = had }()
	if had {
		f("vectors")
	}
	vectors = false
	f("plain")
}

// synthetic is the sound of testdata/reference.py, at 8 kHz.
var synthetic = sync.OnceValue(func() []int16 {
	samples := make([]int16, 8*8000)
	seed := uint32(1)
	for i := range samples {
		t := float64(i) / 8000
		pitch := 130 + 25*math.Cos(2*math.Pi*t)
		phase := 2*math.Pi*130*t + 25*math.Sin(2*math.Pi*t)
		formants := []float64{550 + 200*math.Sin(11*t), 1500 + 500*math.Sin(7*t), 2500}
		var vowel float64
		for k := 1.0; k < 25; k++ {
			var strength float64
			for _, formant := range formants {
				off := (k*pitch - formant) / 90
				strength += 1 / (1 + off*off)
			}
			vowel += strength * math.Sin(k*phase) / k
		}
		vowel *= math.Pow(math.Sin(3*math.Pi*t), 2)
		seed = seed*1664525 + 1013904223
		level := [][2]float64{{12000, 30}, {0, 2000}, {0, 0}, {4000, 300}}[i/16000]
		samples[i] = int16(math.Floor(level[0]*vowel + level[1]*(float64(seed)/(1<<31)-1) + 0.5))
	}
	return samples
})

func frames(format audio.Format, samples []int16) [][]byte {
	sound := audio.Convert(audio.PCMU, format, audio.PCMU.Encode(nil, samples))
	return slices.Collect(slices.Chunk(sound, format.FrameSize()))
}

// judgeAll runs the whole network on every chunk.
func judgeAll(m *Model, samples []int16) (probabilities []float32) {
	var (
		w     window
		heard gates
		s     state
	)
	for ; len(samples) >= chunk; samples = samples[chunk:] {
		copy(w[:], w[chunk:])
		for i, sample := range samples[:chunk] {
			w[overlap+i] = float32(sample) / 32768
		}
		m.encode(&heard, &w)
		probabilities = append(probabilities, m.step(&s, &heard))
	}
	return probabilities
}

func TestMatchesOnnxruntime(t *testing.T) {
	model := load(t)
	reference, err := os.ReadFile("testdata/reference.txt")
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Fields(string(reference))
	kernels(func(name string) {
		got := judgeAll(model, synthetic())
		if len(got) != len(want) || slices.Min(got) > 0.05 || slices.Max(got) < 0.95 {
			t.Fatalf("%s: %d figures from %v to %v; want %d, of both speech and noise", name, len(got), slices.Min(got), slices.Max(got), len(want))
		}
		var worst float64
		for i := range got {
			figure, err := strconv.ParseFloat(want[i], 32)
			if err != nil {
				t.Fatal(err)
			}
			worst = max(worst, math.Abs(float64(got[i])-figure))
		}
		t.Logf("%s: the largest difference is %.1e", name, worst)
		if !(worst < 1e-4) {
			t.Fail()
		}
	})
}

func TestVectorsMatchPlainGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, inputs := range []int{0, 1, 2, 65, 384} {
		rows, in := make([][block]float32, inputs), make([]float32, inputs)
		var got [block]float32
		// Small whole numbers add up exactly, however the processor rounds.
		for j := range got {
			got[j] = float32(random.IntN(100))
			for i := range rows {
				rows[i][j], in[i] = float32(random.IntN(100)-50), float32(random.IntN(5)-2)
			}
		}
		want := got
		accumulate(&got, rows, in)
		accumulatePlain(&want, rows, in)
		if got != want {
			t.Errorf("%d inputs: got %v, want %v", inputs, got, want)
		}
	}
}

// The sound has two seconds of digital silence, where a stream spares work.
func TestStreamGivesTheNetworksLatestFigure(t *testing.T) {
	model := load(t)
	for _, format := range lineFormats {
		sound := frames(format, synthetic())
		samples := format.Decode(nil, bytes.Join(sound, nil))
		if format == audio.PCM24 {
			samples = audio.PCMU.Decode(nil, audio.NewConverter(format, audio.PCMU).Convert(nil, bytes.Join(sound, nil)))
		}
		want := append([]float32{0}, judgeAll(model, samples)...)
		stream := model.Stream(format)
		for i, frame := range sound {
			if got, want := stream.Hear(frame), want[(i+1)*160/chunk]; got != want {
				t.Fatalf("%v, frame %d: got %v, want %v", format, i, got, want)
			}
		}
	}
}

func TestGainAmplifiesTheInput(t *testing.T) {
	model := load(t)
	sound := frames(audio.PCMU, synthetic()[6*8000:])
	louder := audio.PCMU.Decode(nil, bytes.Join(sound, nil))
	for i := range louder {
		louder[i] *= 2
	}
	want := append([]float32{0}, judgeAll(model, louder)...)
	stream := model.Stream(audio.PCMU)
	stream.SetGain(2)
	for i, frame := range sound {
		if got, want := stream.Hear(frame), want[(i+1)*160/chunk]; got != want {
			t.Fatalf("frame %d: got %v, want %v", i, got, want)
		}
	}
}

func TestHearAllocatesNothing(t *testing.T) {
	model := load(t)
	for _, format := range lineFormats {
		sound := frames(format, synthetic()[:1600])
		streams := []*Stream{model.Stream(format), model.Stream(format)}
		count := testing.AllocsPerRun(1, func() {
			for _, frame := range sound {
				streams[0].Hear(frame)
			}
			streams = streams[1:]
		})
		if count != 0 {
			t.Errorf("%v: %v allocations", format, count)
		}
	}
}

func wantRefusal(t *testing.T, content []byte, cause string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Load(path)
	if err == nil || !strings.Contains(err.Error(), path+": not the silero_vad.onnx") || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want the file's name and %q", err, cause)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	wantRefusal(t, nil, "no 8 kHz tensor")
	wantRefusal(t, []byte("<!DOCTYPE html><title>Not found</title>"), "not an ONNX file")
	wantRefusal(t, make([]byte, MaxFileSize+1), "larger than 16 MiB")
}

func TestDamagedFilesAreRefused(t *testing.T) {
	whole, err := os.ReadFile(modelFile(t))
	if err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, whole[:len(whole)/2], "cut short")
	wantRefusal(t, bytes.ReplaceAll(whole, []byte("weight_hh"), []byte("weight_xx")), "decoder.rnn.weight_hh of shape [512 128]")

	file, _ := readWeights(whole)
	copy(file.tensors["8k/decoder.rnn.bias_ih"].first(tensorRawData), "\xff\xff\xff\xff")
	wantRefusal(t, whole, "decoder.rnn.bias_ih is damaged")
}

// BenchmarkHear reports the share of a core that one call takes.
func BenchmarkHear(b *testing.B) {
	model := load(b)
	sounds := map[string][]int16{"sound": synthetic()[6*8000:], "silence": make([]int16, 8000)}
	kernels(func(kernel string) {
		for _, format := range []audio.Format{audio.PCMU, audio.PCM24} {
			for _, name := range []string{"sound", "silence"} {
				b.Run(kernel+"/"+format.String()+"/"+name, func(b *testing.B) {
					sound, stream := frames(format, sounds[name]), model.Stream(format)
					for i := 0; b.Loop(); i++ {
						stream.Hear(sound[i%len(sound)])
					}
					b.ReportMetric(100*b.Elapsed().Seconds()/float64(b.N)/audio.FrameDuration.Seconds(), "%core")
				})
			}
		}
	})
}
