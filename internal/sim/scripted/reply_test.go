package scripted_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

// order lists the kinds of event, with runs of one kind as one.
func order(all events) string {
	return strings.Join(slices.Compact(strings.Fields(all.each("type"))), " ")
}

func TestSpokenTurnComesInTheServicesOrder(t *testing.T) {
	options := scripted.Options{Profile: scripted.Standard, Script: always(scripted.Do(scripted.Say("Hello there.", 400*ms)))}
	inSession(t, options, func(c *client) {
		got := c.ask(sound(tone.Silence, time.Second), sound(20, 600*ms), sound(tone.Silence, time.Second))
		equal(c, "order", order(got), strings.Join(strings.Fields(`
			input_audio_buffer.speech_started input_audio_buffer.speech_stopped input_audio_buffer.committed
			conversation.item.added conversation.item.done response.created
			conversation.item.input_audio_transcription.delta conversation.item.input_audio_transcription.completed
			response.output_item.added conversation.item.added response.content_part.added
			response.output_audio_transcript.delta response.output_audio.delta response.output_audio.done
			response.output_audio_transcript.done response.content_part.done conversation.item.done
			response.output_item.done response.done rate_limits.updated`), " "))
		equal(c, "start, less padding", got[0].get("audio_start_ms"), "700")
		equal(c, "end, with the silence", got[1].get("audio_end_ms"), "2100")
		equal(c, "transcript", got.of("conversation.item.input_audio_transcription.completed").each("transcript"), "tone 20")
		equal(c, "sound", fmt.Sprint(tone.Runs(audio.PCMU, got.sound())), fmt.Sprint([]tone.Run{{ID: tone.ForVoice("marin"), Length: 400 * ms}}))

		record := c.record()
		equal(c, "audio recorded", audio.PCMU.Duration(len(record.Heard)), 2600*ms)
		equal(c, "the script's context", record.Replies[0].Context.Last().Text, "tone 20")
		equal(c, "violations", len(c.server.Violations()), 0)
	})
}

func TestSpeechGoesOnAfterACall(t *testing.T) {
	reply := scripted.Do(scripted.Say("One moment.", 3*time.Second), scripted.Call("look", `{"é":1}`), scripted.Part{Continues: true, Length: 200 * ms})
	inSession(t, scripted.Options{Profile: scripted.Standard, Script: always(reply)}, func(c *client) {
		got := c.ask(respond)
		called := slices.IndexFunc(got, func(e event) bool { return e.get("type") == "response.function_call_arguments.done" })
		equal(c, "arguments", got[called].get("arguments"), `{"é":1}`)
		equal(c, "before", audio.PCMU.Duration(len(got[:called].sound())), 3*time.Second)
		equal(c, "after", audio.PCMU.Duration(len(got[called:].sound())), 200*ms)
		equal(c, "items", got.of("response.output_item.done").each("item.type"), "function_call message")
		equal(c, "time of the arguments", got[called].at.Sub(got.of("response.output_item.added")[1].at), 200*ms)
	})
}

func TestStandardProfileKeepsItsTimes(t *testing.T) {
	inWorld(t, scripted.Options{Profile: scripted.Standard, Script: always(scripted.Do(scripted.Say("Hi.", 900*ms)))}, func(w world) {
		start := time.Now()
		c := w.connect(nil)
		equal(c, "connecting", time.Since(start), 300*ms)
		start = time.Now()
		got := c.ask(setup, create(userText("a", "one")), create(userText("b", "two")), respond)
		deltas := got.of("response.output_audio.delta")
		equal(c, "first audio, with events pipelined", deltas[0].at.Sub(start), 360*ms)
		equal(c, "the rest, at eight times its pace", deltas[8].at.Sub(deltas[0].at), 100*ms)
	})
}

