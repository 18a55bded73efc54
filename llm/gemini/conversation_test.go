package gemini

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// replay feeds a conversation messages, with no socket, and tells what came of them.
type replay struct {
	*conversation
	story []string
	sent  []string
	usage llm.Usage
}

func newReplay(t *testing.T) *replay {
	r := &replay{}
	var order sessiontest.Order
	_, _ = order.Check(llm.Connected{}), order.Check(llm.Ready{})
	r.conversation = newConversation(llm.Setup{Format: audio.PCM24}, func(m object) {
		data, _ := json.Marshal(m)
		r.sent = append(r.sent, string(data))
	}, func(event llm.Event) {
		if err := order.Check(event); err != nil {
			t.Error(err)
		}
		r.tell(event)
	})
	return r
}

func (r *replay) tell(event llm.Event) {
	switch e := event.(type) {
	case llm.ReplyStarted:
		r.story = append(r.story, "reply:")
	case llm.Words:
		r.story = append(r.story, strings.TrimSpace(e.Text))
	case llm.ToolStarted:
		r.story = append(r.story, e.Name)
	case llm.ToolCalled:
		r.story = append(r.story, e.Arguments)
	case llm.ReplyDone:
		r.story, r.usage = append(r.story, fmt.Sprintf("(cancelled %v, error %v)", e.Cancelled, e.Err)), e.Usage
		if e.Silent || e.CutShort != "" {
			r.story = append(r.story, cmp.Or(e.CutShort, "silent"))
		}
	case llm.Problem:
		r.story = append(r.story, e.Err.Error())
	case llm.Transcript:
		r.story = append(r.story, "caller: "+e.Text)
	}
}

func (r *replay) take(message []byte) error {
	var m serverMessage
	if err := json.Unmarshal(message, &m); err != nil {
		return err
	}
	return r.receive(&m)
}

func (r *replay) takeAll(t *testing.T, messages ...string) {
	t.Helper()
	for _, message := range messages {
		if err := r.take([]byte(message)); err != nil {
			t.Fatal(err)
		}
	}
}

func (r *replay) spokenTurn() {
	r.listen(slices.Concat(tone.Make(audio.PCM24, 15, 200*time.Millisecond), tone.Make(audio.PCM24, tone.Silence, 600*time.Millisecond)))
}

