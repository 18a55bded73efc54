package gemini

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/socket"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/sound/vad"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// selfDetecting ignores activity signals, and replies after so much quiet audio.
func selfDetecting(quiet time.Duration) http.HandlerFunc {
	return socketHandler(func(conn *websocket.Conn, r *http.Request) {
		send := func(messages ...string) {
			for _, message := range messages {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(message))
			}
		}
		conn.SetReadLimit(socket.MaxMessage)
		send(`{"setupComplete":{}}`)
		detector, size := vad.New(inputFormat, vad.Config{Hangover: quiet}), inputFormat.FrameSize()
		var sound []byte
		for {
			var m struct{ RealtimeInput struct{ Audio blob } }
			if _, data, err := conn.Read(r.Context()); err != nil || json.Unmarshal(data, &m) != nil {
				return
			}
			for sound = append(sound, m.RealtimeInput.Audio.Data...); len(sound) >= size; sound = sound[size:] {
				if detector.Hear(sound[:size]) == vad.Stopped {
					send(heardMessage, wordsMessage, soundMessage, generated, turnComplete)
				}
			}
		}
	})
}

func TestAServerThatFindsTurnsItself(t *testing.T) {
	for _, quiet := range []time.Duration{200, 500, 800, 1400} {
		synctest.Test(t, func(t *testing.T) {
			s := sessiontest.Open(t, modelOf(t, selfDetecting(quiet*time.Millisecond)))
			s.Prepare(plain)
			sessiontest.Await[llm.Ready](s)
			speak(s, 15, 4*time.Second)
			speak(s, 16, 4*time.Second)
			want := []llm.Transcript{{ItemID: "turn_1", Text: "Help."}, {ItemID: "turn_2", Text: "Help."}}
			heard, replies, words := sessiontest.All[llm.Transcript](s), sessiontest.All[llm.ReplyDone](s), sessiontest.All[llm.Words](s)
			if !slices.Equal(heard, want) || !slices.Equal(replies, make([]llm.ReplyDone, 2)) || len(words) != 2 {
				t.Errorf("with %d ms of quiet: heard %v, said %v, ended as %v", quiet, heard, words, replies)
			}
		})
	}
}

func TestAReplyDuringTheCallersTurn(t *testing.T) {
	for want, askedBefore := range map[string]bool{"reply: refund {} " + whole + " caller: ": false, "caller: ": true} {
		synctest.Test(t, func(t *testing.T) {
			r := newReplay(t)
			if askedBefore {
				r.respond(llm.Prompt{})
			}
			r.listen(tone.Make(audio.PCM24, 15, 200*time.Millisecond))
			r.takeAll(t, callMessage)
			r.spokenTurn()
			r.expect(t, want)
		})
	}
}
