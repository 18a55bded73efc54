package api

import (
	"context"
	"encoding/json"
	"regexp"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/line/text"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/llm"
)

const digitOrMask = `(\[masked\]|\pN|zero|oh|one|two|three|four|five|six|seven|eight|nine)`

// number is two digits or more, however they are spelt and spaced, with any masks among them.
var number = regexp.MustCompile(`(?i)` + digitOrMask + `([^\pL\pN]*` + digitOrMask + `)+`)

// callerView is what the holder of a ticket reads of their own text call.
type callerView struct {
	// hasSecrets has every number that they type masked. Otherwise they could type all
	// runs of four digits, see which come back masked, and put a card's number together.
	hasSecrets bool
}

func (a *API) callerViewOf(ctx context.Context, own store.Summary) (*callerView, error) {
	if own.Channel != text.Channel {
		return nil, errNotForTickets
	}
	hasSecrets, err := a.config.Store.HasSensitiveNames(ctx, own.SessionID)
	return &callerView{hasSecrets}, store.Outage(err)
}

func (v callerView) show(e call.Event) (shown call.Event, ok bool) {
	payload, _ := e.Decode() // what cannot be read is not a message
	message, ok := payload.(*event.Message)
	if !ok {
		return e, false
	}
	message.By = "" // the names of keys are not for callers
	if v.hasSecrets && message.Role == llm.Caller {
		message.Text = number.ReplaceAllLiteralString(message.Text, event.Masked)
	}
	e.Payload, _ = json.Marshal(message)
	return e, true
}
