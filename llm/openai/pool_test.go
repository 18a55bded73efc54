package openai

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

var (
	standard = scripted.Options{Profile: scripted.Standard}
	// floor is the least time from Open to the first audio.
	floor = 2*scripted.Standard.Latency + scripted.Standard.FirstAudio
	dial  = scripted.Standard.Connect
)

// firstAudio is how long, in virtual time, a new session takes to speak.
func (r *rig) firstAudio() time.Duration {
	start := time.Now()
	s := r.opening(talk(3)...)
	defer s.Close()
	sessiontest.Await[llm.Audio](s)
	return time.Since(start)
}

func TestPool(t *testing.T) {
	bubble(t, "a warm session waits one round trip", func(t *testing.T) {
		r := newRig(t, 0, standard)
		want(t, "spare", r.spare(), defaultWarm)
		for range 5 {
			want(t, "first audio", r.firstAudio(), floor)
		}
	})
	bubble(t, "can be off", func(t *testing.T) {
		r := newRig(t, cold, standard)
		want(t, "first audio", r.firstAudio(), dial+floor)
		want(t, "connections", r.server.Connections(), 1)
	})
	bubble(t, "grows with the sessions, to a bound, and shrinks", func(t *testing.T) {
		r := newRig(t, 0, standard)
		var sessions []*sessiontest.Session
		for range 50 {
			sessions = append(sessions, r.open(setupOf()))
		}
		time.Sleep(3 * time.Second)
		for range 50 {
			sessions = append(sessions, r.open(setupOf()))
		}
		time.Sleep(dial / 2)
		for _, s := range sessions {
			want(t, "ready before a dial could end", len(sessiontest.All[llm.Ready](s)), 1)
		}
		time.Sleep(3 * time.Second)
		want(t, "spare for 100 sessions", r.spare(), maxWarm)
		for _, s := range sessions {
			s.Close()
		}
		time.Sleep(surplusLinger + time.Second)
		want(t, "spare for none", r.spare(), defaultWarm)
	})
	bubble(t, "renews sockets without a gap", func(t *testing.T) {
		r := newRig(t, 1, standard)
		time.Sleep(maxIdleAge + dial/2 - 2*scripted.Standard.Latency)
		want(t, "connections while renewing", r.server.Connections(), 2)
		want(t, "first audio while renewing", r.firstAudio(), floor)
		time.Sleep(2*time.Hour + time.Minute)
		want(t, "spare", r.spare(), 1)
		want(t, "first audio", r.firstAudio(), floor)
		if age := time.Since(r.used().Record().Opened); age > maxIdleAge {
			t.Errorf("the socket was %v old", age)
		}
	})
	bubble(t, "replaces idle sockets that drop or fall silent", func(t *testing.T) {
		r := newRig(t, 2, standard)
		r.server.Sessions()[0].Drop()
		r.server.Sessions()[1].GoDead()
		time.Sleep(time.Minute)
		want(t, "connections", r.server.Connections(), 4)
		want(t, "first audio", r.firstAudio(), floor)
	})
	for name, faults := range map[string]scripted.Faults{
		"refused": {Status: http.StatusServiceUnavailable},
		"dropped": {DropAfter: time.Millisecond},
	} {
		bubble(t, "backs off while "+name+", and recovers", func(t *testing.T) {
			var mended atomic.Bool
			r := newRig(t, 2, scripted.Options{Profile: scripted.Standard, ConnectFaults: func(scripted.Context) scripted.Faults {
				if mended.Load() {
					return scripted.Faults{}
				}
				return faults
			}})
			time.Sleep(5 * time.Minute)
			if n := r.server.Connections(); n < 10 || n > 35 {
				t.Errorf("%d dials in five minutes", n)
			}
			mended.Store(true)
			time.Sleep(2 * maxBackoff)
			want(t, "spare", r.spare(), 2)
		})
	}
	bubble(t, "stops at a permanent refusal until a session is served", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{Profile: scripted.Standard, ConnectFaults: func(c scripted.Context) scripted.Faults {
			if c.Session == 1 {
				return scripted.Faults{Fatal: "insufficient_quota"}
			}
			return scripted.Faults{}
		}})
		time.Sleep(time.Hour)
		want(t, "connections", r.server.Connections(), 1)
		want(t, "first audio", r.firstAudio(), dial+floor)
		time.Sleep(time.Second)
		want(t, "next first audio", r.firstAudio(), floor)
	})
	bubble(t, "Close leaves sessions running", func(t *testing.T) {
		r := newRig(t, 2, standard)
		s := r.opening()
		r.Close() // with a dial under way
		sessiontest.Await[llm.ReplyDone](s)
		want(t, "spare", r.spare(), 0)
	})
}

func TestDeadWarmSocket(t *testing.T) {
	bubble(t, "silent: all is replayed on a fresh one", func(t *testing.T) {
		r := newRig(t, 2, standard)
		for _, session := range r.server.Sessions() {
			session.GoDead()
		}
		start := time.Now()
		s := r.opening(talk(3)...)
		s.Play(audio.PCMU, tone.Silence, 2*time.Second)
		sessiontest.Await[llm.Audio](s)
		want(t, "first audio", time.Since(start), warmAckTimeout+dial+floor)
		record := r.used().Record()
		want(t, "items", len(record.Replies[0].Context.Items), 3)
		want(t, "audio", audio.PCMU.Duration(len(record.Heard)), 2*time.Second)
		s.Close()
		time.Sleep(time.Second)
		for _, old := range r.server.Records()[:2] {
			want(t, "the silent sockets are closed", old.Closed, true)
		}
	})
	bubble(t, "dropped: replaced at once", func(t *testing.T) {
		r := newRig(t, 1, standard)
		s := r.opening(talk(3)...)
		start := time.Now()
		r.server.Sessions()[0].Drop()
		sessiontest.Await[llm.Audio](s)
		want(t, "first audio", time.Since(start), dial+floor)
	})
	bubble(t, "replaced only once", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{Profile: scripted.Standard, SetupFaults: faulty(scripted.Faults{NeverConfirm: true, DropAfter: time.Millisecond})})
		wantError(t, sessiontest.Await[llm.Lost](r.opening()).Err, "dropped", false)
		want(t, "connections used", len(r.server.Records())-r.spare(), 2)
	})
	bubble(t, "not replaced once it has answered", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{Profile: scripted.Standard, SetupFaults: faulty(scripted.Faults{DropAtItem: 2})})
		wantError(t, sessiontest.Await[llm.Lost](r.opening(talk(3)...)).Err, "dropped", false)
		time.Sleep(time.Second)
		want(t, "connections used", len(r.server.Records())-r.spare(), 1)
	})
}
