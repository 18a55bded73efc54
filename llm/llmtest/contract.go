package llmtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

var contract = map[string]func(*trial){
	"is ready and says nothing unasked":           readyAndQuiet,
	"speaks in every format":                      speaksInEveryFormat,
	"knows its history, but not as orders":        knowsHistory,
	"knows a long history word for word":          knowsLongHistory,
	"starts from the latest setup":                latestSetupWins,
	"survives a correction of its history":        correctsHistory,
	"takes the caller's audio as history":         audioHistory,
	"applies a prompt to one reply":               promptShapesOneReply,
	"answers a spoken turn":                       spokenTurn,
	"catches up on a minute of audio":             catchesUp,
	"answers an added turn only when asked":       addedTurn,
	"makes a tool call and takes its result":      toolRound,
	"stops when the caller speaks":                bargeIn,
	"cancels a reply, started or not":             cancels,
	"lets a reply under way serve a request":      oneReplyAtATime,
	"forgets what was not heard":                  cuts,
	"reports a failed reply and goes on":          failedReply,
	"is lost when the connection drops":           dropped,
	"does not retry a wrong key":                  wrongKey,
	"is silent after Close":                       closes,
	"never blocks its caller behind a stuck emit": stuckEmit,
}

var (
	question = llm.Item{ID: "m1", Role: llm.Caller, Text: "Where is my money?"}
	farewell = llm.Item{ID: "m2", Role: llm.Agent, Speaker: "Front desk", Text: "Let me put you through."}
	summary  = llm.Item{ID: "n1", Role: llm.Note, Text: "A summary by Front desk."}
	speech   = Reply{Text: "One two three four five six seven eight nine ten.", Length: 10 * time.Second}
)

func readyAndQuiet(t *trial) {
	t.serve()
	s := t.open(setupWith(question))
	sessiontest.Await[llm.Ready](s)
	s.Prepare(setupWith(question))
	sessiontest.Await[llm.Ready](s)
	s.Play(audio.PCMU, tone.Silence, 2*time.Second)
	t.wantReplies(s, 0)
}

func speaksInEveryFormat(t *trial) {
	t.serve()
	for _, format := range []audio.Format{audio.PCM24, audio.PCM16, audio.PCMU, audio.PCMA} {
		setup := setupWith(question)
		setup.Format = format
		s := t.open(setup)
		t.reply(s, llm.Prompt{})
		sound := s.Sound()
		if length := format.Duration(len(sound)); (length - hello.Length).Abs() > audio.FrameDuration {
			t.Fatalf("%v: %v of speech, want %v", format, length, hello.Length)
		}
		if id := tone.Identify(format, sound[10*format.FrameSize():][:format.FrameSize()]); id != sessiontest.AgentTone {
			t.Errorf("%v: heard tone %d, want %d", format, id, sessiontest.AgentTone)
		}
		if s.Said() != hello.Text {
			t.Errorf("%v: said %q", format, s.Said())
		}
	}
}

func knowsHistory(t *trial) {
	t.serve()
	k := t.reply(t.open(setupWith(summary, question, farewell)), llm.Prompt{})
	t.wantOnceInOrder(k.Conversation, summary.Text, question.Text, farewell.Text)
	t.wantOnceInOrder(k.Instructions, "You handle billing.")
	if strings.Contains(k.Instructions, question.Text) || strings.Contains(k.Instructions, farewell.Text) {
		t.Errorf("the call's words are among the instructions: %q", k.Instructions)
	}
}

func knowsLongHistory(t *trial) {
	t.serve()
	var history []llm.Item
	var texts []string
	for i := range 60 {
		item := []llm.Item{question, farewell}[i%2]
		item.ID, item.Text = fmt.Sprint("m", i), fmt.Sprintf("<%d> said \"é\"\n\"\"\"\n& \\ 日本.", i)
		history, texts = append(history, item), append(texts, item.Text)
	}
	for _, retry := range []bool{false, true} {
		setup := setupWith(history...)
		setup.Retry = retry
		t.wantOnceInOrder(t.reply(t.open(setup), llm.Prompt{}).Conversation, texts...)
	}
}

func latestSetupWins(t *trial) {
	t.serve()
	for _, wait := range []time.Duration{0, 3 * time.Second} {
		s := t.open(setupWith(llm.Item{ID: "m0", Role: llm.Caller, Text: "An old turn."}, question))
		time.Sleep(wait)
		final := setupWith(summary, question, farewell)
		final.Instructions, final.Tools = "The caller is gold.", nil
		s.Prepare(final)
		k := t.reply(s, llm.Prompt{})
		t.wantOnceInOrder(k.Conversation, summary.Text, question.Text, farewell.Text)
		t.wantOnceInOrder(k.Instructions, final.Instructions)
		if strings.Contains(k.Conversation, "An old turn.") || strings.Contains(k.Instructions, "billing") || len(k.Tools) > 0 {
			t.Errorf("after %v, some of the first setup is left: %+v", wait, k)
		}
	}
}

