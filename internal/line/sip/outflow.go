package sip

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
)

// outflow makes datagrams of a call's frames, on the terms in force.
type outflow struct {
	terms     terms
	sender    *media.Sender
	keypad    media.Keypad
	converter *audio.Converter // nil if the codec takes the call's format
	encrypt   cipher

	sent      sent
	number    uint16 // of the last packet
	marker    bool   // the next packet is the first after a gap
	waiting   []byte // sound that does not fill a packet yet
	converted []byte
	datagram  []byte
}

// sent is what a report says of our stream.
type sent struct {
	ssrc, packets, octets uint32
	timestamp             uint32 // of the last frame
	at                    time.Time
}

func (o *outflow) apply(t terms, format audio.Format) {
	if o.sender == nil {
		o.number, o.datagram = rand.N[uint16](1<<15), make([]byte, maxPacket)
	}
	if codec := t.sending.codec; o.sender == nil || t.sending != o.terms.sending {
		o.sender, o.converter, o.waiting, o.marker = media.NewSender(codec, t.sending.number), nil, nil, true
		if codec.Format() != format {
			o.converter = audio.NewConverter(format, codec.Format())
		}
	}
	o.terms = t
	o.encrypt.rekey(t.ours)
}

func (o *outflow) write(frame []byte, send func(datagram []byte)) {
	if frame != nil && o.converter != nil {
		o.converted = o.converter.Convert(o.converted[:0], frame)
		frame = o.converted
	}
	now := time.Now()
	packet := *o.sender.Packet(now, frame) // on hold too, so that RTP time keeps up
	if packet.SSRC != o.sent.ssrc {
		o.sent = sent{ssrc: packet.SSRC}
	}
	o.sent.timestamp, o.sent.at = packet.Timestamp, now
	switch {
	case o.terms.held:
		o.waiting, o.marker = o.waiting[:0], true
		return
	case o.terms.packetTime == audio.FrameDuration:
		o.waiting = o.waiting[:0]
		o.sendAudio(packet, send)
	default:
		// In G.711 and G.722 a byte is a unit of RTP time.
		size := audio.PCMU.Size(o.terms.packetTime)
		packet.Timestamp -= uint32(len(o.waiting))
		for o.waiting = append(o.waiting, packet.Payload...); len(o.waiting) >= size; o.waiting = slices.Delete(o.waiting, 0, size) {
			packet.Payload = o.waiting[:size]
			o.sendAudio(packet, send)
			packet.Timestamp += uint32(size)
		}
	}
	for _, e := range o.terms.sendEvents {
		if event := o.keypad.Packet(o.sender, e.number); event != nil {
			o.send(*event, send)
		}
	}
}

func (o *outflow) sendAudio(packet rtp.Packet, send func([]byte)) {
	packet.Marker, o.marker = o.marker, false
	o.send(packet, send)
}

func (o *outflow) send(packet rtp.Packet, send func([]byte)) {
	o.number++
	o.sent.packets++
	o.sent.octets += uint32(len(packet.Payload))
	packet.SequenceNumber = o.number
	size, err := packet.MarshalTo(o.datagram)
	data := o.datagram[:size]
	if err == nil && o.encrypt.context != nil {
		data, err = o.encrypt.context.EncryptRTP(data, data, nil)
	}
	if err == nil {
		send(data)
	}
}
