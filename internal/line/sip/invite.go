package sip

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/emiago/sipgo/sip"
)

// goodbyeTimeout is how long a BYE or CANCEL is repeated if nothing comes back.
const goodbyeTimeout = 8 * time.Second

// errDead is for a server that could not be connected to, or has said nothing.
var errDead = errors.New("the SIP server does not respond")

// invitation is an INVITE of ours.
type invitation struct {
	offer   string
	headers []sip.Header
	// wanted cancels the request when it ends. A 2xx that crossed the CANCEL is still returned.
	wanted   context.Context
	patience time.Duration // for the first response
	onHeard  func()        // called for each response; may be nil

	rang bool // the far end has said that a phone is ringing
}

// invite sends an INVITE, and acknowledges a 2xx. When ctx ends it returns at once.
func (d *dialog) invite(ctx context.Context, i *invitation) (*sip.Response, error) {
	request := d.request(sip.INVITE, append(capabilities(), i.headers...)...)
	setBody(request, sdpType, i.offer)
	connecting, stop := context.WithTimeout(i.wanted, i.patience)
	defer stop()
	if err := d.sockets.aim(connecting, request, d.hop); err != nil {
		return nil, fmt.Errorf("%w: %w", errDead, err)
	}
	return d.authorized(request, func(request *sip.Request) (*sip.Response, error) {
		tx, err := d.sockets.transactions.Request(i.wanted, request)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errDead, err)
		}
		response, err := d.awaitAnswer(ctx, i, tx)
		if errors.Is(err, errDead) && d.remoteTag == "" {
			go new(*d).abandon(ctx, tx)
		} else if err != nil {
			tx.Terminate()
		}
		return response, err
	})
}

// abandon sees to it that a server which was only slow leaves no phone ringing.
func (d *dialog) abandon(ctx context.Context, tx *sip.ClientTx) {
	unwanted, stop := context.WithCancel(ctx)
	stop()
	if response, err := d.awaitAnswer(ctx, &invitation{wanted: unwanted, patience: goodbyeTimeout}, tx); err != nil {
		tx.Terminate()
	} else if response.IsSuccess() {
		d.bye(ctx)
	}
}

func (d *dialog) awaitAnswer(ctx context.Context, i *invitation, tx *sip.ClientTx) (*sip.Response, error) {
	var (
		cancel   <-chan struct{} // nil until a provisional response, before which CANCEL is not allowed
		giveUp   <-chan time.Time
		silence  = time.After(i.patience)
		early    = earlyDialogs{}
		canceled bool
	)
	for {
		select {
		case response := <-tx.Responses():
			if silence = nil; i.onHeard != nil {
				i.onHeard()
			}
			switch {
			case response.From() == nil || response.To() == nil:
				if !response.IsProvisional() {
					return nil, errors.New("the response has no From or To")
				}
			case response.IsProvisional():
				i.rang = i.rang || response.StatusCode > 100
				early.take(ctx, d, response)
			case response.IsSuccess():
				d.acknowledge(response, tx)
				return early.complete(response), nil
			default:
				return response, nil
			}
			if !canceled {
				cancel = i.wanted.Done()
			}
		case <-silence:
			return nil, errDead
		case <-cancel:
			cancel, canceled, giveUp = nil, true, time.After(goodbyeTimeout)
			ctx, stop := context.WithTimeout(ctx, goodbyeTimeout)
			_, _ = d.sockets.do(ctx, cancelOf(tx.Origin())) // the INVITE's own response says how it went
			stop()
		case <-giveUp:
			return nil, i.wanted.Err()
		case <-tx.Done():
			return nil, sip.ErrTransactionTimeout
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func cancelOf(invite *sip.Request) *sip.Request {
	cancel := sip.NewRequest(sip.CANCEL, invite.Recipient)
	for _, name := range []string{"Via", "Route", "Max-Forwards", "From", "To", "Call-ID"} {
		sip.CopyHeaders(name, invite, cancel)
	}
	cancel.AppendHeader(&sip.CSeqHeader{SeqNo: invite.CSeq().SeqNo, MethodName: sip.CANCEL})
	cancel.SetBody(nil)
	cancel.SetTransport(invite.Transport())
	cancel.SetDestination(invite.Destination())
	cancel.Laddr = invite.Laddr
	return cancel
}

// acknowledge answers a 2xx and its repeats. If a proxy rang several phones and
// another answers too, that one is hung up on.
func (d *dialog) acknowledge(response *sip.Response, tx *sip.ClientTx) {
	before, invite, isFirst := *d, tx.Origin(), d.remoteTag == ""
	if isFirst {
		d.establish(response)
	} else {
		d.retarget(response)
	}
	d.locateNext()
	ack := func(d dialog) {
		request := d.request(sip.ACK)
		request.CSeq().SeqNo = invite.CSeq().SeqNo
		if d.trunk.isAt(d.hop) {
			sip.CopyHeaders("Authorization", invite, request)
			sip.CopyHeaders("Proxy-Authorization", invite, request)
		}
		if d.sockets.aim(context.Background(), request, d.hop) == nil {
			_ = d.sockets.transports.WriteMsg(request) // a lost ACK brings the 2xx again
		}
	}
	answered := *d
	tx.OnRetransmission(func(again *sip.Response) {
		switch {
		case again.From() == nil || again.To() == nil:
		case tagOf(again.To().Params) == answered.remoteTag:
			ack(answered)
		case isFirst:
			other := before
			other.number = new(atomic.Uint32)
			other.number.Store(before.number.Load())
			other.establish(again)
			ack(other)
			other.bye(context.Background())
		}
	})
	ack(answered)
}

func (d *dialog) bye(ctx context.Context) {
	ctx, stop := context.WithTimeout(ctx, goodbyeTimeout)
	defer stop()
	_, _ = d.do(ctx, d.request(sip.BYE)) // the call is over either way
}
