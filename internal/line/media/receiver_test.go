package media

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
)

const (
	ms       = time.Millisecond
	hushed   = 0xFF // silence in PCMU
	notAudio = 13   // a payload type
)

// flight is a packet and the time at which it arrives.
type flight struct {
	rtp.Packet
	at time.Duration
}

// talk is a PCMU stream that arrives on time, and whose counters wrap early on.
// A packet with speech repeats one loud byte, which is not its neighbours'.
func talk(length, packetTime time.Duration, speaking func(at time.Duration) bool) []flight {
	var flights []flight
	for i := range int(length / packetTime) {
		at, value := time.Duration(i)*packetTime, byte(hushed)
		if speaking == nil || speaking(at) {
			value = byte(i % 40)
		}
		flights = append(flights, flight{rtp.Packet{
			Header:  rtp.Header{SSRC: 1, SequenceNumber: uint16(i - 7), Timestamp: PCMU.units(at) - 2000},
			Payload: bytes.Repeat([]byte{value}, audio.PCMU.Size(packetTime)),
		}, at + 5*ms})
	}
	return flights
}

// inTurns speaks for one second in two.
func inTurns(at time.Duration) bool { return at%(2*time.Second) < time.Second }

func payloads(flights []flight) (sound []byte) {
	for _, f := range flights {
		sound = append(sound, f.Payload...)
	}
	return sound
}

// unconcealed plays silence for a loss, which shows where each packet went.
type unconcealed struct {
	Decoder
	format audio.Format
}

func (u unconcealed) conceal(dst []byte, size int, _ []byte) []byte {
	return appendSilence(dst, u.format, size)
}

// hear is play with no concealment.
func hear(codec Codec, flights []flight) []byte {
	r := NewReceiver(codec)
	r.decoder = unconcealed{r.decoder, codec.Format()}
	return play(r, flights)
}

// play returns what a receiver plays, until five seconds after the last arrival.
func play(r *Receiver, flights []flight) (sound []byte) {
	flights = slices.Clone(flights)
	slices.SortStableFunc(flights, func(a, b flight) int { return cmp.Compare(a.at, b.at) })
	frame := make([]byte, r.codec.Format().FrameSize())
	for now, end := 0*ms, flights[len(flights)-1].at+5*time.Second; now < end; now += audio.FrameDuration {
		for ; len(flights) > 0 && flights[0].at <= now; flights = flights[1:] {
			if p := &flights[0].Packet; p.PayloadType == notAudio {
				r.Skip(p)
			} else {
				r.Push(p)
			}
		}
		r.Read(frame)
		sound = append(sound, frame...)
	}
	return sound
}

func speech(sound []byte) []byte { return bytes.ReplaceAll(sound, []byte{hushed}, nil) }

func trim(sound []byte) []byte {
	start := slices.IndexFunc(sound, func(b byte) bool { return b != hushed })
	return sound[start:lastWord(sound)]
}

func lastWord(sound []byte) (end int) {
	for end = len(sound); sound[end-1] == hushed; end-- {
	}
	return end
}

// finalDelay is how much later the speech ends than it did for the sender.
func finalDelay(sent, heard []byte) time.Duration {
	return audio.PCMU.Duration(lastWord(heard) - lastWord(sent))
}

func same(t *testing.T, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("heard %d bytes, want %d:\n%x\n%x", len(got), len(want), slices.Compact(got), slices.Compact(want))
	}
}

func TestAnyPacketTimePlaysUnchanged(t *testing.T) {
	for _, packetTime := range []time.Duration{10 * ms, 20 * ms, 30 * ms, 40 * ms, 50 * ms, 60 * ms} {
		t.Run(packetTime.String(), func(t *testing.T) {
			flights := talk(9*time.Second, packetTime, inTurns)
			sent, heard := payloads(flights), hear(PCMU, flights)
			same(t, trim(heard), trim(sent))
			if delay := finalDelay(sent, heard); delay > 40*ms {
				t.Errorf("the delay is %v", delay)
			}
		})
	}
}

func TestMissingPacketsLeaveAGapOfTheSameLength(t *testing.T) {
	for name, missing := range map[string]func(int) bool{
		"single losses":       func(i int) bool { return i%10 == 5 },
		"a run of losses":     func(i int) bool { return i > 20 && i < 30 },
		"silence suppression": func(i int) bool { return i > 20 && i < 480 },
	} {
		t.Run(name, func(t *testing.T) {
			flights := talk(10*time.Second, 20*ms, func(at time.Duration) bool { return !missing(int(at / (20 * ms))) })
			sent := payloads(flights)
			flights = slices.DeleteFunc(flights, func(f flight) bool { return f.Payload[0] == hushed })
			same(t, trim(hear(PCMU, flights)), trim(sent))
		})
	}
}

func TestDisorderWithinTheCushionIsUnheard(t *testing.T) {
	flights := talk(time.Second, 20*ms, nil)
	sent := payloads(flights)
	for i := 3; i < 45; i += 3 {
		flights[i].at, flights[i+1].at = flights[i+1].at, flights[i].at
		soon, late := flights[i], flights[i]
		late.at += 300 * ms
		flights = append(flights, soon, late)
	}
	same(t, trim(hear(PCMU, flights)), sent)
}

func TestPacketThatMissedItsTurnIsDropped(t *testing.T) {
	flights := talk(time.Second, 20*ms, nil)
	flights[10].at += 400 * ms
	sent := payloads(flights)
	audio.PCMU.Silence(sent[10*160:][:160])
	same(t, trim(hear(PCMU, flights)), sent)
}

