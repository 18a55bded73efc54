package sip

import (
	"context"
	"crypto/rand"
	"net/netip"
	"slices"
	"strings"

	"github.com/emiago/sipgo/sip"
)

// dialogID is our side's name for a dialog. The tag is random, so only those who
// have seen the call's messages can send requests within it.
type dialogID struct{ callID, localTag string }

// dialog is what successive requests to one party have in common: a call, or a
// registration. One goroutine uses it.
type dialog struct {
	sockets *sockets
	trunk   *trunk // may be nil
	dialogID
	local, remote sip.Uri
	remoteTag     string
	target        sip.Uri   // of requests
	routes        []sip.Uri // the proxies on the way, nearest first
	hop           hop
	contact       sip.Uri
	number        uint32 // the CSeq of our last request
	rang          bool   // the far end has said that a phone is ringing
}

func (e *Endpoint) newDialog(callID string, local, remote sip.Uri, to hop) *dialog {
	address := e.sockets.advertised(to)
	contact := sip.Uri{Scheme: "sip", User: "callengine", Host: address.Addr().String(), Port: int(address.Port())}
	if to.transport != overUDP {
		contact.UriParams.Add("transport", strings.ToLower(to.transport))
	}
	return &dialog{
		sockets: e.sockets, trunk: e.trunk, dialogID: dialogID{callID, rand.Text()},
		local: local, remote: remote, target: remote, hop: to, contact: contact,
	}
}

// establish takes the far end's part of the dialog from its INVITE or its 2xx.
func (d *dialog) establish(message sip.Message) {
	d.routes = nil
	for _, header := range message.GetHeaders("Record-Route") {
		if route, ok := header.(*sip.RecordRouteHeader); ok {
			d.routes = append(d.routes, route.Address)
		}
	}
	d.remoteTag = tagOf(message.From().Params)
	if _, ok := message.(*sip.Response); ok {
		d.remoteTag = tagOf(message.To().Params)
		slices.Reverse(d.routes)
	}
	d.retarget(message)
}

// retarget follows the far end to the contact in a message.
func (d *dialog) retarget(message sip.Message) {
	for _, header := range message.GetHeaders("Contact") {
		if contact, ok := header.(*sip.ContactHeader); ok && contact.Address.Host != "" && !contact.Address.Wildcard {
			d.target = contact.Address
		}
	}
	source := sourceOf(message)
	_, isRequest := message.(*sip.Request)
	if isRequest {
		d.hop.transport, d.hop.addr = message.Transport(), source
	}
	next := d.target
	if len(d.routes) > 0 {
		next = d.routes[0]
	}
	if next.Port <= 0 {
		next.Port = sip.DefaultPort(d.hop.transport)
	}
	// The way that worked is kept, since it leads through NAT, unless another host
	// that can be reached is named.
	named, _ := netip.ParseAddr(hostOf(next))
	if d.hop.transport == overUDP && named != source.Addr() && plausible(named, source.Addr()) {
		d.hop.addr = netip.AddrPortFrom(named, uint16(next.Port))
	}
	if isRequest {
		d.hop.redial = netip.AddrPortFrom(source.Addr(), uint16(next.Port)).String()
	}
}

// request makes the next request. An ACK has the number of its INVITE.
func (d *dialog) request(method sip.RequestMethod, headers ...sip.Header) *sip.Request {
	if method != sip.ACK {
		d.number++
	}
	via := &sip.ViaHeader{ProtocolName: "SIP", ProtocolVersion: "2.0", Transport: d.hop.transport, Host: d.contact.Host, Port: d.contact.Port}
	via.Params.Add("branch", sip.GenerateBranch())
	via.Params.Add("rport", "")
	from, to := &sip.FromHeader{Address: d.local}, &sip.ToHeader{Address: d.remote}
	from.Params.Add("tag", d.localTag)
	if d.remoteTag != "" {
		to.Params.Add("tag", d.remoteTag)
	}
	all := []sip.Header{via}
	for _, route := range d.routes {
		all = append(all, &sip.RouteHeader{Address: route})
	}
	all = append(all, new(sip.MaxForwardsHeader(70)), from, to, new(sip.CallIDHeader(d.callID)), &sip.CSeqHeader{SeqNo: d.number, MethodName: method})
	if method != sip.BYE {
		all = append(all, &sip.ContactHeader{Address: d.contact})
	}
	request := sip.NewRequest(method, d.target)
	for _, header := range append(all, headers...) {
		request.AppendHeader(header)
	}
	request.SetBody(nil)
	d.sockets.aim(request, d.hop)
	return request
}

// do sends a request other than INVITE, and returns its final response.
func (d *dialog) do(ctx context.Context, request *sip.Request) (*sip.Response, error) {
	return d.authorized(request, func(request *sip.Request) (*sip.Response, error) { return d.sockets.do(ctx, request) })
}

// authorized sends a request again with credentials if the trunk asks for them.
// A proxy and the server behind it may each ask.
func (d *dialog) authorized(request *sip.Request, send func(*sip.Request) (*sip.Response, error)) (*sip.Response, error) {
	for challenges := 0; ; challenges++ {
		response, err := send(request)
		if err != nil || challenges == 2 {
			return response, err
		}
		credentials := d.trunk.answer(request, response, d.hop)
		if credentials == nil {
			return response, nil
		}
		d.number++
		request = request.Clone()
		request.CSeq().SeqNo = d.number
		request.Via().Params.Add("branch", sip.GenerateBranch())
		request.RemoveHeader(credentials.Name())
		request.AppendHeader(credentials)
	}
}

func (s *sockets) do(ctx context.Context, request *sip.Request) (*sip.Response, error) {
	tx, err := s.transactions.Request(ctx, request)
	if err != nil {
		return nil, err
	}
	defer tx.Terminate()
	for {
		select {
		case response := <-tx.Responses():
			if !response.IsProvisional() {
				return response, nil
			}
		case <-tx.Done():
			return nil, sip.ErrTransactionTimeout
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
