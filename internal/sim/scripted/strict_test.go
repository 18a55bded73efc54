package scripted_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

func TestBadEventsAreRefusedAndTheSocketLives(t *testing.T) {
	long := strings.Repeat("x", 33)
	for _, bad := range []struct{ event, code string }{
		{`{"type":`, "invalid_json"},
		{`{}`, "invalid_event"},
		{`{"type":"output_audio_buffer.clear"}`, "invalid_value"},
		{`{"type":"response.create","Response":{}}`, "unknown_parameter"},
		{`{"type":"response.create","event_id":"` + strings.Repeat("x", 513) + `"}`, "string_above_max_length"},
		{`{"type":"session.update","session":{}}`, "missing_required_parameter"},
		{update(`"temperature":0.8`), "unknown_parameter"},
		{update(`"instructions":null`), "invalid_type"},
		{update(`"output_modalities":["audio","text"]`), "invalid_value"},
		{update(`"output_modalities":[]`), "invalid_value"},
		{update(`"tools":[{"type":"function","name":"two words"}]`), "invalid_value"},
		{update(`"audio":{"input":{"format":{"type":"audio/pcm"}}}`), "missing_required_parameter"},
		{update(`"audio":{"input":{"format":{"type":"audio/pcm","rate":16000}}}`), "invalid_value"},
		{update(`"audio":{"output":{"format":{"type":"audio/pcmu","rate":8000}}}`), "unknown_parameter"},
		{update(`"audio":{"output":{"voice":"Puck"}}`), "invalid_value"},
		{`{"type":"input_audio_buffer.append","audio":"!!"}`, "invalid_value"},
		{`{"type":"input_audio_buffer.append","audio":"AAAA","more":"AAAA"}`, "unknown_parameter"},
		{`{"type":"input_audio_buffer.commit"}`, "input_audio_buffer_commit_empty"},
		{create(userText(long, "x")), "string_above_max_length"},
		{create(userText("first", "x")), "item_create_duplicate_item_id"},
		{create(userText("b", "x") + `,"previous_item_id":"nothing"`), "item_create_invalid_previous_item_id"},
		{create(`{"type":"message","role":"developer","content":[]}`), "invalid_value"},
		{create(`{"type":"message","role":"assistant","content":[{"type":"input_text","text":"x"}]}`), "invalid_value"},
		{create(`{"type":"message","role":"assistant","content":[{"type":"output_audio","audio":"AAAA"}]}`), "invalid_value"},
		{create(`{"type":"function_call","name":"f","arguments":"{}","call_id":"` + long + `"}`), "string_above_max_length"},
		{create(`{"type":"function_call_output","call_id":"nothing","output":""}`), "invalid_tool_call_id"},
		{`{"type":"conversation.item.delete","item_id":"nothing"}`, "item_delete_invalid_item_id"},
		{`{"type":"conversation.item.retrieve","item_id":"nothing"}`, "item_retrieve_invalid_item_id"},
		{truncate("nothing", 0), "item_truncate_invalid_item_id"},
		{truncate("first", 0), "unsupported_content_type"},
	} {
		inSession(t, scripted.Options{}, func(c *client) {
			c.ask(create(userText("first", "x")))
			equal(c, bad.event, c.ask(bad.event).each("error.code"), bad.code)
			equal(c, bad.event+": violations", len(c.server.Violations()), 1)
			equal(c, bad.event+": items", len(c.record().Items), 1)
			equal(c, bad.event+": afterwards", c.ask(setup).each("type"), "session.updated")
		})
	}
}

func TestRacesAreErrorsButNotViolations(t *testing.T) {
	inSession(t, scripted.Options{Profile: scripted.Standard}, func(c *client) {
		got := c.ask(cancel, respond, `{"type":"response.create","event_id":"mine"}`, `{"type":"response.cancel","response_id":"nothing"}`).of("error")
		equal(c, "codes", got.each("error.code"), "response_cancel_not_active conversation_already_has_active_response response_cancel_not_found")
		equal(c, "event id", got[1].get("error.event_id"), "mine")
		equal(c, "violations", len(c.server.Violations()), 0)
	})
}

func TestVoiceLocksAtTheFirstAudioAndTheWholeUpdateIsLost(t *testing.T) {
	inSession(t, scripted.Options{}, func(c *client) {
		equal(c, "before", c.ask(update(`"audio":{"output":{"voice":"cedar"}}`)).each("session.audio.output.voice"), "cedar")
		c.ask(respond)
		got := c.ask(`{"type":"session.update","event_id":"mine","session":{"type":"realtime","instructions":"New.","audio":{"output":{"voice":"marin"}}}}`)
		equal(c, "error", got.each("error.code")+got.each("error.event_id"), "cannot_update_voice")
		equal(c, "instructions", c.record().Instructions, "Be brief.")
		got = c.ask(update(`"model":"other","audio":{"output":{"voice":"cedar"}}`))
		equal(c, "same voice, new model", got.each("session.model"), "m")
		equal(c, "what was left out", got.each("session.audio.output.format.type"), "audio/pcmu")
	})
}

func TestItemsGoWhereTheyAreTold(t *testing.T) {
	inSession(t, scripted.Options{}, func(c *client) {
		got := c.ask(create(userText("a", "A")), create(userText("b", "B")), create(userText("c", "C")+`,"previous_item_id":"root"`),
			create(userText("d", "D")+`,"previous_item_id":"a"`), `{"type":"conversation.item.delete","item_id":"a"}`,
			`{"type":"conversation.item.retrieve","item_id":"d"}`)
		equal(c, "previous ids", got.of("conversation.item.added").each("previous_item_id"), " a  a")
		equal(c, "retrieved", got.of("conversation.item.retrieved").each("item.content.0.text"), "D")
		var texts string
		for _, item := range c.record().Items {
			texts += item.Text
		}
		equal(c, "conversation", texts, "CDB")
	})
}

