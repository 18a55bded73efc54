package sip

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
)

// terms are what an offer and its answer have agreed.
type terms struct {
	remote      netip.AddrPort
	reportPort  uint16 // 0 for the one after the audio's
	multiplexed bool   // RTCP shares the audio's port
	sending     payload
	sendEvents  []events // at most one
	packetTime  time.Duration
	// Phones differ on whose numbers they send under, so both sides' are known.
	receiving     []payload
	receiveEvents []events
	held          bool // by the far end, which wants no audio
	ours, theirs  key
}

// negotiation is one side of a call's offers and answers.
type negotiation struct {
	local    audioStream // what we said last, or will offer first
	others   []string    // the sections that we declined, with "" in the audio's place
	agreed   bool
	holding  bool // we have put the far end on hold
	id       uint32
	owner    string // the address in the o= line, which may not change
	version  int
	lastSaid string
	// addressFor, if set, gives our address for a peer that has named its own.
	addressFor func(peer netip.Addr) netip.Addr
}

// newNegotiation offers codecs in the order given, and SRTP if secure.
func newNegotiation(address netip.AddrPort, secure bool, codecs ...media.Codec) *negotiation {
	local := audioStream{address: address, protocol: "RTP/AVP", packetTime: audio.FrameDuration, events: []events{{101, 8000}}}
	for _, codec := range codecs {
		local.payloads = append(local.payloads, payload{codec.PayloadType(), codec})
		if codec == media.Opus {
			local.events = append(local.events, events{102, codec.ClockRate()})
		}
	}
	if secure {
		local.protocol, local.keys = "RTP/SAVP", []key{newKey(usualSuite)}
	}
	return &negotiation{local: local, others: []string{""}, id: rand.Uint32N(1 << 31)}
}

// codecsFor lists every codec, the one for a format first.
func codecsFor(format audio.Format) []media.Codec {
	switch format {
	case audio.PCMU:
		return []media.Codec{media.PCMU, media.PCMA, media.Opus, media.G722}
	case audio.PCMA:
		return []media.Codec{media.PCMA, media.PCMU, media.Opus, media.G722}
	case audio.PCM16:
		return []media.Codec{media.G722, media.Opus, media.PCMU, media.PCMA}
	}
	return []media.Codec{media.Opus, media.G722, media.PCMU, media.PCMA}
}

func (n *negotiation) offer() string {
	n.local.sends, n.local.receives = true, !n.holding
	return n.describe()
}

// answer takes an offer. After a refusal the old terms stand.
func (n *negotiation) answer(offer string) (string, terms, *refusal) {
	sections, refused := parseSDP(offer)
	if refused != nil {
		return "", terms{}, refused
	}
	at, theirs, refused := n.chooseStream(sections, n.agreed && len(n.local.keys) > 0)
	if refused != nil {
		return "", terms{}, refused
	}
	t := termsWith(theirs, n.chooseCodec(theirs, n.agreed))
	t.receiveEvents = theirs.events
	n.others = nil
	for _, s := range sections {
		n.others = append(n.others, s.declined())
	}
	n.others[at] = ""

	old := n.local.keys
	if peer := theirs.address.Addr(); n.addressFor != nil && peer.IsValid() && !peer.IsUnspecified() {
		n.local.address = netip.AddrPortFrom(n.addressFor(peer), n.local.address.Port())
	}
	n.local = audioStream{
		address: n.local.address, protocol: theirs.protocol, payloads: []payload{t.sending}, events: t.sendEvents,
		packetTime: t.packetTime, sends: theirs.receives, receives: theirs.sends && !n.holding, multiplexed: theirs.multiplexed,
	}
	if len(theirs.keys) > 0 {
		t.theirs, t.ours = theirs.keys[0], newKey(theirs.keys[0].suite)
		if len(old) > 0 && old[0].suite == t.ours.suite {
			t.ours = old[0]
		}
		t.ours.tag, t.ours.clearReports = t.theirs.tag, t.theirs.clearReports
		n.local.keys = []key{t.ours}
	}
	n.agreed = true
	return n.describe(), t, nil
}

