package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/pion/rtp"
	"github.com/pion/webrtc/v4"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/line/media"
)

// relay carries one call until the caller hangs up. The socket's reads and
// writes have no deadline, which would cost a timer each.
func relay(modelURL string, codec media.Codec, in *webrtc.TrackRemote, out *webrtc.TrackLocalStaticRTP) error {
	model, _, err := websocket.Dial(context.Background(), modelURL, nil)
	if err != nil {
		return err
	}
	defer func() { _ = model.CloseNow() }()
	send := func(event []byte) error { return model.Write(context.Background(), websocket.MessageText, event) }

	format := `{"type":"audio/pcmu"}`
	if codec == media.Opus {
		format = `{"type":"audio/pcm","rate":24000}`
	}
	setup := fmt.Appendf(nil, `{"type":"session.update","session":{"type":"realtime","instructions":%q,"audio":{"input":{"format":%s},"output":{"format":%[2]s}}}}`,
		bench.DeskInstructions, format)
	if err := errors.Join(send(setup), send([]byte(`{"type":"response.create"}`))); err != nil {
		return err
	}

	var speech playout
	ended := make(chan struct{})
	defer close(ended)
	go speech.fill(model)
	go speech.play(codec, out, ended)

	decoder, datagram := codec.NewDecoder(), make([]byte, 1500)
	var packet rtp.Packet
	var frame, event []byte
	for {
		n, _, err := in.Read(datagram)
		if err != nil || packet.Unmarshal(datagram[:n]) != nil {
			return nil
		}
		frame = decoder.Decode(frame[:0], packet.Payload)
		event = append(event[:0], `{"type":"input_audio_buffer.append","audio":"`...)
		event = append(base64.StdEncoding.AppendEncode(event, frame), `"}`...)
		if err := send(event); err != nil {
			return err
		}
	}
}

// playout is the model's speech that has yet to play: one reply at most, since
// the benchmark's callers hear each out.
type playout struct {
	mu      sync.Mutex
	waiting bytes.Buffer
}

func (p *playout) fill(model *websocket.Conn) {
	var message bytes.Buffer
	for {
		_, reader, err := model.Reader(context.Background())
		if err != nil {
			return
		}
		message.Reset()
		if _, err := message.ReadFrom(reader); err != nil {
			return
		}
		var event struct{ Delta []byte }
		if bytes.Contains(message.Bytes(), []byte(`"response.output_audio.delta"`)) && json.Unmarshal(message.Bytes(), &event) == nil {
			p.mu.Lock()
			p.waiting.Write(event.Delta)
			p.mu.Unlock()
		}
	}
}

func (p *playout) play(codec media.Codec, out *webrtc.TrackLocalStaticRTP, ended <-chan struct{}) {
	sender, frame := media.NewSender(codec, codec.PayloadType()), make([]byte, codec.Format().FrameSize())
	ticker := time.NewTicker(audio.FrameDuration)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			_ = out.WriteRTP(sender.Packet(now, p.next(frame))) // a lost packet
		case <-ended:
			return
		}
	}
}

// next is nil for silence.
func (p *playout) next(frame []byte) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.Len() < len(frame) {
		return nil
	}
	copy(frame, p.waiting.Next(len(frame)))
	return frame
}