func (r *replay) expect(t *testing.T, want string) {
	t.Helper()
	r.tick(time.Now().Add(time.Minute))
	if got := strings.Join(r.story, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

const whole = "(cancelled false, error <nil>)"

func TestRecordings(t *testing.T) {
	folder := os.Getenv("CALLENGINE_CONFORMANCE")
	if folder == "" {
		t.Skip("CALLENGINE_CONFORMANCE does not name the folder of recorded traffic")
	}
	for name, c := range map[string]struct {
		story string
		usage llm.Usage
	}{
		"seeded-history": {"reply: Your name is Alice, and your favorite color is teal. " + whole, llm.Usage{InputTokens: 1150, OutputTokens: 113, OutputAudioTokens: 85}},
		"spoken-turn":    {story: "reply: Hello, Marcelo. " + whole + " caller: Hello, my name is Marcelo."},
		"tool-round":     {`reply: get_weather {"city":"London"} ` + whole + " reply: It is foggy and 12 degrees in London. " + whole, llm.Usage{InputTokens: 482, OutputTokens: 69, OutputAudioTokens: 57}},
	} {
		t.Run(name, func(t *testing.T) {
			data, err := os.ReadFile(filepath.Join(folder, "gemini", name+".jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			r := newReplay(t)
			if name == "spoken-turn" {
				r.spokenTurn()
			} else {
				r.respond(llm.Prompt{})
			}
			for line := range bytes.Lines(data) {
				var recorded struct {
					From  string
					Event json.RawMessage
				}
				if err := json.Unmarshal(line, &recorded); err != nil {
					t.Fatal(err)
				}
				if recorded.From == "server" {
					r.takeAll(t, string(recorded.Event))
				} else if _, theirs, ok := strings.Cut(string(recorded.Event), `"tool_response"`); ok {
					r.untold.answer("call_1", "It is foggy and 12 degrees in London.")
					if r.respond(llm.Prompt{}); r.sent[len(r.sent)-1] != `{"toolResponse"`+theirs {
						t.Errorf("sent %s, where the recording has %s", r.sent[len(r.sent)-1], recorded.Event)
					}
				}
			}
			if r.expect(t, c.story); c.usage != (llm.Usage{}) && r.usage != c.usage {
				t.Errorf("the usage is %+v", r.usage)
			}
		})
	}
}

const (
	soundMessage = `{"serverContent":{"modelTurn":{"parts":[{"inlineData":{"mimeType":"audio/pcm;rate=24000","data":"AAAAAA=="}}]}}}`
	wordsMessage = `{"serverContent":{"outputTranscription":{"text":"Hi."}}}`
	heardMessage = `{"serverContent":{"inputTranscription":{"text":"Help."}}}`
	callMessage  = `{"toolCall":{"functionCalls":[{"id":"a","name":"refund"}]}}`
	withdrawn    = `{"toolCallCancellation":{"ids":["a"]}}`
	generated    = `{"serverContent":{"generationComplete":true}}`
	interrupted  = `{"serverContent":{"interrupted":true}}`
	blocked      = `{"serverContent":{"turnComplete":true,"turnCompleteReason":"GENERATED_AUDIO_SAFETY"}}`
	inProgress   = `{"serverContent":{"turnComplete":true,"interactionStatus":"IN_PROGRESS"}}`
	turnComplete = `{"serverContent":{"turnComplete":true}}`
)

func TestOrdersThatGeminiAllows(t *testing.T) {
	for name, c := range map[string]struct {
		messages []string
		want     string
	}{
		"words after the end":       {[]string{soundMessage, generated, wordsMessage, heardMessage}, "reply: Hi. " + whole + " caller: Help."},
		"words after the call":      {[]string{soundMessage, callMessage, wordsMessage, soundMessage}, "reply: refund {} Hi. " + whole + " caller: "},
		"words after the turn":      {[]string{soundMessage, turnComplete, wordsMessage}, "reply: " + whole + " caller: "},
		"an earlier turn's end":     {[]string{turnComplete, wordsMessage, soundMessage, generated}, "reply: Hi. " + whole + " caller: "},
		"an earlier interruption":   {[]string{interrupted, turnComplete}, "caller: "},
		"Gemini's own interruption": {[]string{soundMessage, interrupted, turnComplete}, "reply: (cancelled true, error <nil>) caller: "},
		"no reply": {
			[]string{`{"serverContent":{"turnComplete":true,"turnCompleteReason":"RESPONSE_REJECTED"}}`},
			"reply: " + whole + " RESPONSE_REJECTED caller: ",
		},
		"nothing to say":                 {[]string{turnComplete}, "reply: " + whole + " silent caller: "},
		"waiting for more":               {[]string{`{"serverContent":{"waitingForInput":true}}`}, "reply: " + whole + " silent caller: "},
		"cut short":                      {[]string{soundMessage, blocked}, "reply: " + whole + " GENERATED_AUDIO_SAFETY caller: "},
		"cut short after its sound":      {[]string{soundMessage, generated, blocked}, "reply: " + whole + " GENERATED_AUDIO_SAFETY caller: "},
		"more after a pause for thought": {[]string{soundMessage, inProgress, wordsMessage, soundMessage, turnComplete}, "reply: Hi. " + whole + " caller: "},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplay(t)
			r.spokenTurn()
			r.takeAll(t, c.messages...)
			r.expect(t, c.want)
		})
	}
}

func TestOnlyTheOpeningGoesAsClientContent(t *testing.T) {
	r := newReplay(t)
	r.respond(llm.Prompt{})
	r.takeAll(t, soundMessage, turnComplete)
	r.respond(llm.Prompt{})
	if len(r.sent) != 2 || !strings.HasPrefix(r.sent[0], `{"clientContent"`) || !strings.HasPrefix(r.sent[1], `{"realtimeInput"`) {
		t.Errorf("sent %q", r.sent)
	}
}

func TestAWithdrawnCallsResultGoesAsANote(t *testing.T) {
	r := newReplay(t)
	r.respond(llm.Prompt{})
	r.takeAll(t, callMessage, withdrawn)
	r.untold.answer("call_1", "paid back")
	r.respond(llm.Prompt{})
	if sent := r.sent[len(r.sent)-1]; !strings.HasPrefix(sent, `{"realtimeInput":{"text":"[Note`) || !strings.Contains(sent, "paid back") {
		t.Errorf("sent %s", sent)
	}
}

// FuzzConversation takes lines that are messages or, if short, the engine's calls.
// The replay checks the order of the events.
func FuzzConversation(f *testing.F) {
	f.Add(strings.Join([]string{"r", soundMessage, wordsMessage, "c", "r", interrupted, turnComplete, callMessage, "s", withdrawn, "a", heardMessage, generated, "t"}, "\n"))
	f.Fuzz(func(t *testing.T, lines string) {
		r := newReplay(t)
		calls := map[string]func(){
			"r": func() { r.respond(llm.Prompt{}) }, "c": r.cancel, "s": r.spokenTurn,
			"a": func() { r.untold.answer("call_1", "{}") }, "t": func() { r.tick(time.Now().Add(time.Minute)) },
		}
		for line := range strings.SplitSeq(lines, "\n") {
			if call := calls[line]; call != nil {
				call()
			} else {
				_ = r.take([]byte(line))
			}
		}
	})
}
