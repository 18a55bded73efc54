package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/text/contact"
)

// terms are the things that a call can be found by, such as "it visited Billing".
// Each is a short hash, so they need no escaping, and the index names no caller.
type terms []string

func (t terms) with(field, value string) terms {
	if value == "" {
		return t
	}
	sum := sha256.Sum256([]byte(field + "=" + value))
	if term := base64.RawURLEncoding.EncodeToString(sum[:9]); !slices.Contains(t, term) {
		return append(slices.Clip(t), term) // queued writes share the old list
	}
	return t
}

func (t terms) include(wanted terms) bool {
	return !slices.ContainsFunc(wanted, func(term string) bool { return !slices.Contains(t, term) })
}

// Traits are what calls are searched by. An empty one matches any call.
type Traits struct {
	From    string
	Contact string
	Agent   string // any that the call visited
	Reason  string
	Team    string
	CallID  string
}

// addTo spells each trait in one way, for a call and for a search alike.
func (t Traits) addTo(list terms) terms {
	fold := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	return list.with("from", cmp.Or(contact.Identify("", t.From), fold(t.From))).with("contact", contact.Identify(t.Contact, "")).
		with("agent", fold(t.Agent)).with("reason", fold(t.Reason)).with("team", fold(t.Team)).with("call_id", strings.TrimSpace(t.CallID))
}

// outline is the stored form of a call's summary.
type outline struct {
	Summary
	// Terms is empty if the call's latest writer was a release that knew none.
	Terms terms `json:"terms,omitempty"`
}

// apply brings the outline up to an event.
func (o *outline) apply(e call.Event) {
	o.Summary.apply(e)
	switch e.Type {
	case typeStarted:
		var network struct {
			CallID string `json:"call_id"`
		}
		_ = json.Unmarshal(e.Payload, &network)
		given := payloadOf[event.CallStarted](e).Contact
		o.Terms = Traits{From: o.From, Agent: o.Agent, Team: cmp.Or(o.Team, agents.DefaultName), CallID: network.CallID}.
			addTo(o.Terms).with("contact", contact.Identify(given, o.From))
	case typeHandoff, typeEnded:
		o.Terms = Traits{Agent: o.Agent, Reason: o.Reason}.addTo(o.Terms)
	}
}

// outlineOf gives a summary the terms of its call's events.
func outlineOf(summary Summary, events []call.Event) outline {
	var replayed outline
	for _, e := range events {
		replayed.apply(e)
	}
	return outline{summary, replayed.Terms}
}

// readTerms works out the terms of calls from their own keys. A call that has gone has none.
func (b *backend) readTerms(ctx context.Context, listings []listing) ([]terms, error) {
	pipe, stored := b.client.Pipeline(), make([]*redis.StringCmd, len(listings))
	for i, l := range listings {
		stored[i] = pipe.HGet(ctx, metaKey(l.sessionID()), "summary")
	}
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	found := make([]terms, len(listings))
	var older []int
	for i := range listings {
		var o outline
		if json.Unmarshal([]byte(stored[i].Val()), &o) == nil && o.Terms == nil {
			older = append(older, i)
		}
		found[i] = o.Terms
	}
	needed := []any{typeStarted, typeHandoff, typeEnded}
	for some := range slices.Chunk(older, streamsAtOnce) {
		streams := map[int]*redis.XMessageSliceCmd{}
		for _, i := range some {
			streams[i] = pipe.XRange(ctx, eventsKey(listings[i].sessionID()), "-", "+")
		}
		if err := exec(ctx, pipe); err != nil {
			return nil, err
		}
		for i, stream := range streams {
			messages := slices.DeleteFunc(stream.Val(), func(m redis.XMessage) bool { return !slices.Contains(needed, m.Values["type"]) })
			found[i] = outlineOf(Summary{}, eventsOf(decodeEntries(messages))).Terms
		}
	}
	return found, nil
}
