// Package supervisor lets people listen to a call, and lets one of them take it
// from the agent and hand it back.
package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/switcher"
	"github.com/callengine/callengine/call/internal/transfer"
	"github.com/callengine/callengine/event"
)

// listenerLimit bounds the encoding that listeners add to each of a call's frames.
const listenerLimit = 4

// The actions of call.supervised.
const (
	listens   = "listen"
	leaves    = "leave"
	waits     = "wait"
	takes     = "take"
	handsBack = "hand_back"
	fails     = "take_failed"
)

// Why a supervisor's line has ended.
const Closed, Lost = "closed", "lost"

var (
	errCrowded = fmt.Errorf("%d supervisors are listening already", listenerLimit)
	errTaken   = errors.New("another supervisor has it, or is about to")
)

// Desk has the lines of a call's supervisors.
type Desk struct {
	arbiter *switcher.Arbiter
	lines   []*Line
	taker   *Line              // the one of them that has the call, or wants it
	bridge  *transfer.Transfer // while it has
	keys    keyFilter
	mixer   mixer
	unheard []byte // scratch for a frame of the taker's
}

// NewDesk makes a call's.
func NewDesk(a *switcher.Arbiter) *Desk { return &Desk{arbiter: a} }

// Line is one supervisor's leg.
type Line struct {
	line.Leg
	by        string
	connectBy time.Time
	wire      line.Wire // nil until it has connected
	gone      chan struct{}
}

// Gone is closed with the line.
func (l *Line) Gone() <-chan struct{} { return l.gone }

// Close hangs up, unless the desk or its bridge has already.
func (l *Line) Close() {
	select {
	case <-l.gone:
	default:
		close(l.gone)
		l.Leg.Close()
	}
}

// Add takes a leg that has yet to connect. An error says why there is no room for it.
func (d *Desk) Add(leg line.Leg, by string, wantsCall bool, connectBy time.Time) (*Line, error) {
	listeners := len(d.lines)
	if d.taker != nil {
		listeners--
	}
	switch {
	case wantsCall && d.taker != nil:
		return nil, errTaken
	case !wantsCall && listeners == listenerLimit:
		return nil, errCrowded
	}
	l := &Line{Leg: leg, by: by, connectBy: connectBy, gone: make(chan struct{})}
	if d.lines = append(d.lines, l); wantsCall {
		d.taker = l
		d.report(l, waits, "")
	} else {
		d.report(l, listens, "")
	}
	return l, nil
}

// Connected says that a line can be played to.
func (d *Desk) Connected(l *Line) {
	if l.wire == nil && slices.Contains(d.lines, l) {
		l.wire = line.NewWire(l.Leg, d.arbiter.Line.Format)
	}
}

// Drop ends a line. If it had the call, the agent gets that back.
func (d *Desk) Drop(l *Line, reason string) {
	at := slices.Index(d.lines, l)
	if at < 0 {
		return
	}
	switch {
	case l != d.taker:
		d.report(l, leaves, reason)
	case d.bridge == nil:
		d.report(l, fails, reason)
	default:
		d.handBack(reason)
	}
	if d.lines = slices.Delete(d.lines, at, at+1); l == d.taker {
		d.taker = nil
	}
	l.Close()
}

// Step gives up the lines that are overdue, and moves a take on. It returns the
// bridge of one that has just happened.
func (d *Desk) Step(obstacle Obstacle) *transfer.Transfer {
	overdue := func(l *Line) bool { return l.wire == nil && !d.arbiter.Loop.Now.Before(l.connectBy) }
	if at := slices.IndexFunc(d.lines, overdue); at >= 0 {
		d.Drop(d.lines[at], Lost)
	}
	if d.taker == nil || d.taker.wire == nil || d.bridge != nil {
		return nil
	}
	d.tryToTake(obstacle)
	return d.bridge
}

// Close hangs up on everybody. The end of the call speaks for them, so it writes no event.
func (d *Desk) Close() {
	lines := d.lines
	d.lines, d.taker, d.bridge = nil, nil, nil
	for _, l := range lines {
		l.Close()
	}
}

func (d *Desk) report(l *Line, action, reason string) {
	r := d.arbiter.Report
	r.Emit(event.CallSupervised{Action: action, Reason: reason, By: l.by, Agent: r.Agent.Name})
}