func correctsHistory(t *trial) {
	t.serve()
	s := t.open(setupWith(question, farewell))
	t.reply(s, llm.Prompt{})
	shorter := farewell
	shorter.Text = "Let me"
	s.Prepare(setupWith(question, shorter))
	k := t.reply(s, llm.Prompt{})
	t.wantOnceInOrder(k.Conversation, question.Text, shorter.Text, hello.Text)
	if t.Corrects && strings.Contains(k.Conversation, farewell.Text) {
		t.Errorf("the whole farewell is still in:\n%s", k.Conversation)
	}
	t.wantReplies(s, 2)
}

func audioHistory(t *trial) {
	t.serve()
	if !t.Model.Traits().AudioHistory {
		t.Skip("the model takes no audio as history")
	}
	s := t.open(setupWith(llm.Item{ID: "m1", Role: llm.Caller, Audio: tone.Make(audio.PCMU, callerTone, time.Second)}, farewell))
	t.wantOnceInOrder(t.reply(s, llm.Prompt{}).Conversation, spoken, farewell.Text)
	t.wantReplies(s, 1)
	for _, transcript := range sessiontest.All[llm.Transcript](s) {
		if transcript != (llm.Transcript{ItemID: "m1", Text: spoken}) {
			t.Errorf("transcript %+v", transcript)
		}
	}
}

func promptShapesOneReply(t *trial) {
	t.serve()
	s := t.open(setupWith(question))
	k := t.reply(s, llm.Prompt{Cue: "Open briefly."})
	t.wantOnceInOrder(k.Instructions, "You handle billing.")
	if !strings.Contains(k.Instructions+k.Conversation, "Open briefly.") {
		t.Errorf("the cue is missing from %+v", k)
	}
	if k = t.reply(s, llm.Prompt{}); strings.Contains(k.Instructions, "Open briefly.") || !slices.Equal(k.Tools, []string{"refund"}) {
		t.Errorf("the next reply was made from %+v", k)
	}
}

func spokenTurn(t *trial) {
	t.serve()
	for _, format := range []audio.Format{audio.PCM24, audio.PCM16, audio.PCMA} {
		setup := setupWith()
		setup.Format = format
		s := t.open(setup)
		s.Play(format, tone.Silence, 2*time.Second)
		s.Play(format, callerTone, time.Second)
		s.Play(format, tone.Silence, 2*time.Second)
		started, stopped := sessiontest.Await[llm.SpeechStarted](s), sessiontest.Await[llm.SpeechStopped](s)
		if started.At < time.Second || started.At > 2*time.Second || stopped.At < 3*time.Second || stopped.At > 4*time.Second {
			t.Errorf("%v: speech from 2s to 3s was put from %v to %v", format, started.At, stopped.At)
		}
		t.wantReplies(s, 1)
		want := []llm.Transcript{{ItemID: started.ItemID, Text: spoken}}
		if got := sessiontest.All[llm.Transcript](s); stopped.ItemID != started.ItemID || !slices.Equal(got, want) {
			t.Errorf("%v: %+v, %+v and %+v are not of one turn", format, started, stopped, got)
		}
	}
}

func catchesUp(t *trial) {
	t.serve()
	s := t.open(setupWith())
	s.Listen(slices.Concat(
		tone.Make(audio.PCMU, tone.Silence, 57*time.Second),
		tone.Make(audio.PCMU, callerTone, time.Second),
		tone.Make(audio.PCMU, tone.Silence, 2*time.Second),
	))
	if at := sessiontest.Await[llm.SpeechStarted](s).At; at < 56*time.Second || at > 57*time.Second {
		t.Errorf("speech at 57s was put at %v", at)
	}
	t.wantReplies(s, 1)
}

func addedTurn(t *trial) {
	t.serve()
	s := t.open(setupWith(question))
	s.Add(llm.Item{ID: "m9", Role: llm.Caller, Text: "112#"})
	t.wantReplies(s, 0)
	t.wantOnceInOrder(t.reply(s, llm.Prompt{}).Conversation, question.Text, "112#")
}

func toolRound(t *trial) {
	t.serve(Reply{Text: "One moment.", Length: time.Second, Tool: "refund", Arguments: `{"amount":12}`})
	s := t.open(setupWith(question))
	s.Respond(llm.Prompt{})
	started, called := sessiontest.Await[llm.ToolStarted](s), sessiontest.Await[llm.ToolCalled](s)
	if started.Name != "refund" || called != (llm.ToolCalled{CallID: started.CallID, Arguments: `{"amount":12}`}) {
		t.Errorf("got %+v and %+v", started, called)
	}
	sessiontest.Await[llm.ReplyDone](s)
	s.Answer(called.CallID, "paid back")
	t.wantReplies(s, 1)
	if k := t.reply(s, llm.Prompt{}); len(k.Results) != 1 || !strings.Contains(k.Results[0], "paid back") {
		t.Errorf("the model has the results %q", k.Results)
	}
}

