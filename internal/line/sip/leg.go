package sip

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
)

// maxWaiting bounds a call's requests and jobs that wait. More are refused.
const maxWaiting = 16

// leg is one SIP call, as a call.ReferringLeg and a call.MeasuredLeg. Whichever side
// rang, one goroutine sets it up, serves its requests and hangs up: see live.
type leg struct {
	endpoint *Endpoint
	status   *status
	stream   *stream
	requests chan incoming
	acks     chan *sip.Request
	jobs     chan func()

	open    context.Context // ends when the call is over, for whatever reason
	stop    context.CancelFunc
	gone    chan struct{}          // closed when the far end has sent BYE
	leave   func()                 // closes gone
	silent  atomic.Bool            // end with no BYE
	reached atomic.Bool            // the server has responded to our INVITE
	awaited atomic.Pointer[string] // the RAck of the PRACK that is due, if one is
	done    chan struct{}          // closed when the goroutine has finished
	failure error                  // why ringing failed; written before the last signal

	// The goroutine owns the rest.
	dialog      *dialog
	negotiation *negotiation
	timer       sessionTimer
	offerNumber uint32    // the CSeq of the far end's last INVITE or UPDATE
	answered    time.Time // when the far end last proved, in SIP, to be there
	referral    referral
	receiving   sync.WaitGroup
}

func (e *Endpoint) newLeg() *leg {
	l := &leg{
		endpoint: e, status: newStatus(), timer: sessionTimer{least: e.config.minSession},
		requests: make(chan incoming, maxWaiting), acks: make(chan *sip.Request, maxWaiting), jobs: make(chan func(), maxWaiting),
		gone: make(chan struct{}), done: make(chan struct{}),
	}
	l.stream = &stream{press: func(digit byte) { l.status.press(digit, inRTP) }}
	l.open, l.stop = context.WithCancel(e.open)
	l.leave = sync.OnceFunc(func() { close(l.gone) })
	return l
}

func (l *leg) Format() audio.Format {
	l.stream.mu.Lock()
	defer l.stream.mu.Unlock()
	return l.stream.format
}

func (l *leg) Read(frame []byte)           { l.stream.read(frame) }
func (l *leg) Write(frame []byte)          { l.stream.write(frame) }
func (l *leg) Signals() <-chan call.Signal { return l.status.signals }
func (l *leg) Close()                      { l.stop() }

func (l *leg) Quality() (packetsLost int, jitter time.Duration) { return l.stream.quality() }

// SendKey presses a key in RTP. It is false if the far end takes none that way.
func (l *leg) SendKey(key byte) bool {
	s := l.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.terms.sendEvents) > 0 && s.out.keypad.Press(string(key)) == nil
}

// end gives the last signal, and starts the teardown.
func (l *leg) end(kind call.SignalKind) {
	l.status.end(kind)
	l.stop()
}

// post hands the goroutine a job. It is false if too many are waiting.
func (l *leg) post(job func()) bool {
	select {
	case l.jobs <- job:
		return true
	default:
		return false
	}
}

// prepare gives the call its dialog, in place of any before, and its ports for audio.
func (l *leg) prepare(d *dialog, codecs []media.Codec) (err error) {
	e, s := l.endpoint, l.stream
	if l.dialog != nil {
		e.forget(l.dialog.dialogID)
	} else if s.socket, s.reports.socket, err = e.ports.listen(e.sockets.bound(d.hop.transport).Addr()); err != nil {
		return err
	} else {
		for _, receive := range []func(){s.receive, s.receiveReports} {
			l.receiving.Go(func() {
				defer e.survive()
				receive()
			})
		}
	}
	l.dialog = d
	own := ipOf(d.contact.Host)
	l.negotiation = newNegotiation(netip.AddrPortFrom(own, s.port()), d.hop.transport == overTLS, codecs...)
	l.negotiation.addressFor = func(peer netip.Addr) netip.Addr {
		if e.sockets.isFar(peer) { // though a proxy nearby signals for it
			return e.sockets.public
		}
		return own
	}
	e.remember(d.dialogID, l)
	return nil
}

// live is the call's goroutine. setUp reports whether it established a dialog.
func (l *leg) live(setUp func() bool) {
	established := false
	defer func() { l.tearDown(established) }()
	if established = setUp(); established {
		l.serve()
	}
}

func (l *leg) serve() {
	l.answered = time.Now()
	watch := time.NewTicker(l.endpoint.config.LostAfter / 30)
	defer watch.Stop()
	// Reports come at uneven times, so that those of many calls do not bunch (RFC 3550, 6.3.1).
	untilReport := func() time.Duration { return l.endpoint.config.reportEvery/2 + rand.N(l.endpoint.config.reportEvery) }
	report := time.NewTimer(untilReport() / 2)
	defer report.Stop()
	for l.open.Err() == nil {
		select {
		case in := <-l.requests:
			l.answer(in)
		case job := <-l.jobs:
			job()
		case <-l.referral.giveUp:
			l.settleReferral(call.Unreachable)
		case <-report.C:
			l.stream.report(false)
			report.Reset(untilReport())
		case now := <-watch.C:
			l.keepSession(now)
			l.checkPulse(now)
		case <-l.open.Done():
		}
	}
}

func (l *leg) hasLeft() bool {
	select {
	case <-l.gone:
		return true
	default:
		return false
	}
}

func (l *leg) tearDown(established bool) {
	defer close(l.done)
	l.stop()
	for len(l.requests) > 0 {
		if in := <-l.requests; in.Method == sip.NOTIFY {
			l.takeNotice(in)
		} else {
			in.respond(487, "Request Terminated")
		}
	}
	if l.referral.giveUp != nil && l.hasLeft() {
		l.status.end(call.Referred) // many phones leave as soon as they know where to go
	}
	l.status.end(call.HungUp)
	if l.dialog == nil {
		return
	}
	defer l.endpoint.forget(l.dialog.dialogID)
	l.stream.close()
	l.receiving.Wait()
	if established && !l.hasLeft() && !l.silent.Load() {
		l.dialog.bye(l.endpoint.alive)
	}
}
