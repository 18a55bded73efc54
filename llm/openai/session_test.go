package openai

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/socket"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

const callerTone = 15

func TestSetup(t *testing.T) {
	bubble(t, "reaches the server whole", func(t *testing.T) {
		r := newRig(t, cold, standard)
		s := r.open(llm.Setup{Voice: "cedar", Language: "pt-BR", Format: audio.PCMA, Tools: []llm.Tool{{Name: "refund"}}})
		sessiontest.Await[llm.Ready](s)
		c := r.used().Record().Config
		want(t, "config", fmt.Sprintf("%q %s %s %s %v %v %v", c.Instructions, c.Voice, c.Transcriber, c.Language, c.Input, c.Output, c.HasTool("refund")),
			`"" cedar gpt-transcribe pt pcma pcma true`)
	})
	bubble(t, "is sent again only if it changed, and never once live", func(t *testing.T) {
		r := newRig(t, cold, standard)
		setup := setupOf()
		s := r.open(setup)
		s.Prepare(setup)
		setup.Instructions = "Second."
		s.Prepare(setup)
		s.Respond(llm.Prompt{})
		setup.Instructions = "Third."
		s.Prepare(setup)
		sessiontest.Await[llm.ReplyDone](s)
		want(t, "updates", len(r.sent("session.update")), 2)
		want(t, "instructions", r.used().Record().Instructions, "Second.")
	})
	bubble(t, "is ready only at the last item of the latest", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{Profile: scripted.Field})
		start := time.Now()
		s := r.open(setupOf(talk(2)...))
		s.Prepare(setupOf(talk(5)...))
		sessiontest.Await[llm.Ready](s)
		want(t, "ready", time.Since(start), 2*scripted.Field.Latency+5*scripted.Field.PerItem)
	})
	bubble(t, "if refused, is never replied on", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{SetupFaults: faulty(scripted.Faults{RefuseUpdate: true})})
		s := r.opening(talk(1)...)
		wantError(t, sessiontest.Await[llm.Lost](s).Err, "refused the setup", false)
		want(t, "events", fmt.Sprint(s.Kinds()), "[Connected Lost]")
	})
	bubble(t, "must have a format and encodable tools", func(t *testing.T) {
		r := newRig(t, cold, standard)
		wantError(t, sessiontest.Await[llm.Lost](r.open(llm.Setup{})).Err, "audio format", true)
		setup := setupOf()
		setup.Tools = []llm.Tool{{Name: "f", Parameters: map[string]any{"x": func() {}}}}
		wantError(t, sessiontest.Await[llm.Lost](r.open(setup)).Err, "not JSON", true)
	})
}

func TestListen(t *testing.T) {
	bubble(t, "passes audio through, in pairs of frames unless the caller speaks", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{})
		s := r.open(setupOf())
		s.Play(audio.PCMU, tone.Silence, time.Second)
		want(t, "appends for 50 quiet frames", len(r.sent("input_audio_buffer.append")), 25)
		s.Play(audio.PCMU, callerTone, time.Second)
		want(t, "appends for 50 more of speech", len(r.sent("input_audio_buffer.append")), 25+49)
		played := slices.Concat(tone.Make(audio.PCMU, tone.Silence, time.Second), tone.Make(audio.PCMU, callerTone, time.Second))
		want(t, "the audio is unchanged", bytes.Equal(r.used().Record().Heard, played), true)
	})
	bubble(t, "sends a waiting frame ahead of any other event", func(t *testing.T) {
		r := newRig(t, 1, standard)
		s := r.open(setupOf())
		s.Listen(tone.Frame(audio.PCMU, tone.Silence))
		s.Respond(llm.Prompt{})
		sessiontest.Await[llm.ReplyStarted](s)
		want(t, "second event", r.used().Record().Events[1].Type, "input_audio_buffer.append")
	})
	bubble(t, "takes a minute of PCM before it has connected", func(t *testing.T) {
		r := newRig(t, cold, standard)
		s := r.open(llm.Setup{Format: audio.PCM24})
		s.Listen(make([]byte, audio.PCM24.Size(time.Minute)))
		time.Sleep(time.Second)
		want(t, "heard", audio.PCM24.Duration(len(r.used().Record().Heard)), time.Minute)
	})
	bubble(t, "gives up past its backlog", func(t *testing.T) {
		s := newRig(t, cold, standard).open(llm.Setup{Format: audio.PCM24})
		s.Listen(make([]byte, socket.MaxBacklog))
		wantError(t, sessiontest.Await[llm.Lost](s).Err, "16 MiB is waiting", false)
	})
	bubble(t, "converts an audio item, and reports its transcript by the engine's id", func(t *testing.T) {
		s := newRig(t, 1, standard).open(llm.Setup{Format: audio.PCM16, EngineTurns: true, History: []llm.Item{
			{ID: "m7", Role: llm.Caller, Audio: tone.Make(audio.PCM16, callerTone, time.Second)},
		}})
		want(t, "transcript", sessiontest.Await[llm.Transcript](s), llm.Transcript{ItemID: "m7", Text: "tone 15"})
	})
	bubble(t, "reports a failed transcription as no text", func(t *testing.T) {
		s := newRig(t, 1, scripted.Options{SetupFaults: faulty(scripted.Faults{TranscriptionFails: true})}).open(setupOf())
		s.Play(audio.PCMU, callerTone, time.Second)
		s.Play(audio.PCMU, tone.Silence, time.Second)
		id := sessiontest.Await[llm.SpeechStarted](s).ItemID
		want(t, "transcript", sessiontest.Await[llm.Transcript](s), llm.Transcript{ItemID: id})
		s.Play(audio.PCMU, callerTone, time.Second)
		s.Play(audio.PCMU, tone.Silence, time.Second)
		want(t, "problems", len(sessiontest.All[llm.Problem](s)), 1)
	})
}

