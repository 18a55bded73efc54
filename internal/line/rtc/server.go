// Package rtc is the WebRTC line. The server is an ICE-lite agent on one UDP
// port: it replies to callers and never reaches out, so STUN and TURN servers
// are for the caller's end alone.
package rtc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/transport/v5/stdnet"
	"github.com/pion/webrtc/v4"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
)

// A TCP caller's queues. Past them, reading waits and writing drops.
const (
	tcpReadPackets = 64
	tcpWriteBytes  = 64 << 10
)

// speakerLostAfter leaves an agent the time to come back before the caller has had 5 s of silence.
const speakerLostAfter = 2500 * time.Millisecond

var errClosed = errors.New("the WebRTC server is closed")

// Config says where a [Server] listens.
type Config struct {
	// Addr is the UDP HOST:PORT of all media. An empty or unspecified host is
	// every interface, loopback included. Port 0 picks a free one.
	Addr string
	// TCPAddr, if set, is a HOST:PORT for callers whose UDP is blocked.
	TCPAddr string
	// PublicIP, if set, is an address that is forwarded to this machine, with the
	// same ports. It is offered beside the machine's own.
	PublicIP string
	// LostAfter is how long a connection may be dead, or take to come up. The
	// default is 15 s.
	LostAfter time.Duration
	Log       zerolog.Logger
}

// Server answers WebRTC offers.
type Server struct {
	settings  webrtc.SettingEngine
	lostAfter time.Duration
	addr      *net.UDPAddr
	public    string // SDP lines to add to each answer
	muxes     []io.Closer

	closing context.Context // done once Close is called
	close   context.CancelFunc
	mu      sync.Mutex // orders legs.Add before legs.Wait
	legs    sync.WaitGroup
}

// Listen opens the media port.
func Listen(config Config) (*Server, error) {
	publicIP, err := netip.ParseAddr(config.PublicIP)
	if config.PublicIP != "" && (err != nil || publicIP.IsUnspecified() || publicIP.Zone() != "") {
		return nil, fmt.Errorf("the public IP %q is not an address such as 203.0.113.7", config.PublicIP)
	}
	// Without this, pion lists the interfaces again for each call.
	network, err := stdnet.NewNet()
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	sockets, err := listenUDP(config.Addr)
	if err != nil {
		return nil, err
	}
	s := &Server{lostAfter: cmp.Or(config.LostAfter, defaultLostAfter), addr: sockets[0].LocalAddr().(*net.UDPAddr)}
	s.closing, s.close = context.WithCancel(context.Background())
	s.settings = newSettings(config.Log, s.lostAfter)
	s.settings.SetLite(true)
	s.settings.SetNet(network)
	s.serveUDP(sockets, pionLog{config.Log})

	var tcpPort int
	if config.TCPAddr != "" {
		if tcpPort, err = s.serveTCP(config.TCPAddr, pionLog{config.Log}); err != nil {
			s.Close()
			return nil, err
		}
	}
	if publicIP.IsValid() {
		s.public = publicCandidates(publicIP.Unmap(), s.addr.Port, tcpPort)
	}
	return s, nil
}

func (s *Server) serveUDP(sockets []*net.UDPConn, log pionLog) {
	var muxes []ice.UDPMux
	for _, socket := range sockets {
		muxes = append(muxes, ice.NewUDPMuxDefault(ice.UDPMuxParams{UDPConn: batched(socket), Logger: log}))
	}
	mux := ice.NewMultiUDPMuxDefault(muxes...)
	s.muxes = append(s.muxes, mux)
	s.settings.SetICEUDPMux(mux)
	s.settings.SetNetworkTypes([]webrtc.NetworkType{webrtc.NetworkTypeUDP4, webrtc.NetworkTypeUDP6})
}

func (s *Server) serveTCP(addr string, log pionLog) (port int, err error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return 0, listenError("TCP", addr, err)
	}
	mux := ice.NewTCPMuxDefault(ice.TCPMuxParams{Listener: listener, Logger: log, ReadBufferSize: tcpReadPackets, WriteBufferSize: tcpWriteBytes})
	s.muxes = append(s.muxes, mux)
	s.settings.SetICETCPMux(mux)
	s.settings.SetNetworkTypes([]webrtc.NetworkType{webrtc.NetworkTypeUDP4, webrtc.NetworkTypeUDP6, webrtc.NetworkTypeTCP4, webrtc.NetworkTypeTCP6})
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Addr is the media port on the first of the server's addresses.
func (s *Server) Addr() *net.UDPAddr { return s.addr }

// Answer accepts an offer. The answer holds all of the server's candidates, and
// the leg must be closed whether or not the caller ever connects. ctx bounds
// only the answering.
func (s *Server) Answer(ctx context.Context, offerSDP string) (call.Leg, string, error) {
	return s.answer(ctx, offerSDP, false)
}

// AnswerSpeaker is Answer for someone whom a caller is to listen to. They must send
// sound, and their leg is soon lost when nothing comes from them.
func (s *Server) AnswerSpeaker(ctx context.Context, offerSDP string) (call.Leg, string, error) {
	return s.answer(ctx, offerSDP, true)
}

func (s *Server) answer(ctx context.Context, offerSDP string, speaker bool) (call.Leg, string, error) {
	offer, err := parseOffer(offerSDP)
	if err == nil && speaker && offer.onlyListens {
		err = errors.New("its audio is recvonly, so the caller would hear nothing: add the microphone's track")
	}
	if err != nil {
		return nil, "", fmt.Errorf("%w: %w", ErrBadOffer, err)
	}
	settings := s.settings
	if speaker {
		settings.SetICETimeouts(speakerLostAfter, s.lostAfter, speakerLostAfter/10)
	}
	if !s.admit() {
		return nil, "", errClosed
	}
	receiver := media.NewReceiver(offer.codec)
	p, err := newPeer(settings, offer.stream, s.lostAfter, receiver.Push, receiver.Skip)
	if err != nil {
		s.legs.Done()
		return nil, "", err
	}
	p.status.impatient.Store(speaker)
	answer, err := answerOffer(ctx, p, offer)
	open, hangUp := context.WithCancel(s.closing)
	context.AfterFunc(open, func() {
		defer s.legs.Done()
		p.close()
	})
	if err != nil {
		hangUp()
		return nil, "", err
	}
	answer = strings.Replace(answer, "a=end-of-candidates", s.public+"a=end-of-candidates", 1)
	return &leg{p, receiver, offer.codec.Format(), hangUp}, answer, nil
}

func (s *Server) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return false
	}
	s.legs.Add(1)
	return true
}

func answerOffer(ctx context.Context, p *peer, o offer) (string, error) {
	err := p.connection.SetRemoteDescription(webrtc.SessionDescription{Type: webrtc.SDPTypeOffer, SDP: o.sdp})
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrBadOffer, err)
	}
	for _, t := range p.connection.GetTransceivers() {
		// A second audio track would be mixed up with the first.
		if t.Sender() == nil {
			if err := t.Stop(); err != nil {
				return "", err
			}
		}
	}
	description, err := p.connection.CreateAnswer(nil)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrBadOffer, err)
	}
	answer, err := p.describe(ctx, description)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", ErrBadOffer, err)
	}
	return answer, err
}

// Close hangs up on any callers who are left, waits until every goodbye has been
// sent, and frees the ports.
func (s *Server) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.legs.Wait()
	for _, mux := range s.muxes {
		_ = mux.Close() // nothing is left to lose
	}
}
