package server

import "github.com/callengine/callengine/call"

// tappedStore shows each event to onEvent, on its way to the store.
type tappedStore struct {
	call.Store
	onEvent func(call.Event)
}

func (s tappedStore) Open(sessionID string, sensitiveKeys []string) call.Journal {
	return tappedJournal{s.Store.Open(sessionID, sensitiveKeys), s.onEvent}
}

type tappedJournal struct {
	call.Journal
	onEvent func(call.Event)
}

func (j tappedJournal) Append(event call.Event) {
	j.Journal.Append(event)
	j.onEvent(event)
}
