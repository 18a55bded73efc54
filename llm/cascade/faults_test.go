package cascade

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

func answering(route string, status int, contentType, body string) map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{route: func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}}
}

// streaming answers a chat with these choices, one to a chunk.
func streaming(choices ...string) map[string]http.HandlerFunc {
	return answering(chatRoute, 200, "text/event-stream", `data: {"choices":[`+strings.Join(choices, "]}\n\ndata: {\"choices\":[")+"]}\n\n")
}

func TestFailures(t *testing.T) {
	const reply, session, permanent = "reply", "session", "permanent"
	for name, c := range map[string]struct {
		faults       map[string]http.HandlerFunc
		spoilt, says string
	}{
		"a URL without /v1":        {answering(chatRoute, 404, "text/plain", "404 page not found"), permanent, "llm: check the model"},
		"a redirect":               {answering(chatRoute, 307, "", ""), permanent, "307"},
		"a busy server":            {answering(chatRoute, 429, "", `{"error":{"message":"slow down, `+testKey+`"}}`), reply, "slow down, [key]"},
		"a proxy's long page":      {answering(chatRoute, 502, "text/html", strings.Repeat("<p>\n", 9999)), reply, "502"},
		"an error mid-stream":      {answering(chatRoute, 200, "", "data: {\"error\":{\"message\":\"out of memory\"}}\n\n"), reply, "out of memory"},
		"endless arguments":        {streaming(slices.Repeat([]string{`{"delta":{"tool_calls":[{"function":{"arguments":"` + strings.Repeat("a", 9000) + `"}}]}}`}, 30)...), reply, "256 KiB"},
		"speech as MP3":            {answering(ttsRoute, 200, "audio/mpeg", "ID3"), permanent, "tts: the server was asked for PCM"},
		"speech at another rate":   {answering(ttsRoute, 200, "audio/pcm;rate=44100;channels=1", "\x00\x00"), permanent, "PCM at 44100 Hz"},
		"no speech":                {answering(ttsRoute, 200, "audio/pcm", ""), reply, "no sound"},
		"no transcription":         {answering(sttRoute, 500, "", "broken"), session, "stt: HTTP 500"},
		"a transcriber that loads": {answering(sttRoute, 503, "", "loading"), reply, "stt: HTTP 503"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, c.faults, func(r *rig) {
				r.speak()
				time.Sleep(5 * time.Second)
				var err error
				spoilt := reply
				for _, done := range sessiontest.All[llm.ReplyDone](r.Session) {
					err = done.Err
				}
				for _, lost := range sessiontest.All[llm.Lost](r.Session) {
					if err, spoilt = lost.Err, session; errors.Is(err, llm.ErrPermanent) {
						spoilt = permanent
					}
				}
				if err == nil || spoilt != c.spoilt || !strings.Contains(err.Error(), c.says) || len(err.Error()) > 400 || r.Said() != "" {
					t.Errorf("it spoilt the %s, having said %q: %v", spoilt, r.Said(), err)
				}
			})
		})
	}
}

func TestATurnWithNoWordsIsStillAnswered(t *testing.T) {
	run(t, answering(sttRoute, 200, "", `{"text":" [BLANK_AUDIO]"}`), func(r *rig) {
		r.speak()
		sessiontest.Await[llm.ReplyDone](r.Session)
		r.wantAsked("user: " + noWords)
	})
}

func TestARefusedClipIsSurvivedButNotEveryClip(t *testing.T) {
	run(t, answering(sttRoute, 400, "", "too short"), func(r *rig) {
		for range refusalLimit - 1 {
			r.speak()
			sessiontest.Await[llm.Transcript](r.Session)
			sessiontest.Await[llm.ReplyDone](r.Session)
		}
		if problems := sessiontest.All[llm.Problem](r.Session); len(problems) != 1 || !strings.Contains(problems[0].Err.Error(), "too short") {
			t.Errorf("one cause was reported as %v", problems)
		}
		r.speak()
		sessiontest.Await[llm.Lost](r.Session)
	})
}

func TestSpeechThatComesAsWAVKeepsItsPitch(t *testing.T) {
	var file bytes.Buffer
	if err := audio.WriteWAV(&file, audio.PCM16, tone.Make(audio.PCM16, 5, time.Second)); err != nil {
		t.Fatal(err)
	}
	run(t, answering(ttsRoute, 200, "audio/wav", file.String()), func(r *rig) {
		r.ask(llm.Prompt{})
		if got := tone.Runs(audio.PCMU, r.Sound()); !slices.Equal(got, []tone.Run{{ID: 5, Length: time.Second}}) {
			t.Errorf("heard %v", got)
		}
	})
}

func TestToolCallsAsServersStreamThem(t *testing.T) {
	piece := func(members, name, arguments string) string {
		return `{"delta":{"tool_calls":[{` + members + `"function":{"name":"` + name + `","arguments":"` + arguments + `"}}]}}`
	}
	for name, choices := range map[string][]string{
		"interleaved":    {piece(`"index":0,`, "a", "["), piece(`"index":1,`, "b", "["), piece(`"index":0,`, "", "1]"), piece(`"index":1,`, "", "2]")},
		"with no index":  {piece(`"id":"x",`, "a", "[1]"), piece(`"id":"y",`, "b", "["), piece("", "", "2]")},
		"names repeated": {piece(`"id":"x",`, "a", "["), piece(`"id":"x",`, "a", "1]"), piece(`"index":1,"id":"x",`, "b", "[2]")},
		"one cut short":  {piece(`"id":"x",`, "a", "[1]"), piece(`"id":"y",`, "b", "[2]"), piece(`"id":"z",`, "c", "[3"), `{"finish_reason":"length"}`},
	} {
		run(t, streaming(choices...), func(r *rig) {
			r.ask(llm.Prompt{})
			var got []string
			for i, called := range sessiontest.All[llm.ToolCalled](r.Session) {
				got = append(got, sessiontest.All[llm.ToolStarted](r.Session)[i].Name+called.Arguments)
			}
			if !slices.Equal(got, []string{"a[1]", "b[2]"}) {
				t.Errorf("%s: got %q", name, got)
			}
		})
	}
}
