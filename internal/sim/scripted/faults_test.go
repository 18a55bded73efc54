package scripted_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/internal/sim/scripted"
)

func every(faults scripted.Faults) func(scripted.Context) scripted.Faults {
	return func(scripted.Context) scripted.Faults { return faults }
}

func TestUpgradeIsRefused(t *testing.T) {
	second := func(c scripted.Context) scripted.Faults {
		if c.Session == 2 {
			return scripted.Faults{Status: http.StatusTooManyRequests}
		}
		return scripted.Faults{}
	}
	inWorld(t, scripted.Options{ConnectFaults: second}, func(w world) {
		w.connect(nil)
		_, status := w.dial(modelURL, nil)
		equal(w, "by a fault", status, http.StatusTooManyRequests)
		_, status = w.dial("ws://model/", nil)
		equal(w, "with no model", status, http.StatusBadRequest)
		_, status = w.dial(modelURL, http.Header{"OpenAI-Beta": {"realtime=v1"}})
		equal(w, "for the beta", status, http.StatusBadRequest)
		equal(w, "connections", w.server.Connections(), 4)
	})
}

func TestKeyIsChecked(t *testing.T) {
	inWorld(t, scripted.Options{Key: "right"}, func(w world) {
		for _, header := range []http.Header{{"Authorization": {"Bearer right"}}, {"Api-Key": {"right"}}} {
			equal(w, "right key", w.connect(header).wait(0).each("type"), "session.created")
		}
		c := w.connect(http.Header{"Authorization": {"Bearer wrong"}})
		equal(w, "wrong key", c.wait(0).each("error.code"), "invalid_api_key")
		equal(w, "closed", c.lost() != nil, true)
	})
}

func TestFaultsOfASetup(t *testing.T) {
	const item = " conversation.item.added conversation.item.done"
	for name, want := range map[string]struct {
		faults scripted.Faults
		events string
		at     time.Duration // of the last
		lost   bool
	}{
		"never confirmed": {faults: scripted.Faults{NeverConfirm: true}},
		"confirmed late":  {scripted.Faults{ConfirmDelay: time.Second}, "session.updated" + item + item, 1060 * ms, false},
		"refused":         {scripted.Faults{RefuseUpdate: true}, "error" + item + item, 60 * ms, false},
		"drop in seeding": {scripted.Faults{DropAtItem: 2}, "session.updated" + item, 60 * ms, true},
		"drop later":      {scripted.Faults{DropAfter: time.Second}, "session.updated" + item + item, 60 * ms, true},
		"out of quota":    {scripted.Faults{Fatal: "insufficient_quota"}, "error", 60 * ms, true},
	} {
		inWorld(t, scripted.Options{Profile: scripted.Standard, SetupFaults: every(want.faults)}, func(w world) {
			c := w.connect(nil)
			c.wait(time.Second)
			start := time.Now()
			got := c.ask(setup, create(userText("a", "x")), create(userText("b", "x")))
			if equal(c, name, got.each("type"), want.events); len(got) > 0 {
				equal(c, name+": time", got[len(got)-1].at.Sub(start), want.at)
			}
			equal(c, name+": lost", c.lost() != nil, want.lost)
			equal(c, name+": violations", len(c.server.Violations()), 0)
		})
	}
}

func TestSessionExpiresWhenItSaid(t *testing.T) {
	inWorld(t, scripted.Options{ConnectFaults: every(scripted.Faults{ExpireAfter: 5 * time.Second})}, func(w world) {
		c := w.connect(nil)
		got := c.wait(time.Minute)
		equal(c, "error", got[1].get("error.code"), "session_expired")
		equal(c, "time", got[0].get("session.expires_at"), fmt.Sprint(float64(got[1].at.Unix())))
		equal(c, "life", got[1].at.Sub(got[0].at), 5*time.Second)
		equal(c, "close code", websocket.CloseStatus(c.lost()), websocket.StatusGoingAway)
	})
}

func TestDeadSocketAnswersNothingAndStaysOpen(t *testing.T) {
	inSession(t, scripted.Options{ConnectFaults: every(scripted.Faults{DeadAfter: time.Minute})}, func(c *client) {
		ping := func() error {
			ctx, cancel := context.WithTimeout(c.Context(), time.Second)
			defer cancel()
			return c.conn.Ping(ctx)
		}
		equal(c, "ping before", ping(), nil)
		c.wait(time.Minute)
		equal(c, "events", len(c.ask(respond)), 0)
		equal(c, "lost", c.lost(), nil)
		equal(c, "ping fails", ping() != nil, true)
	})
}

func TestOnlyCommittedAudioIsTranscribedUnlessThatFails(t *testing.T) {
	const prefix = "conversation.item.input_audio_transcription."
	for want, faults := range map[string]scripted.Faults{
		"completed tone 21 0s": {},
		"completed tone 21 1s": {TranscriptionDelay: time.Second},
		"completed  0s":        {TranscriptionEmpty: true},
		"failed  0s":           {TranscriptionFails: true},
	} {
		inSession(t, scripted.Options{ConnectFaults: every(faults)}, func(c *client) {
			got := c.ask(create(`{"type":"message","role":"user","content":[{"type":"input_audio","audio":"` + encoded(21, 200*ms) + `"}]}`))
			equal(c, "a seeded item", got.each("type"), "conversation.item.added conversation.item.done")
			equal(c, "what the model heard of it", c.record().Last().Text, "tone 21")
			c.ask(update(`"audio":{"input":{"turn_detection":null}}`))
			got = c.ask(sound(21, 200*ms), `{"type":"input_audio_buffer.commit"}`)
			last := got[len(got)-1]
			equal(c, "transcription", fmt.Sprintf("%s %s %v", last.get("type"), last.get("transcript"), last.at.Sub(got[0].at)), prefix+want)
			equal(c, "what the model heard", c.record().Last().Text, "tone 21")
		})
	}
}

func TestScriptMayInspectAndDropItsOwnSession(t *testing.T) {
	var server *scripted.Server
	script := func(scripted.Context) scripted.Reply {
		if server.Records()[0].Configured {
			server.Sessions()[0].Drop()
		}
		return scripted.Reply{}
	}
	inSession(t, scripted.Options{Script: script}, func(c *client) {
		server = c.server
		c.ask(respond)
		equal(c, "lost", c.lost() != nil, true)
		equal(c, "closed", c.record().Closed, true)
	})
}

func TestEventsSentJustBeforeClosingStillArrive(t *testing.T) {
	inSession(t, scripted.Options{Profile: scripted.Field}, func(c *client) {
		c.send(cancel)
		_ = c.conn.CloseNow()
		c.wait(0)
		equal(c, "closed", c.record().Closed, true)
		c.wait(time.Second)
		equal(c, "last event", string(c.record().Events[1].JSON), cancel)
	})
}

func TestNothingIsKeptWithoutRecord(t *testing.T) {
	inWorld(t, scripted.Options{}, func(w world) {
		c := w.connect(nil)
		c.ask(setup, sound(20, time.Second), respond)
		record := c.record()
		equal(c, "kept", len(record.Events)+len(record.Heard)+len(record.Replies), 0)
		_ = c.conn.CloseNow()
		c.wait(0)
		equal(c, "sessions", len(c.server.Sessions()), 0)
	})
}
