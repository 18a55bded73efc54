package cascade

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/internal/testkit/traffic"
	"github.com/callengine/callengine/llm"
)

func TestCassettesReplay(t *testing.T) {
	folder := os.Getenv("CALLENGINE_CASSETTES")
	if folder == "" {
		t.Skip("CALLENGINE_CASSETTES does not name a folder of recordings")
	}
	replayAll(t, folder)
}

// ReplayAll is for tests that import what imports this package.
var ReplayAll = replayAll

func replayAll(t *testing.T, folder string) {
	chats, err := traffic.LoadChats(folder)
	if err != nil || len(chats) == 0 {
		t.Fatalf("%s has no chat to replay: %v", folder, err)
	}
	for _, chat := range chats {
		kind := "whole/"
		if chat.Request.Has("stream") {
			kind = "stream/"
		}
		t.Run(kind+chat.Name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { replayChat(t, chat) }) })
	}
}

func replayChat(t *testing.T, chat traffic.Chat) {
	var asked traffic.Value
	routes := http.NewServeMux()
	routes.Handle(ttsRoute, answering(ttsRoute, 200, "audio/pcm", "\x00\x00")[ttsRoute])
	routes.HandleFunc(chatRoute, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		asked = traffic.Parse(body)
		w.WriteHeader(chat.Status)
		_, _ = w.Write(chat.Body)
	})
	setup := llm.Setup{Format: audio.PCM24, History: []llm.Item{question}}
	for _, tool := range chat.Request.List("tools") {
		if name := tool.Text("function.name"); name != "" {
			setup.Tools = append(setup.Tools, llm.Tool{Name: name})
		}
	}
	s, want := sessiontest.Open(t, New(configFor(t, routes))), recordedReply(chat)
	s.Prepare(setup)
	s.Respond(llm.Prompt{})
	if chat.Status == http.StatusNotFound || chat.Status == http.StatusUnauthorized {
		if err := sessiontest.Await[llm.Lost](s).Err; !errors.Is(err, llm.ErrPermanent) || !strings.Contains(err.Error(), want.refusal) {
			t.Errorf("lost with %v, want %q for good", err, want.refusal)
		}
		return
	}
	done := sessiontest.Await[llm.ReplyDone](s)
	if !json.Valid(chat.Body) && !bytes.Contains(chat.Body, []byte("data:")) {
		want.refusal = "sent no completion"
	}
	if _, busy := errors.AsType[*llm.BusyError](done.Err); (done.Err != nil) != (want.refusal != "") || busy != (chat.Status == http.StatusTooManyRequests) ||
		done.Err != nil && !strings.Contains(done.Err.Error(), fmt.Sprintf("%.200s", want.refusal)) {
		t.Fatalf("ended with %v, want %q", done.Err, want.refusal)
	}
	if done.Usage != want.usage {
		t.Errorf("used %+v, want %+v", done.Usage, want.usage)
	}
	if done.Err != nil {
		return
	}
	var calls []string
	for i, call := range sessiontest.All[llm.ToolCalled](s) {
		calls = append(calls, sessiontest.All[llm.ToolStarted](s)[i].Name+call.Arguments)
	}
	if got, wanted := fmt.Sprint(letters(s.Said()), calls), fmt.Sprint(letters(want.speech(setup.Tools)), want.calls); got != wanted {
		t.Errorf("got  %s\nwant %s\nof   %q", got, wanted, want.text)
	}
	if nothing := s.Said() == "" && calls == nil; want.cutShort != "" && done.CutShort != want.cutShort || nothing && !done.Silent && done.CutShort == "" || !nothing && done.Silent {
		t.Errorf("ended as %+v, want it cut short for %q", done, want.cutShort)
	}
	if calls != nil {
		s.Respond(llm.Prompt{})
		sessiontest.Await[llm.ReplyDone](s)
		for _, thought := range want.thoughts {
			if quoted := (traffic.Value{Any: thought}).JSON(); !strings.Contains(asked.JSON(), strings.Trim(quoted, `"`)) {
				t.Errorf("%.60q did not go back with the call", thought)
			}
		}
	}
}

// recording is what a chat's answer holds, read without the client's types.
type recording struct {
	text, refusal, cutShort string
	calls, thoughts         []string
	usage                   llm.Usage
}

func recordedReply(chat traffic.Chat) (r recording) {
	if json.Valid(chat.Body) {
		r.read(traffic.Parse(chat.Body), "message")
	}
	for line := range bytes.Lines(chat.Body) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			r.read(traffic.Parse(data), "delta")
		}
	}
	return r
}

func (r *recording) read(chunk traffic.Value, member string) {
	r.refusal += strings.Join(strings.Fields(chunk.Text("error.message")), " ")
	for _, usage := range []traffic.Value{chunk.At("x_groq.usage"), chunk.At("usage")} {
		if usage.Has("prompt_tokens") {
			r.usage = llm.Usage{InputTokens: usage.Count("prompt_tokens"), OutputTokens: usage.Count("completion_tokens"), CachedTokens: usage.Count("prompt_tokens_details.cached_tokens")}
		}
	}
	for _, choice := range chunk.List("choices") {
		if reason := choice.Text("finish_reason"); reason == "length" || reason == "content_filter" {
			r.cutShort = reason
		}
		m := choice.At(member)
		r.text += m.Text("content") + m.Text("refusal")
		for _, part := range m.List("content") {
			r.text += part.Text("text")
		}
		r.thoughts = append(r.thoughts, m.Text("reasoning_content"), m.Text("extra_content.google.thought_signature"))
		if len(m.List("reasoning_details")) == 0 {
			r.thoughts = append(r.thoughts, m.Text("reasoning"))
		}
		for _, detail := range m.List("reasoning_details") {
			r.thoughts = append(r.thoughts, cmp.Or(detail.Text("data"), detail.Text("signature"), detail.Text("text"), detail.Text("summary")))
		}
		for _, call := range m.List("tool_calls") {
			if name := call.Text("function.name"); name != "" {
				r.calls = append(r.calls, name)
			}
			r.calls[len(r.calls)-1] += call.Text("function.arguments")
		}
	}
}

var notSpeech = regexp.MustCompile("(?s)<think>.*?(</think>|$)|```.*?```|\\{ \\w+: [^}]*\\}")

// speech is the text without thoughts, fenced code, objects and the names of tools.
func (r recording) speech(tools []llm.Tool) (speech string) {
	for text := notSpeech.ReplaceAllString(r.text, ""); text != ""; {
		before, after, found := strings.Cut(text, "{")
		speech, text = speech+before, after
		if decoder := json.NewDecoder(strings.NewReader("{" + after)); found && decoder.Decode(new(any)) == nil {
			text = after[decoder.InputOffset()-1:]
		}
	}
	for _, tool := range tools {
		if strings.Contains(tool.Name, "_") {
			speech = strings.NewReplacer("functions."+tool.Name, "", tool.Name, "").Replace(speech)
		}
	}
	return speech
}

func letters(text string) string { return regexp.MustCompile(`[^\pL\pN]`).ReplaceAllString(text, "") }
