package media

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/thesyncim/gopus"

	"github.com/callengine/callengine/audio"
)

const (
	opusRate    = 24000
	opusBitrate = 40000
	// opusFrame and opusLongest are in samples: 20 ms, and the format's 120 ms.
	opusFrame   = opusRate / 50
	opusLongest = 6 * opusFrame
	// opusTail is how many silent frames go through a codec after sound, to let
	// out what its overlap and filters still hold.
	opusTail = 2
)

var (
	// opusSilence is a 20 ms CELT frame with its silence flag set.
	opusSilence = []byte{0xF8, 0xFF, 0xFE}
	silentPCM24 [2 * opusFrame]byte
)

type opusEncoder struct {
	codec   *gopus.Encoder
	tail    int // silent frames still to encode
	samples [opusFrame]int16
	payload [opusBitrate / 8 / 50]byte
}

func newOpusEncoder() *opusEncoder {
	// Low delay at complexity 0 takes a fifth of the CPU of the VoIP mode. A fixed
	// bit rate saves a sixth of the rest, and packets do not show the shape of words.
	codec, err := gopus.NewEncoder(gopus.EncoderConfig{SampleRate: opusRate, Channels: 1, Application: gopus.ApplicationLowDelay})
	if err == nil {
		err = errors.Join(codec.SetBitrate(opusBitrate), codec.SetBitrateMode(gopus.BitrateModeCBR), codec.SetComplexity(0))
	}
	if err != nil {
		panic(err) // the settings are constants
	}
	// The far decoder also gets canned silence, and loses packets. A frame whose
	// energy was coded against the one before would then fade in, or blare.
	codec.SetPredictionDisabled(true)
	return &opusEncoder{codec: codec}
}

func isSilent(frame []byte) bool { return frame == nil || bytes.Equal(frame, silentPCM24[:]) }

func (e *opusEncoder) encode(frame []byte) []byte {
	switch {
	case !isSilent(frame):
		e.tail = opusTail
	case e.tail > 0:
		e.tail--
		frame = silentPCM24[:]
	default:
		return opusSilence
	}
	n, err := e.codec.EncodeInt16(audio.PCM24.Decode(e.samples[:0], frame), e.payload[:])
	if err != nil {
		return opusSilence // not a whole frame
	}
	return e.payload[:n]
}

type opusDecoder struct {
	codec   *gopus.Decoder
	tail    int // silent packets still to decode
	samples [opusLongest]float32
}

func newOpusDecoder() *opusDecoder {
	codec, err := gopus.NewDecoder(gopus.DecoderConfig{SampleRate: opusRate, Channels: 1, MaxPacketSamples: opusLongest, MaxPacketBytes: maxPayload})
	if err != nil {
		panic(err) // the settings are constants
	}
	return &opusDecoder{codec: codec}
}

func (d *opusDecoder) Decode(dst, payload []byte) []byte {
	switch {
	case len(payload) == 0:
		return dst // padding, which the codec would take for a loss
	case !bytes.Equal(payload, opusSilence):
		d.tail = opusTail
	case d.tail > 0:
		d.tail--
	default:
		return append(dst, silentPCM24[:]...)
	}
	n, err := d.codec.Decode(payload, d.samples[:])
	if err != nil {
		return dst
	}
	return appendPCM(dst, d.samples[:n])
}

// conceal recovers the sound from the copy that next may carry, and otherwise
// has the codec continue what it last decoded.
func (d *opusDecoder) conceal(dst []byte, size int, next []byte) []byte {
	if d.tail > 0 || next != nil {
		samples := d.samples[:size/2]
		if n, err := d.codec.DecodeWithFEC(next, samples, next != nil); err == nil && n == len(samples) {
			return appendPCM(dst, samples)
		}
	}
	return appendSilence(dst, audio.PCM24, size)
}

// appendPCM rounds and clips samples whose full scale is 1. The codec's own
// conversion would take a sixth of the time of decoding.
func appendPCM(dst []byte, samples []float32) []byte {
	const scale = -math.MinInt16
	dst = slices.Grow(dst, 2*len(samples))
	for _, s := range samples {
		rounded := int64(s*scale+(scale+0.5)) - scale // shifted, since a conversion cuts towards zero
		dst = binary.LittleEndian.AppendUint16(dst, uint16(min(max(rounded, math.MinInt16), math.MaxInt16)))
	}
	return dst
}
