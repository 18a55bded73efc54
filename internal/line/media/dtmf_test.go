package media

import (
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/rtp"
)

type keyEvent struct {
	number    uint16
	timestamp uint32
	key       byte
	duration  uint16
	flags     string // M for the marker bit, E for the end bit
}

func (e keyEvent) packet() *rtp.Packet {
	payload := []byte{byte(strings.IndexByte(Keys, e.key)), eventVolume, byte(e.duration >> 8), byte(e.duration)}
	if strings.Contains(e.flags, "E") {
		payload[1] |= eventEndBit
	}
	return &rtp.Packet{Header: rtp.Header{SequenceNumber: e.number, Timestamp: e.timestamp, Marker: strings.Contains(e.flags, "M")}, Payload: payload}
}

func keysIn(d *Digits, events []keyEvent) (keys string) {
	for _, e := range events {
		if digit, ok := d.Push(e.packet()); ok {
			keys += string(digit)
		}
	}
	return keys
}

func TestEachPressIsReportedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		want   string
		events []keyEvent
	}{
		"three end packets":       {"1", []keyEvent{{1, 0, '1', 160, "M"}, {2, 0, '1', 320, "E"}, {3, 0, '1', 320, "E"}, {4, 0, '1', 320, "E"}}},
		"repeats share a number":  {"1", []keyEvent{{1, 0, '1', 160, "M"}, {1, 0, '1', 160, "M"}, {2, 0, '1', 320, "E"}, {2, 0, '1', 320, "E"}}},
		"no markers":              {"11", []keyEvent{{1, 0, '1', 160, ""}, {2, 0, '1', 320, "E"}, {3, 800, '1', 160, ""}, {4, 800, '1', 320, "E"}}},
		"no markers and no ends":  {"11", []keyEvent{{1, 0, '1', 160, ""}, {2, 0, '1', 320, ""}, {6, 800, '1', 160, ""}}},
		"only ends":               {"11", []keyEvent{{1, 0, '1', 320, "ME"}, {2, 0, '1', 320, "ME"}, {3, 800, '1', 320, "E"}, {4, 800, '1', 320, "E"}}},
		"duration 0":              {"#", []keyEvent{{1, 0, '#', 0, "M"}, {2, 0, '#', 160, ""}, {3, 0, '#', 320, "E"}}},
		"two keys, one timestamp": {"2#", []keyEvent{{1, 0, '2', 160, "M"}, {2, 0, '2', 320, "E"}, {4, 0, '#', 160, ""}, {3, 0, '2', 320, "E"}, {5, 0, '#', 320, "E"}}},
		"one key, one timestamp":  {"11", []keyEvent{{65534, 0, '1', 160, ""}, {65535, 0, '1', 320, "E"}, {0, 0, '1', 320, "E"}, {1, 0, '1', 0, ""}, {2, 0, '1', 320, "E"}, {3, 0, '1', 320, "E"}}},
		"start after its end":     {"5", []keyEvent{{3, 0, '5', 480, "E"}, {1, 0, '5', 160, "M"}, {2, 0, '5', 320, ""}}},
		"a very long press":       {"0", []keyEvent{{1, 0, '0', 160, "M"}, {2, 0, '0', 65400, ""}, {4, 65535, '0', 160, ""}, {5, 65535, '0', 320, "E"}}},
		"a moving timestamp":      {"7", []keyEvent{{1, 0, '7', 160, "M"}, {2, 160, '7', 320, ""}, {3, 320, '7', 480, "E"}, {4, 480, '7', 480, "E"}}},
		"not a key":               {"", []keyEvent{{1, 0, '!', 160, "M"}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := keysIn(&Digits{}, c.events); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestARecordedPressCountsEachTimeItIsPlayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recording := []keyEvent{{1, 0, '1', 0, "M"}, {2, 0, '1', 320, "E"}, {2, 0, '1', 320, "E"}}
		var d Digits
		got := keysIn(&d, recording) + "," + keysIn(&d, recording)
		time.Sleep(replayGap)
		if got += "," + keysIn(&d, recording); got != "1,,1" {
			t.Errorf("got %q", got)
		}
	})
}

func TestKeysSurviveABadNetwork(t *testing.T) {
	const keys = "4111111111111111#*0ABCD"
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		codec := Codec(seed % 3)
		sender, keypad := NewSender(codec, codec.PayloadType()), &Keypad{}
		if err := keypad.Press(keys); err != nil {
			t.Fatal(err)
		}
		var packets []*rtp.Packet
		for i := range (len(keys) + 1) * pressFrames {
			sender.Packet(time.Unix(1, int64(i)*20e6), nil)
			if p := keypad.Packet(sender, 101); p != nil && (i%pressFrames == 3 || random.IntN(4) > 0) {
				for range 1 + random.IntN(2) {
					packets = append(packets, p.Clone())
				}
			}
		}
		for i := 1; i < len(packets); i += 2 + random.IntN(3) {
			if packets[i-1].Payload[0] == packets[i].Payload[0] {
				packets[i-1], packets[i] = packets[i], packets[i-1]
			}
		}
		synctest.Test(t, func(t *testing.T) {
			var d Digits
			var got []byte
			for _, p := range packets {
				if digit, ok := d.Push(p); ok {
					got = append(got, digit)
				}
			}
			if string(got) != keys {
				t.Errorf("seed %d: got %s", seed, got)
			}
		})
	}
}

func TestKeypadRefusesWhatItCannotSend(t *testing.T) {
	for _, keys := range []string{"1x2", strings.Repeat("1", maxKeys+1)} {
		if new(Keypad).Press(keys) == nil {
			t.Errorf("took %q", keys)
		}
	}
}