func TestBurstAfterAStallLosesNothingAndTheDelayShrinks(t *testing.T) {
	for _, stall := range []time.Duration{100 * ms, 700 * ms, 4 * time.Second} {
		t.Run(stall.String(), func(t *testing.T) {
			flights := talk(30*time.Second, 20*ms, inTurns)
			for i := 25; i < len(flights); i++ {
				flights[i].at = max(flights[i].at, 500*ms+stall)
			}
			sent, heard := payloads(flights), hear(PCMU, flights)
			same(t, speech(heard), speech(sent))
			if delay := finalDelay(sent, heard); delay > 60*ms {
				t.Errorf("the delay stays at %v", delay)
			}
		})
	}
}

func TestDelayShrinksOnANoisyLine(t *testing.T) {
	flights := talk(19*time.Second, 20*ms, inTurns)
	hiss := audio.PCMU.Encode(nil, slices.Repeat([]int16{500, -500}, 80))
	for i := range flights {
		if flights[i].at = max(flights[i].at, min(flights[i].at*1000, time.Second)); flights[i].Payload[0] == hushed {
			flights[i].Payload = hiss
		}
	}
	flights[0].at = 0
	if delay := finalDelay(payloads(flights), hear(PCMU, flights)); delay > 60*ms {
		t.Errorf("the delay stays at %v", delay)
	}
}

func TestClockDrift(t *testing.T) {
	for _, speed := range []float64{0.99, 1.01} {
		flights := talk(61*time.Second, 20*ms, inTurns)
		for i := range flights {
			flights[i].at = time.Duration(float64(flights[i].at) * speed)
		}
		heard := hear(PCMU, flights)
		same(t, speech(heard), speech(payloads(flights)))
		if delay := audio.PCMU.Duration(lastWord(heard)) - flights[len(flights)-1].at; delay > 120*ms {
			t.Errorf("at %v of the speed, the delay reaches %v", speed, delay)
		}
	}
}

func TestSenderStartsAfresh(t *testing.T) {
	for name, change := range map[string]func(*rtp.Header){
		"new SSRC":          func(h *rtp.Header) { h.SSRC, h.SequenceNumber, h.Timestamp = 2, h.SequenceNumber-20, h.Timestamp-4000 },
		"sequence forward":  func(h *rtp.Header) { h.SequenceNumber += 20000 },
		"sequence backward": func(h *rtp.Header) { h.SequenceNumber -= 20 },
		"time forward":      func(h *rtp.Header) { h.Timestamp += 1 << 30 },
		"time backward":     func(h *rtp.Header) { h.Timestamp -= 1 << 30 },
		"both backward":     func(h *rtp.Header) { h.SequenceNumber, h.Timestamp = h.SequenceNumber-9000, h.Timestamp-1<<30 },
	} {
		t.Run(name, func(t *testing.T) {
			flights := talk(time.Second, 20*ms, nil)
			sent := payloads(flights)
			for i := 25; i < len(flights); i++ {
				change(&flights[i].Header)
			}
			if flights[25].SSRC != flights[24].SSRC {
				flights = append(flights, flight{flights[24].Packet, flights[27].at})
			}
			same(t, trim(hear(PCMU, flights)), sent)
		})
	}
}

func TestBadNetworkKeepsOrderAndLosesLittle(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var flights []flight
			var delivered int
			for i, f := range talk(10*time.Second, 20*ms, nil) {
				f.Payload[0], f.Payload[1] = byte(i/100), byte(i%100)
				copies := []int{0, 2, 1}[min(random.IntN(20), 2)]
				delivered += min(copies, 1)
				for range copies {
					flights = append(flights, flight{f.Packet, f.at + time.Duration(random.Int64N(int64(80*ms)))})
				}
			}
			last, heard := -1, 0
			for frame := range slices.Chunk(hear(PCMU, flights), 160) {
				if frame[0] == hushed {
					continue
				}
				number := int(frame[0])*100 + int(frame[1])
				if number <= last {
					t.Fatalf("packet %d came after %d", number, last)
				}
				last, heard = number, heard+1
			}
			if heard < delivered*98/100 {
				t.Errorf("heard %d of the %d packets that arrived", heard, delivered)
			}
		})
	}
}

func TestFloodKeepsTheNewestPackets(t *testing.T) {
	r, frame := NewReceiver(PCMU), make([]byte, 160)
	flights := talk(20*time.Second, 20*ms, nil)
	for _, f := range flights {
		r.Push(&f.Packet)
	}
	var heard []byte
	for range flights {
		r.Read(frame)
		heard = append(heard, frame...)
	}
	same(t, trim(heard), payloads(flights[len(flights)-maxQueued:]))
}

func FuzzReceiver(f *testing.F) {
	f.Add(uint16(1), uint32(960), opusSilence)
	f.Add(uint16(0), uint32(math.MaxUint32), []byte{0x78})
	f.Add(uint16(40000), uint32(1), []byte{0xFB, 0x3F, 1, 2, 3})
	f.Fuzz(func(t *testing.T, sequenceStep uint16, timeStep uint32, payload []byte) {
		for _, codec := range []Codec{Opus, PCMU} {
			r, frame := NewReceiver(codec), make([]byte, codec.Format().FrameSize())
			for i := range 4 {
				header := rtp.Header{SequenceNumber: uint16(i) * sequenceStep, Timestamp: uint32(i) * timeStep}
				r.Push(&rtp.Packet{Header: header, Payload: payload[min(i/2, len(payload)):]})
			}
			for range 150 {
				r.Read(frame)
			}
			if left := len(r.queue.packets); left > 0 {
				t.Errorf("%v: %d packets are stuck", codec, left)
			}
		}
	})
}