func TestTruncateCutsTheTextOnlyAfterTheResponse(t *testing.T) {
	reply := scripted.Reply{Parts: []scripted.Part{scripted.Say("0123456789", time.Second)}, DoneDelay: time.Second}
	inSession(t, scripted.Options{Script: always(reply)}, func(c *client) {
		id := c.ask(respond).of("response.output_item.added").each("item.id")
		c.ask(truncate(id, 400*ms))
		equal(c, "text", c.record().Last().Text, "0123")
		equal(c, "growing again", c.ask(truncate(id, 401*ms)).each("error.code"), "invalid_value")

		c.send(respond)
		id = c.wait(ms).of("response.output_item.added").each("item.id")
		c.ask(truncate(id, 400*ms))
		equal(c, "text, cut too early", c.record().Last().Text, "0123456789")
		equal(c, "violations", len(c.server.Violations()), 2)
	})
}

func TestSecondResultIsStoredAndIsAViolation(t *testing.T) {
	inSession(t, scripted.Options{Script: always(scripted.Do(scripted.Call("f", "{}")))}, func(c *client) {
		id := c.ask(respond).of("response.function_call_arguments.done").each("call_id")
		result := create(`{"type":"function_call_output","call_id":"` + id + `","output":"ok"}`)
		c.ask(result)
		equal(c, "violations", len(c.server.Violations()), 0)
		equal(c, "errors", len(c.ask(result).of("error")), 0)
		equal(c, "results", fmt.Sprint(c.record().Results[id]), "[ok ok]")
		equal(c, "violations", len(c.server.Violations()), 1)
	})
}

func TestUnconfiguredSessionRepliesButDoesNotTranscribe(t *testing.T) {
	inWorld(t, scripted.Options{}, func(w world) {
		c := w.connect(nil)
		got := c.ask(sound(20, time.Second), `{"type":"input_audio_buffer.append","audio":"`+strings.Repeat("A", 64000)+`"}`)
		equal(c, "replies", len(got.of("response.done")), 1)
		equal(c, "transcripts", len(got.of("conversation.item.input_audio_transcription.completed")), 0)
		equal(c, "violations", len(c.server.Violations()), 2)
	})
}

func TestTurnDetectionSettings(t *testing.T) {
	const commit = `{"type":"input_audio_buffer.commit"}`
	speech, quiet := sound(20, 200*ms), sound(tone.Silence, 600*ms)
	for name, want := range map[string]struct {
		detection      string
		send           []string
		turns, replies string
	}{
		"by default":           {`{"type":"server_vad"}`, []string{respond, speech, quiet}, "tone 20", "cancelled completed"},
		"listening only":       {`{"type":"server_vad","create_response":false,"interrupt_response":false}`, []string{respond, speech, quiet}, "tone 20", "completed"},
		"a longer silence":     {`{"type":"server_vad","silence_duration_ms":700}`, []string{speech, quiet}, "", ""},
		"off":                  {`null`, []string{speech, quiet, commit}, "tone 20", ""},
		"a commit in mid-turn": {`{"type":"server_vad"}`, []string{speech, commit, quiet}, "tone 20 ", "completed"},
		"cleared":              {`{"type":"server_vad"}`, []string{speech, `{"type":"input_audio_buffer.clear"}`, quiet}, "", ""},
	} {
		inSession(t, scripted.Options{Profile: scripted.Standard}, func(c *client) {
			c.ask(update(`"audio":{"input":{"turn_detection":` + want.detection + `}}`))
			got := c.ask(want.send...)
			equal(c, name+": turns", got.of("conversation.item.input_audio_transcription.completed").each("transcript"), want.turns)
			equal(c, name+": replies", got.of("response.done").each("response.status"), want.replies)
		})
	}
}

// Every test's events are checked against the schema when it is at hand. This
// one says so when it is not, and shows that the check can fail.
func TestServerSchemaIsInForce(t *testing.T) {
	conformance(t)
	schema, err := serverSchema()
	if err != nil {
		t.Fatal(err)
	}
	if schema.Validate(map[string]any{"type": "response.output_audio.delta", "event_id": "e"}) == nil {
		t.Error("the schema accepts a delta with no audio")
	}
}

func TestRecordedClientsAreAccepted(t *testing.T) {
	for _, name := range []string{"spoken-turn", "seeded-history", "text-in-audio-out"} {
		recording, err := os.ReadFile(filepath.Join(conformance(t), "openai", name+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		inWorld(t, scripted.Options{Record: true}, func(w world) {
			c := w.connect(nil)
			for line := range strings.Lines(string(recording)) {
				var entry struct {
					From  string
					Event json.RawMessage
				}
				if err := json.Unmarshal([]byte(line), &entry); err != nil {
					c.Fatal(err)
				}
				if entry.From == "client" {
					c.ask(string(entry.Event))
				}
			}
			equal(c, name+": configured", c.record().Configured, true)
			equal(c, name+": violations", fmt.Sprint(c.server.Violations()), "[]")
		})
	}
}

func conformance(t *testing.T) string {
	folder := os.Getenv("CALLENGINE_CONFORMANCE")
	if folder == "" {
		t.Skip("needs the conformance data: set CALLENGINE_CONFORMANCE to its folder")
	}
	return folder
}
