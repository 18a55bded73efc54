package rtc

import (
	"context"
	"net"

	"github.com/pion/rtp"
	"github.com/pion/webrtc/v4"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/internal/line/media"
)

const keysPayloadType = 101

// Client is the caller's end of a connection.
type Client struct {
	*peer
	keypad media.Keypad
}

// ClientConfig describes a [Client].
type ClientConfig struct {
	Codec media.Codec
	// Loopback keeps every socket and packet on loopback.
	Loopback bool
	// Repeats is as [media.Sender.ExpectRepeats] describes.
	Repeats bool
	// Receive is called with each audio packet, which it must not keep, from one
	// goroutine at a time.
	Receive func(*rtp.Packet)
}

// Offer returns a client and its offer. The client must be closed.
func Offer(ctx context.Context, config ClientConfig) (*Client, string, error) {
	settings := newSettings(zerolog.Nop(), defaultLostAfter)
	settings.SetNetworkTypes([]webrtc.NetworkType{webrtc.NetworkTypeUDP4, webrtc.NetworkTypeUDP6})
	if config.Loopback {
		settings.SetIPFilter(net.IP.IsLoopback)
		settings.SetRemoteIPFilter(net.IP.IsLoopback)
	}
	keys := keyEvents{keysPayloadType, config.Codec.ClockRate()}
	p, err := newPeer(settings, stream{config.Codec, config.Codec.PayloadType(), keys}, defaultLostAfter, config.Receive, nil)
	if err != nil {
		return nil, "", err
	}
	if config.Repeats {
		p.sender.ExpectRepeats()
	}
	offer, err := p.offer(ctx)
	if err != nil {
		p.close()
		return nil, "", err
	}
	return &Client{peer: p}, offer, nil
}

func (p *peer) offer(ctx context.Context) (string, error) {
	description, err := p.connection.CreateOffer(nil)
	if err != nil {
		return "", err
	}
	return p.describe(ctx, description)
}

// Accept takes the server's answer, and starts to connect.
func (c *Client) Accept(answer string) error {
	return c.connection.SetRemoteDescription(webrtc.SessionDescription{Type: webrtc.SDPTypeAnswer, SDP: answer})
}

// Press queues keys, which go out with the next frames.
func (c *Client) Press(keys string) error { return c.keypad.Press(keys) }

// Write sends one frame. A nil frame is silence.
func (c *Client) Write(frame []byte) {
	c.peer.Write(frame)
	if event := c.keypad.Packet(c.sender, keysPayloadType); event != nil {
		c.track.send(event)
	}
}

// Close hangs up.
func (c *Client) Close() { c.close() }

// Vanish closes the client with no goodbye, as a dead battery would.
func (c *Client) Vanish() {
	_ = c.connection.SCTP().Transport().ICETransport().Stop() // may be stopped already
	c.close()
}
