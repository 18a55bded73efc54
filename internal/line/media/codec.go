// Package media turns RTP packets into a call's frames and back. It is what
// every line that speaks RTP has in common, and does no I/O.
package media

import (
	"fmt"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
)

// maxPayload is the most that an unfragmented packet can carry, in bytes.
const maxPayload = 1500

// Codec is an RTP audio encoding.
type Codec uint8

// The codecs. G.711 passes through untouched.
const (
	Opus Codec = iota
	PCMU
	PCMA
	G722 // on SIP only
)

var codecs = [...]struct {
	name        string
	format      audio.Format
	clockRate   uint32
	payloadType uint8
}{
	Opus: {"opus", audio.PCM24, 48000, 111},
	PCMU: {"pcmu", audio.PCMU, 8000, 0},
	PCMA: {"pcma", audio.PCMA, 8000, 8},
	G722: {"g722", audio.PCM16, 8000, 9}, // RFC 3551 keeps the wrong clock rate
}

// ParseCodec finds a codec that every line has by its name, in any letter case.
func ParseCodec(name string) (Codec, error) {
	for _, c := range []Codec{Opus, PCMU, PCMA} {
		if strings.EqualFold(name, c.String()) {
			return c, nil
		}
	}
	return 0, fmt.Errorf("unknown codec %q: use opus, pcmu or pcma", name)
}

func (c Codec) String() string { return codecs[c].name }

// Format is the format of the frames that go into the codec and come out of it.
func (c Codec) Format() audio.Format { return codecs[c].format }

// ClockRate is the number of RTP timestamp units in a second.
func (c Codec) ClockRate() uint32 { return codecs[c].clockRate }

// PayloadType is the number to offer the codec under. An answer repeats the
// offer's number instead.
func (c Codec) PayloadType() uint8 { return codecs[c].payloadType }

// units converts a duration to RTP timestamp units.
func (c Codec) units(d time.Duration) uint32 {
	return uint32(d.Microseconds() * int64(c.ClockRate()) / 1e6)
}

// between is the time from one RTP timestamp to another, across a wrap.
func (c Codec) between(from, to uint32) time.Duration {
	return time.Duration(int32(to-from)) * time.Second / time.Duration(c.ClockRate())
}

// Decoder decodes one stream.
type Decoder interface {
	// Decode appends a payload's audio to dst, or nothing if it is corrupt.
	Decode(dst, payload []byte) []byte
}

type concealingDecoder interface {
	Decoder
	// conceal appends size bytes of sound in place of what was lost. If that ends
	// the loss, next is the payload that follows, and otherwise nil.
	conceal(dst []byte, size int, next []byte) []byte
}

type encoder interface {
	// encode returns a frame's payload, which is valid until the next call or
	// until frame changes. A nil frame is silence.
	encode(frame []byte) []byte
}

// NewDecoder returns a decoder for packets that need no reordering or pacing.
// A line uses a [Receiver].
func (c Codec) NewDecoder() Decoder { return c.newDecoder() }

func (c Codec) newDecoder() concealingDecoder {
	switch c {
	case Opus:
		return newOpusDecoder()
	case G722:
		return &g722Decoder{g722State: newG722State(), pitchConcealer: newPitchConcealer(c.Format())}
	}
	return newPitchConcealer(c.Format())
}

func (c Codec) newEncoder() encoder {
	switch c {
	case Opus:
		return newOpusEncoder()
	case G722:
		return &g722Encoder{g722State: newG722State()}
	}
	silence := make([]byte, c.Format().FrameSize())
	c.Format().Silence(silence)
	return passthrough{silence}
}

type passthrough struct{ silence []byte }

func (p passthrough) encode(frame []byte) []byte {
	if frame == nil {
		return p.silence
	}
	return frame
}
