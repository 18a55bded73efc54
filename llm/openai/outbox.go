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
	// followerBatch delays nothing, since a commit takes the rest with it.
	followerBatch = 100 * time.Millisecond
	// longestAppend keeps catching up within any server's message limit.
	longestAppend = 400 * time.Millisecond
	// shortestCommit is the least audio that the server makes an item of.
	shortestCommit = 100 * time.Millisecond
)

// outbox holds the messages that are yet to be written, a line each.
type outbox struct {
	lines  []byte
	lastID int
	err    error

	// While a request for a reply waits, so does all that was given after it.
	holding bool
	held    []byte

	wire        audio.Format
	converter   *audio.Converter // nil when the audio passes through
	audio       []byte           // not yet in a message
	batch       time.Duration    // of audio that is worth a message
	uncommitted int              // bytes of audio in messages since the last commit or clear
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

// send queues an event behind all the audio given so far, but ahead of what is held.
func (o *outbox) send(event clientEvent) { o.write(&o.lines, event) }

// sendLast is send for an event that adds to the end of the conversation.
func (o *outbox) sendLast(event clientEvent) { o.write(o.end(), event) }

func (o *outbox) end() *[]byte {
	if o.holding {
		return &o.held
	}
	return &o.lines
}

func (o *outbox) write(to *[]byte, event clientEvent) {
	o.flushAudio()
	line, err := encode(event)
	if err != nil {
		o.err = fmt.Errorf("encode %s: %w", event.Type, err)
		return
	}
	*to = append(*to, line...)
	o.checkBacklog()
}

func (o *outbox) hold() {
	o.flushAudio()
	o.holding = true
}

func (o *outbox) release() { o.lines, o.held, o.holding = append(o.lines, o.held...), nil, false }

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
	if len(o.audio) >= o.wire.Size(o.batch) {
		o.flushAudio()
	}
}

func (o *outbox) flushAudio() {
	if len(o.audio) == 0 {
		return
	}
	to := o.end()
	for chunk := range slices.Chunk(o.audio, o.wire.Size(longestAppend)) {
		*to = append(*to, `{"type":"input_audio_buffer.append","audio":"`...)
		*to = base64.StdEncoding.AppendEncode(*to, chunk)
		*to = append(*to, "\"}\n"...)
	}
	o.uncommitted += len(o.audio)
	o.audio = socket.Reuse(o.audio)
	o.checkBacklog()
}

// hasAudio reports whether the next commit would take audio that is already given.
func (o *outbox) hasAudio() bool { return o.uncommitted+len(o.audio) > 0 }

// commit makes an item of the audio given so far and of more, which is in the
// wire's format. What is too short for the server is filled up with silence.
func (o *outbox) commit(tag string, more []byte) {
	o.audio = append(o.audio, more...)
	if missing := o.wire.Size(shortestCommit) - o.uncommitted - len(o.audio); missing > 0 {
		filling := make([]byte, missing)
		o.wire.Silence(filling)
		o.audio = append(o.audio, filling...)
	}
	o.sendLast(clientEvent{Type: "input_audio_buffer.commit", EventID: o.newID(tag)})
	o.uncommitted = 0
}

func (o *outbox) clear() {
	if o.audio = o.audio[:0]; o.uncommitted > 0 {
		o.sendLast(clientEvent{Type: "input_audio_buffer.clear"})
		o.uncommitted = 0
	}
}

func (o *outbox) deleteItem(tag, id string) {
	o.send(clientEvent{Type: "conversation.item.delete", EventID: o.newID(tag), ItemID: id})
}

func (o *outbox) checkBacklog() {
	if len(o.lines)+len(o.held) > socket.MaxBacklog {
		o.lines, o.held, o.err = nil, nil, socket.ErrBacklog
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
