package sip

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emiago/sipgo/sip"
	"github.com/miekg/dns"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/call"
)

// patience only bounds a test that has already failed.
const patience = 20 * time.Second

// node is an endpoint, with a stand-in for the engine that keeps its legs.
type node struct {
	*Endpoint
	t     *testing.T
	calls chan startedCall
	slow  atomic.Bool // leaves calls ringing

	mu     sync.Mutex
	refuse error
	log    bytes.Buffer
}

type startedCall struct {
	call.Leg
	request call.Request
}

func newNode(t *testing.T, config Config) *node {
	t.Helper()
	n := &node{t: t, calls: make(chan startedCall, 64)}
	if !config.Enabled() {
		config.Listen = "127.0.0.1:0"
	}
	if config.Log = zerolog.New(n); config.dnsServer == "" {
		config.dnsServer = serveDNS(t)
	}
	var err error
	if n.Endpoint, err = Listen(config); err != nil {
		t.Fatal(err)
	}
	n.Serve(n)
	t.Cleanup(func() {
		n.kill() // no peer is left to answer a goodbye
		n.Close()
		if log := n.logged(); t.Failed() || strings.Contains(log, "panic") {
			t.Errorf("the endpoint's log:\n%s", log)
		}
	})
	return n
}

func (n *node) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

func (n *node) logged() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

func (n *node) refuseWith(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.refuse = err
}

func (n *node) Admit(call.Request) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.refuse
}

func (n *node) Start(leg call.Leg, request call.Request) (*call.Call, error) {
	if ringing, ok := leg.(call.RingingLeg); ok && !n.slow.Load() {
		ringing.Answer()
	}
	n.calls <- startedCall{leg, request}
	return nil, nil
}

func (n *node) nextCall() startedCall { return receive(n.t, n.calls) }

func (n *node) expectNoCall() {
	n.t.Helper()
	if len(n.calls) > 0 {
		n.t.Error("a call was started")
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("no %T came", value)
	}
	return value
}

