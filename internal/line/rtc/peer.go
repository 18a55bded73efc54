package rtc

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/interceptor"
	"github.com/pion/rtp"
	"github.com/pion/transport/v5/packetio"
	"github.com/pion/webrtc/v4"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
)

// defaultLostAfter is how long a connection may be dead, or take to come up.
const defaultLostAfter = 15 * time.Second

// stream is the one audio stream of a connection, as negotiated.
type stream struct {
	codec       media.Codec
	payloadType uint8
	keys        keyEvents
}

// keyEvents is the payload type of RFC 4733 key presses, or zero for none.
type keyEvents struct {
	payloadType uint8
	clockRate   uint32
}

func (s stream) register(codecs *webrtc.MediaEngine) error {
	add := func(c webrtc.RTPCodecCapability, payloadType uint8) error {
		parameters := webrtc.RTPCodecParameters{RTPCodecCapability: c, PayloadType: webrtc.PayloadType(payloadType)}
		return codecs.RegisterCodec(parameters, webrtc.RTPCodecTypeAudio)
	}
	if err := add(s.capability(), s.payloadType); err != nil || s.keys == (keyEvents{}) {
		return err
	}
	return add(webrtc.RTPCodecCapability{MimeType: "audio/telephone-event", ClockRate: s.keys.clockRate}, s.keys.payloadType)
}

func (s stream) capability() webrtc.RTPCodecCapability {
	c := webrtc.RTPCodecCapability{MimeType: "audio/" + strings.ToUpper(s.codec.String()), ClockRate: s.codec.ClockRate()}
	if s.codec == media.Opus {
		c.MimeType, c.Channels = webrtc.MimeTypeOpus, 2 // always 2 in SDP, even for mono
		c.SDPFmtpLine = "useinbandfec=1"
	}
	return c
}

// peer is either end of a WebRTC connection with one audio stream each way.
type peer struct {
	connection *webrtc.PeerConnection
	track      *track
	sender     *media.Sender
	status     *status
}

// newSettings returns what both ends have in common.
func newSettings(log zerolog.Logger, lostAfter time.Duration) webrtc.SettingEngine {
	settings := webrtc.SettingEngine{LoggerFactory: pionLog{log}}
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.SetIncludeLoopbackCandidate(true)
	settings.DisableActiveTCP(true)
	// ICE fails after the sum of the first two, and looks as often as the third.
	settings.SetICETimeouts(lostAfter/2, lostAfter/2, lostAfter/15)
	// Otherwise a goroutine waits to read a first packet, which the tap takes.
	settings.SetFireOnTrackBeforeFirstRTP(true)
	return settings
}

// newPeer calls receive with each audio packet and skip with any other, from one
// goroutine at a time. Either may be nil.
func newPeer(settings webrtc.SettingEngine, s stream, lostAfter time.Duration, receive, skip func(*rtp.Packet)) (*peer, error) {
	codecs := &webrtc.MediaEngine{}
	if err := s.register(codecs); err != nil {
		return nil, err
	}
	static, err := webrtc.NewTrackLocalStaticRTP(s.capability(), "audio", "callengine")
	if err != nil {
		return nil, err
	}
	p := &peer{track: &track{TrackLocalStaticRTP: static}, sender: media.NewSender(s.codec, s.payloadType)}
	settings.BufferFactory = func(kind packetio.BufferPacketType, _ uint32) io.ReadWriteCloser {
		if kind != packetio.RTPBufferPacket {
			return &tap{}
		}
		return &tap{stream: s, receive: receive, skip: skip, status: p.status}
	}
	connection, err := webrtc.NewAPI(
		webrtc.WithSettingEngine(settings),
		webrtc.WithMediaEngine(codecs),
		webrtc.WithInterceptorRegistry(&interceptor.Registry{}),
	).NewPeerConnection(webrtc.Configuration{})
	if err != nil {
		return nil, err
	}
	p.connection, p.status = connection, newStatus(lostAfter)
	connection.OnConnectionStateChange(p.status.change)
	if _, err := connection.AddTrack(p.track); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// Signals gives Connected at most once, then any keys, then HungUp or Lost at most once.
func (p *peer) Signals() <-chan call.Signal { return p.status.signals }

// Write sends one frame. A nil frame is silence.
func (p *peer) Write(frame []byte) { p.track.send(p.sender.Packet(time.Now(), frame)) }

// describe sets the local description, and returns it with its candidates. They
// are all local, so finding them does not wait on the network.
func (p *peer) describe(ctx context.Context, description webrtc.SessionDescription) (string, error) {
	gathered := webrtc.GatheringCompletePromise(p.connection)
	if err := p.connection.SetLocalDescription(description); err != nil {
		return "", err
	}
	select {
	case <-gathered:
		return p.connection.LocalDescription().SDP, ctx.Err()
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// close says goodbye to the other end, and waits for pion's goroutines.
func (p *peer) close() {
	p.status.signal(call.HungUp)
	_ = p.connection.GracefulClose() // fails only to say goodbye on a dead connection
}

// tap stands in for the buffer that pion keeps for each incoming SSRC, and hands
// on packets as they are decrypted. That saves a goroutine and a copy, follows a
// change of SSRC, and keeps unread RTCP from piling up.
type tap struct {
	stream
	receive func(*rtp.Packet) // nil to discard
	skip    func(*rtp.Packet)
	status  *status
	digits  media.Digits
	packet  rtp.Packet
}

func (t *tap) Write(data []byte) (int, error) {
	if t.receive == nil || t.packet.Unmarshal(data) != nil {
		return len(data), nil
	}
	if t.packet.PayloadType == t.payloadType {
		t.receive(&t.packet)
		return len(data), nil
	}
	if t.skip != nil {
		t.skip(&t.packet)
	}
	if t.packet.PayloadType == t.keys.payloadType && t.keys != (keyEvents{}) {
		if digit, ok := t.digits.Push(&t.packet); ok {
			t.status.press(digit)
		}
	}
	return len(data), nil
}

func (*tap) Read([]byte) (int, error) { return 0, io.EOF }
func (*tap) Close() error             { return nil }
