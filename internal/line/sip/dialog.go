package sip

import (
	"context"
	"crypto/rand"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/emiago/sipgo/sip"
)

// dialogID is our side's name for a dialog. The tag is random, so only those who
// have seen the call's messages can send requests within it.
type dialogID struct{ callID, localTag string }

// dialog is what successive requests to one party have in common: a call, or a
// registration. One goroutine uses it.
type dialog struct {
	sockets *sockets
	locator *locator
	trunk   *trunk // may be nil
	dialogID
	local, remote sip.Uri
	remoteTag     string
	target        sip.Uri   // of requests
	routes        []sip.Uri // the proxies on the way, nearest first
	hop           hop
	contact       sip.Uri
	unlocated     *sip.Uri       // the next hop, while it is only a name
	number        *atomic.Uint32 // the CSeq of our last request; early dialogs share it
}

func (e *Endpoint) newDialog(callID string, local, remote sip.Uri, to hop) *dialog {
	address := e.sockets.advertised(to)
	contact := sip.Uri{Scheme: "sip", User: "callengine", Host: address.Addr().String(), Port: int(address.Port())}
	if to.transport != overUDP {
		contact.UriParams.Add("transport", strings.ToLower(to.transport))
	}
	return &dialog{
		sockets: e.sockets, locator: e.locator, trunk: e.trunks.at(to), dialogID: dialogID{callID, rand.Text()}, number: new(atomic.Uint32),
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
	next := append(slices.Clip(d.routes), d.target)[0]
	named, port := ipOf(next.Host), uint16(next.Port)
	if port == 0 {
		port = uint16(sip.DefaultPort(d.hop.transport))
	}
	// Behind NAT a sender names an address of its own, and only the way that worked leads back.
	behindNAT := isRequest && named != source.Addr() && named == ipOf(message.Via().Host)
	if d.unlocated = nil; isRequest {
		d.hop.redial = netip.AddrPortFrom(source.Addr(), port)
	}
	if !named.IsValid() {
		d.unlocated = &next
	} else if !behindNAT && plausible(named, source.Addr()) {
		d.follow(hop{transport: transportOf(next), addr: netip.AddrPortFrom(named, port)})
	}
}

// follow sends requests where the far end has asked. A connection is used while it
// lasts, and is never given up for UDP.
func (d *dialog) follow(next hop) {
	if d.hop.transport == overUDP {
		d.hop.addr = next.addr
		if next.transport == overTCP {
			d.hop.transport = overTCP
		}
	}
	if d.hop.redial = next.addr; next.name != "" {
		d.hop.name = next.name
	}
}

// locateNext looks up a next hop that was given by name. Of its addresses the one
// that has been speaking knows the call. If it has none, the way that worked is kept.
func (d *dialog) locateNext() {
	if d.unlocated == nil {
		return
	}
	ctx, stop := context.WithTimeout(context.Background(), time.Second)
	defer stop()
	hops, _ := d.locator.locate(ctx, *d.unlocated)
	peer := d.hop.addr.Addr()
	hops = slices.DeleteFunc(hops, func(h hop) bool { return !plausible(h.addr.Addr(), peer) })
	if d.unlocated = nil; len(hops) > 0 {
		d.follow(hops[max(slices.IndexFunc(hops, func(h hop) bool { return h.addr.Addr() == peer }), 0)])
	}
}

// request makes the next request. An ACK is left to be given its INVITE's number.
func (d *dialog) request(method sip.RequestMethod, headers ...sip.Header) *sip.Request {
	var number uint32
	if method != sip.ACK {
		number = d.number.Add(1)
	}
	d.locateNext()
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
	all = append(all, new(sip.MaxForwardsHeader(70)), from, to, new(sip.CallIDHeader(d.callID)), &sip.CSeqHeader{SeqNo: number, MethodName: method})
	if method != sip.BYE {
		all = append(all, &sip.ContactHeader{Address: d.contact})
	}
	request := sip.NewRequest(method, d.target)
	for _, header := range append(all, headers...) {
		request.AppendHeader(header)
	}
	request.SetBody(nil)
	return request
}

// do sends a request other than INVITE, and returns its final response.
func (d *dialog) do(ctx context.Context, request *sip.Request) (*sip.Response, error) {
	if err := d.sockets.aim(ctx, request, d.hop); err != nil {
		return nil, err
	}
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
		request = request.Clone()
		request.CSeq().SeqNo = d.number.Add(1)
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