func expectSignals(t *testing.T, leg call.Leg, kinds ...call.SignalKind) {
	t.Helper()
	for _, want := range kinds {
		if got := receive(t, leg.Signals()); got.Kind != want {
			t.Fatalf("got signal %v, want %v", got.Kind, want)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// socket is a UDP port on loopback.
type socket struct {
	*net.UDPConn
	t *testing.T
}

func newSocket(t *testing.T, ip string) socket {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.ParseIP(ip)})
	if err != nil {
		t.Skipf("this system lacks the loopback address %s: %v", ip, err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return socket{conn, t}
}

func (s socket) addr() netip.AddrPort { return unmap(s.LocalAddr().(*net.UDPAddr).AddrPort()) }

func (s socket) send(to netip.AddrPort, data []byte) {
	if _, err := s.WriteToUDPAddrPort(data, to); err != nil {
		s.t.Fatal(err)
	}
}

func (s socket) next(what string) ([]byte, netip.AddrPort) {
	s.t.Helper()
	buffer := make([]byte, 1<<16)
	_ = s.SetReadDeadline(time.Now().Add(patience))
	size, from, err := s.ReadFromUDPAddrPort(buffer)
	if err != nil {
		s.t.Fatalf("waiting for %s: %v", what, err)
	}
	return buffer[:size], unmap(from)
}

// serveDNS answers on loopback from the lines of a zone, and returns its address.
func serveDNS(t *testing.T, zone ...string) string {
	var records []dns.RR
	for _, line := range zone {
		record, err := dns.NewRR(line)
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	s := newSocket(t, "127.0.0.1")
	server := &dns.Server{PacketConn: s.UDPConn, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
		reply := new(dns.Msg).SetReply(question)
		reply.Authoritative = true
		for _, record := range records {
			if q := question.Question[0]; record.Header().Name == q.Name && record.Header().Rrtype == q.Qtype {
				reply.Answer = append(reply.Answer, record)
			}
		}
		_ = w.WriteMsg(reply)
	})}
	go func() { _ = server.ActivateAndServe() }() // until the socket is closed
	return s.addr().String()
}

// peer is a phone or a trunk that writes its messages out by hand.
type peer struct {
	socket
	rtp, rtcp  socket
	server     netip.AddrPort // for SIP
	media      netip.AddrPort // the server's, for RTP
	callID, to string
	number     int
	seen       map[string]bool
}

func newPeer(t *testing.T, server netip.AddrPort) *peer {
	even, odd, err := new(portRange).listen(netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = even.Close(), odd.Close() })
	return &peer{
		socket: newSocket(t, "127.0.0.1"), rtp: socket{even, t}, rtcp: socket{odd, t}, server: server,
		callID: rand.Text(), to: "<sip:+15550100@example.com>", seen: map[string]bool{},
	}
}

const pcmuLines = "RTP/AVP 0 101\na=rtpmap:101 telephone-event/8000"

// sdp describes the peer's audio. lines starts after the port.
func (p *peer) sdp(lines string) string {
	return strings.ReplaceAll(fmt.Sprintf("v=0\no=- 1 1 IN IP4 127.0.0.1\ns=-\nc=IN IP4 127.0.0.1\nt=0 0\nm=audio %d %s\n", p.rtp.addr().Port(), lines), "\n", "\r\n")
}

func withBody(head []string, body string) string {
	if body != "" && !strings.Contains(strings.Join(head, ""), "Content-Type") {
		head = append(head, "Content-Type: application/sdp")
	}
	return fmt.Sprintf("%s\r\nContent-Length: %d\r\n\r\n%s", strings.Join(head, "\r\n"), len(body), body)
}

func (p *peer) compose(method, body string, headers ...string) string {
	if method != "ACK" {
		p.number++
	}
	return withBody(append([]string{
		fmt.Sprintf("%s sip:+15550100@%s SIP/2.0", method, p.server),
		fmt.Sprintf("Via: SIP/2.0/UDP %s;branch=z9hG4bK%s", p.addr(), rand.Text()),
		"From: <sip:+15550123@example.com>;tag=phone", "To: " + p.to, "Call-ID: " + p.callID,
		fmt.Sprintf("CSeq: %d %s", p.number, method), fmt.Sprintf("Contact: <sip:phone@%s>", p.addr()),
	}, headers...), body)
}

func (p *peer) write(message string) { p.send(p.server, []byte(message)) }

// read returns the next message that is wanted, and is not a repeat.
func (p *peer) read(what string, wanted func(sip.Message) bool) sip.Message {
	p.t.Helper()
	for {
		data, from := p.next(what)
		message, err := sip.ParseMessage(data)
		if err != nil {
			p.t.Fatalf("%v in:\n%s", err, data)
		}
		if !p.seen[string(data)] && wanted(message) {
			p.seen[string(data)], p.server = true, cmp.Or(p.server, from)
			if sections, refused := parseSDP(string(message.Body())); refused == nil {
				for _, s := range sections {
					if s.port != 0 {
						p.media = netip.AddrPortFrom(from.Addr(), s.port)
					}
				}
			}
			return message
		}
	}
}

// expectStatus returns the final response to the peer's last request.
func (p *peer) expectStatus(want int) string {
	p.t.Helper()
	response := p.read(fmt.Sprint("status ", want), func(m sip.Message) bool {
		r, ok := m.(*sip.Response)
		return ok && !r.IsProvisional() && r.CSeq() != nil && int(r.CSeq().SeqNo) == p.number
	}).(*sip.Response)
	if response.StatusCode != want {
		p.t.Fatalf("want %d, got:\n%s", want, response)
	}
	if want == 200 && response.CSeq().MethodName == sip.INVITE {
		p.to = response.To().Value()
	}
	return response.String()
}

func (p *peer) ask(want int, method, body string, headers ...string) string {
	p.t.Helper()
	p.write(p.compose(method, body, headers...))
	return p.expectStatus(want)
}

// invite makes an offer that is accepted, and returns the 200.
func (p *peer) invite(offer string, headers ...string) string {
	p.t.Helper()
	response := p.ask(200, "INVITE", offer, headers...)
	p.write(p.compose("ACK", ""))
	return response
}

func (p *peer) expectRequest(method sip.RequestMethod) *sip.Request {
	p.t.Helper()
	return p.read(string(method), func(m sip.Message) bool {
		r, ok := m.(*sip.Request)
		return ok && r.Method == method
	}).(*sip.Request)
}

func (p *peer) reply(request *sip.Request, code int, body string, headers ...string) {
	to := request.To().String()
	if !strings.Contains(to, "tag=") {
		to += ";tag=phone"
	}
	p.write(withBody(append([]string{
		fmt.Sprintf("SIP/2.0 %d Reason", code), request.Via().String(), request.From().String(), to,
		request.CallID().String(), request.CSeq().String(), fmt.Sprintf("Contact: <sip:phone@%s>", p.addr()),
	}, headers...), body))
}

// connect places a PCMU call to a new node.
func connect(t *testing.T, config Config, headers ...string) (*peer, startedCall) {
	t.Helper()
	n := newNode(t, config)
	p := newPeer(t, n.Addr())
	p.invite(p.sdp(pcmuLines), headers...)
	leg := n.nextCall()
	expectSignals(t, leg, call.Connected)
	return p, leg
}