func TestFieldProfileChargesForItemsAndSummaries(t *testing.T) {
	inSession(t, scripted.Options{Profile: scripted.Field, Script: always(scripted.Do(scripted.Call("f", `{"summary":"s"}`)))}, func(c *client) {
		start := time.Now()
		for i := range 10 {
			c.send(create(userText(fmt.Sprint(i), "x")))
		}
		got := c.ask(respond)
		equal(c, "reply behind ten items", got.of("response.created")[0].at.Sub(start), (75+200+75)*ms)
		equal(c, "end of the summary", got.of("response.done")[0].at.Sub(start), (350+630+1300)*ms)
	})
}

func TestBargeInCancelsWithLateAudio(t *testing.T) {
	inSession(t, scripted.Options{Profile: scripted.Standard, Script: always(scripted.Do(scripted.Say("A long story.", 20*time.Second)))}, func(c *client) {
		c.send(respond)
		c.wait(500 * ms)
		got := c.ask(sound(20, 100*ms))
		noticed := slices.IndexFunc(got, func(e event) bool { return e.get("type") == "input_audio_buffer.speech_started" })
		equal(c, "late audio", audio.PCMU.Duration(len(got[noticed:].sound())), 1200*ms)
		done := got.of("response.done")
		equal(c, "reason", done.each("response.status_details.reason"), "turn_detected")
		equal(c, "item", done.each("response.output.0.status"), "incomplete")
	})
}

func TestTurnThatEndsDuringACancelIsStillAnswered(t *testing.T) {
	inSession(t, scripted.Options{Profile: scripted.Standard}, func(c *client) {
		got := c.ask(respond, sound(20, 100*ms), sound(tone.Silence, time.Second))
		equal(c, "replies", got.of("response.done").each("response.status"), "cancelled completed")
	})
}

func TestCancelCutsArgumentsShort(t *testing.T) {
	call := scripted.Part{Tool: "f", Arguments: `{"summary":"abcdef"}`, Length: time.Second}
	inSession(t, scripted.Options{Script: always(scripted.Do(call))}, func(c *client) {
		c.send(respond)
		c.wait(700 * ms)
		got := c.ask(cancel)
		equal(c, "arguments", got.of("response.function_call_arguments.done").each("arguments"), `{"summary"`)
		equal(c, "item", got.of("response.output_item.done").each("item.status"), "incomplete")
		equal(c, "reason", got.of("response.done").each("response.status_details.reason"), "client_cancelled")
	})
}

func TestOutcomes(t *testing.T) {
	speech := []scripted.Part{scripted.Say("Hello.", 400*ms)}
	for name, want := range map[string]struct {
		reply  scripted.Reply
		status string
		sound  time.Duration
		lost   bool
	}{
		"empty":      {status: "completed"},
		"failed":     {reply: scripted.Reply{Outcome: scripted.Failed}, status: "failed"},
		"text only":  {reply: scripted.Reply{Parts: speech, Outcome: scripted.TextOnly}, status: "completed"},
		"incomplete": {reply: scripted.Reply{Parts: speech, Outcome: scripted.Incomplete}, status: "incomplete", sound: 400 * ms},
		"stall":      {reply: scripted.Reply{Parts: speech, Outcome: scripted.Stall}, sound: 400 * ms},
		"usage late": {reply: scripted.Reply{Parts: speech, DoneDelay: time.Minute}, sound: 400 * ms},
		"drop":       {reply: scripted.Reply{Parts: speech, Outcome: scripted.Drop}, sound: 400 * ms, lost: true},
		"huge event": {reply: scripted.Reply{Padding: 4 << 20}, status: "completed"},
	} {
		t.Run(name, func(t *testing.T) {
			inSession(t, scripted.Options{Profile: scripted.Standard, Script: always(want.reply)}, func(c *client) {
				got := c.ask(respond)
				equal(c, "status", got.of("response.done").each("response.status"), want.status)
				equal(c, "sound", audio.PCMU.Duration(len(got.sound())), want.sound)
				equal(c, "text", len(got.of("response.output_text.done")) > 0, want.reply.Outcome == scripted.TextOnly)
				equal(c, "padding", len(got[0].get("obfuscation")), want.reply.Padding)
				equal(c, "errors", len(got.of("error")), 0)
				equal(c, "lost", c.lost() != nil, want.lost)
			})
		})
	}
}

