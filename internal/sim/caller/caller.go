// Package caller places real WebRTC calls to an engine, for the call command,
// the benchmark and tests.
package caller

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/line/rtc"
)

// Why a call ended, from [Call.Err].
var (
	ErrHungUp = errors.New("the server hung up")
	ErrLost   = errors.New("the connection to the server was lost")
	ErrClosed = errors.New("the caller hung up")

	errVanished = fmt.Errorf("%w, with no goodbye", ErrClosed)
)

// Config describes a call to place.
type Config struct {
	// Server is the engine's base URL. If it is on loopback, so is all media.
	Server string
	// APIKey is the engine's key, or a ticket.
	APIKey string
	// Codec is Opus unless set.
	Codec    media.Codec
	Agent    string
	Userdata map[string]any
	// Rejoin has the call ask for a new line when its audio stops.
	Rejoin bool
	// Repeats spares encoding, for a caller who plays a few sounds over and over.
	Repeats bool
	// OnFrame, if set, is called with each packet as it arrives, decoded to
	// Codec.Format(), from one goroutine at a time and possibly before Dial
	// returns. It must not block, close the call, or keep header or frame.
	OnFrame func(at time.Time, header *rtp.Header, frame []byte)
}

// Call is a call in progress. Its methods are safe for concurrent use.
type Call struct {
	id     string
	format audio.Format
	dialer *dialer
	client atomic.Pointer[rtc.Client]
	mouth  mouth
	open   context.Context // its cause is why the call ended
	end    context.CancelCauseFunc
	done   chan struct{}
}

// Dial places a call and returns once audio flows. A refusal is a [*Problem].
// ctx bounds only the dialling.
func Dial(ctx context.Context, config Config) (*Call, error) {
	server, err := parseServer(config.Server)
	if err != nil {
		return nil, err
	}
	d := &dialer{config: config, server: server}
	client, id, err := d.open(ctx, "v1/calls", callRequest{Agent: config.Agent, Userdata: config.Userdata})
	if err != nil {
		return nil, err
	}
	c := &Call{id: id, format: config.Codec.Format(), dialer: d, done: make(chan struct{})}
	c.client.Store(client)
	c.mouth.format = c.format
	c.open, c.end = context.WithCancelCause(context.Background())
	go c.run()
	return c, nil
}

func connect(ctx context.Context, client *rtc.Client, answer string) error {
	if err := client.Accept(answer); err != nil {
		return fmt.Errorf("the server's answer is unusable: %w", err)
	}
	select {
	case signal := <-client.Signals():
		switch signal.Kind {
		case call.Connected:
			return nil
		case call.HungUp:
			return ErrHungUp
		}
		return errors.New("the server took the call, but its media port cannot be reached: check that UDP gets through, and the server's --public-ip")
	case <-ctx.Done():
		return fmt.Errorf("connecting to the server's media port: %w", ctx.Err())
	}
}

func (c *Call) run() {
	defer close(c.done)
	for c.talk(); c.open.Err() == nil; c.talk() {
		// The old connection stays open until then: closing it would be hanging up.
		if client, err := c.dialer.rejoin(c.open, c.id); err != nil {
			c.end(err)
		} else if client != nil {
			c.client.Swap(client).Vanish()
		}
	}
	c.mouth.close()
	if errors.Is(c.Err(), errVanished) {
		c.client.Load().Vanish()
	} else {
		c.client.Load().Close()
	}
}

// talk sends a frame for every 20 ms that pass, as a microphone does even when
// the program is held up. It returns when the call ends, or has to be rejoined.
func (c *Call) talk() {
	client, due := c.client.Load(), time.Now()
	ticker := time.NewTicker(audio.FrameDuration)
	defer ticker.Stop()
	// Counting ticks, and not time, keeps a stall of this program from looking like the server's.
	packets, quiet := c.dialer.packets.Load(), time.Duration(0)
	for c.open.Err() == nil && (quiet < deadAfter || !c.dialer.config.Rejoin) {
		for ; !time.Now().Before(due); due = due.Add(audio.FrameDuration) {
			c.mouth.speak(client.Write)
		}
		select {
		case <-ticker.C:
			if quiet += audio.FrameDuration; c.dialer.packets.Load() != packets {
				packets, quiet = c.dialer.packets.Load(), 0
			}
		case <-c.open.Done():
		case signal := <-client.Signals():
			switch signal.Kind {
			case call.Lost:
				c.end(ErrLost)
			case call.HungUp:
				c.end(ErrHungUp)
			}
		}
	}
}

// ID is the call's session ID.
func (c *Call) ID() string { return c.id }

// Format is the format of the audio, both ways.
func (c *Call) Format() audio.Format { return c.format }

// Play queues speech, which must not change until it is sent. The channel gives
// the time at which its last frame was sent. It is closed with no value if the
// call ends first, or if 1,000 clips are waiting already.
func (c *Call) Play(speech []byte) <-chan time.Time { return c.mouth.add(speech) }

// Press keys in digits, about seven a second, beside any speech.
func (c *Call) Press(keys string) error { return c.client.Load().Press(keys) }

// Done is closed when the call has ended and OnFrame is no longer called.
func (c *Call) Done() <-chan struct{} { return c.done }

// Err is nil until the call ends, and then [ErrHungUp], [ErrLost] or [ErrClosed].
func (c *Call) Err() error { return context.Cause(c.open) }

// Close hangs up, and waits for Done. It may be called more than once.
func (c *Call) Close() {
	c.end(ErrClosed)
	<-c.done
}

// Vanish ends the call without telling the server, and waits for Done.
func (c *Call) Vanish() {
	c.end(errVanished)
	<-c.done
}
