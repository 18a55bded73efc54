package media

import (
	"bytes"
	"hash/maphash"
)

// maxRepeats bounds the payloads that a repeater keeps.
const maxRepeats = 256

// repeater encodes each frame once for each frame that it follows. That is all
// that an Opus payload depends on, as prediction is off and the bit rate fixed.
type repeater struct {
	encoder encoder
	seed    maphash.Seed
	known   map[[2]uint64][]byte // by the hashes of the frame before and the frame
	last    uint64
	skipped []byte // the last frame, if the encoder has not had it
}

func newRepeater(e encoder) *repeater {
	return &repeater{encoder: e, seed: maphash.MakeSeed(), known: map[[2]uint64][]byte{}}
}

func (r *repeater) encode(frame []byte) []byte {
	pair := [2]uint64{r.last, maphash.Bytes(r.seed, frame)}
	r.last = pair[1]
	if payload := r.known[pair]; payload != nil {
		r.skipped = append(r.skipped[:0], frame...)
		return payload
	}
	if len(r.skipped) > 0 {
		r.encoder.encode(r.skipped) // frames overlap
		r.skipped = r.skipped[:0]
	}
	payload := r.encoder.encode(frame)
	// What silence becomes depends on how long it has lasted.
	if !isSilent(frame) && len(r.known) < maxRepeats {
		r.known[pair] = bytes.Clone(payload)
	}
	return payload
}
