package twiliotest

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
)

type object = map[string]any

// queued is a frame or a mark that waits for its turn.
type queued struct {
	frame []byte
	mark  string
	due   int
}

// Phone is Twilio's end of a stream. Its only clock is the calls to Write.
type Phone struct {
	account   Account
	socket    *websocket.Conn
	streamSID string
	done      chan struct{}
	err       error // set before done closes

	mu       sync.Mutex
	sequence int
	frames   int
	queue    []queued
}

func newPhone(a Account, socket *websocket.Conn, s Stream) *Phone {
	p := &Phone{account: a, socket: socket, streamSID: "MZ" + s.CallSID, done: make(chan struct{})}
	p.Raw(`{"event":"connected","protocol":"Call","version":"1.0.0"}`)
	p.send("start", object{
		"streamSid": p.streamSID, "callSid": s.CallSID, "tracks": []string{"inbound"}, "customParameters": s.Parameters,
		"mediaFormat": object{"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
	})
	go func() {
		defer close(p.done)
		for p.err == nil {
			p.err = p.receive()
		}
		_ = socket.CloseNow()
	}()
	return p
}

// Raw sends any text. A socket that fails shows in Err.
func (p *Phone) Raw(message string) {
	_ = p.socket.Write(context.Background(), websocket.MessageText, []byte(message))
}

func (p *Phone) send(event string, body object) {
	p.sequence++
	data, _ := json.Marshal(object{"event": event, "sequenceNumber": strconv.Itoa(p.sequence), "streamSid": p.streamSID, event: body})
	p.Raw(string(data))
}

func (p *Phone) receive() error {
	kind, data, err := p.socket.Read(context.Background())
	if err != nil {
		return err
	}
	var m struct {
		Event, StreamSID string
		Media            struct{ Payload []byte }
		Mark             struct{ Name string }
	}
	err = json.Unmarshal(data, &m)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil || kind != websocket.MessageText || m.StreamSID != p.streamSID:
	case m.Event == "media" && len(m.Media.Payload) == audio.PCMU.FrameSize(), m.Event == "mark" && m.Mark.Name != "":
		p.queue = append(p.queue, queued{m.Media.Payload, m.Mark.Name, p.frames + p.account.Lag})
		return nil
	case m.Event == "clear":
		for _, q := range p.queue {
			p.returnMark(q)
		}
		p.queue = nil
		return nil
	}
	return fmt.Errorf("not a message that Twilio takes: %.200s", data)
}

func (p *Phone) returnMark(q queued) {
	if q.mark != "" {
		p.send("mark", object{"name": q.mark})
	}
}

// Write sends one frame of the caller's, silence if nil, and plays one.
func (p *Phone) Write(frame []byte) {
	silence := tone.Frame(audio.PCMU, tone.Silence)
	if frame == nil {
		frame = silence
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frames++
	p.send("media", object{"track": "inbound", "chunk": strconv.Itoa(p.frames), "timestamp": strconv.Itoa(p.frames*20 - 15), "payload": frame})

	playing, played := silence, false
	for ; len(p.queue) > 0 && p.queue[0].due < p.frames && (!played || p.queue[0].mark != ""); p.queue = p.queue[1:] {
		if p.returnMark(p.queue[0]); p.queue[0].mark == "" {
			playing, played = p.queue[0].frame, true
		}
	}
	if p.account.Hear != nil {
		p.account.Hear(playing)
	}
}

// Queued counts the frames and marks that have come and not been played.
func (p *Phone) Queued() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.queue)
}

// Press keys in digits.
func (p *Phone) Press(keys string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range keys {
		p.send("dtmf", object{"track": "inbound_track", "digit": string(key)})
	}
	return nil
}

// HangUp says goodbye.
func (p *Phone) HangUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.send("stop", object{})
}

// Close drops the socket with no goodbye.
func (p *Phone) Close() {
	_ = p.socket.CloseNow()
	<-p.done
}

// Err is nil until the socket has ended.
func (p *Phone) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Ended reports whether the server has hung up in good order.
func (p *Phone) Ended() bool { return websocket.CloseStatus(p.Err()) == websocket.StatusNormalClosure }