func TestExpiry(t *testing.T) {
	for life, notice := range map[time.Duration]time.Duration{
		5 * time.Second:  2500 * time.Millisecond,
		10 * time.Minute: 8 * time.Minute,
	} {
		bubble(t, life.String(), func(t *testing.T) {
			r := newRig(t, cold, scripted.Options{ConnectFaults: faulty(scripted.Faults{ExpireAfter: life})})
			s := r.open(setupOf())
			time.Sleep(notice - time.Millisecond)
			want(t, "early notices", len(sessiontest.All[llm.Expiring](s)), 0)
			time.Sleep(2 * time.Millisecond)
			want(t, "notices", len(sessiontest.All[llm.Expiring](s)), 1)
			time.Sleep(life - notice)
			wantError(t, sessiontest.Await[llm.Lost](s).Err, "session_expired", false)
		})
	}
	bubble(t, "counts the time spent in the pool", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{ConnectFaults: faulty(scripted.Faults{ExpireAfter: 40 * time.Second})})
		time.Sleep(8 * time.Second)
		start := time.Now()
		sessiontest.Await[llm.Expiring](r.open(setupOf()))
		want(t, "notice", time.Since(start), 12*time.Second)
	})
	bubble(t, "is not believed if it has already passed", func(t *testing.T) {
		s := sessiontest.Open(t, modelOf(t, sending(`{"type":"session.updated","session":{"expires_at":1000}}`), Config{Warm: cold}))
		s.Prepare(setupOf())
		time.Sleep(time.Minute)
		want(t, "notices", len(sessiontest.All[llm.Expiring](s)), 0)
	})
}

func TestLiveness(t *testing.T) {
	for _, after := range []time.Duration{0, 700 * time.Millisecond, 1900 * time.Millisecond} {
		bubble(t, fmt.Sprint("silence after ", after, " is noticed"), func(t *testing.T) {
			r := newRig(t, 1, standard)
			s := r.open(setupOf())
			sessiontest.Await[llm.Ready](s)
			time.Sleep(after)
			r.used().GoDead()
			start := time.Now()
			wantError(t, sessiontest.Await[llm.Lost](s).Err, "stopped answering", false)
			if took := time.Since(start); took > socket.LivePing+socket.PongTimeout {
				t.Errorf("it took %v", took)
			}
		})
	}
	bubble(t, "a server that stops reading is noticed behind a stuck write", func(t *testing.T) {
		deaf := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				<-r.Context().Done()
				_ = conn.CloseNow()
			}
		})
		s := sessiontest.Open(t, modelOf(t, deaf, Config{Warm: cold}))
		s.Prepare(llm.Setup{Format: audio.PCM24})
		s.Listen(make([]byte, audio.PCM24.Size(2*time.Minute)))
		wantError(t, sessiontest.Await[llm.Lost](s).Err, "stopped answering", false)
	})
	bubble(t, "a slow engine is not a dead server", func(t *testing.T) {
		r := newRig(t, 1, standard)
		last := make(chan llm.Event, 1)
		s := r.Open(func(event llm.Event) {
			switch event.(type) {
			case llm.ReplyStarted:
				time.Sleep(time.Minute)
			case llm.ReplyDone, llm.Lost:
				last <- event
			}
		})
		defer s.Close()
		s.Prepare(setupOf())
		s.Respond(llm.Prompt{})
		if lost, ok := (<-last).(llm.Lost); ok {
			t.Error(lost.Err)
		}
	})
}

func TestMessageSize(t *testing.T) {
	bubble(t, "4 MB is read", func(t *testing.T) {
		reply := scripted.Do(scripted.Say("Hello.", time.Second))
		reply.Padding = 4 << 20
		s := newRig(t, 1, scripted.Options{Script: always(reply)}).opening()
		want(t, "error", sessiontest.Await[llm.ReplyDone](s).Err, nil)
	})
	bubble(t, "past the limit is refused", func(t *testing.T) {
		s := sessiontest.Open(t, modelOf(t, sending(strings.Repeat(" ", socket.MaxMessage+2)), Config{Warm: cold}))
		wantError(t, sessiontest.Await[llm.Lost](s).Err, "more than 32 MiB", false)
	})
}

func TestOverLoopback(t *testing.T) {
	server := scripted.New(scripted.Options{Key: testKey, Script: always(scripted.Do(scripted.Say("Hello.", time.Second)))})
	defer server.Close()
	listener := httptest.NewTLSServer(server)
	defer listener.Close()
	model := New(Config{URL: strings.Replace(listener.URL, "https", "wss", 1), APIKey: testKey, HTTPClient: listener.Client(), Warm: cold})
	defer model.Close()

	s := sessiontest.Open(t, model)
	s.Prepare(setupOf(talk(3)...))
	s.Respond(llm.Prompt{})
	want(t, "error", sessiontest.Await[llm.ReplyDone](s).Err, nil)
	want(t, "sound", audio.PCMU.Duration(len(s.Sound())), time.Second)
}
