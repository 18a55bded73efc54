package example_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/openai"
)

// exchange is what a session has reported since it was last asked.
type exchange struct {
	heard      []string
	said, tool string
	sound      int
}

type listener struct {
	mu   sync.Mutex
	news exchange
}

func (l *listener) emit(event llm.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e := event.(type) {
	case llm.Transcript:
		l.news.heard = append(l.news.heard, e.Text)
	case llm.Words:
		l.news.said += e.Text
	case llm.Audio:
		l.news.sound += len(e.Data)
	case llm.ToolStarted:
		l.news.tool = e.Name
	}
}

func (l *listener) next() (news exchange) {
	time.Sleep(10 * time.Second)
	l.mu.Lock()
	defer l.mu.Unlock()
	news, l.news = l.news, exchange{}
	return news
}

func TestSpokenLinesLeadThroughTheConversation(t *testing.T) {
	for _, c := range []struct {
		format      audio.Format
		engineTurns bool
	}{{audio.PCM24, false}, {audio.PCMU, false}, {audio.PCMU, true}} {
		f := c.format
		synctest.Test(t, func(t *testing.T) {
			network, server := memnet.New(), scripted.New(example.Options(scripted.Standard))
			defer network.Close()
			defer server.Close()
			network.Serve("model", server)
			model := openai.New(openai.Config{URL: "ws://model", HTTPClient: network.Client(), Warm: -1})
			defer model.Close()

			var tools []string
			var last exchange
			previous, lines := "", example.Lines()
			for handoffs := 0; len(lines) > 0; handoffs++ {
				var l listener
				agent, session := lines[0].Agent, model.Open(l.emit)
				session.Prepare(llm.Setup{Voice: voices[agent], Instructions: `"` + previous + `"`, Format: f, EngineTurns: c.engineTurns})
				session.Respond(llm.Prompt{Cue: "Open."})
				if l.next().sound == 0 {
					t.Errorf("%s did not open", agent)
				}
				for ; len(lines) > 0 && lines[0].Handoffs == handoffs; lines = lines[1:] {
					if c.engineTurns {
						sayInParts(session.(llm.Follower), &l, f, lines[0].Audio(f))
					} else {
						session.Listen(append(lines[0].Audio(f), tone.Make(f, tone.Silence, time.Second)...))
					}
					if last = l.next(); !slices.Equal(last.heard, []string{lines[0].Text}) || last.sound == 0 {
						t.Errorf("%v: after %q: %+v", f, lines[0].Text, last)
					}
					tools = append(tools, last.tool)
				}
				session.Close()
				previous = agent
			}
			if want := []string{"handoff_to_billing", "", "handoff_to_front_desk", "handoff_to_deliveries", ""}; !slices.Equal(tools, want) {
				t.Errorf("tools called: %q, want %q", tools, want)
			}
			if !strings.Contains(last.said, "end of my script") || len(server.Violations()) > 0 {
				t.Errorf("last words %q; violations %q", last.said, server.Violations())
			}
		})
	}
}

// sayInParts is a caller who pauses twice, and is twice answered too early.
func sayInParts(session llm.Follower, l *listener, f audio.Format, sound []byte) {
	third := len(sound) / f.FrameSize() / 3 * f.FrameSize()
	for i, wait := range []time.Duration{400 * time.Millisecond, 3 * time.Second} {
		session.Listen(sound[i*third:][:third])
		session.Commit("early", i > 0)
		session.Respond(llm.Prompt{})
		time.Sleep(wait)
		session.Retract()
	}
	l.next()
	session.Listen(sound[2*third:])
	session.Commit("whole", true)
	session.Respond(llm.Prompt{})
}

var voices = map[string]string{"Front desk": "marin", "Billing": "cedar", "Deliveries": "coral"}
