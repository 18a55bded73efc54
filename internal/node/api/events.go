package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/node/store"
)

// KeepAlive is the longest that an event stream stays silent.
const KeepAlive = 15 * time.Second

const writeTimeout = 30 * time.Second // after it, a reader that takes nothing is dropped

var errEnough = errors.New("no more entries are wanted")

type eventsRequest struct {
	Types       []string `query:"type,explode" doc:"Only these types. Repeat it, or separate them with commas."`
	SessionID   string   `query:"session_id" maxLength:"128" doc:"Only this call, from its start to its end."`
	Follow      bool     `query:"follow" default:"true" doc:"With false, send the stored events and end."`
	From        string   `query:"from" enum:"start" doc:"Begin with the stored events, not with new ones."`
	LastEventID string   `header:"Last-Event-ID" doc:"Resume after this event of a stream with the same session_id."`
}

func (a *API) addEvents() {
	envelope := a.routes.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[call.Event](), true, "")
	register(a, huma.Operation{
		OperationID: "stream-events", Method: http.MethodGet, Path: "/v1/events", Summary: "Stream events",
		Responses: map[string]*huma.Response{"200": {
			Description: "Server-sent events. Each unnamed one has this envelope as its data. " +
				"An event named gap says that some were trimmed away, and one named end that there will be no more.",
			Content: map[string]*huma.MediaType{"text/event-stream": {Schema: envelope}},
		}},
	}, func(ctx context.Context, in *eventsRequest) (*huma.StreamResponse, error) {
		s, err := a.newStream(ctx, in)
		if err != nil {
			return nil, err
		}
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			sender := clientOf(r.Context())
			leave, err := a.streams.enter(sender, a.config.MaxStreams)
			if err != nil {
				writeProblem(w, problemFor(err))
				return
			}
			defer leave()
			allowed, end := context.WithCancel(r.Context())
			defer end()
			if sender.key != nil {
				defer sender.key.OnRevoked(end)()
			}
			s.serve(allowed, a.closing, w)
		}}, nil
	})
}

// stream is one client's reading of events.
type stream struct {
	store  *store.Redis
	filter store.Filter // without types: the stream must see call.ended, and how far it has read
	types  []string
	caller *callerView // nil unless the reader has a ticket
	start  string      // a place that is no later than the first event to send
	out    eventWriter
}

func (a *API) newStream(ctx context.Context, in *eventsRequest) (*stream, error) {
	s := &stream{store: a.config.Store, start: in.LastEventID, filter: store.Filter{
		SessionID: in.SessionID, After: in.LastEventID, Follow: in.Follow,
		FromStart: in.From == "start" || in.SessionID != "" || !in.Follow,
	}}
	s.types = strings.FieldsFunc(strings.Join(in.Types, ","), func(r rune) bool { return r == ',' || r == ' ' })
	held := ticketOf(ctx)
	if held != nil && (in.SessionID == "" || in.SessionID != held.SessionID) {
		return nil, errNotForTickets
	}
	if in.SessionID != "" {
		summary, err := a.config.Store.Summary(ctx, in.SessionID)
		if err != nil {
			return nil, store.Outage(err)
		}
		if held != nil {
			if s.caller, err = a.callerViewOf(ctx, summary); err != nil {
				return nil, err
			}
		}
		s.filter.Follow = in.Follow && summary.Status == store.StatusActive
	}
	var err error
	if s.start == "" && !s.filter.FromStart {
		s.start, err = a.presentPlace(ctx)
	}
	return s, store.Outage(err)
}

// presentPlace gives a client that follows from now on an ID to resume from,
// in case its connection breaks before the first event.
func (a *API) presentPlace(ctx context.Context) (string, error) {
	err := a.config.Store.Events(ctx, store.Filter{FromStart: true}, func(store.Entry) error { return errEnough })
	if !errors.Is(err, errEnough) {
		return "0-0", err // the stream is empty, and any later place would read as a gap
	}
	now, err := a.config.Store.Client().Time(ctx).Result()
	return fmt.Sprintf("%d-0", now.UnixMilli()-1), err
}

// serve streams until the client leaves, there will be no more, or closing ends.
func (s *stream) serve(request, closing context.Context, w http.ResponseWriter) {
	ctx, cancel := context.WithCancel(request)
	var keepingAlive sync.WaitGroup
	defer keepingAlive.Wait()
	defer cancel()
	defer context.AfterFunc(closing, cancel)()

	// The headers wait for the store, so that a client that has them misses nothing.
	opened := false
	s.filter.Ready = func() {
		opened = true
		s.out.open(w, s.start)
		keepingAlive.Go(func() { s.out.keepAlive(ctx) })
	}
	err := s.store.Events(ctx, s.filter, s.send)
	if opened && errors.Is(err, context.Canceled) && request.Err() == nil {
		err = s.sendRest(request)
	}
	switch {
	case !opened:
		writeProblem(w, problemFor(store.Outage(err)))
	case err == nil || errors.Is(err, errEnough):
		_ = s.out.write("", "event: end\ndata:\n\n")
	}
}

// sendRest sends what was stored before the node stopped, such as the ends of
// its calls. The stream is not complete, so the client will reconnect.
func (s *stream) sendRest(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	rest := store.Filter{SessionID: s.filter.SessionID, After: s.out.place(), FromStart: true}
	if err := s.store.Events(ctx, rest, s.send); err != nil || !s.filter.Follow {
		return err
	}
	return context.Canceled
}

func (s *stream) send(entry store.Entry) error {
	if entry.Gap {
		return s.out.write("", "event: gap\ndata: {}\n\n")
	}
	var text string
	if shown, ok := s.show(entry.Event); ok {
		envelope, err := json.Marshal(shown)
		if err != nil {
			return err
		}
		text = fmt.Sprintf("id: %s\ndata: %s\n\n", entry.ID, envelope)
	}
	if err := s.out.write(entry.ID, text); err != nil {
		return err
	}
	if s.filter.SessionID != "" && entry.Event.Type == (event.CallEnded{}).EventType() {
		return errEnough
	}
	return nil
}

// show returns what the client is sent of an event, if anything.
func (s *stream) show(e call.Event) (shown call.Event, ok bool) {
	if len(s.types) > 0 && !slices.Contains(s.types, e.Type) {
		return e, false
	}
	if s.caller != nil {
		return s.caller.show(e)
	}
	return e, true
}
