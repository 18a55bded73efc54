package cascade

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// follow runs a session whose server transcribes a clip as its length.
func follow(t *testing.T, test func(*rig, llm.Follower)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		server := scriptedchat.New(scriptedchat.Options{Chat: r.chat, Transcribe: func(sound []byte, language string) string {
			r.transcribe(sound, language)
			return scriptedchat.Format.Duration(len(sound)).Round(time.Second).String()
		}})
		r.Session = sessiontest.Open(t, New(configFor(t, server)))
		r.Prepare(llm.Setup{Format: audio.PCMU, EngineTurns: true})
		test(r, r.Session.Session.(llm.Follower))
	})
}

func commit(f llm.Follower, id string, length time.Duration, continues bool) {
	f.Listen(tone.Make(audio.PCMU, tone.FirstFree, length))
	f.Commit(id, continues)
}

func TestATurnThatGoesOnIsTranscribedWholeAndThenInParts(t *testing.T) {
	follow(t, func(r *rig, f llm.Follower) {
		for i, want := range []string{"10s", "20s", "20s 10s", "20s 20s", "20s 20s 10s"} {
			id := fmt.Sprint("t", i)
			commit(f, id, 10*time.Second, i > 0)
			if got := sessiontest.Await[llm.Transcript](r.Session); got != (llm.Transcript{ItemID: id, Text: want}) {
				t.Errorf("got %+v, want %q", got, want)
			}
		}
		r.ask(llm.Prompt{})
		r.wantAsked("user: 20s 20s 10s")
	})
}

func TestATurnThatGoesOnStopsTheEarlierRequest(t *testing.T) {
	follow(t, func(r *rig, f llm.Follower) {
		commit(f, "a", time.Second, false)
		time.Sleep(50 * time.Millisecond)
		commit(f, "b", 2*time.Second, true)
		r.ask(llm.Prompt{})
		if got := sessiontest.All[llm.Transcript](r.Session); !slices.Equal(got, []llm.Transcript{{ItemID: "b", Text: "3s"}}) || len(r.heard) != 1 {
			t.Errorf("%d requests were finished, and gave %v", len(r.heard), got)
		}
	})
}

func TestAForgottenSoundIsNoPartOfTheTurnThatGoesOn(t *testing.T) {
	follow(t, func(r *rig, f llm.Follower) {
		commit(f, "a", time.Second, false)
		commit(f, "cough", 7*time.Second, false)
		f.Forget("cough")
		commit(f, "b", 2*time.Second, true)
		r.ask(llm.Prompt{})
		r.Respond(llm.Prompt{})
		f.Retract()
		f.Listen(tone.Make(audio.PCMU, tone.FirstFree, 9*time.Second))
		f.Clear()
		commit(f, "c", 4*time.Second, false)
		sessiontest.Await[llm.ReplyDone](r.Session)
		r.ask(llm.Prompt{})
		r.wantAsked("user: 1s 2s", "assistant: Fine.", "user: 4s")
	})
}
