package openai

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/internal/testkit/traffic"
	"github.com/callengine/callengine/llm"
)

var conformance = os.Getenv("CALLENGINE_CONFORMANCE")

func needConformance(t *testing.T) {
	if conformance == "" {
		t.Skip("CALLENGINE_CONFORMANCE does not name the folder of schemas and recordings")
	}
}

var clientSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return jsonschema.NewCompiler().Compile(filepath.Join(conformance, "openai", "client-event.schema.json"))
})

func validate(event []byte) error {
	schema, err := clientSchema()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(event))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

// checkSchema checks a connection's events, if there is a schema. The appends
// are all built alike, so the first speaks for the rest.
func checkSchema(t *testing.T, events []scripted.ClientEvent) {
	appended := false
	for _, event := range events {
		isAppend := event.Type == "input_audio_buffer.append"
		if conformance == "" || isAppend && appended {
			continue
		}
		appended = appended || isAppend
		if err := validate(event.JSON); err != nil {
			t.Errorf("%.300s: %v", event.JSON, err)
		}
	}
}

func TestEveryKindOfEventPassesTheSchema(t *testing.T) {
	needConformance(t)
	if validate([]byte(`{"type":"response.create","unknown":1}`)) == nil {
		t.Fatal("the schema takes anything")
	}
	bubble(t, "scripted", func(t *testing.T) {
		r := newRig(t, cold, scripted.Options{Profile: scripted.Standard,
			Script: always(scripted.Do(scripted.Call("refund", "{}"), scripted.Say("A long answer.", 9*time.Second)))})
		setup := setupOf(talk(12)...)
		setup.Voice, setup.Language, setup.Tools = "voice_custom1", "de", []llm.Tool{{Name: "refund"}}
		s := r.open(setup)
		setup.History = []llm.Item{{ID: "n", Role: llm.Note, Text: "Note."}, {ID: "a", Role: llm.Caller, Audio: tone.Make(audio.PCMU, 15, time.Second)}}
		s.Prepare(setup)
		s.Respond(llm.Prompt{Cue: "Open."})
		s.Answer(sessiontest.Await[llm.ToolCalled](s).CallID, "")
		s.Cut(sessiontest.Await[llm.Audio](s).ItemID, 40*time.Millisecond)
		s.Listen(tone.Frame(audio.PCMU, tone.Silence))
		s.Cancel()
		s.Respond(llm.Prompt{NoTools: true})
		time.Sleep(5 * time.Second)
		for _, kind := range []string{
			"session.update", "input_audio_buffer.append", "response.create", "response.cancel",
			"conversation.item.create", "conversation.item.delete", "conversation.item.truncate",
		} {
			if len(r.sent(kind)) == 0 { // the rig checks those that were
				t.Errorf("no %s was sent", kind)
			}
		}
	})
}

func TestKnownRecordingsGiveKnownEvents(t *testing.T) {
	needConformance(t)
	all := load(t, filepath.Join(conformance, "openai"))
	for name, check := range map[string]func(*testing.T, *sessiontest.Session){
		"spoken-turn": func(t *testing.T, s *sessiontest.Session) {
			started := sessiontest.Await[llm.SpeechStarted](s)
			transcripts := sessiontest.All[llm.Transcript](s)
			if len(transcripts) != 1 || transcripts[0].ItemID != started.ItemID || !strings.Contains(transcripts[0].Text, "Marcelo") {
				t.Errorf("transcripts %+v of %+v", transcripts, started)
			}
			want(t, "words", s.Said(), "Hello, Marcelo! Great to meet you. How can I help you today?")
			want(t, "end", sessiontest.Await[llm.ReplyDone](s), llm.ReplyDone{
				Usage: llm.Usage{InputTokens: 41, OutputTokens: 164, InputAudioTokens: 27, OutputAudioTokens: 136},
			})
		},
		"text-in-audio-out": func(t *testing.T, s *sessiontest.Session) {
			want(t, "events", fmt.Sprint(s.Kinds()), "[Connected Ready ReplyStarted Words Audio ReplyDone]")
			want(t, "words", s.Said(), "Hi there!")
			want(t, "first samples", fmt.Sprintf("%x", s.Sound()[:6]), "0200fdff0400")
		},
		"seeded-history": func(t *testing.T, s *sessiontest.Session) {
			want(t, "error of a reply in text", sessiontest.Await[llm.ReplyDone](s).Err, errNoSound)
			want(t, "events", fmt.Sprint(s.Kinds()), "[Connected Ready ReplyStarted ReplyDone]")
		},
		"tool-round": func(t *testing.T, s *sessiontest.Session) {
			want(t, "events", fmt.Sprint(s.Kinds()), "[Connected Ready ReplyStarted Preamble ToolStarted ToolCalled ReplyDone ReplyStarted ReplyDone]")
			want(t, "tool", sessiontest.Await[llm.ToolStarted](s), llm.ToolStarted{CallID: "call_qBWDkMS4urWSGbSx", Name: "get_weather"})
			want(t, "arguments", sessiontest.Await[llm.ToolCalled](s).Arguments, `{"city":"London"}`)
		},
		"azure-transcription-failed": func(t *testing.T, s *sessiontest.Session) {
			started := sessiontest.Await[llm.SpeechStarted](s)
			want(t, "start", started.At, 1556*time.Millisecond)
			want(t, "stop", sessiontest.Await[llm.SpeechStopped](s).At, 4224*time.Millisecond)
			want(t, "transcript", sessiontest.Await[llm.Transcript](s), llm.Transcript{ItemID: started.ItemID})
			wantError(t, sessiontest.Await[llm.Problem](s).Err, "DeploymentNotFound", false)
			want(t, "error of the reply", sessiontest.Await[llm.ReplyDone](s).Err, nil)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			s := replay(t, all[slices.IndexFunc(all, func(c traffic.Connection) bool { return c.Name == name })])
			check(t, s)
			want(t, "losses", len(sessiontest.All[llm.Lost](s)), 0)
		})
	}
}
