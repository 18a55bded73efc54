// Package api is the engine's HTTP API.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/rtc"
	"github.com/callengine/callengine/internal/node/keys"
	"github.com/callengine/callengine/internal/node/recording"
	"github.com/callengine/callengine/internal/node/relay"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/node/takeover"
	"github.com/callengine/callengine/internal/node/ticket"
	"github.com/callengine/callengine/internal/node/traces"
)

const (
	maxBodyBytes = 256 << 10
	// requestTimeout bounds every request but a stream, so that a Redis that
	// has stopped answering gives an error and not a hang.
	requestTimeout = 5 * time.Second
)

// Config is what the routes serve, and who may use them.
type Config struct {
	Engine   *call.Engine
	Store    *store.Redis
	Relay    *relay.Relay
	Takeover takeover.Heir
	Tickets  ticket.Office
	Media    *rtc.Server
	Metrics  http.Handler
	Console  http.Handler
	Log      zerolog.Logger
	Version  string

	Recordings *recording.Folder // nil if this node keeps none
	Traces     *traces.Tracer    // nil if it sends none

	Keys         *keys.Ring
	AllowOrigins []string // sites whose pages may use tickets, as ParseOrigin gives them
	ICEServers   []ICEServer
	MaxStreams   int // of events, at once
	Pprof        bool
	Example      bool // the team is the built-in one
}

// API is the handler of every route.
type API struct {
	config Config
	mux    *http.ServeMux
	routes huma.API
	guard  guard

	streams    streamCount
	closing    context.Context // ends when event streams should finish
	endStreams context.CancelFunc
}

// New builds the routes.
func New(ctx context.Context, config Config) (*API, error) {
	a := &API{config: config, mux: http.NewServeMux(), streams: streamCount{byTicket: map[string]int{}}}
	a.guard = guard{keys: config.Keys, local: keys.Unlimited(), origins: config.AllowOrigins, tickets: config.Tickets}
	a.routes = humago.New(a.mux, describe(config.Version))

	a.addCalls()
	a.addExplanation()
	a.addRecordings()
	a.addCommands()
	a.addRejoin()
	a.addSupervision()
	a.addICEServers()
	a.addEvents()
	a.addTickets()
	a.addTeam()
	a.addStats()
	a.addLayout()
	a.addHealth()
	a.addPages()

	a.closing, a.endStreams = context.WithCancel(context.Background())
	if err := a.followErasures(ctx); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close ends the event streams, once they have sent what is stored.
func (a *API) Close() { a.endStreams() }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	// Every body is JSON, whatever it is called: `curl -d` calls it a form.
	r.Header.Set("Content-Type", "application/json")
	if r, admitted := a.guard.admit(w, r); admitted {
		ctx := a.config.Traces.Within(r.Context(), r.Header)
		a.mux.ServeHTTP(w, r.WithContext(context.WithValue(ctx, mountKey{}, mountOf(r))))
	}
}

type mountKey struct{}

// mountOf is the prefix that an embedding program has stripped from a request's path.
func mountOf(r *http.Request) string {
	sent, err := url.ParseRequestURI(r.RequestURI)
	if err != nil {
		return ""
	}
	if prefix, stripped := strings.CutSuffix(sent.EscapedPath(), r.URL.EscapedPath()); stripped {
		return prefix
	}
	return ""
}

// addPages adds the routes that the OpenAPI document does not describe.
func (a *API) addPages() {
	a.mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, r *http.Request) {
		document := *a.routes.OpenAPI()
		if mount := mountOf(r); mount != "" {
			document.Servers = []*huma.Server{{URL: mount}}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(&document)
	})
	a.mux.Handle("GET /metrics", a.config.Metrics)
	if a.config.Pprof {
		a.mux.HandleFunc("GET /debug/pprof/", forEveryScope(pprof.Index))
		a.mux.HandleFunc("GET /debug/pprof/profile", forEveryScope(pprof.Profile))
		a.mux.HandleFunc("GET /debug/pprof/trace", forEveryScope(pprof.Trace))
	}
	a.mux.HandleFunc("/v1/", a.noRoute)
	a.mux.Handle("/", a.config.Console)
}

// noRoute answers a request under /v1 that no route took.
func (a *API) noRoute(w http.ResponseWriter, r *http.Request) {
	status, detail := http.StatusNotFound, "no such route; /openapi.json lists them"
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/v1/" {
			w.Header().Add("Allow", method)
			status, detail = http.StatusMethodNotAllowed, "this route does not take "+r.Method
		}
	}
	writeProblem(w, huma.NewError(status, detail))
}

func describe(version string) huma.Config {
	config := huma.DefaultConfig("callengine", version)
	config.Info.Description = "Place, steer and read voice calls that are handed from agent to agent."
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"key":    {Type: "http", Scheme: "bearer", Description: "An API key, if the server has any. Each route names the scope that it needs."},
		"ticket": {Type: "http", Scheme: "bearer", Description: "A ticket from POST /v1/tickets."},
	}
	config.Security = []map[string][]string{{"key": {}}}
	// The default docs page loads scripts from another site.
	config.OpenAPIPath, config.DocsPath, config.SchemasPath = "", "", ""
	config.CreateHooks = nil
	config.Transformers = []huma.Transformer{explainValidation}
	config.RejectUnknownQueryParameters = true
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: decodeJSON}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	return config
}

// register adds a route with the limits and the error handling that all share.
func register[In, Out any](a *API, op huma.Operation, handle func(context.Context, *In) (*Out, error)) {
	registerWithin(a, requestTimeout, op, handle)
}

func registerWithin[In, Out any](a *API, timeout time.Duration, op huma.Operation, handle func(context.Context, *In) (*Out, error)) {
	op.MaxBodyBytes = maxBodyBytes
	restrict(&op)
	huma.Register(a.routes, op, func(ctx context.Context, in *In) (*Out, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		out, err := handle(ctx, in)
		if err != nil {
			problem := problemFor(a.config.Store.Explain(err))
			if problem.GetStatus() == http.StatusInternalServerError {
				a.config.Log.Error().Err(err).Str("route", op.Method+" "+op.Path).Msg("request failed")
			}
			return nil, withRetryAfter(problem)
		}
		return out, nil
	})
}

// decodeJSON keeps every digit of a number, which a float64 would not.
func decodeJSON(data []byte, into any) error {
	if !utf8.Valid(data) {
		return errors.New("not UTF-8 text")
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	// A Decoder alone would let text follow the value.
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
