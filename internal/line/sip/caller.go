package sip

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/line/media"
)

const maxClips = 1000

// CallerConfig describes a call for [Call] to place.
type CallerConfig struct {
	// To is a sip: address. If it is on loopback, so is everything else.
	To             string
	From           string
	User, Password string
	// Codec is the only one offered. It is Opus unless set.
	Codec media.Codec
	// OnFrame, if set, is called with each packet as it arrives, decoded to
	// Codec.Format(), from one goroutine and possibly before Call returns. It must
	// not block, close the call, or keep header or frame.
	OnFrame func(at time.Time, header *rtp.Header, frame []byte)
}

// Caller is a phone for tests and benchmarks. Any goroutine may use it.
type Caller struct {
	leg   *leg
	clips chan clip
	done  chan struct{}
}

type clip struct {
	speech []byte
	sent   chan time.Time
}

// Call returns once it has been answered. A refusal is a [*StatusError]. ctx
// bounds only the ringing.
func Call(ctx context.Context, config CallerConfig) (*Caller, error) {
	server, err := parseURI(config.To)
	if err != nil {
		return nil, fmt.Errorf("the address to call: %w", err)
	}
	endpoint, err := Listen(Config{Trunk: server.String(), TrunkUser: config.User, TrunkPassword: config.Password})
	if err != nil {
		return nil, err
	}
	endpoint.Serve(nil) // with no listener it takes no calls
	l := endpoint.newLeg()
	l.stream.tap = newEar(config)
	l.dial(carrier.Order{To: config.To, From: config.From}, []media.Codec{config.Codec})
	select {
	case signal := <-l.Signals():
		if signal.Kind == call.Connected {
			c := &Caller{leg: l, clips: make(chan clip, maxClips), done: make(chan struct{})}
			go c.run()
			return c, nil
		}
	case <-ctx.Done():
	}
	endpoint.Close()
	return nil, errors.Join(errors.New("the call was not answered"), ctx.Err(), l.failure)
}

func newEar(config CallerConfig) func(media.Codec, *rtp.Packet) {
	decoder := config.Codec.NewDecoder()
	var frame []byte
	return func(codec media.Codec, packet *rtp.Packet) {
		if config.OnFrame == nil || codec != config.Codec {
			return
		}
		at := time.Now()
		if frame = decoder.Decode(frame[:0], packet.Payload); len(frame) > 0 {
			config.OnFrame(at, &packet.Header, frame)
		}
	}
}

// run sends a frame for every 20 ms that pass, as a microphone does.
func (c *Caller) run() {
	var current clip
	size := c.Format().FrameSize()
	for due := time.Now(); c.leg.open.Err() == nil; due = due.Add(audio.FrameDuration) {
		time.Sleep(time.Until(due))
		if current.sent == nil && len(c.clips) > 0 {
			current = <-c.clips
		}
		if len(current.speech) == 0 {
			c.leg.Write(nil)
		} else {
			c.leg.Write(current.speech[:size])
			current.speech = current.speech[size:]
		}
		if current.sent != nil && len(current.speech) == 0 {
			current.sent <- time.Now()
			current = clip{}
		}
	}
	c.leg.endpoint.Close()
	close(c.done)
}

// Format is the format of the audio, both ways.
func (c *Caller) Format() audio.Format { return c.leg.Format() }

// Play queues speech. The channel gives the time at which its last frame was
// sent. It gives nothing if the call ends first, and is closed if 1,000 clips are
// waiting already.
func (c *Caller) Play(speech []byte) <-chan time.Time {
	format := c.Format()
	padding := make([]byte, (format.FrameSize()-len(speech)%format.FrameSize())%format.FrameSize())
	format.Silence(padding)
	sent := make(chan time.Time, 1)
	select {
	case c.clips <- clip{append(bytes.Clone(speech), padding...), sent}:
	default:
		close(sent)
	}
	return sent
}

// Press queues keys, to be sent in RTP.
func (c *Caller) Press(keys string) error { return c.leg.stream.out.keypad.Press(keys) }

// Hold puts the far end on hold, or takes it off, and waits for its answer.
func (c *Caller) Hold(held bool) error {
	l, result := c.leg, make(chan error, 1)
	if !l.post(func() { l.negotiation.holding = held; result <- l.refresh(false) }) {
		return errors.New("too many requests are waiting")
	}
	select {
	case err := <-result:
		return err
	case <-c.done:
		return errors.New("the call has ended")
	}
}

// Done is closed when the call has ended and OnFrame is no longer called.
func (c *Caller) Done() <-chan struct{} { return c.done }

// Close hangs up, and waits for Done. It may be called more than once.
func (c *Caller) Close() {
	c.leg.Close()
	<-c.done
}

// Vanish ends the call without telling the far end, and waits for Done.
func (c *Caller) Vanish() {
	c.leg.silent.Store(true)
	c.Close()
}
