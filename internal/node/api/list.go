package api

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/text/duration"
)

// CallPage is one page of the list of calls.
type CallPage struct {
	Calls []store.Summary `json:"calls" nullable:"false"`
	Next  *string         `json:"next" doc:"The cursor of the next page, or null on the last."`
}

type listRequest struct {
	Status string `query:"status" enum:"active,ended"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"50"`
	Cursor string `query:"cursor" doc:"The next of the page before. Send the same filters with it."`

	Since   string `query:"since" doc:"Calls that started at or after this RFC 3339 time, or within this long, such as 90m or 7d."`
	Until   string `query:"until" doc:"Calls that started before this time, or longer ago than this."`
	From    string `query:"from" maxLength:"1024" doc:"The calling number, with any punctuation, or a SIP caller's name."`
	Contact string `query:"contact" maxLength:"256" doc:"The call's contact or, if it had none, its number with a +."`
	Agent   string `query:"agent" maxLength:"256" doc:"An agent that the call visited at any time."`
	Reason  string `query:"reason" maxLength:"256" doc:"Why it ended."`
	Team    string `query:"team" maxLength:"256"`
	CallID  string `query:"call_id" maxLength:"1024" doc:"The SIP Call-ID, or Twilio's CallSid."`
}

// Resolve refuses a repeated filter, of which only the first would count.
func (in *listRequest) Resolve(ctx huma.Context) (mistakes []error) {
	address := ctx.URL()
	query := address.Query()
	for _, name := range []string{"since", "until", "from", "contact", "agent", "reason", "team", "call_id"} {
		if len(query[name]) > 1 {
			mistakes = append(mistakes, &huma.ErrorDetail{Location: "query." + name, Message: "give each filter once"})
		}
	}
	return mistakes
}

func (a *API) listCalls(ctx context.Context, in *listRequest) (*struct{ Body CallPage }, error) {
	since, badSince := parseMoment("since", in.Since)
	until, badUntil := parseMoment("until", in.Until)
	if err := cmp.Or(badSince, badUntil); err != nil {
		return nil, err
	}
	if !until.IsZero() && since.After(until) {
		return nil, huma.Error422UnprocessableEntity("since is later than until")
	}
	if number, ok := strings.CutPrefix(in.Contact, " "); ok { // a + that was not escaped
		in.Contact = "+" + number
	}
	calls, next, err := a.config.Store.Calls(ctx, store.Query{
		Status: in.Status, Limit: in.Limit, Cursor: in.Cursor, Since: since, Until: until,
		Traits: store.Traits{From: in.From, Contact: in.Contact, Agent: in.Agent, Reason: in.Reason, Team: in.Team, CallID: in.CallID},
	})
	page := CallPage{Calls: append([]store.Summary{}, calls...)}
	if next != "" {
		page.Next = &next
	}
	return &struct{ Body CallPage }{page}, store.Outage(err)
}

// parseMoment reads a time, or how long ago that was. With no text it is zero.
func parseMoment(name, text string) (time.Time, error) {
	if length, err := duration.Parse(text); err == nil && length > 0 {
		return time.Now().Add(-length).UTC(), nil
	}
	// The + of an offset arrives as a space, unless it was escaped.
	moment, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1))
	if err != nil && text != "" {
		return moment, huma.Error422UnprocessableEntity(name + " must be a length of time such as 90m, 24h or 7d, or a time such as 2026-12-25T17:00:00Z")
	}
	return moment, nil
}
