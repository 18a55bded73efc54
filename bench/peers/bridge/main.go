// Bridge joins WebRTC callers to a Realtime model and does nothing else: no
// jitter buffer, record, events, barge-in or handoff. What it costs is the
// price of the line and the socket. The benchmark runs it as a peer.
package main

import (
	"encoding/json"
	"log"
	"net"
	"net/http"
	"strings"

	"github.com/pion/ice/v4"
	"github.com/pion/interceptor"
	"github.com/pion/webrtc/v4"

	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/line/media"
)

func main() {
	if err := bench.ServePeer(newBridge); err != nil {
		log.Fatal(err)
	}
}

type bridge struct {
	api   *webrtc.API
	model string
}

func newBridge(config bench.PeerConfig) (http.Handler, error) {
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	var settings webrtc.SettingEngine
	settings.SetLite(true)
	settings.SetIncludeLoopbackCandidate(true)
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.SetNetworkTypes([]webrtc.NetworkType{webrtc.NetworkTypeUDP4})
	settings.SetICEUDPMux(ice.NewUDPMuxDefault(ice.UDPMuxParams{UDPConn: socket}))
	api := webrtc.NewAPI(webrtc.WithSettingEngine(settings), webrtc.WithInterceptorRegistry(&interceptor.Registry{}))
	routes := http.NewServeMux()
	routes.Handle("POST /v1/calls", bridge{api, config.ModelURL + "?model=gpt-realtime-2.1"})
	return routes, nil
}

func (b bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		SDP string `json:"sdp"`
	}
	err := json.NewDecoder(r.Body).Decode(&call)
	if err == nil {
		call.SDP, err = b.answer(call.SDP)
	}
	if err != nil {
		log.Fatal(err) // the run ends with the cause
	}
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(call)
}

func (b bridge) answer(offer string) (string, error) {
	codec, capability := media.PCMU, webrtc.RTPCodecCapability{MimeType: webrtc.MimeTypePCMU, ClockRate: 8000}
	if strings.Contains(offer, "opus/48000") {
		codec, capability = media.Opus, webrtc.RTPCodecCapability{MimeType: webrtc.MimeTypeOpus, ClockRate: 48000, Channels: 2}
	}
	out, err := webrtc.NewTrackLocalStaticRTP(capability, "audio", "bridge")
	if err != nil {
		return "", err
	}
	connection, err := b.api.NewPeerConnection(webrtc.Configuration{})
	if err != nil {
		return "", err
	}
	connection.OnTrack(func(in *webrtc.TrackRemote, _ *webrtc.RTPReceiver) {
		if err := relay(b.model, codec, in, out); err != nil {
			log.Fatal(err)
		}
	})
	if _, err := connection.AddTrack(out); err != nil {
		return "", err
	}
	if err := connection.SetRemoteDescription(webrtc.SessionDescription{Type: webrtc.SDPTypeOffer, SDP: offer}); err != nil {
		return "", err
	}
	answer, err := connection.CreateAnswer(nil)
	if err != nil {
		return "", err
	}
	gathered := webrtc.GatheringCompletePromise(connection)
	if err := connection.SetLocalDescription(answer); err != nil {
		return "", err
	}
	<-gathered
	return connection.LocalDescription().SDP, nil
}
