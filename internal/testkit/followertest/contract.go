package followertest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/llmtest"
)

var following = map[string]func(*trial){
	"finds no turns by itself":             detectsNothing,
	"answers a turn in every format":       answersTurn,
	"keeps turns and replies in order":     keepsOrder,
	"replies again straight after Cancel":  cancelThenRespond,
	"transcribes a turn that came as past": transcribesHistory,
}

var forgetting = map[string]func(*trial){
	"commits without replying":            commitsOnly,
	"goes on replying while it listens":   listensWhileReplying,
	"joins the parts of a turn":           joinsParts,
	"forgets a turn with all its parts":   forgets,
	"retracts a reply at any point":       retracts,
	"retracts a request that still waits": retractsWaiting,
	"takes anything with no wait between": randomSteps,
}

// waits fall before, between and after a server's answers.
var waits = []time.Duration{0, 20 * time.Millisecond, 70 * time.Millisecond, 400 * time.Millisecond, 700 * time.Millisecond, 1200 * time.Millisecond, 9 * time.Second}

func detectsNothing(t *trial) {
	s := t.open(audio.PCMU)
	s.events.Play(audio.PCMU, 15, time.Second)
	s.events.Play(audio.PCMU, tone.Silence, 3*time.Second)
	s.settle(0)
}

func answersTurn(t *trial) {
	for _, format := range []audio.Format{audio.PCM24, audio.PCM16, audio.PCMU, audio.PCMA} {
		s := t.open(format)
		s.say("t1", 15, false)
		s.Respond(llm.Prompt{})
		s.settle(1)
		s.wantTranscript("t1", words(15))
		t.wantKnown([]string{words(15)})
		if s.events.Said() != hello.Text {
			t.Errorf("%v: said %q", format, s.events.Said())
		}
	}
}

func keepsOrder(t *trial) {
	s := t.open(audio.PCMU, llm.Item{ID: "m1", Role: llm.Caller, Text: "Where is my money?"})
	s.say("t1", 15, false)
	s.Respond(llm.Prompt{})
	s.settle(1)
	s.Add(llm.Item{ID: "m2", Role: llm.Caller, Text: "112#"})
	s.say("t2", 16, false)
	s.Respond(llm.Prompt{})
	s.settle(2)
	s.wantTranscript("t2", words(16))
	t.wantKnown([]string{"Where is my money?", words(15), hello.Text, "112#", words(16)})
}

func cancelThenRespond(t *trial) {
	t.serveUntil(16, speech)
	s := t.open(audio.PCMU)
	s.say("t1", 15, false)
	s.Respond(llm.Prompt{})
	item := sessiontest.Await[llm.Audio](s.events).ItemID
	s.Cancel()
	s.Cut(item, 0)
	s.say("t2", 16, false)
	s.Respond(llm.Prompt{})
	if done := s.settle(2); !done[0].Cancelled {
		t.Errorf("the first reply ended as %+v", done[0])
	}
	s.wantTranscript("t2", words(16))
	t.wantKnown([]string{words(15), words(16)})
}

func transcribesHistory(t *trial) {
	if !t.model.Traits().AudioHistory {
		return
	}
	s := t.open(audio.PCMU,
		llm.Item{ID: "m1", Role: llm.Caller, Audio: tone.Make(audio.PCMU, 15, time.Second)},
		llm.Item{ID: "m2", Role: llm.Agent, Speaker: "Front desk", Text: "One moment."})
	s.say("t1", 16, false)
	s.Respond(llm.Prompt{})
	s.settle(1)
	s.wantTranscript("m1", words(15))
	s.wantTranscript("t1", words(16))
	t.wantKnown([]string{words(15), "One moment.", words(16)})
}

func commitsOnly(t *trial) {
	s := t.open(audio.PCMU)
	s.hear(14)
	s.Clear()
	s.say("t1", 15, false)
	s.settle(0)
	s.wantTranscript("t1", words(15))
	s.hear(16) // not yet a turn
	s.Respond(llm.Prompt{})
	s.settle(1)
	t.wantKnown([]string{words(15)}, words(14), words(16))
}

func listensWhileReplying(t *trial) {
	t.serveUntil(17, speech)
	s := t.open(audio.PCMU)
	s.say("t1", 15, false)
	s.Respond(llm.Prompt{})
	sessiontest.Await[llm.Audio](s.events)
	s.say("t2", 16, false)
	s.settle(1)
	s.wantTranscript("t2", words(16))
	if length := audio.PCMU.Duration(len(s.events.Sound())); length < speech.Length-audio.FrameDuration {
		t.Errorf("%v of the reply came, want %v", length, speech.Length)
	}
}

