package server

import (
	"net/netip"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/sip"
)

// listenSIP binds the SIP ports, and returns the engine's dialer: nil without SIP.
func (s *Server) listenSIP(config Config) (dialer call.Dialer, err error) {
	if !config.SIP.Enabled() {
		return nil, nil
	}
	config.SIP.PublicIP, config.SIP.Log = config.PublicIP, config.Log
	if s.sip, err = sip.Listen(config.SIP); err != nil {
		return nil, err
	}
	s.onClose(s.sip.Close)
	return s.sip, nil
}

// serveSIP comes before any call can start, since any may dial out.
func (s *Server) serveSIP(config Config) {
	if s.sip == nil {
		return
	}
	s.sip.Serve(s.Engine())
	if config.SIP.Listen != "" {
		config.Log.Info().Stringer("address", s.sip.Addr()).Msg("taking SIP calls over UDP and TCP")
	}
	if config.SIP.TLSListen != "" {
		config.Log.Info().Stringer("address", s.sip.TLSAddr()).Msg("taking SIP calls over TLS")
	}
}

// SIPAddr is the UDP and TCP address that takes SIP calls, or zero.
func (s *Server) SIPAddr() netip.AddrPort {
	if s.config.SIP.Listen == "" {
		return netip.AddrPort{}
	}
	return s.sip.Addr()
}
