package twilio

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/call/legtest"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
)

func TestContract(t *testing.T) {
	legtest.Run(t, func(t *testing.T, hear func([]byte)) (call.Leg, legtest.Phone) {
		n := serve(t, Config{})
		n.Hear = hear
		phone := n.open(t, n.ring(t))
		return next(t, n.calls), phone
	})
}

func expect(t *testing.T, leg call.Leg, want call.SignalKind) {
	t.Helper()
	if got := next(t, leg.Signals()); got.Kind != want {
		t.Fatalf("got signal %v, want %v", got.Kind, want)
	}
}

func (n *node) connect(t *testing.T) (call.QueueingLeg, *twiliotest.Phone) {
	t.Helper()
	phone := n.open(t, n.ring(t))
	leg := next(t, n.calls)
	expect(t, leg, call.Connected)
	return leg, phone
}

// catchUp returns once the leg has read all that the phone has sent.
func catchUp(t *testing.T, leg call.Leg, phone *twiliotest.Phone) {
	t.Helper()
	_ = phone.Press("1")
	expect(t, leg, call.Pressed)
}

func write(to interface{ Write([]byte) }, frame []byte, times int) {
	for range times {
		to.Write(frame)
	}
}

func TestUnheardFollowsPlaybackAndClear(t *testing.T) {
	n := serve(t, Config{})
	var heard []byte
	n.Hear = func(frame []byte) { heard = append(heard, frame...) }
	leg, phone := n.connect(t)
	expectUnheard := func(want int) {
		t.Helper()
		if catchUp(t, leg, phone); leg.Unheard() != want {
			t.Fatalf("%d frames are unheard, want %d", leg.Unheard(), want)
		}
	}

	write(leg, nil, 50)
	write(leg, tone.Frame(audio.PCMU, 1), 20)
	eventually(t, "20 frames, 4 marks and no silence are queued", func() bool { return phone.Queued() == 24 })
	expectUnheard(20)
	write(phone, nil, 10)
	expectUnheard(10)

	leg.Clear()
	write(leg, tone.Frame(audio.PCMU, 2), 3)
	leg.Write(nil)
	eventually(t, "only the new sound and its mark are queued", func() bool { return phone.Queued() == 4 })
	expectUnheard(3) // although the clear has sent two marks back
	write(phone, nil, 3)
	expectUnheard(0)

	if want := slices.Concat(tone.Make(audio.PCMU, 1, 200*time.Millisecond), tone.Make(audio.PCMU, 2, 60*time.Millisecond)); !bytes.Equal(heard, want) {
		t.Errorf("the caller heard %v", tone.Runs(audio.PCMU, heard))
	}
}

func TestMarksThatNeverReturnOrWereNeverSent(t *testing.T) {
	var m marks
	m.write(true)
	m.returned(1)
	m.returned(99)
	for range markPatience {
		m.write(false)
	}
	if m.unheard() != 1 {
		t.Error("the frame was taken as heard too soon")
	}
	if m.write(false); m.unheard() != 0 || len(m.waiting) > 0 {
		t.Error("the mark is still waited for")
	}
}

func TestInboundTiming(t *testing.T) {
	type chunk struct{ at, ms, tone int }
	for name, c := range map[string]struct {
		chunks []chunk
		want   string
	}{
		"a burst":          {[]chunk{{5, 20, 1}, {25, 20, 2}, {45, 20, 3}}, "123"},
		"a gap":            {[]chunk{{5, 20, 1}, {65, 20, 2}}, "1002"},
		"wobbling times":   {[]chunk{{5, 20, 1}, {31, 20, 2}, {44, 20, 3}, {66, 20, 4}}, "1234"},
		"other lengths":    {[]chunk{{0, 10, 1}, {10, 30, 1}, {40, 200, 2}}, "112222222222"},
		"times start over": {[]chunk{{9000, 20, 1}, {0, 20, 2}, {20, 20, 3}}, "123"},
		"a leap":           {[]chunk{{0, 20, 1}, {4e9, 20, 2}}, "12"},
	} {
		in := inbound{receiver: media.NewReceiver(media.PCMU)}
		for _, chunk := range c.chunks {
			in.push(time.Duration(chunk.at)*time.Millisecond, tone.Make(audio.PCMU, chunk.tone, time.Duration(chunk.ms)*time.Millisecond))
		}
		got, frame := "", make([]byte, audio.PCMU.FrameSize())
		for range 20 {
			in.receiver.Read(frame)
			got += fmt.Sprint(tone.Identify(audio.PCMU, frame))
		}
		if strings.Trim(got, "0") != c.want {
			t.Errorf("%s: got the frames %s, want %s", name, got, c.want)
		}
	}
}

