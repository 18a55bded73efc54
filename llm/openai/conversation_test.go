package openai

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// These tests give a conversation orders of events that the scripted server
// never produces, but that another server might.

const (
	updated = `{"type":"session.updated"}`
	created = `{"type":"response.created","response":{"id":"r1"}}`
	sounded = `{"type":"response.output_audio.delta","response_id":"r1","item_id":"i1","delta":"AAAAAAAAAAAAAAAAAAAAAAAA"}`
	ended   = `{"type":"response.done","response":{"id":"r1","status":"completed"}}`
)

func (c *conversation) hear(messages ...string) {
	var event serverEvent
	for _, message := range messages {
		event.parse([]byte(message))
		c.handle(&event)
		c.advance()
	}
}

func (c *conversation) takeEvents() (events []llm.Event) {
	c.advance()
	c.events.flushTo(func(ready ...llm.Event) { events = append(events, ready...) })
	return events
}

// drain returns the types of the events, and then of the messages, since the last call.
func (c *conversation) drain() string {
	var kinds []string
	for _, event := range c.takeEvents() {
		kinds = append(kinds, strings.TrimPrefix(fmt.Sprintf("%T", event), "llm."))
	}
	var sent []byte
	c.out.flushTo(func(lines []byte) { sent = bytes.Clone(lines) })
	for line := range bytes.Lines(sent) {
		var event clientEvent
		_ = json.Unmarshal(line, &event) // a failure shows as a missing type
		kinds = append(kinds, event.Type)
	}
	return strings.Join(kinds, " ")
}

func prepared(history ...llm.Item) *conversation {
	c := newConversation(dialect{transcription: defaultTranscription})
	c.prepare(setupOf(history...))
	c.drain()
	return c
}

func requested() *conversation {
	c := prepared()
	c.respond(llm.Prompt{})
	c.advance()
	c.hear(updated)
	c.drain()
	return c
}

func TestAReplyIsHeldUntilTheSetupIsAccepted(t *testing.T) {
	c := prepared(talk(1)...)
	c.hear(updated, created, sounded)
	want(t, "before the item's acknowledgement", c.drain(), "")
	c.hear(fmt.Sprintf(`{"type":"conversation.item.created","item":{"id":%q}}`, c.history.entries[0].id))
	want(t, "after it", c.drain(), "Ready ReplyStarted Audio")

	c = prepared()
	c.hear(created)
	for range maxHeldEvents {
		c.hear(sounded)
	}
	want(t, "failure", c.failure(), errUnconfirmed)
}

func TestOddServers(t *testing.T) {
	for name, test := range map[string]struct {
		messages []string
		want     string
	}{
		"unknown events and shapes": {[]string{`{"type":"new.thing","delta":{},"item":3}`, `[]`, created}, "ReplyStarted"},
		"not JSON":                  {[]string{`<html>`}, "Problem"},
		"harmless errors":           {[]string{errorEvent("response_cancel_not_active", ""), errorEvent("item_truncate_invalid_item_id", "")}, ""},
		"a refused request":         {[]string{errorEvent("rate_limit_exceeded", tagReply+"2")}, "ReplyStarted ReplyDone"},
		"audio outside its reply":   {[]string{sounded, created, ended, sounded}, "ReplyStarted ReplyDone"},
		"a reply left open": {
			[]string{created, strings.Replace(created, "r1", "r2", 1), sounded, ended}, "ReplyStarted ReplyDone ReplyStarted",
		},
		"a transcript without deltas": {
			[]string{created, `{"type":"response.output_audio_transcript.done","item_id":"i1","transcript":"Hi."}`}, "ReplyStarted Words",
		},
		"a call told only at the end": {
			[]string{created, `{"type":"response.done","response":{"output":[{"type":"function_call","status":"completed","name":"f"}]}}`},
			"ReplyStarted ToolStarted ToolCalled ReplyDone",
		},
	} {
		c := requested()
		c.hear(test.messages...)
		want(t, name, c.drain(), test.want)
		want(t, name+": failure", c.failure(), nil)
	}
}

func TestAnErrorThatNamesNoEventDoesNotLeaveTheSessionMute(t *testing.T) {
	c := requested()
	c.hear(errorEvent("server_error", ""))
	c.respond(llm.Prompt{})
	want(t, "events and messages", c.drain(), "Problem response.create")
}

func TestACancelThatCameTooEarlyIsSentAgain(t *testing.T) {
	missed := errorEvent("response_cancel_not_active", "")
	for _, messages := range [][]string{{missed, created, missed}, {created, missed, missed}} {
		c := requested()
		c.replies.cancel()
		c.hear(messages...)
		want(t, "events and messages", c.drain(), "ReplyStarted response.cancel response.cancel")
	}
}

func TestARefusedCorrectionEndsTheSession(t *testing.T) {
	c := requested()
	c.prepare(setupOf(talk(1)...))
	c.hear(created)
	want(t, "the reply does not wait for the correction", c.drain(), "ReplyStarted conversation.item.create")
	c.hear(errorEvent("invalid_value", tagSetup+"4"))
	if err := c.failure(); err == nil || !strings.Contains(err.Error(), "refused a correction") {
		t.Errorf("failure: %v", err)
	}
}

func TestTranscriptionLanguage(t *testing.T) {
	want(t, "new", fmt.Sprint(transcriptionConfig("gpt-transcribe", "EN_us")), "map[languages:[en] model:gpt-transcribe]")
	want(t, "old", fmt.Sprint(transcriptionConfig("whisper-1", "de")), "map[language:de model:whisper-1]")
	want(t, "none", fmt.Sprint(transcriptionConfig("gpt-transcribe", "")), "map[model:gpt-transcribe]")
}

// FuzzServerEvents takes a message a line, and a line of one letter as something
// that the engine does. Whatever comes, the events keep the contract's order.
func FuzzServerEvents(f *testing.F) {
	call := `{"type":"response.output_item.done","item":{"type":"function_call","status":"completed","name":"f","call_id":"c"}}`
	f.Add(strings.Join([]string{updated, "r", created, sounded, "t", call, call, "c", "r", ended}, "\n"))
	f.Add(strings.Join([]string{created, sounded, "p", updated, created, errorEvent("x", tagReply), ended, ended}, "\n"))
	f.Add(strings.Join([]string{updated, "r", "c", "r", errorEvent("x", tagReply), `{"type":"input_audio_buffer.speech_started","audio_start_ms":1e99}`}, "\n"))
	f.Fuzz(func(t *testing.T, script string) {
		c := newConversation(dialect{transcription: defaultTranscription})
		c.events.now(llm.Connected{})
		c.prepare(llm.Setup{Format: audio.PCM16})
		var order sessiontest.Order
		for line := range strings.SplitSeq(script, "\n") {
			switch line {
			case "r":
				c.respond(llm.Prompt{})
			case "c":
				c.replies.cancel()
			case "t":
				c.replies.spoken.cut("i1", time.Millisecond)
			case "p":
				c.prepare(llm.Setup{Format: audio.PCM16})
			default:
				c.hear(line)
			}
			for _, event := range c.takeEvents() {
				if err := order.Check(event); err != nil {
					t.Fatal(err)
				}
			}
			if c.failure() != nil {
				return
			}
		}
	})
}
