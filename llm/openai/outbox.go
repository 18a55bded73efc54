package openai

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/socket"
)

const (
	// quietBatch halves the writes of a caller who is not speaking.
	quietBatch = 2 * audio.FrameDuration
	// longestAppend keeps catching up within any server's message limit.
	longestAppend = 400 * time.Millisecond
)

// outbox holds the messages that are yet to be written, a line each.
type outbox struct {
	lines  []byte
	lastID int
	err    error

	wire      audio.Format
	converter *audio.Converter // nil when the audio passes through
	audio     []byte           // not yet in a message
	inTurn    bool             // the server is waiting for the caller to finish
}

func (o *outbox) setFormat(format audio.Format) {
	o.wire, o.converter = wireFormat(format), nil
	if o.wire != format {
		o.converter = audio.NewConverter(format, o.wire)
	}
}

// newID returns an item or event id that the session has not used.
func (o *outbox) newID(tag string) string {
	o.lastID++
	return tag + strconv.Itoa(o.lastID)
}

// send queues an event behind all the audio given so far.
func (o *outbox) send(event clientEvent) {
	o.flushAudio()
	line, err := encode(event)
	if err != nil {
		o.err = fmt.Errorf("encode %s: %w", event.Type, err)
		return
	}
	o.lines = append(o.lines, line...)
	o.checkBacklog()
}

func (o *outbox) sendAudio(frames []byte) {
	if len(o.lines)+base64.StdEncoding.EncodedLen(len(frames)) > socket.MaxBacklog {
		o.err = socket.ErrBacklog // without the work of encoding it
		return
	}
	if o.converter != nil {
		o.audio = o.converter.Convert(o.audio, frames)
	} else {
		o.audio = append(o.audio, frames...)
	}
	if o.inTurn || len(o.audio) >= o.wire.Size(quietBatch) {
		o.flushAudio()
	}
}

func (o *outbox) flushAudio() {
	if len(o.audio) == 0 {
		return
	}
	for chunk := range slices.Chunk(o.audio, o.wire.Size(longestAppend)) {
		o.lines = append(o.lines, `{"type":"input_audio_buffer.append","audio":"`...)
		o.lines = base64.StdEncoding.AppendEncode(o.lines, chunk)
		o.lines = append(o.lines, "\"}\n"...)
	}
	o.audio = socket.Reuse(o.audio)
	o.checkBacklog()
}

func (o *outbox) checkBacklog() {
	if len(o.lines) > socket.MaxBacklog {
		o.lines, o.err = nil, socket.ErrBacklog
	}
}

// flushTo hands the queued lines to send. After a failure it hands over none:
// what follows a lost message must not be sent.
func (o *outbox) flushTo(send func(lines []byte)) {
	if o.err == nil && len(o.lines) > 0 {
		send(o.lines)
		o.lines = socket.Reuse(o.lines)
	}
}
