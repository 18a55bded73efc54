package sip

import (
	"context"
	"errors"
	"time"

	"github.com/emiago/sipgo/sip"
)

// goodbyeTimeout is how long a BYE or CANCEL is repeated if nothing comes back.
const goodbyeTimeout = 8 * time.Second

// invite sends an INVITE, and acknowledges a 2xx. When wanted ends it cancels the
// request, but still returns a 2xx that crossed the CANCEL. When ctx ends it
// returns at once.
func (d *dialog) invite(ctx, wanted context.Context, offer string, headers ...sip.Header) (*sip.Response, error) {
	request := d.request(sip.INVITE, append(capabilities(), headers...)...)
	setBody(request, sdpType, offer)
	isFirst := d.remoteTag == ""
	return d.authorized(request, func(request *sip.Request) (*sip.Response, error) {
		tx, err := d.sockets.transactions.Request(wanted, request)
		if err != nil {
			return nil, err
		}
		response, err := d.awaitAnswer(ctx, wanted, request, tx)
		if err != nil {
			tx.Terminate()
			return nil, err
		}
		if response.IsSuccess() {
			d.acknowledge(request, response, tx, isFirst)
		}
		return response, nil
	})
}

func (d *dialog) awaitAnswer(ctx, wanted context.Context, request *sip.Request, tx *sip.ClientTx) (*sip.Response, error) {
	var (
		cancel   <-chan struct{} // nil until a provisional response, before which CANCEL is not allowed
		giveUp   <-chan time.Time
		early    *sip.Response
		canceled bool
	)
	for {
		select {
		case response := <-tx.Responses():
			switch {
			case response.From() == nil || response.To() == nil:
				if !response.IsProvisional() {
					return nil, errors.New("the response has no From or To")
				}
			case !response.IsProvisional():
				if len(response.Body()) == 0 && early != nil { // some give their answer only once
					response = response.Clone()
					text, _ := sdpOf(early)
					setBody(response, sdpType, text)
				}
				return response, nil
			case len(response.Body()) > 0:
				early = response
			}
			if d.rang = d.rang || response.StatusCode > 100; !canceled {
				cancel = wanted.Done()
			}
		case <-cancel:
			cancel, canceled, giveUp = nil, true, time.After(goodbyeTimeout)
			ctx, stop := context.WithTimeout(ctx, goodbyeTimeout)
			_, _ = d.sockets.do(ctx, cancelOf(request)) // the INVITE's own response says how it went
			stop()
		case <-giveUp:
			return nil, wanted.Err()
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
func (d *dialog) acknowledge(invite *sip.Request, response *sip.Response, tx *sip.ClientTx, isFirst bool) {
	before := *d
	if isFirst {
		d.establish(response)
	} else {
		d.retarget(response)
	}
	ack := func(d dialog) {
		request := d.request(sip.ACK)
		if d.trunk.isAt(d.hop) {
			sip.CopyHeaders("Authorization", invite, request)
			sip.CopyHeaders("Proxy-Authorization", invite, request)
		}
		_ = d.sockets.transports.WriteMsg(request) // a lost ACK brings the 2xx again
	}
	answered := *d
	tx.OnRetransmission(func(again *sip.Response) {
		switch {
		case again.From() == nil || again.To() == nil:
		case tagOf(again.To().Params) == answered.remoteTag:
			ack(answered)
		case isFirst:
			other := before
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