func TestSettingsOfOneResponseDoNotLast(t *testing.T) {
	inSession(t, scripted.Options{Script: always(scripted.Do(scripted.Say("Hi.", 0), scripted.Call("f", "{}")))}, func(c *client) {
		got := c.ask(`{"type":"response.create","response":{"instructions":"Greet.","tool_choice":"none"}}`)
		equal(c, "items", got.of("response.output_item.done").each("item.type"), "message")
		equal(c, "items next time", c.ask(respond).of("response.output_item.done").each("item.type"), "message function_call")
		first, second := c.record().Replies[0].Context, c.record().Replies[1].Context
		equal(c, "contexts", fmt.Sprintln(first.Instructions, first.Cued, second.Instructions, second.Cued, second.Replies), "Greet. true Be brief. false 1\n")
	})
}

func TestOutOfBandReplyRunsBesideAndLeavesNoTrace(t *testing.T) {
	inSession(t, scripted.Options{Profile: scripted.Standard}, func(c *client) {
		got := c.ask(create(userText("a", "one")), create(userText("b", "two")), respond,
			`{"type":"response.create","response":{"conversation":"none","metadata":{"k":"v"},"input":[{"type":"item_reference","id":"a"}]}}`)
		equal(c, "metadata", got.of("response.done").each("response.metadata.k"), " v")
		equal(c, "its context", c.record().Replies[1].Context.Last().Text, "one")
		equal(c, "items", len(c.record().Items), 3)
	})
}

func TestPushedReplyWaitsItsTurnAndMayIgnoreCancel(t *testing.T) {
	inSession(t, scripted.Options{Profile: scripted.Standard}, func(c *client) {
		for range 2 {
			c.server.Sessions()[0].Push(scripted.Reply{Parts: []scripted.Part{scripted.Say("Hi.", time.Second)}, IgnoreCancel: true})
		}
		got := c.ask(cancel)
		equal(c, "replies", got.of("response.done").each("response.status"), "completed completed")
		replies := c.record().Replies
		equal(c, "start of the second", replies[1].Started, replies[0].Ended)
	})
}

func TestUsageGrowsWithTheConversation(t *testing.T) {
	inSession(t, scripted.Options{}, func(c *client) {
		c.ask(respond)
		got := c.ask(create(userText("a", strings.Repeat("word", 1000))), respond)
		first, second := c.record().Replies[0].Usage, c.record().Replies[1].Usage
		if second.InputTokens < first.InputTokens+1000 || second.CachedTokens != first.InputTokens || second.OutputAudioTokens == 0 {
			c.Errorf("usage went from %+v to %+v", first, second)
		}
		equal(c, "on the wire", got.of("response.done").each("response.usage.input_tokens"), fmt.Sprint(second.InputTokens))
	})
}

func TestGenericHandsOffOnlyWhenATargetIsTyped(t *testing.T) {
	summary := map[string]any{"properties": map[string]any{"summary": map[string]any{}}}
	config := scripted.Config{Tools: []scripted.Tool{{Name: "handoff_to_billing"}, {Name: "handoff_to_billing_disputes", Parameters: summary}, {Name: "lookup"}}}
	for typed, want := range map[string]string{
		"BILLING, please":   "handoff_to_billing{}",
		"billing disputes!": `handoff_to_billing_disputes{"summary":"The caller typed: billing disputes!"}`,
		"rebilling lookup":  "",
	} {
		c := scripted.Context{Config: config, Items: []scripted.Item{{Kind: scripted.User, Text: typed}}}
		part := scripted.Generic(c).Parts[0]
		equal(t, typed, part.Tool+part.Arguments, want)
		c.Cued = true
		equal(t, "an opening", scripted.Generic(c).Parts[0].Tool, "")
	}
}
