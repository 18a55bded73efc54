package rtc

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/pion/sdp/v3"

	"github.com/callengine/callengine/internal/line/media"
)

// ErrBadOffer is wrapped by every error that is the offer's fault.
var ErrBadOffer = errors.New("bad SDP offer")

// maxSections bounds the work that one offer can ask for.
const maxSections = 16

// offer is a caller's session description, checked.
type offer struct {
	sdp string
	stream
	onlyListens bool
}

func parseOffer(text string) (offer, error) {
	// Shells and text fields drop the last line's end, which the parser needs.
	text = strings.TrimSpace(text) + "\r\n"
	if !strings.HasPrefix(text, "v=") {
		return offer{}, errors.New(`it is not SDP, which starts with "v=0"`)
	}
	var session sdp.SessionDescription
	if err := session.UnmarshalString(text); err != nil {
		return offer{}, fmt.Errorf("it does not parse: %w", err)
	}
	if len(session.MediaDescriptions) > maxSections {
		return offer{}, fmt.Errorf("it has more than %d media sections", maxSections)
	}
	first := slices.IndexFunc(session.MediaDescriptions, func(m *sdp.MediaDescription) bool {
		return m.MediaName.Media == "audio"
	})
	if first < 0 {
		return offer{}, errors.New("it has no audio: add the microphone's track before creating the offer")
	}
	section := session.MediaDescriptions[first]
	for _, direction := range []string{sdp.AttrKeySendOnly, sdp.AttrKeyInactive} {
		if _, ok := section.Attribute(direction); ok {
			return offer{}, fmt.Errorf("its audio is %s, so the caller could not hear the agent: use sendrecv", direction)
		}
	}
	chosen, ok := chooseStream(section)
	if !ok {
		return offer{}, errors.New("it has no codec in common with the server: offer Opus, PCMU or PCMA")
	}

	// The server learns the caller's address from the caller's own checks, so an
	// offer cannot make it send anything to anyone else.
	for _, m := range session.MediaDescriptions {
		m.Attributes = slices.DeleteFunc(m.Attributes, sdp.Attribute.IsICECandidate)
	}
	if _, lite := session.Attribute(sdp.AttrKeyICELite); lite {
		return offer{}, errors.New("it is ice-lite, as the server is, so neither end would connect")
	}
	cleaned, err := session.Marshal()
	_, onlyListens := section.Attribute(sdp.AttrKeyRecvOnly)
	return offer{string(cleaned), chosen, onlyListens}, err
}

// chooseStream takes the first codec of the section that the engine has.
func chooseStream(section *sdp.MediaDescription) (stream, bool) {
	names := map[string]string{"0": "pcmu/8000", "8": "pcma/8000"} // need no rtpmap
	for _, a := range section.Attributes {
		if a.Key == "rtpmap" {
			number, name, _ := strings.Cut(a.Value, " ")
			names[number] = name
		}
	}
	for _, number := range section.MediaName.Formats {
		name, rest, _ := strings.Cut(names[number], "/")
		rate, _, _ := strings.Cut(rest, "/")
		codec, unknown := media.ParseCodec(name)
		payloadType, invalid := strconv.ParseUint(number, 10, 7)
		if unknown == nil && invalid == nil && rate == fmt.Sprint(codec.ClockRate()) {
			return stream{codec, uint8(payloadType), chooseKeyEvents(section.MediaName.Formats, names, codec)}, true
		}
	}
	return stream{}, false
}

// chooseKeyEvents prefers the codec's own clock rate. Not every browser offers it.
func chooseKeyEvents(numbers []string, names map[string]string, codec media.Codec) keyEvents {
	for _, rate := range []uint32{codec.ClockRate(), 8000, 48000} {
		for _, number := range numbers {
			name := strings.TrimSuffix(strings.ToLower(names[number]), "/1")
			if payloadType, err := strconv.ParseUint(number, 10, 7); err == nil && name == fmt.Sprint("telephone-event/", rate) {
				return keyEvents{uint8(payloadType), rate}
			}
		}
	}
	return keyEvents{}
}

// publicCandidates are the SDP lines for a server that NAT makes reachable at
// ip. A lite agent needs no candidate of its own behind them, as it only replies.
// The priorities are just under pion's, so that nearby callers stay local.
func publicCandidates(ip netip.Addr, udpPort, tcpPort int) string {
	lines := fmt.Sprintf("a=candidate:1 1 udp 2130706175 %s %d typ host\r\n", ip, udpPort)
	if tcpPort != 0 {
		lines += fmt.Sprintf("a=candidate:2 1 tcp 1671429887 %s %d typ host tcptype passive\r\n", ip, tcpPort)
	}
	return lines
}
