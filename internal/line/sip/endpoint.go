package sip

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/emiago/sipgo/sip"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/call"
)

// closeTimeout is how long Close waits for the last goodbyes to be answered.
const closeTimeout = 2 * time.Second

// Engine is what takes the calls that come in. A *call.Engine is one.
type Engine interface {
	Admit(call.Request) error
	Start(call.Leg, call.Request) (*call.Call, error)
}

// Endpoint takes and places SIP calls. It is a [call.Dialer].
type Endpoint struct {
	config   Config
	sockets  *sockets
	gate     *gate
	trunks   trunks
	proxy    *sip.Uri // the outbound one; may be nil
	locator  *locator
	ports    *portRange
	engine   Engine
	refusals zerolog.Logger // sampled, since scanners find any public port

	open    context.Context // ends when Close is called
	shut    context.CancelFunc
	alive   context.Context // ends when Close has waited long enough
	kill    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	legs    map[dialogID]*leg
	invites map[inviteID]bool // that began the calls that have come in
}

// Listen checks the configuration and binds its ports. Serve must follow.
func Listen(config Config) (e *Endpoint, err error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	e = &Endpoint{
		config: config, locator: newLocator(config.dnsServer), legs: map[dialogID]*leg{}, invites: map[inviteID]bool{},
		refusals: config.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute}),
	}
	if e.gate, err = newGate(config); err != nil {
		return nil, err
	}
	if e.ports, err = parsePorts(config.RTPPorts); err != nil {
		return nil, err
	}
	if e.trunks, err = newTrunks(config); err != nil {
		return nil, err
	}
	if config.OutboundProxy != "" {
		proxy, err := parseServer(config.OutboundProxy)
		if err != nil {
			return nil, fmt.Errorf("--sip-outbound-proxy: %w", err)
		}
		e.proxy = &proxy
	}
	// With no --sip-listen, outgoing calls still need a port. It takes no calls.
	host, _, _ := net.SplitHostPort(cmp.Or(config.Listen, config.TLSListen))
	servers := e.firstServers()
	if far := slices.IndexFunc(servers, func(host string) bool { return !isLoopback(host) }); far < 0 && !config.listens() && len(servers) > 0 {
		host = servers[0]
	} else if far >= 0 && isLoopback(host) {
		// Not an error: calls still come in, and the trunk's name may lead to loopback.
		config.Log.Warn().Str("trunk", servers[far]).
			Msg("SIP on loopback cannot reach a trunk on another machine: listen on another address, or leave out --sip-listen")
	}
	if e.sockets, err = listen(cmp.Or(config.Listen, net.JoinHostPort(host, "0")), config); err != nil {
		return nil, err
	}
	e.alive, e.kill = context.WithCancel(context.Background())
	e.open, e.shut = context.WithCancel(e.alive)
	return e, nil
}

// firstServers are the hosts that outgoing calls are sent to.
func (e *Endpoint) firstServers() (hosts []string) {
	if e.proxy != nil {
		return []string{hostOf(*e.proxy)}
	}
	for _, t := range e.trunks {
		hosts = append(hosts, hostOf(t.uri))
	}
	return hosts
}

// Serve starts to give calls to an engine, and returns. It comes before any Dial.
func (e *Endpoint) Serve(engine Engine) {
	e.engine = engine
	e.sockets.serve(e.handle, e.gate.knows)
	for _, t := range e.trunks {
		if e.config.Register && e.config.listens() && t.password != "" {
			e.spawn((&registration{endpoint: e, trunk: t, life: registrationLife}).keep)
		}
	}
}

// Addr is the address for UDP and TCP.
func (e *Endpoint) Addr() netip.AddrPort { return e.sockets.bound(overUDP) }

// TLSAddr is the address for TLS, if it has one.
func (e *Endpoint) TLSAddr() netip.AddrPort { return e.sockets.bound(overTLS) }

// Close hangs up what calls are left, and frees the ports.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.shut()
	e.mu.Unlock()
	defer time.AfterFunc(closeTimeout, e.kill).Stop()
	e.running.Wait()
	e.kill()
	e.sockets.close()
}

// spawn runs a job that Close waits for. It is false once Close has been called.
func (e *Endpoint) spawn(job func()) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open.Err() != nil {
		return false
	}
	e.running.Go(func() {
		defer e.survive()
		job()
	})
	return true
}

// survive is deferred, so that a panic ends one request or call and no more.
func (e *Endpoint) survive() {
	if cause := recover(); cause != nil {
		e.config.Log.Error().Any("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("a SIP request or call failed")
	}
}

func (e *Endpoint) remember(id dialogID, l *leg) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.legs[id] = l
}

func (e *Endpoint) forget(id dialogID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.legs, id)
}

func (e *Endpoint) find(in incoming) *leg {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.legs[dialogID{in.CallID().Value(), tagOf(in.To().Params)}]
}

// handle is called for each new request, on a goroutine of its own.
func (e *Endpoint) handle(request *sip.Request, tx *sip.ServerTx) {
	defer e.survive()
	in, kept := incoming{request, tx}, false
	// Outside a call nothing is remembered or repeated, so strangers cost no memory.
	defer func() {
		if !kept {
			tx.Terminate()
		}
	}()
	whole := in.From() != nil && in.To() != nil && in.CallID() != nil && in.CSeq().MethodName == in.Method
	required := slices.DeleteFunc(values(in, "Require"), func(name string) bool { return slices.Contains(extensions, name) })
	switch {
	case in.IsAck():
		if whole {
			e.find(in).takeAck(request)
		}
	case !whole:
		in.refuse(badRequest("From, To, Call-ID or CSeq is missing or wrong"))
	case len(required) > 0 && !in.IsCancel():
		in.respond(420, "Bad Extension", sip.NewHeader("Unsupported", strings.Join(required, ", ")))
	case e.find(in) != nil && !in.IsCancel():
		kept = true
		e.find(in).take(in)
	case tagOf(in.To().Params) != "" || slices.Contains([]sip.RequestMethod{sip.CANCEL, sip.BYE, sip.INFO, sip.UPDATE, sip.NOTIFY, sip.PRACK}, in.Method):
		in.respond(481, "Call/Transaction Does Not Exist")
	case in.IsInvite():
		kept = e.takeCall(in)
	case in.Method == sip.OPTIONS:
		e.answerPing(in)
	default:
		in.respond(405, "Method Not Allowed", capabilities()...)
	}
}