// accept takes the answer to our offer.
func (n *negotiation) accept(answer string) (terms, *refusal) {
	sections, refused := parseSDP(answer)
	if refused != nil {
		return terms{}, refused
	}
	_, theirs, refused := n.chooseStream(sections, len(n.local.keys) > 0)
	if refused != nil {
		return terms{}, refused
	}
	t := termsWith(theirs, n.chooseCodec(theirs, true))
	t.multiplexed = t.multiplexed && n.local.multiplexed
	t.receiving = slices.Concat(n.local.payloads, theirs.payloads)
	t.receiveEvents = slices.Concat(n.local.events, theirs.events)
	if len(n.local.keys) > 0 {
		t.ours, t.theirs = n.local.keys[0], theirs.keys[0]
		if t.ours.suite != t.theirs.suite {
			return terms{}, notAcceptable("the answer has an SRTP suite that was not offered")
		}
	}
	// Later offers only refresh the session, and must not change the codec.
	if i := slices.IndexFunc(n.local.payloads, func(p payload) bool { return p.codec == t.sending.codec }); i >= 0 {
		n.local.payloads = n.local.payloads[i : i+1]
	}
	n.agreed = true
	return t, nil
}

// chooseStream finds the first audio that can be used, and prefers SRTP.
func (n *negotiation) chooseStream(sections []section, mustBeSecure bool) (at int, chosen audioStream, refused *refusal) {
	at = -1
	for i, s := range sections {
		if s.kind != "audio" || s.port == 0 {
			continue
		}
		stream, problem := s.audioStream()
		if problem == nil && mustBeSecure && len(stream.keys) == 0 {
			problem = notAcceptable("this call needs SRTP")
		}
		if refused = cmp.Or(refused, problem); problem == nil && (at < 0 || len(chosen.keys) == 0 && len(stream.keys) > 0) {
			at, chosen = i, stream
		}
	}
	if at < 0 {
		return 0, chosen, cmp.Or(refused, notAcceptable("the SDP has no audio"))
	}
	return at, chosen, nil
}

// chooseCodec takes their first choice, or ours if we have one and they allow it.
func (n *negotiation) chooseCodec(theirs audioStream, oursFirst bool) payload {
	i := slices.IndexFunc(theirs.payloads, func(p payload) bool { return oursFirst && p.codec == n.local.payloads[0].codec })
	return theirs.payloads[max(i, 0)]
}

func termsWith(theirs audioStream, chosen payload) terms {
	t := terms{remote: theirs.address, sending: chosen, packetTime: theirs.packetTime, receiving: theirs.payloads, held: !theirs.receives}
	t.reportPort, t.multiplexed = theirs.reportPort, theirs.multiplexed
	if chosen.codec == media.Opus {
		t.packetTime = audio.FrameDuration // its packets say how long they are
	}
	if len(theirs.events) > 0 {
		i := max(slices.IndexFunc(theirs.events, func(e events) bool { return e.rate == chosen.codec.ClockRate() }), 0)
		t.sendEvents = theirs.events[i : i+1]
	}
	return t
}

// describe writes our description. Its version moves only when the rest does.
func (n *negotiation) describe() string {
	var sections strings.Builder
	for _, other := range n.others {
		sections.WriteString(cmp.Or(other, n.local.write()))
	}
	ip := n.local.address.Addr()
	network := "IN IP4 " + ip.String()
	if ip.Is6() {
		network = "IN IP6 " + ip.WithZone("").String()
	}
	if said := fmt.Sprintf("c=%s\r\nt=0 0\r\n%s", network, &sections); said != n.lastSaid {
		n.lastSaid = said
		n.version++
	}
	n.owner = cmp.Or(n.owner, network)
	return fmt.Sprintf("v=0\r\no=- %d %d %s\r\ns=-\r\n%s", n.id, n.version, n.owner, n.lastSaid)
}
