package legtest

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/tone"
)

// patience only bounds a test that has already failed.
const patience = 20 * time.Second

// line drives both ends of one call, as the call loop and a caller would.
type line struct {
	t      *testing.T
	leg    call.Leg
	phone  Phone
	format audio.Format
	close  func()

	due     time.Time
	scratch []byte
	read    []byte // by the leg
	pressed []byte

	mu     sync.Mutex
	played []byte // by the phone
}

func newLine(t *testing.T, connect Connect) *line {
	l := &line{t: t}
	l.leg, l.phone = connect(t, func(sound []byte) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.played = append(l.played, sound...)
	})
	l.close = sync.OnceFunc(l.leg.Close)
	t.Cleanup(l.close)
	if signals := l.leg.Signals(); signals != l.leg.Signals() {
		t.Fatal("Signals returned two channels")
	}
	l.expect(call.Connected)
	l.format, l.due = l.leg.Format(), time.Now()
	l.scratch = make([]byte, l.format.FrameSize())
	return l
}

func (l *line) heard() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.played)
}

func (l *line) expect(want call.SignalKind) {
	l.t.Helper()
	select {
	case got := <-l.leg.Signals():
		if got.Kind != want {
			l.t.Fatalf("got signal %v, want %v", got.Kind, want)
		}
	case <-time.After(patience):
		l.t.Fatalf("no signal %v", want)
	}
}

func (l *line) press(keys string) {
	if err := l.phone.Press(keys); err != nil {
		l.t.Fatal(err)
	}
}

// tick moves one frame each way, when it is due.
func (l *line) tick(say, play []byte) {
	l.due = l.due.Add(audio.FrameDuration)
	time.Sleep(time.Until(l.due))
	l.phone.Write(say)
	l.leg.Read(l.scratch)
	l.read = append(l.read, l.scratch...)
	if play != nil {
		play = l.scratch[:copy(l.scratch, play)]
	}
	l.leg.Write(play)
	l.format.Silence(l.scratch) // shows a leg that keeps the frame

	for len(l.leg.Signals()) > 0 {
		signal := <-l.leg.Signals()
		if signal.Kind != call.Pressed {
			l.t.Fatalf("got signal %v in mid-call", signal.Kind)
		}
		l.pressed = append(l.pressed, signal.Digit)
	}
}

// until moves silence both ways until done.
func (l *line) until(what string, done func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(patience); !done(); l.tick(nil, nil) {
		if time.Now().After(deadline) {
			l.t.Fatalf("waited in vain for %s: the leg read %v, the phone heard %v", what, tone.Runs(l.format, l.read), tone.Runs(l.format, l.heard()))
		}
	}
}

func (l *line) burst(frames int) {
	for range frames {
		l.leg.Read(l.scratch)
		l.leg.Write(tone.Frame(l.format, 1))
	}
}

func (l *line) promptly(what string, do func()) {
	l.t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	select {
	case <-done:
	case <-time.After(patience):
		l.t.Fatalf("%s blocked", what)
	}
}

// expectTones allows gaps, which a busy machine causes, and for a codec blurring
// the frames where one tone meets the next.
func (l *line) expectTones(who string, sound []byte, want []int, framesEach int) {
	l.t.Helper()
	const blurred = 2
	runs := tone.Runs(l.format, sound)
	var order []int
	frames := map[int]int{}
	for _, run := range runs {
		if frames[run.ID] += int(run.Length / audio.FrameDuration); run.ID > tone.Silence {
			order = append(order, run.ID)
		}
	}
	wrongLength := func(id int) bool { return frames[id] < framesEach-blurred || frames[id] > framesEach+blurred }
	if !slices.Equal(slices.Compact(order), want) || slices.ContainsFunc(want, wrongLength) || frames[tone.Unknown] > blurred*(len(want)+1) {
		l.t.Errorf("%s got %v, want %d frames each of %v", who, runs, framesEach, want)
	}
}

// endedOn reports whether a tone has come, and then enough silence to be its end.
func endedOn(format audio.Format, sound []byte, id int) bool {
	runs := tone.Runs(format, sound)
	if !slices.ContainsFunc(runs, func(r tone.Run) bool { return r.ID == id }) {
		return false
	}
	last := runs[len(runs)-1]
	return last.ID == tone.Silence && last.Length >= 15*audio.FrameDuration
}
