package openai

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/followertest"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/llmtest"
)

func TestFollowerContract(t *testing.T) {
	for name, profile := range map[string]scripted.Profile{"standard": scripted.Standard, "field": scripted.Field} {
		t.Run(name, func(t *testing.T) {
			followertest.Run(t, func(t *testing.T, reply func(llmtest.Knowledge) llmtest.Reply) llm.Model {
				options := optionsFor(llmtest.Script{Reply: reply})
				options.Profile, options.Transcribe = profile, scripted.ToneText
				return newRig(t, 1, options).Model
			})
		})
	}
}

func followerSetup(history ...llm.Item) llm.Setup {
	setup := setupOf(history...)
	setup.EngineTurns = true
	return setup
}

func following() *conversation {
	c := newConversation(dialect{transcription: defaultTranscription})
	c.prepare(followerSetup())
	c.hear(updated)
	c.drain()
	return c
}

func (c *conversation) say(id string, continues bool) {
	c.listen(tone.Make(audio.PCMU, callerTone, 200*time.Millisecond))
	c.commit(id, continues)
}

func committed(id string) string {
	return fmt.Sprintf(`{"type":"input_audio_buffer.committed","item_id":%q}`, id)
}

func transcribed(id, text string) string {
	return fmt.Sprintf(`{"type":"conversation.item.input_audio_transcription.completed","item_id":%q,"transcript":%q}`, id, text)
}

const aTurn = "input_audio_buffer.append input_audio_buffer.commit"

func TestARequestWaitsOnlyForWhatMustBeDeleted(t *testing.T) {
	c := following()
	c.say("t1", false)
	c.respond(llm.Prompt{})
	want(t, "a turn and its request", c.drain(), aTurn+" response.create")

	c.replies.retract()
	c.say("t2", true)
	c.respond(llm.Prompt{})
	c.say("t3", false)
	c.turns.forget("t3")
	want(t, "before any answer", c.drain(), "response.cancel "+aTurn)
	c.hear(committed("a"), created, sounded, ended)
	want(t, "at the retracted reply's end", c.drain(), "ReplyStarted ReplyDone conversation.item.delete response.create "+aTurn)

	c.hear(committed("b"), created, sounded, ended)
	c.drain()
	c.replies.retract()
	c.respond(llm.Prompt{})
	want(t, "with a forgotten turn not yet named", c.drain(), "conversation.item.delete")
	c.hear(committed("c"))
	want(t, "once it is", c.drain(), "conversation.item.delete response.create")
}

func TestTranscriptOfATurnInParts(t *testing.T) {
	failed := `{"type":"conversation.item.input_audio_transcription.failed","item_id":"a"}`
	for name, test := range map[string]struct {
		messages []string
		want     string
	}{
		"out of order":     {[]string{committed("a"), committed("b"), transcribed("b", "Cancel it."), transcribed("a", " Do not ")}, "Do not Cancel it."},
		"a silent part":    {[]string{committed("a"), committed("b"), transcribed("a", ""), transcribed("b", "Yes.")}, "Yes."},
		"a failed part":    {[]string{committed("a"), committed("b"), failed, transcribed("b", "Cancel it.")}, ""},
		"a refused commit": {[]string{errorEvent("input_audio_buffer_commit_empty", ""), committed("b"), transcribed("b", "Cancel it.")}, ""},
	} {
		c := following()
		c.say("t1", false)
		c.say("t2", true)
		c.hear(test.messages...)
		events := slices.DeleteFunc(c.takeEvents(), func(e llm.Event) bool { _, is := e.(llm.Problem); return is })
		want(t, name, fmt.Sprint(events), fmt.Sprint([]llm.Event{llm.Transcript{ItemID: "t2", Text: test.want}}))
	}
}

func TestCommittedHistoryCanChangeBeforeItIsNamed(t *testing.T) {
	sound := llm.Item{ID: "m1", Role: llm.Caller, Audio: tone.Make(audio.PCMU, 15, 60*time.Millisecond)}
	note := llm.Item{ID: "n", Role: llm.Note, Text: "Note."}
	for wanted, history := range map[string][]llm.Item{
		"Note. tone 15 <0>": {note, sound, talk(1)[0]},
		"tone 15 Note. <0>": {sound, note, talk(1)[0]},
		"tone 15 <0> Note.": {sound, talk(1)[0], note},
		"Note. <0>":         {note, talk(1)[0]},
	} {
		bubble(t, wanted, func(t *testing.T) {
			r := newRig(t, 1, scripted.Options{Profile: scripted.Field})
			s := r.open(followerSetup(sound, talk(1)[0]))
			s.Prepare(followerSetup(history...))
			s.Respond(llm.Prompt{})
			sessiontest.Await[llm.ReplyDone](s)
			var texts []string
			for _, item := range r.used().Record().Replies[0].Context.Items {
				texts = append(texts, item.Text)
			}
			want(t, "the model's history", strings.Join(texts, " "), wanted)
		})
	}
}

func TestARetractedReplyUsesUpNoStepOfAScript(t *testing.T) {
	for _, wait := range []time.Duration{0, 400 * time.Millisecond, 5 * time.Second} {
		bubble(t, wait.String(), func(t *testing.T) {
			step := 0
			r := newRig(t, 1, scripted.Options{Profile: scripted.Standard, Script: func(c scripted.Context) scripted.Reply {
				step++
				reply := scripted.Do(scripted.Say(fmt.Sprint("step ", step, " after ", c.Replies), 2*time.Second))
				reply.Undo = func() { step-- }
				return reply
			}})
			s := r.open(followerSetup(talk(1)...))
			s.Respond(llm.Prompt{})
			time.Sleep(wait)
			s.Session.(llm.Follower).Retract()
			s.Respond(llm.Prompt{})
			time.Sleep(5 * time.Second)
			record := r.used().Record()
			want(t, "the last reply", record.Last().Text, "step 1 after 0")
			want(t, "retracted", fmt.Sprint(record.Replies[0].Retracted, record.Replies[1].Retracted), "true false")
		})
	}
}

func TestAServerThatKeepsItsDetectionIsLeftTheTurns(t *testing.T) {
	bubble(t, "from the next session", func(t *testing.T) {
		model := modelOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second) // for Prepare to come first
			sending(updated, `{"type":"input_audio_buffer.speech_started","item_id":"a"}`)(w, r)
		}), Config{Warm: cold})
		want(t, "follows at first", model.Traits().Follows, true)
		s := sessiontest.Open(t, model)
		s.Prepare(followerSetup())
		wantError(t, sessiontest.Await[llm.Lost](s).Err, "detector: provider", false)
		want(t, "follows afterwards", model.Traits().Follows, false)
	})
}
