package gemini

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// follower is a session whose turns the test finds.
type follower struct {
	*sessiontest.Session
	turns llm.Follower
}

func openFollower(t *testing.T, model *Model) follower {
	s, setup := sessiontest.Open(t, model), plain
	setup.EngineTurns = true
	s.Prepare(setup)
	sessiontest.Await[llm.Ready](s)
	return follower{s, s.Session.(llm.Follower)}
}

func asFollower(t *testing.T, replies []scripted.Reply, test func(*testing.T, follower, *geminitest.Server)) {
	synctest.Test(t, func(t *testing.T) {
		model, server := serve(t, geminitest.Options{Script: func(c scripted.Context) scripted.Reply {
			return append(slices.Clip(replies), hello)[min(c.Replies, len(replies))]
		}})
		test(t, openFollower(t, model), server)
	})
}

func (f follower) say(id string, tone int, continues bool) {
	f.Play(audio.PCMU, tone, 400*time.Millisecond)
	f.turns.Commit(id, continues)
}

func (f follower) want(t *testing.T, replies int, said string, heard ...llm.Transcript) {
	t.Helper()
	time.Sleep(10 * time.Second)
	if len(sessiontest.All[llm.ReplyDone](f.Session)) != replies || f.Said() != said || !slices.Equal(sessiontest.All[llm.Transcript](f.Session), heard) {
		t.Errorf("said %q and heard %v, in %v", f.Said(), sessiontest.All[llm.Transcript](f.Session), f.Kinds())
	}
}

var firstTurn = llm.Transcript{ItemID: "a", Text: "tone 15"}

func TestATurnsReplyWaitsForRespondAndIsMadeOnce(t *testing.T) {
	for delay := time.Duration(0); delay < 3*time.Second; delay += 130 * time.Millisecond {
		asFollower(t, nil, func(t *testing.T, f follower, server *geminitest.Server) {
			f.say("a", 15, false)
			time.Sleep(delay)
			if f.Cancel(); len(sessiontest.All[llm.ReplyStarted](f.Session)) > 0 {
				t.Errorf("a reply came unasked within %v", delay)
			}
			f.Respond(llm.Prompt{})
			if f.want(t, 1, "Hello.", firstTurn); len(server.Asked()) != 1 {
				t.Errorf("after %v the model replied %d times", delay, len(server.Asked()))
			}
		})
	}
}

func TestAReplyThatIsNeverAskedForIsTakenBack(t *testing.T) {
	unheard := scripted.Do(scripted.Say("Unheard.", time.Second), scripted.Call("refund", "{}"))
	asFollower(t, []scripted.Reply{unheard}, func(t *testing.T, f follower, server *geminitest.Server) {
		f.say("a", 15, false)
		f.want(t, 0, "", firstTurn)
		f.say("b", 16, true)
		f.Respond(llm.Prompt{})
		f.want(t, 1, "Hello.", firstTurn, llm.Transcript{ItemID: "b", Text: "tone 15 tone 16"})
		if c := lastAsked(server); !c.Mentions("heard nothing of your last reply") || !c.Mentions("was not run") {
			t.Errorf("the model knew %+v", c.Items)
		}
	})
}

func TestAReplyIsMadeAgainIfTheModelHasBeenToldMore(t *testing.T) {
	for delay := time.Duration(0); delay < 3*time.Second; delay += 130 * time.Millisecond {
		asFollower(t, []scripted.Reply{scripted.Do(scripted.Say("Stale.", time.Second))}, func(t *testing.T, f follower, server *geminitest.Server) {
			f.say("a", 15, false)
			time.Sleep(delay)
			f.Add(llm.Item{Role: llm.Note, Text: "The card is blocked."})
			f.Respond(llm.Prompt{})
			if f.want(t, 1, "Hello.", firstTurn); !lastAsked(server).Mentions("blocked") {
				t.Errorf("after %v the model knew %+v", delay, lastAsked(server).Items)
			}
		})
	}
}

func TestTheEnginesTurnDoesNotStopAReply(t *testing.T) {
	asFollower(t, []scripted.Reply{scripted.Do(scripted.Say("Terms. ", 20*time.Second))}, func(t *testing.T, f follower, _ *geminitest.Server) {
		f.Respond(llm.Prompt{})
		f.Play(audio.PCMU, 16, 200*time.Millisecond)
		f.turns.Clear()
		f.say("a", 15, false)
		if done := sessiontest.Await[llm.ReplyDone](f.Session); done.Cancelled || audio.PCMU.Duration(len(f.Sound())) < 19900*time.Millisecond {
			t.Errorf("ended as %+v after %v", done, audio.PCMU.Duration(len(f.Sound())))
		}
		f.Respond(llm.Prompt{})
		f.want(t, 2, "Terms. Hello.", firstTurn)
	})
}

func TestAClearedActivityGivesNeitherTextNorReply(t *testing.T) {
	asFollower(t, []scripted.Reply{refund}, func(t *testing.T, f follower, _ *geminitest.Server) {
		f.Play(audio.PCMU, 16, 400*time.Millisecond)
		f.turns.Clear()
		f.want(t, 0, "")
		f.Play(audio.PCMU, 15, 400*time.Millisecond)
		f.Respond(llm.Prompt{}) // the turn's own reply serves
		f.turns.Commit("a", false)
		f.want(t, 1, "Hello.", firstTurn)
	})
}

func TestFollowingOnAServerThatFindsTurnsItself(t *testing.T) {
	for _, quiet := range []time.Duration{200, 1400} {
		synctest.Test(t, func(t *testing.T) {
			f := openFollower(t, modelOf(t, selfDetecting(quiet*time.Millisecond)))
			speak(f.Session, 15, 500*time.Millisecond)
			f.turns.Commit("a", false)
			f.Respond(llm.Prompt{})
			f.want(t, 1, "Hi.", llm.Transcript{ItemID: "a", Text: "Help."})
		})
	}
}
