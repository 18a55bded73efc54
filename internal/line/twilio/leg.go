package twilio

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
)

const (
	// maxUnsent is 15 s of sound with its marks. A socket that far behind is lost.
	maxUnsent = 900
	// maxUnreadKeys is how many presses may wait for the call. Later ones are dropped.
	maxUnreadKeys = 64
	// goodbyeTimeout bounds sending what is left and closing in good order.
	goodbyeTimeout = time.Second
)

// order is a message on its way out: sound, a mark or, with neither, a clear.
type order struct {
	sound []byte
	mark  int
}

// leg is one media stream, as a call.QueueingLeg.
type leg struct {
	socket    *websocket.Conn
	streamSID string
	log       zerolog.Logger

	in      inbound
	marks   marks
	spoke   atomic.Bool // a message has come since watch last looked
	unsent  chan order
	signals chan call.Signal // always has room for the end

	open   context.Context // ends when the call hangs up
	hangUp context.CancelFunc
	alive  context.Context // ends to drop the socket
	drop   context.CancelFunc
}

func newLeg(socket *websocket.Conn, streamSID string, log zerolog.Logger) *leg {
	l := &leg{
		socket: socket, streamSID: streamSID, log: log, in: inbound{receiver: media.NewReceiver(media.PCMU)},
		unsent: make(chan order, maxUnsent), signals: make(chan call.Signal, maxUnreadKeys+1),
	}
	l.alive, l.drop = context.WithCancel(context.Background())
	l.open, l.hangUp = context.WithCancel(l.alive)
	l.signals <- call.Signal{Kind: call.Connected}
	return l
}

func (l *leg) Format() audio.Format        { return audio.PCMU }
func (l *leg) Read(frame []byte)           { l.in.receiver.Read(frame) }
func (l *leg) Signals() <-chan call.Signal { return l.signals }
func (l *leg) Unheard() int                { return l.marks.unheard() }
func (l *leg) Close()                      { l.hangUp() }

// Write sends no silence. Twilio would queue it, and so keep every delay that the
// network ever caused.
func (l *leg) Write(frame []byte) {
	if len(frame) > 0 {
		l.send(order{sound: slices.Clone(frame)})
	}
	if name, due := l.marks.write(len(frame) > 0); due {
		l.send(order{mark: name})
	}
}

func (l *leg) Clear() {
	for len(l.unsent) > 0 {
		select {
		case <-l.unsent:
		default: // the writer took the last
		}
	}
	l.marks.clear()
	l.send(order{})
}

func (l *leg) send(o order) {
	select {
	case l.unsent <- o:
	default:
		l.drop()
	}
}

// run carries the call until either end hangs up, or closing ends.
func (l *leg) run(closing context.Context, lostAfter time.Duration) {
	defer context.AfterFunc(closing, l.hangUp)()
	var helpers sync.WaitGroup
	helpers.Go(l.write)
	helpers.Go(func() { l.watch(lostAfter) })
	l.signals <- call.Signal{Kind: l.read()}
	l.drop()
	helpers.Wait()
}

// read returns how the stream ended.
func (l *leg) read() call.SignalKind {
	for warned := false; ; {
		_, data, err := l.socket.Read(l.alive)
		if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return call.HungUp
		} else if err != nil {
			return call.Lost
		}
		l.spoke.Store(true)
		stopped, err := l.receive(data)
		if stopped {
			return call.HungUp
		}
		if err != nil && !warned {
			warned = true
			l.log.Warn().Err(err).Msg("skipping broken messages from Twilio")
		}
	}
}

// receive acts on a message. Its errors quote nothing, since keys can be secret.
func (l *leg) receive(data []byte) (stopped bool, err error) {
	var m incoming
	if json.Unmarshal(data, &m) != nil {
		return false, errors.New("not JSON of the expected shape")
	}
	switch m.Event {
	case "media":
		at := l.in.end // with no timestamp, it follows on
		if text := m.Media.Timestamp.String(); text != "" {
			ms, err := strconv.ParseUint(text, 10, 32)
			if err != nil {
				return false, errors.New("media with a broken timestamp")
			}
			at = time.Duration(ms) * time.Millisecond
		}
		if !strings.HasPrefix(m.Media.Track, "outbound") {
			l.in.push(at, m.Media.Payload)
		}
	case "mark":
		name, _ := strconv.Atoi(m.Mark.Name) // another's mark is 0, which is settled
		l.marks.returned(name)
	case "dtmf":
		key := strings.ToUpper(m.DTMF.Digit)
		if len(key) != 1 || !strings.Contains(media.Keys, key) {
			return false, errors.New("a key that no phone has")
		}
		if len(l.signals) < maxUnreadKeys {
			l.signals <- call.Signal{Kind: call.Pressed, Digit: key[0]}
		}
	}
	return m.Event == "stop", nil
}

func (l *leg) write() {
	defer l.drop()
	for l.open.Err() == nil || len(l.unsent) > 0 {
		select {
		case o := <-l.unsent:
			if l.socket.Write(l.alive, websocket.MessageText, l.encode(o)) != nil {
				// The reader may have yet to see the goodbye that explains it.
				l.hangUp()
				<-l.alive.Done()
				return
			}
		case <-l.open.Done():
		}
	}
	if l.alive.Err() == nil {
		_ = l.socket.Close(websocket.StatusNormalClosure, "") // the socket goes either way
	}
}

func (l *leg) encode(o order) []byte {
	m := outgoing{Event: "clear", StreamSID: l.streamSID}
	if o.sound != nil {
		m.Event, m.Media.Payload = "media", o.sound
	} else if o.mark != 0 {
		m.Event, m.Mark.Name = "mark", strconv.Itoa(o.mark)
	}
	data, _ := json.Marshal(m) // strings and bytes cannot fail
	return data
}

// watch drops a socket that has died, or that is slow to close. It goes by pings
// as well as messages, since a caller on hold may send nothing.
func (l *leg) watch(lostAfter time.Duration) {
	defer l.drop()
	const checks = 5 // within lostAfter
	ticker := time.NewTicker(lostAfter / checks)
	defer ticker.Stop()
	for quiet := 0; l.open.Err() == nil; {
		select {
		case <-l.open.Done():
		case <-ticker.C:
			if quiet++; l.spoke.Swap(false) {
				quiet = 0
			} else if quiet == checks {
				return
			} else if l.answersPing(lostAfter / checks) {
				quiet = 0
			}
		}
	}
	select {
	case <-l.alive.Done():
	case <-time.After(goodbyeTimeout):
	}
}

func (l *leg) answersPing(within time.Duration) bool {
	ctx, cancel := context.WithTimeout(l.open, within)
	defer cancel()
	return l.socket.Ping(ctx) == nil
}
