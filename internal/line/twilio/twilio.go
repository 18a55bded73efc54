// Package twilio is the line of Twilio's bidirectional Media Streams: a webhook
// that answers a call, and the socket that then carries it.
package twilio

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
)

const (
	voicePath  = "/twilio/voice"
	streamPath = "/twilio/stream"
	rejoinPath = "/twilio/rejoin"
	channel    = "twilio"

	maxBodyBytes     = 64 << 10 // of a webhook, or of one message
	requestTimeout   = 5 * time.Second
	defaultLostAfter = 15 * time.Second
)

// Engine is the part of [call.Engine] that takes calls.
type Engine interface {
	Admit(call.Request) error
	Start(call.Leg, call.Request) (*call.Call, error)
}

// Config describes a [Handler].
type Config struct {
	Engine    Engine
	Calls     Calls // without it, a call ends with its stream
	AuthToken string
	// PublicURL is where Twilio reaches the server. The default is each request's host.
	PublicURL string
	// LostAfter is how long a socket may be dead. The default is 15 s.
	LostAfter time.Duration
	Log       zerolog.Logger
}

// Handler serves the routes under /twilio/. Signatures are their only guard.
type Handler struct {
	http.ServeMux
	config Config
	signer signer

	closing context.Context
	close   context.CancelFunc
	mu      sync.Mutex // orders streams.Add before streams.Wait
	streams sync.WaitGroup
}

// New returns a handler, which must be closed.
func New(config Config) (*Handler, error) {
	config.LostAfter = cmp.Or(config.LostAfter, defaultLostAfter)
	h := &Handler{config: config, signer: signer{token: []byte(strings.TrimSpace(config.AuthToken))}}
	if len(h.signer.token) == 0 {
		return nil, errors.New("--twilio-auth-token is blank")
	}
	if config.PublicURL != "" {
		var err error
		if h.signer.public, err = parsePublicURL(config.PublicURL); err != nil {
			return nil, err
		}
	}
	h.HandleFunc("POST "+voicePath, h.answer)
	h.HandleFunc("POST "+rejoinPath, h.rejoin)
	h.HandleFunc("GET "+streamPath, h.stream)
	h.closing, h.close = context.WithCancel(context.Background())
	return h, nil
}

// Close hangs up on any callers who are left, and waits for their sockets to close.
func (h *Handler) Close() {
	h.mu.Lock()
	h.close()
	h.mu.Unlock()
	h.streams.Wait()
}

// readWebhook parses a signed request's form, or refuses it.
func (h *Handler) readWebhook(w http.ResponseWriter, r *http.Request) bool {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(requestTimeout)) // not every writer has one
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	if err := r.ParseForm(); err != nil {
		http.Error(w, "the body is not a form of at most 64 KiB", http.StatusBadRequest)
		return false
	}
	if !h.signer.signed(r, r.PostForm, "https", "http") {
		h.refuseUnsigned(w, r, "https")
		return false
	}
	return true
}

func (h *Handler) answer(w http.ResponseWriter, r *http.Request) {
	if !h.readWebhook(w, r) {
		return
	}
	p := parties{from: r.PostForm.Get("From"), to: r.PostForm.Get("To")}
	if err := h.config.Engine.Admit(p.request()); err != nil {
		h.config.Log.Warn().Err(err).Msg("a Twilio call was given the busy signal")
		writeTwiML(w, twiML{Reject: &rejectVerb{"busy"}})
		return
	}
	writeTwiML(w, h.connect(r, p))
}

func (p parties) request() call.Request {
	return call.Request{Channel: channel, From: p.from, To: p.to}
}

func (h *Handler) refuseUnsigned(w http.ResponseWriter, r *http.Request, scheme string) {
	address := h.signer.address(r, scheme, r.URL.Path)
	h.config.Log.Warn().Str("checked_url", address.String()).
		Msg("refused a request with a wrong Twilio signature; if it was Twilio's, check --twilio-auth-token and --public-url")
	http.Error(w, "X-Twilio-Signature is missing or wrong", http.StatusForbidden)
}

func (h *Handler) stream(w http.ResponseWriter, r *http.Request) {
	if !h.signer.signed(r, nil, "wss", "ws") {
		h.refuseUnsigned(w, r, "wss")
		return
	}
	if err := h.admit(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer h.streams.Done()
	// No page can send a signature, and behind a proxy Origin need not match Host.
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(maxBodyBytes)

	l, err := h.startCall(socket)
	if err != nil {
		h.config.Log.Warn().Err(err).Msg("refused a Twilio stream")
		_ = socket.Close(websocket.StatusPolicyViolation, "refused; the server's log says why")
		return
	}
	l.run(h.closing, h.config.LostAfter)
}

func (h *Handler) admit() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closing.Err() != nil {
		return call.ErrDraining
	}
	if err := h.config.Engine.Admit(call.Request{Channel: channel}); err != nil {
		return err
	}
	h.streams.Add(1)
	return nil
}

func (h *Handler) startCall(socket *websocket.Conn) (*leg, error) {
	ctx, cancel := context.WithTimeout(h.closing, min(requestTimeout, h.config.LostAfter))
	defer cancel()
	start, err := readStart(ctx, socket)
	if err != nil {
		return nil, err
	}
	p, err := h.signer.unseal(start.CallSID, start.CustomParameters, time.Now())
	if err != nil {
		return nil, err
	}
	l := newLeg(socket, start.StreamSID, h.config.Log.With().Str("call_sid", start.CallSID).Logger())
	if p.rejoining {
		return l, h.resume(l, start.CallSID)
	}
	request := p.request()
	request.CallID, request.Headers = carrier.OneLine(start.CallSID), claimsIn(start.CustomParameters)
	started, err := h.config.Engine.Start(l, request)
	if err == nil && h.config.Calls != nil {
		h.streams.Go(func() { h.remember(l, start.CallSID, started.ID()) })
	}
	return l, err
}
