package callengine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/callengine/callengine"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestStateShowsACallLiveAndEndedWithItsSecretsMasked(t *testing.T) {
	const card = "4417552866391234"
	events := newInbox()
	server := start(t, callengine.Config{Team: parse(t, team+"userdata: {card: {sensitive: true}}"), OnEvent: events.add})
	live := place(t, server, call.Request{Channel: "test", Userdata: map[string]any{"card": card, "name": "Ada"}})
	check(t, live.Say("Billing, please. It is "+card))
	await[*event.AgentHandoff](t, events)

	for _, ended := range []bool{false, true} {
		if ended {
			hangUp(live)
		}
		state, err := server.State(t.Context(), live.ID())
		check(t, err)
		if state.ID != live.ID() || state.Ended != ended || (state.Reason != "") != ended || state.Agent != "Billing" || state.Handoffs != 1 || state.Channel != "test" {
			t.Errorf("ended %v: %+v", ended, state)
		}
		if state.Userdata["name"] != "Ada" || state.Userdata["card"] != event.Masked || state.Transcript[0].Text != "Billing, please. It is "+event.Masked {
			t.Errorf("the userdata is %v, and the transcript %+v", state.Userdata, state.Transcript)
		}
		if shown := fmt.Sprint(state.Fields, state.Transcript); len(state.Events) == 0 || strings.Contains(shown, card) {
			t.Errorf("%d events, and %s", len(state.Events), shown)
		}
	}
	if _, err := server.State(t.Context(), "nobody"); !errors.Is(err, callengine.ErrNotFound) {
		t.Errorf("an unknown id gave %v", err)
	}
}

func TestASecretIsMaskedWhereverItIsInUserdata(t *testing.T) {
	const card = "4417552866391234"
	for _, hide := range []bool{false, true} {
		server := start(t, callengine.Config{Team: parse(t, team+"userdata: {card: {sensitive: true}}"), HideValues: hide})
		live := place(t, server, call.Request{Userdata: map[string]any{
			"accounts": []any{map[string]any{"name": "Ada", "card": card}}, "note": "paid with " + card, "draft": card,
		}})
		check(t, live.PatchUserdata(t.Context(), map[string]any{"draft": "none", "last": map[string]any{"paid": []any{card[:12]}}}))
		hangUp(live)
		state, err := server.State(t.Context(), live.ID())
		check(t, err)
		if got, want := fmt.Sprint(state.Userdata), "map[accounts:[map[card:[masked] name:Ada]] draft:none last:[masked] note:[masked]]"; got != want {
			t.Errorf("with HideValues %v, the userdata is %s, want %s", hide, got, want)
		}
	}
}

func TestTheIDOfAnEarlierCallIsRefused(t *testing.T) {
	request := call.Request{ID: "order-7", Userdata: map[string]any{"name": "Ada"}}
	wantRefused := func(t *testing.T, server *callengine.Server) {
		t.Helper()
		if _, err := server.StartCall(newSilentLine(), request); !errors.Is(err, call.ErrInvalid) {
			t.Errorf("the second call gave %v", err)
		}
		place(t, server, call.Request{ID: "order-8"})
	}
	t.Run("embedded Redis", func(t *testing.T) {
		server := start(t, callengine.Config{})
		hangUp(place(t, server, request))
		wantRefused(t, server)
	})
	// Each of these outlives the first call's server.
	for name, keep := range map[string]func(*testing.T) callengine.Config{
		"real Redis": func(t *testing.T) callengine.Config { return callengine.Config{Redis: redistest.Start(t).URL} },
		"recording":  func(t *testing.T) callengine.Config { return callengine.Config{Record: t.TempDir()} },
	} {
		t.Run(name, func(t *testing.T) {
			config, events := keep(t), newInbox()
			config.OnEvent = events.add
			first := start(t, config)
			live := place(t, first, request)
			check(t, live.Say("Billing, please."))
			await[*event.AgentHandoff](t, events)
			hangUp(live)
			check(t, first.Shutdown(t.Context()))
			wantRefused(t, start(t, config))
		})
	}
}

func TestACallWithItsOwnIDStartsWhileRedisIsDown(t *testing.T) {
	redis := redistest.Start(t)
	server := start(t, callengine.Config{Redis: redis.URL})
	redis.Stop()
	place(t, server, call.Request{ID: "order-7"})
	redis.Restart()
}