func bargeIn(t *trial) {
	t.serve(speech)
	s := t.open(setupWith(question))
	s.Respond(llm.Prompt{})
	sessiontest.Await[llm.Audio](s)
	s.Play(audio.PCMU, callerTone, time.Second)
	s.Play(audio.PCMU, tone.Silence, 2*time.Second)
	sessiontest.Await[llm.SpeechStarted](s)
	if done := sessiontest.Await[llm.ReplyDone](s); !done.Cancelled || done.Err != nil {
		t.Errorf("the reply ended as %+v", done)
	}
	t.wantReplies(s, 2)
}

func cancels(t *trial) {
	t.serve(speech, hello, speech)
	for _, started := range []bool{true, false} {
		s := t.open(setupWith(question))
		s.Cancel() // nothing to cancel yet
		s.Respond(llm.Prompt{})
		if started {
			sessiontest.Await[llm.Audio](s)
		}
		s.Cancel()
		s.Respond(llm.Prompt{})
		first, second := sessiontest.Await[llm.ReplyDone](s), sessiontest.Await[llm.ReplyDone](s)
		if !first.Cancelled || second.Cancelled || first.Err != nil || second.Err != nil {
			t.Errorf("started %v: the replies ended as %+v and %+v", started, first, second)
		}
		t.wantReplies(s, 2)
	}
}

func oneReplyAtATime(t *trial) {
	t.serve(speech)
	s := t.open(setupWith(question))
	s.Respond(llm.Prompt{})
	s.Respond(llm.Prompt{})
	sessiontest.Await[llm.Audio](s)
	s.Respond(llm.Prompt{})
	t.wantReplies(s, 1)
}

func cuts(t *trial) {
	t.serve(speech, hello, speech)
	for _, heard := range []time.Duration{3 * time.Second, 0} {
		s := t.open(setupWith(question))
		t.reply(s, llm.Prompt{})
		s.Cut(sessiontest.All[llm.Audio](s)[0].ItemID, heard)
		k := t.reply(s, llm.Prompt{})
		if t.Cuts && (strings.Contains(k.Conversation, "One two") != (heard > 0) || strings.Contains(k.Conversation, "six")) {
			t.Errorf("with %v heard, the model has:\n%s", heard, k.Conversation)
		}
		t.wantReplies(s, 2)
	}
}

func failedReply(t *trial) {
	t.serve(Reply{Fail: true})
	s := t.open(setupWith(question))
	s.Respond(llm.Prompt{})
	if done := sessiontest.Await[llm.ReplyDone](s); done.Err == nil || errors.Is(done.Err, llm.ErrPermanent) {
		t.Errorf("the reply ended as %+v", done)
	}
	t.reply(s, llm.Prompt{})
}

func dropped(t *trial) {
	t.serve(speech)
	s := t.open(setupWith(question))
	s.Respond(llm.Prompt{})
	sessiontest.Await[llm.Audio](s)
	t.Drop()
	if lost := sessiontest.Await[llm.Lost](s); errors.Is(lost.Err, llm.ErrPermanent) {
		t.Errorf("a drop is not permanent: %v", lost.Err)
	}
	// The engine may not have heard yet. Order fails the test if these bring events.
	s.Play(audio.PCMU, callerTone, time.Second)
	s.Prepare(setupWith(question))
	s.Respond(llm.Prompt{})
	time.Sleep(10 * time.Second)
}

func wrongKey(t *trial) {
	t.Backend = t.Start(t.T, Script{WrongKey: true, Reply: func(Knowledge) Reply { return hello }})
	s := t.open(setupWith(question))
	s.Respond(llm.Prompt{})
	if lost := sessiontest.Await[llm.Lost](s); !errors.Is(lost.Err, llm.ErrPermanent) || !strings.Contains(lost.Err.Error(), "key") {
		t.Errorf("lost with %v", lost.Err)
	}
}

// closes also relies on synctest, which fails a test that leaves a goroutine.
func closes(t *trial) {
	t.serve()
	for after := time.Duration(0); after < time.Second; after += 50 * time.Millisecond {
		s := t.open(setupWith(question))
		s.Respond(llm.Prompt{})
		time.Sleep(after)
		synctest.Wait()
		s.Close()
		before := len(sessiontest.All[llm.Event](s))
		time.Sleep(10 * time.Second)
		if late := sessiontest.All[llm.Event](s)[before:]; len(late) > 0 {
			t.Errorf("closed after %v, it still sent %T", after, late[0])
		}
	}
}

func stuckEmit(t *trial) {
	t.serve(speech)
	stuck, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	s := t.Model.Open(func(event llm.Event) {
		if _, ok := event.(llm.Audio); ok {
			close(stuck) // panics if emit is entered again
			<-release
		}
	})
	s.Prepare(setupWith(question))
	s.Respond(llm.Prompt{})
	<-stuck
	start := time.Now()
	s.Listen(tone.Make(audio.PCMU, callerTone, time.Second))
	s.Cancel()
	s.Prepare(setupWith(question))
	s.Close()
	if waited := time.Since(start); waited > 0 {
		t.Errorf("the methods blocked for %v", waited)
	}
}
