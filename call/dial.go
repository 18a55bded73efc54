package call

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/outgoing"
	"github.com/callengine/callengine/call/internal/transfer"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/line/destination"
)

// The directions of a call.
const inbound, outbound = "inbound", "outbound"

const (
	defaultDialRate    = 120
	defaultRingTimeout = 30 * time.Second
	longestRing        = 10 * time.Minute
	// dialFormat is that of a call that the engine places: what the phone network carries.
	dialFormat = audio.PCMU
)

// exchange is the engine's way out to the phone network.
type exchange struct {
	dialer  Dialer // may be nil
	allowed destination.List
	rate    *rate.Limiter
}

func newExchange(options Options) (exchange, error) {
	allowed, err := destination.NewList(options.AllowDestinations)
	if err != nil {
		return exchange{}, fmt.Errorf("--allow-destination: %w", err)
	}
	perMinute := cmp.Or(options.DialRate, defaultDialRate)
	if perMinute < 0 {
		return exchange{}, errors.New("--dial-rate cannot be negative")
	}
	return exchange{options.Dialer, allowed, rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)}, nil
}

func (x exchange) canRing(address destination.Address) bool {
	if own, ok := x.dialer.(interface{ HasTrunk() bool }); ok && address.Number != "" {
		return own.HasTrunk()
	}
	return x.dialer != nil
}

// dial leaves out what a Dialer of another program's cannot be told.
func (x exchange) dial(order carrier.Order, format audio.Format) Leg {
	if full, ok := x.dialer.(interface {
		DialOrder(carrier.Order, audio.Format) Leg
	}); ok {
		return full.DialOrder(order, format)
	}
	return x.dialer.Dial(order.To, cmp.Or(order.CallerID, order.From), format)
}

// Dial places a call to the request's To: a sip: or tel: address, or a number. From,
// if set, is the number shown. The ringing starts once the first agent can speak, and
// lasts for ringTimeout, or 30 s if that is zero. Events say how it went.
func (e *Engine) Dial(request Request, ringTimeout time.Duration) (*Call, error) {
	address, err := e.exchange.allowed.Admit(request.To)
	from, isNumber := destination.Number(strings.TrimPrefix(strings.TrimSpace(request.From), "tel:"))
	switch {
	case errors.Is(err, ErrDestination):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: to is %w", ErrInvalid, err)
	case from != "" && !isNumber:
		return nil, fmt.Errorf(`%w: from is not a number such as "+15550100"`, ErrInvalid)
	case ringTimeout < 0 || ringTimeout > longestRing:
		return nil, fmt.Errorf("%w: ring_timeout must be more than zero, and at most 10m", ErrInvalid)
	case !e.exchange.canRing(address):
		return nil, fmt.Errorf("%w: this server has no way to ring that address; start it with --sip-trunk", ErrInvalid)
	}
	request.From, request.To, request.CallID = from, cmp.Or(address.Number, address.URI), rand.Text()
	// With no contact the call would be remembered under From, which all who are rung share.
	request.Channel, request.Contact = cmp.Or(request.Channel, "sip"), cmp.Or(strings.TrimSpace(request.Contact), request.To)
	order := &dialOrder{carrier.Order{To: address.URI, CallerID: from, CallID: request.CallID}, cmp.Or(ringTimeout, defaultRingTimeout)}
	return e.start(unplaced{}, request, order)
}

// dialOrder is what an outgoing call has beyond its Request.
type dialOrder struct {
	carrier.Order
	ringTimeout time.Duration
}

func (o *dialOrder) opening(c *Call) *outgoing.Opening {
	ring := func() {
		leg := c.engine.exchange.dial(o.Order, c.line.Format)
		c.line.Attach(leg, c.loop.Now)
		c.signals = leg.Signals()
	}
	return outgoing.New(c.switcher, ring, o.ringTimeout)
}

// unplaced is the line of an outgoing call until it rings.
type unplaced struct{}

func (unplaced) Format() audio.Format   { return dialFormat }
func (unplaced) Read([]byte)            {}
func (unplaced) Write([]byte)           {}
func (unplaced) Signals() <-chan Signal { return nil }
func (unplaced) Close()                 {}

// stepOpening carries an opening's news to the rest of its call.
func stepOpening(c *Call) {
	if c.opening == nil {
		return
	}
	switch c.opening.Step(c.life.leaving == endAgentHangup, c.transfer != nil) {
	case outgoing.Underway:
	case outgoing.Unwanted:
		c.end(endAgentHangup)
	case outgoing.RungOut:
		c.end(transfer.RungOut(c.line.Leg))
	case outgoing.Machine:
		if len(c.seats.Active.Visit.Agent.OnVoicemail) == 0 {
			c.end(endVoicemail) // before the beep, so that no empty message is left
			return
		}
		c.life.leaving = endVoicemail
		if c.transfer != nil {
			c.transfer.CallerLeft()
		}
		c.arbiter.Dismiss()
	case outgoing.Open, outgoing.Voicemail:
		c.opening = nil
	}
}

// endOfOpening is the reason with which a signal ends a call that is being opened, if it has one of its own.
func endOfOpening(c *Call, kind SignalKind) string {
	switch {
	case kind == Connected || kind == Pressed || kind == Held || kind == Unheld:
	case c.opening.Unanswered():
		return outcomeOf(kind)
	case kind == HungUp && (c.opening.AtMachine() || c.life.leaving == endVoicemail):
		return endVoicemail
	}
	return ""
}
