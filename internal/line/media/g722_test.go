package media

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/callengine/callengine/audio"
)

// The sums are those of Sippy's libg722 1.2.8, which passes the ITU's test vectors, for the same input.
func TestG722MatchesAnotherImplementation(t *testing.T) {
	// Saws and noise at every level from silence to full scale, and bytes of noise.
	var samples []int16
	var noise []byte
	for i, state := 0, uint32(1); i < 64000; i++ {
		state = state*1664525 + 1013904223
		sample := int16(i * (100 + i/4000*700))
		if i/2000%2 == 1 {
			sample = int16(state >> 16)
		}
		samples, noise = append(samples, sample>>(15-i/4000)), append(noise, byte(state>>24))
	}
	var payload []byte
	encoder := G722.newEncoder()
	for frame := range slices.Chunk(audio.PCM16.Encode(nil, samples), audio.PCM16.FrameSize()) {
		payload = append(payload, encoder.encode(frame)...)
	}
	for want, got := range map[string][]byte{
		"b4e4aa2ce1b4535a": payload,
		"cc26f168a664d629": G722.NewDecoder().Decode(nil, payload),
		"c3e055cf83f83b95": G722.NewDecoder().Decode(nil, noise),
	} {
		if sum := sha256.Sum256(got); fmt.Sprintf("%x", sum[:8]) != want {
			t.Errorf("got %x, want %s", sum[:8], want)
		}
	}
}
