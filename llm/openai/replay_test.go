package openai

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/internal/testkit/traffic"
	"github.com/callengine/callengine/llm"
)

func TestConformanceRecordingsReplay(t *testing.T) {
	needConformance(t)
	replayAll(t, filepath.Join(conformance, "openai"))
}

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
	all := load(t, folder)
	all = slices.DeleteFunc(all, func(c traffic.Connection) bool { return read(c.Messages[0]).Text("type") == "" }) // Gemini's
	if len(all) == 0 {
		t.Fatalf("%s has no recording of this protocol", folder)
	}
	for _, c := range all {
		bubble(t, c.Name, func(t *testing.T) {
			if got, wanted := reported(replay(t, c)), recorded(c); got != wanted {
				t.Errorf("the session reported:\n%s\nthe recording has:\n%s", got, wanted)
			}
		})
	}
}

func load(t *testing.T, folder string) []traffic.Connection {
	all, err := traffic.Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func read(m traffic.Message) traffic.Value { return traffic.Parse(m.Event) }

// replay has a session do what the recorded client did, a message at a time,
// and plays it what the server sent.
func replay(t *testing.T, c traffic.Connection) *sessiontest.Session {
	accepted, sent := make(chan *websocket.Conn, 1), make(chan string, len(c.Messages)+1)
	model := modelOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for accepted <- conn; err == nil; {
			var message []byte
			if _, message, err = conn.Read(context.Background()); err == nil {
				sent <- read(traffic.Message{Event: message}).Text("type")
			}
		}
	}), Config{Warm: cold})
	model.dialect.xai = isXAI(c)
	s := sessiontest.Open(t, model)
	conn := <-accepted
	t.Cleanup(func() { _ = conn.CloseNow() })
	for _, m := range c.Messages {
		if m.From == "server" {
			want(t, "write", conn.Write(t.Context(), websocket.MessageText, m.Event), nil)
		} else if kind := act(s.Session.(llm.Follower), read(m)); kind != "" {
			synctest.Wait()
			var kinds []string
			for len(sent) > 0 {
				kinds = append(kinds, <-sent)
			}
			if !slices.Contains(kinds, kind) {
				t.Errorf("the session sent %q where the recording has %s", kinds, kind)
			}
		}
		synctest.Wait()
	}
	if c.Dropped {
		_ = conn.CloseNow()
		synctest.Wait()
	}
	return s
}

func isXAI(c traffic.Connection) bool {
	return slices.ContainsFunc(c.Messages, func(m traffic.Message) bool { return strings.HasPrefix(read(m).Text("session.model"), "grok") })
}

func asksForDetection(update traffic.Value) bool {
	return update.Text("session.audio.input.turn_detection.type")+update.Text("session.turn_detection.type") != ""
}

// act returns the type of the event that the session must send at once, if any.
func act(s llm.Follower, event traffic.Value) string {
	kind := event.Text("type")
	switch item := event.At("item"); {
	case kind == "session.update":
		s.Prepare(llm.Setup{Format: audio.PCM24, Instructions: event.Text("session.instructions"), EngineTurns: !asksForDetection(event)})
		return ""
	case kind == "input_audio_buffer.append":
		s.Listen(make([]byte, audio.PCM24.FrameSize()))
		return ""
	case kind == "input_audio_buffer.commit":
		s.Commit(event.Text("event_id"), false)
	case kind == "response.create":
		s.Respond(llm.Prompt{})
	case kind == "response.cancel":
		s.Cancel()
		return ""
	case item.Text("type") == "function_call_output":
		s.Answer(item.Text("call_id"), item.Text("output"))
	case item.Text("type") == "message":
		s.Add(llm.Item{Role: llm.Role(item.Text("role")), Text: cmp.Or(item.List("content")[0].Text("text"), "(sound)")})
	default:
		return ""
	}
	return kind
}

// story is what a session came to, in a form that can be compared.
type story struct {
	replies, turns []string
	transcripts    map[string]string // the last of an item's stands
	problems       int
	lost           bool
}

// told is one reply of a story.
type told struct {
	words, preambles, calls string
	sound                   []byte
	usage                   llm.Usage
	failed                  bool
	cutShort                string
}

func (s story) String() string {
	var texts []string
	for _, text := range s.transcripts {
		texts = append(texts, text)
	}
	slices.Sort(texts)
	return fmt.Sprintf("%s\nturns %q\ntranscripts %q\nproblems %v, lost %v", strings.Join(s.replies, "\n"), s.turns, texts, s.problems > 0, s.lost)
}

