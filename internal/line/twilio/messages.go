package twilio

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/coder/websocket"
)

// incoming is any message from Twilio.
type incoming struct {
	Event     string
	StreamSID string
	Start     start
	Media     struct {
		Track     string
		Timestamp json.Number // ms since the stream began, in a string
		Payload   []byte
	}
	Mark struct{ Name string }
	DTMF struct{ Digit string }
}

type start struct {
	StreamSID, CallSID string
	CustomParameters   map[string]string
	MediaFormat        mediaFormat
}

type mediaFormat struct {
	Encoding             string
	SampleRate, Channels int
}

// outgoing is any message to Twilio.
type outgoing struct {
	Event     string `json:"event"`
	StreamSID string `json:"streamSid"`
	Media     struct {
		Payload []byte `json:"payload"`
	} `json:"media,omitzero"`
	Mark struct {
		Name string `json:"name"`
	} `json:"mark,omitzero"`
}

// readStart reads the messages that come before the audio.
func readStart(ctx context.Context, socket *websocket.Conn) (start, error) {
	for {
		_, data, err := socket.Read(ctx)
		if err != nil {
			return start{}, fmt.Errorf("no start message came: %w", err)
		}
		var m incoming
		if err := json.Unmarshal(data, &m); err != nil {
			return start{}, fmt.Errorf("a message is not one of Twilio's: %w", err)
		}
		if m.Event != "start" {
			continue
		}
		s := m.Start
		if s.StreamSID = cmp.Or(s.StreamSID, m.StreamSID); s.StreamSID == "" {
			return start{}, errors.New("its start message has no streamSid")
		}
		if f := s.MediaFormat; f != (mediaFormat{"audio/x-mulaw", 8000, 1}) && f != (mediaFormat{}) {
			return start{}, fmt.Errorf("its audio is %.40q at %d Hz in %d channels, not mono audio/x-mulaw at 8000", f.Encoding, f.SampleRate, f.Channels)
		}
		return s, nil
	}
}