func TestMediaWithNoTimestampFollowsOn(t *testing.T) {
	leg, phone := serve(t, Config{}).connect(t)
	for id := 1; id <= 3; id++ {
		phone.Raw(fmt.Sprintf(`{"event":"media","media":{"payload":%q}}`, base64.StdEncoding.EncodeToString(tone.Frame(audio.PCMU, id))))
	}
	catchUp(t, leg, phone)
	got, frame := "", make([]byte, audio.PCMU.FrameSize())
	for range 20 {
		leg.Read(frame)
		got += fmt.Sprint(tone.Identify(audio.PCMU, frame))
	}
	if strings.Trim(got, "0") != "123" {
		t.Errorf("got the frames %s, want 123", got)
	}
}

var brokenMessages = []string{
	``, `{`, `[]`, `null`, `{"event":7}`, `{"event":"new"}`, `{"event":"start"}`,
	`{"event":"media","media":{"timestamp":"5","payload":"!"}}`,
	`{"event":"media","media":{"timestamp":"-5","payload":"AAAA"}}`,
	`{"event":"media","media":{"track":"outbound","timestamp":"5","payload":"AAAA"}}`,
	`{"event":"dtmf","dtmf":{"digit":"12"}}`, `{"event":"dtmf"}`, `{"event":"mark","mark":{"name":"x"}}`,
}

func TestBrokenMessagesHarmNoCall(t *testing.T) {
	n := serve(t, Config{})
	leg, phone := n.connect(t)
	other, otherPhone := n.connect(t)
	for _, message := range brokenMessages {
		phone.Raw(message)
	}
	catchUp(t, leg, phone)
	frame := make([]byte, audio.PCMU.FrameSize())
	for range 3 {
		if leg.Read(frame); !bytes.Equal(frame, tone.Frame(audio.PCMU, tone.Silence)) {
			t.Error("a broken message was played")
		}
	}
	phone.Raw(strings.Repeat(" ", maxBodyBytes+1))
	expect(t, leg, call.Lost)
	catchUp(t, other, otherPhone)
}

func TestUnreadKeysLeaveRoomForTheEnd(t *testing.T) {
	leg, phone := serve(t, Config{}).connect(t)
	_ = phone.Press(strings.Repeat("5", 2*maxUnreadKeys))
	phone.HangUp()
	eventually(t, "the end is signalled", func() bool { return len(leg.Signals()) == maxUnreadKeys+1 })
	for range maxUnreadKeys {
		expect(t, leg, call.Pressed)
	}
	expect(t, leg, call.HungUp)
}

func TestDeadSocketsAreLost(t *testing.T) {
	t.Parallel()
	n := serve(t, Config{LostAfter: time.Second})
	quiet, quietPhone := n.connect(t)

	dropped, phone := n.connect(t)
	phone.Close()
	expect(t, dropped, call.Lost)

	for range 2 { // the quiet call outlasts two timeouts
		socket, err := n.Socket(t.Context(), n.ring(t)) // never read, so it answers no ping
		if err != nil {
			t.Fatal(err)
		}
		_ = socket.Write(t.Context(), websocket.MessageText, []byte(`{"event":"start","streamSid":"MZ1"}`))
		frozen := next(t, n.calls)
		expect(t, frozen, call.Connected)
		expect(t, frozen, call.Lost)
		_ = socket.CloseNow()
	}
	catchUp(t, quiet, quietPhone)
}

func TestSocketThatTakesNothingIsDropped(t *testing.T) {
	l := newLeg(nil, "MZ1", zerolog.Nop())
	if write(l, tone.Frame(audio.PCMU, 1), 700); l.alive.Err() != nil {
		t.Error("dropped after 14 s")
	}
	if write(l, tone.Frame(audio.PCMU, 1), 100); l.alive.Err() == nil {
		t.Error("not dropped after 16 s")
	}
}

func TestCloseHangsUp(t *testing.T) {
	n := serve(t, Config{})
	_, phone := n.connect(t)
	stream := n.ring(t)
	n.handler.Close()
	eventually(t, "the phone is told", phone.Ended)
	if _, err := n.Open(t.Context(), stream); err != twiliotest.Status(503) {
		t.Errorf("a new stream gave %v", err)
	}
}

func FuzzReceive(f *testing.F) {
	for _, message := range brokenMessages {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		l := newLeg(nil, "MZ1", zerolog.Nop())
		l.Write(tone.Frame(audio.PCMU, 1))
		_, _ = l.receive(message)
		if l.Read(make([]byte, audio.PCMU.FrameSize())); l.Unheard() != 1 {
			t.Error("a frame with no mark after it counts as heard")
		}
	})
}
