package e2e

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/internal/sim/scripted"
)

// setMicrophone decides what the microphone hears when it is next opened.
func (tab browserTab) setMicrophone(pcm []byte) {
	tab.t.Helper()
	var wav bytes.Buffer
	silence := make([]byte, audio.PCM24.Size(500*time.Millisecond))
	if err := cmp.Or(audio.WriteWAV(&wav, audio.PCM24, slices.Concat(silence, pcm, silence)), os.WriteFile(tab.microphone, wav.Bytes(), 0o600)); err != nil {
		tab.t.Fatal(err)
	}
}

// speak says a line now, by opening the microphone again on a new file. With the
// whole conversation in one file, a slow machine would talk over the agents.
func (tab browserTab) speak(line example.Line) {
	tab.t.Helper()
	tab.setMicrophone(line.Audio(audio.PCM24))
	evaluate[bool](tab, `(async () => {
		const [sender] = window.peer.getSenders();
		sender.track.stop();
		const microphone = await navigator.mediaDevices.getUserMedia({audio: true});
		await sender.replaceTrack(microphone.getAudioTracks()[0]);
		return true;
	})()`)
}

// record keeps the decoded sound that an audio element plays from now on. It
// also keeps the page's connection, for speak.
func (tab browserTab) record(element string) {
	tab.t.Helper()
	evaluate[bool](tab, fmt.Sprintf(`{
		window.RTCPeerConnection = class extends RTCPeerConnection {
			constructor(...settings) { super(...settings); window.peer = this; }
		};
		const speaker = %s;
		window.heard = {rate: 0, chunks: []};
		speaker.addEventListener("loadstart", async () => {
			const [track] = speaker.srcObject.getAudioTracks();
			for await (const data of new MediaStreamTrackProcessor({track, maxBufferSize: 1000}).readable) {
				const samples = new Float32Array(data.numberOfFrames);
				data.copyTo(samples, {planeIndex: 0, format: "f32-planar"});
				heard.rate = data.sampleRate;
				if (!speaker.paused && !speaker.muted) heard.chunks.push(Int16Array.from(samples, s => s * speaker.volume * 32767));
				data.close();
			}
		}, {once: true});
		true
	}`, element))
}

// recording returns what has been recorded, once the last words have cleared
// the browser's jitter buffer, at spectrumRate.
func (tab browserTab) recording() []int16 {
	tab.t.Helper()
	tab.waitFor(`heard.chunks.length > 50 && heard.chunks.slice(-50).every(chunk => chunk.every(s => Math.abs(s) < 500))`)
	pcm, err := base64.StdEncoding.DecodeString(evaluate[string](tab, `new Promise(resolve => {
		const reader = new FileReader();
		reader.onload = () => resolve(reader.result.split(",")[1]);
		reader.readAsDataURL(new Blob(heard.chunks));
	})`))
	if err != nil {
		tab.t.Fatal(err)
	}
	samples, step := audio.PCM24.Decode(nil, pcm), evaluate[int](tab, "heard.rate")/spectrumRate
	var reduced []int16
	for group := range slices.Chunk(samples, step) {
		sum := 0
		for _, sample := range group {
			sum += int(sample)
		}
		reduced = append(reduced, int16(sum/step))
	}
	return reduced
}

// agentClips asks the example's script for what each agent can say, by its words.
func agentClips() map[string][]int16 {
	clips := map[string][]int16{}
	for _, visit := range []scripted.Config{{Voice: "marin"}, {Voice: "cedar"}, {Voice: "marin", Instructions: `"Billing"`}, {Voice: "coral"}} {
		items := []scripted.Item{{Kind: scripted.Assistant}}
		for range 3 {
			speech := example.Script(scripted.Context{Config: visit, Items: items}).Parts[0]
			clips[speech.Text] = audio.PCMU.Decode(nil, speech.Audio(audio.PCMU))
			items = append(items, scripted.Item{Kind: scripted.User})
		}
	}
	return clips
}

// A spectrum is fine enough to show a voice's pitch and harmonics.
const (
	spectrumRate   = 8000
	spectrumWindow = 320 // samples
	spectrumHop    = 80  // samples
	spectrumBins   = 48  // from 100 Hz, 25 Hz apart
)

// Clips are found piece by piece, because a jitter buffer stretches, squeezes
// and fills in sound when the machine is busy.
const (
	pieceHops     = 20
	pieceLikeness = 0.9 // the cosine from which two pieces are the same sound
	shareToFind   = 0.4 // of a clip's pieces
)

// clipsIn names the clips that a recording holds, in the order that they were played.
func clipsIn(t *testing.T, recording []int16, clips map[string][]int16) []string {
	heard := spectrogram(recording)
	middles := map[string]int{}
	for name, clip := range clips {
		var places []int
		pieces := slices.Collect(slices.Chunk(spectrogram(clip), pieceHops*spectrumBins))
		for _, piece := range pieces {
			if place, likeness := bestMatch(heard, piece); likeness >= pieceLikeness {
				places = append(places, place)
			}
		}
		t.Logf("%2d of %2d pieces found: %s", len(places), len(pieces), name)
		if float64(len(places)) >= shareToFind*float64(len(pieces)) {
			slices.Sort(places)
			middles[name] = places[len(places)/2]
		}
	}
	return slices.SortedFunc(maps.Keys(middles), func(a, b string) int { return middles[a] - middles[b] })
}

// spectrogram returns spectrumBins magnitudes for each hop.
func spectrogram(samples []int16) []float64 {
	var magnitudes []float64
	var windowed [spectrumWindow]float64
	for ; len(samples) >= spectrumWindow; samples = samples[spectrumHop:] {
		for i := range windowed {
			windowed[i] = float64(samples[i]) * (1 - math.Cos(2*math.Pi*float64(i)/spectrumWindow))
		}
		for bin := range spectrumBins { // Goertzel's algorithm
			coefficient := 2 * math.Cos(2*math.Pi*float64(100+25*bin)/spectrumRate)
			var a, b float64
			for _, sample := range &windowed {
				a, b = sample+coefficient*a-b, a
			}
			magnitudes = append(magnitudes, math.Sqrt(max(0, a*a+b*b-coefficient*a*b)))
		}
	}
	return magnitudes
}

func bestMatch(heard, piece []float64) (place int, likeness float64) {
	pieceEnergy := dotProduct(piece, piece)
	for at := 0; at+len(piece) <= len(heard); at += spectrumBins {
		stretch := heard[at : at+len(piece)]
		if cosine := dotProduct(stretch, piece) / math.Sqrt(1+dotProduct(stretch, stretch)*pieceEnergy); cosine > likeness {
			place, likeness = at, cosine
		}
	}
	return place, likeness
}

// dotProduct touches nothing shared, and is too hot to run under the race detector.
//
//go:norace
func dotProduct(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}