func joinsParts(t *trial) {
	for _, wait := range waits {
		s := t.open(audio.PCMU)
		for i, id := range []int{14, 15, 16} {
			s.say(fmt.Sprint("t", id), id, i > 0)
			time.Sleep(wait)
		}
		s.Respond(llm.Prompt{})
		s.settle(1)
		s.wantTranscript("t16", "tone 14 tone 15 tone 16")
		t.wantKnown([]string{words(14), words(15), words(16)})
	}
}

func forgets(t *trial) {
	for _, wait := range waits {
		s := t.open(audio.PCMU)
		s.say("t1", 14, false)
		s.say("t2", 15, false)
		s.say("t3", 16, true)
		time.Sleep(wait)
		s.Forget("t3")
		s.say("t4", 17, false)
		s.Respond(llm.Prompt{})
		s.settle(1)
		s.wantTranscript("t1", words(14))
		s.wantTranscript("t4", words(17))
		t.wantKnown([]string{words(14), words(17)}, words(15), words(16))
	}
}

func retracts(t *trial) {
	t.serveUntil(16, llmtest.Reply{Text: "Paying you back.", Length: 2 * time.Second, Tool: "refund", Arguments: `{"amount":12}`})
	for _, wait := range waits {
		s := t.open(audio.PCMU)
		sessiontest.Await[llm.Ready](s.events)
		s.say("t1", 15, false)
		s.Respond(llm.Prompt{})
		time.Sleep(wait)
		s.Retract()
		s.say("t2", 16, true)
		s.Respond(llm.Prompt{})
		s.settle(2)
		s.wantTranscript("t2", "tone 15 tone 16")
		t.wantKnown([]string{words(15), words(16)}, "Paying", `{"amo`)
	}
}

func retractsWaiting(t *trial) {
	s := t.open(audio.PCMU)
	s.say("t1", 14, false)
	s.Respond(llm.Prompt{})
	s.settle(1)
	t.serveUntil(17, speech)
	for i, id := range []int{15, 16} {
		s.say(fmt.Sprint("t", id), id, i > 0)
		s.Respond(llm.Prompt{})
		s.Retract()
		s.Retract() // does not reach the reply before
	}
	s.say("t17", 17, true)
	s.Respond(llm.Prompt{})
	s.settle(4)
	t.wantKnown([]string{words(14), hello.Text, words(15), words(16), words(17)}, "One two")
}

func randomSteps(t *trial) {
	t.serve(func(k llmtest.Knowledge) llmtest.Reply {
		if strings.Contains(k.Instructions, "early") {
			return llmtest.Reply{Text: "Too soon.", Length: time.Second, Tool: "refund", Arguments: `{"soon":1}`}
		}
		return hello
	})
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		pause := func() { time.Sleep(waits[random.IntN(len(waits))*random.IntN(2)]) }
		s := t.open(audio.PCMU)
		var kept, gone []string
		turn, replies := 0, 1 // turn counts the last of kept that a commit may continue
		for id := 10; id < 18; id++ {
			itemID, continues := fmt.Sprint("t", id), turn > 0 && random.IntN(2) == 0
			if !continues {
				turn = 0
			}
			s.hear(id)
			if pause(); random.IntN(6) == 0 {
				s.Clear()
				gone = append(gone, words(id))
				continue
			}
			s.Commit(itemID, continues)
			kept, turn = append(kept, words(id)), turn+1
			if pause(); random.IntN(2) == 0 {
				s.Respond(llm.Prompt{Cue: "early"})
				pause()
				s.Retract()
				replies++
			}
			switch pause(); random.IntN(5) {
			case 0:
				s.Forget(itemID)
				at := len(kept) - turn
				gone, kept, turn = slices.Concat(gone, kept[at:]), kept[:at], 0
			case 1:
				text := fmt.Sprintf("<typed %d>", id)
				s.Add(llm.Item{ID: fmt.Sprint("m", id), Role: llm.Caller, Text: text})
				kept, turn = append(kept, text), 0
			}
		}
		s.say("last", 18, false)
		s.Respond(llm.Prompt{})
		t.Log("seed", seed)
		s.settle(replies)
		t.wantKnown(append(kept, words(18)), append(gone, "Too", `{"so`)...)
	}
}
