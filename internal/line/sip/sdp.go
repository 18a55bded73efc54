package sip

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
)

const maxSections = 16

var allCodecs = codecsFor(audio.PCMU)

// section is an m= line with its attributes, the session's own included.
type section struct {
	kind, protocol string
	port           uint16
	formats        []string
	address        string
	direction      string
	attributes     [][2]string // name and value
}

// parseSDP reads the few lines that a phone call needs. Unlike pion's parser it
// takes them in any order, and takes the m=image that gateways offer for fax.
func parseSDP(text string) ([]section, *refusal) {
	sections := []section{{direction: "sendrecv"}} // the first holds the session's lines
	for line := range strings.Lines(text) {
		kind, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		current := &sections[len(sections)-1]
		switch fields := strings.Fields(value); kind {
		case "m":
			if len(fields) < 4 || len(sections) > maxSections {
				return nil, badRequest("the SDP has a broken media line, or too many")
			}
			number, _, _ := strings.Cut(fields[1], "/")
			port, err := strconv.ParseUint(number, 10, 16)
			if err != nil {
				return nil, badRequest("the SDP has a broken port")
			}
			sections = append(sections, section{
				kind: fields[0], port: uint16(port), protocol: fields[2], formats: fields[3:],
				address: sections[0].address, direction: sections[0].direction,
			})
		case "c":
			if len(fields) != 3 {
				return nil, badRequest("the SDP has a broken connection line")
			}
			current.address = fields[2]
		case "a":
			name, rest, _ := strings.Cut(strings.ToLower(value), ":")
			if slices.Contains([]string{"sendrecv", "sendonly", "recvonly", "inactive"}, name) {
				current.direction = name
			} else if rest != "" || name == "rtcp-mux" {
				_, rest, _ = strings.Cut(value, ":") // keys are case-sensitive
				current.attributes = append(current.attributes, [2]string{name, strings.TrimSpace(rest)})
			}
		}
	}
	if len(sections) == 1 {
		return nil, badRequest("the SDP has no media line")
	}
	return sections[1:], nil
}

func (s section) all(name string) (found []string) {
	for _, attribute := range s.attributes {
		if attribute[0] == name {
			found = append(found, attribute[1])
		}
	}
	return found
}

// payload is a codec under the number that a description gives it.
type payload struct {
	number uint8
	codec  media.Codec
}

// events is RFC 4733 under the number that a description gives it.
type events struct {
	number uint8
	rate   uint32
}

// audioStream is what one side says of its audio.
type audioStream struct {
	address         netip.AddrPort // has no IP if the description gave a name
	reportPort      uint16         // 0 for the one after the audio's
	multiplexed     bool           // RTCP shares the audio's port
	protocol        string
	payloads        []payload // best first
	events          []events
	sends, receives bool
	packetTime      time.Duration
	keys            []key // those that can be used, best first
}

// audioStream reads a section, which must have something that can be used.
func (s section) audioStream() (audioStream, *refusal) {
	ip, _ := netip.ParseAddr(s.address)
	a := audioStream{
		address: netip.AddrPortFrom(ip.Unmap(), s.port), protocol: strings.ToUpper(s.protocol), packetTime: audio.FrameDuration,
		sends:    s.direction == "sendrecv" || s.direction == "sendonly",
		receives: (s.direction == "sendrecv" || s.direction == "recvonly") && !ip.IsUnspecified(),
	}
	a.payloads, a.events = s.payloads()
	a.multiplexed = len(s.all("rtcp-mux")) > 0
	for _, text := range s.all("rtcp") {
		number, _, _ := strings.Cut(text, " ")
		if port, err := strconv.ParseUint(number, 10, 16); err == nil {
			a.reportPort = uint16(port)
		}
	}
	for _, text := range s.all("ptime") {
		if ms, err := strconv.Atoi(text); err == nil && ms%10 == 0 && ms >= 10 && ms <= 60 {
			a.packetTime = time.Duration(ms) * time.Millisecond
		}
	}
	for _, text := range s.all("crypto") {
		if k, ok := parseKey(text); ok {
			a.keys = append(a.keys, k)
		}
	}
	switch {
	case s.address == "":
		return a, badRequest("the SDP has no connection line")
	case !slices.Contains([]string{"RTP/AVP", "RTP/AVPF", "RTP/SAVP", "RTP/SAVPF"}, a.protocol):
		return a, notAcceptable("audio must be RTP, or SRTP with SDES keys")
	case len(a.payloads) == 0:
		return a, notAcceptable("no common codec: offer PCMU, PCMA, G.722 or Opus")
	case strings.Contains(a.protocol, "SAVP") && len(a.keys) == 0:
		return a, notAcceptable("no common SRTP suite: offer AES_CM_128_HMAC_SHA1_80")
	}
	return a, nil
}

func (s section) payloads() (codecs []payload, keys []events) {
	names := map[string]string{"0": "pcmu/8000", "8": "pcma/8000", "9": "g722/8000"}
	for _, text := range s.all("rtpmap") {
		if fields := strings.Fields(strings.ToLower(text)); len(fields) == 2 {
			names[fields[0]] = fields[1]
		}
	}
	for _, format := range s.formats {
		number, err := strconv.ParseUint(format, 10, 7)
		parts := strings.Split(names[format], "/")
		delete(names, format) // a repeat counts once
		if err != nil || len(parts) < 2 {
			continue
		}
		rate, _ := strconv.ParseUint(parts[1], 10, 32)
		if i := slices.IndexFunc(allCodecs, func(c media.Codec) bool { return c.String() == parts[0] && c.ClockRate() == uint32(rate) }); i >= 0 {
			codecs = append(codecs, payload{uint8(number), allCodecs[i]})
		} else if parts[0] == "telephone-event" && rate > 0 {
			keys = append(keys, events{uint8(number), uint32(rate)})
		}
	}
	return codecs, keys
}

// write gives the stream's section of a description.
func (a audioStream) write() string {
	var numbers, lines strings.Builder
	for _, p := range a.payloads {
		fmt.Fprintf(&numbers, " %d", p.number)
		if p.codec == media.Opus {
			fmt.Fprintf(&lines, "a=rtpmap:%d opus/48000/2\r\na=fmtp:%[1]d useinbandfec=1\r\n", p.number)
		} else {
			fmt.Fprintf(&lines, "a=rtpmap:%d %s/8000\r\n", p.number, strings.ToUpper(p.codec.String()))
		}
	}
	for _, e := range a.events {
		fmt.Fprintf(&numbers, " %d", e.number)
		fmt.Fprintf(&lines, "a=rtpmap:%d telephone-event/%d\r\na=fmtp:%[1]d 0-15\r\n", e.number, e.rate)
	}
	for _, k := range a.keys {
		fmt.Fprintf(&lines, "a=crypto:%s\r\n", k.attribute())
	}
	if a.multiplexed {
		lines.WriteString("a=rtcp-mux\r\n")
	}
	direction := map[[2]bool]string{{true, true}: "sendrecv", {true, false}: "sendonly", {false, true}: "recvonly", {}: "inactive"}
	return fmt.Sprintf("m=audio %d %s%s\r\n%sa=ptime:%d\r\na=%s\r\n",
		a.address.Port(), a.protocol, &numbers, &lines, a.packetTime.Milliseconds(), direction[[2]bool{a.sends, a.receives}])
}

// declined is the answer to a section that is not wanted.
func (s section) declined() string {
	return fmt.Sprintf("m=%s 0 %s %s\r\n", s.kind, s.protocol, s.formats[0])
}