func reported(session *sessiontest.Session) string {
	s, reply := story{transcripts: map[string]string{}}, told{}
	names := map[string]string{}
	for _, event := range sessiontest.All[llm.Event](session) {
		switch e := event.(type) {
		case llm.SpeechStarted:
			s.turns = append(s.turns, fmt.Sprint(e.ItemID, " from ", e.At.Milliseconds()))
		case llm.SpeechStopped:
			s.turns = append(s.turns, fmt.Sprint(e.ItemID, " to ", e.At.Milliseconds()))
		case llm.Transcript:
			s.transcripts[e.ItemID] = strings.TrimSpace(e.Text)
		case llm.Audio:
			reply.sound = append(reply.sound, e.Data...)
		case llm.Words:
			reply.words += e.Text
		case llm.Preamble:
			reply.preambles += e.ItemID
		case llm.ToolStarted:
			names[e.CallID] = e.Name
		case llm.ToolCalled:
			reply.calls += e.CallID + names[e.CallID] + e.Arguments
		case llm.ReplyDone:
			reply.usage, reply.failed, reply.cutShort = e.Usage, e.Err != nil, e.CutShort
			s.replies, reply = append(s.replies, fmt.Sprintf("%+v", reply)), told{}
		case llm.Problem:
			s.problems++
		case llm.Lost:
			s.lost = true
		}
	}
	return s.String()
}

// recorded takes each reply's words and calls from its response.done, where the
// client takes them from the events before.
func recorded(c traffic.Connection) string {
	s := story{transcripts: map[string]string{}, lost: c.Dropped}
	var sound []byte
	var mustNotDetect bool
	for _, m := range c.Messages {
		switch e := read(m); e.Text("type") {
		case "session.update":
			mustNotDetect = !asksForDetection(e) && !isXAI(c)
		case "input_audio_buffer.speech_started":
			if mustNotDetect {
				s.lost = true
				return s.String()
			}
			s.turns = append(s.turns, fmt.Sprint(e.Text("item_id"), " from ", e.Count("audio_start_ms")))
		case "input_audio_buffer.speech_stopped":
			s.turns = append(s.turns, fmt.Sprint(e.Text("item_id"), " to ", e.Count("audio_end_ms")))
		case "conversation.item.input_audio_transcription.completed":
			s.transcripts[e.Text("item_id")] = strings.TrimSpace(e.Text("transcript"))
		case "conversation.item.input_audio_transcription.failed":
			s.transcripts[e.Text("item_id")] = ""
			s.problems++
		case "response.output_audio.delta", "response.audio.delta":
			sound, _ = base64.StdEncoding.AppendDecode(sound, []byte(e.Text("delta")))
		case "response.done":
			s.replies, sound = append(s.replies, fmt.Sprintf("%+v", recordedReply(e, bytes.Clone(sound)))), nil
		}
	}
	return s.String()
}

func recordedReply(done traffic.Value, sound []byte) told {
	reply, status, hasText := told{sound: sound}, done.Text("response.status"), false
	for _, item := range done.List("response.output") {
		for _, part := range item.List("content") {
			reply.words += part.Text("transcript")
			hasText = hasText || part.Text("text")+part.Text("transcript") != ""
		}
		if item.Text("phase") == "commentary" {
			reply.preambles += item.Text("id")
		}
		if item.Text("type") == "function_call" && item.Text("status") == "completed" {
			reply.calls += item.Text("call_id") + item.Text("name") + item.Text("arguments")
		}
	}
	if status == "incomplete" {
		reply.cutShort = done.Text("response.status_details.reason")
	}
	// A reply that a caller cannot hear has failed, unless it calls a tool.
	reply.failed = status == "failed" || len(sound) == 0 && reply.calls == "" && (status == "incomplete" || status == "completed" && hasText)
	count := func(path string) int { return done.Count("response.usage."+path) + done.Count("usage."+path) }
	reply.usage = llm.Usage{
		InputTokens: count("input_tokens"), OutputTokens: count("output_tokens"), CachedTokens: count("input_token_details.cached_tokens"),
		InputAudioTokens: count("input_token_details.audio_tokens"), OutputAudioTokens: count("output_token_details.audio_tokens"),
	}
	return reply
}
