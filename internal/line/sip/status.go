package sip

import (
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/call"
)

const (
	// maxSignals wait for the call at most. Past that, keys are dropped, and the
	// rest have a little more room, the last place being kept for the end.
	maxSignals  = 256
	signalsRoom = maxSignals + 32
	// echoWindow is how soon a phone that sends each key both ways does so.
	echoWindow = 500 * time.Millisecond
)

// keyPath is how a key press came.
type keyPath int

const (
	inRTP keyPath = iota + 1
	inINFO
)

// status puts a line's signals in order: Connected first, but for a caller who
// starts on hold, and nothing after the end.
type status struct {
	signals chan call.Signal

	mu                     sync.Mutex
	connected, held, ended bool
	early                  []call.Signal // from before Connected
	lastKey                byte
	lastPath               keyPath
	lastPressed            time.Time
}

func newStatus() *status { return &status{signals: make(chan call.Signal, signalsRoom)} }

// connect gives Connected. With holdFirst, news of a hold comes before it, so
// that no greeting is played to nobody.
func (s *status) connect(holdFirst bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connected = true
	if i := slices.Index(s.early, call.Signal{Kind: call.Held}); holdFirst && i >= 0 {
		s.early = slices.Delete(s.early, i, i+1)
		s.send(call.Signal{Kind: call.Held}, maxSignals)
	}
	s.send(call.Signal{Kind: call.Connected}, maxSignals)
	for _, signal := range s.early {
		s.send(signal, maxSignals)
	}
	s.early = nil
}

func (s *status) press(digit byte, path keyPath) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if digit == s.lastKey && path != s.lastPath && time.Since(s.lastPressed) < echoWindow {
		s.lastKey = 0
		return
	}
	s.lastKey, s.lastPath, s.lastPressed = digit, path, time.Now()
	s.send(call.Signal{Kind: call.Pressed, Digit: digit}, maxSignals)
}

func (s *status) hold(held bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := call.Unheld
	if held {
		kind = call.Held
	}
	if held != s.held {
		s.held = held
		s.send(call.Signal{Kind: kind}, signalsRoom-1)
	}
}

// tell gives news after which the line goes on.
func (s *status) tell(kind call.SignalKind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send(call.Signal{Kind: kind}, signalsRoom-1)
}

// end gives the last signal, if none has been given.
func (s *status) end(kind call.SignalKind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.ended = true
		s.signals <- call.Signal{Kind: kind}
	}
}

func (s *status) send(signal call.Signal, limit int) {
	switch {
	case s.ended || len(s.signals)+len(s.early) >= limit:
	case s.connected:
		s.signals <- signal
	default:
		s.early = append(s.early, signal)
	}
}
