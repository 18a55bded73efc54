package sip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/emiago/sipgo/sip"
	"github.com/miekg/dns"
)

const (
	// maxHops bounds the addresses that are tried for one name.
	maxHops = 8
	// naptrTimeout is short, since some resolvers drop the question and few names have the record.
	naptrTimeout = time.Second
)

// services are the transports, best first, by their names in NAPTR and SRV records.
var services = []struct{ transport, naptr, srv string }{
	{overUDP, "SIP+D2U", "_sip._udp."},
	{overTCP, "SIP+D2T", "_sip._tcp."},
	{overTLS, "SIPS+D2T", "_sips._tcp."},
}

// locator finds the servers of a URI, as RFC 3263 has it.
type locator struct {
	resolver *net.Resolver
	server   string // empty for the system's
}

func newLocator(server string) *locator {
	if server == "" {
		return &locator{resolver: net.DefaultResolver}
	}
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	}
	return &locator{&net.Resolver{PreferGo: true, Dial: dial}, server}
}

// locate lists the addresses to try, in order. It has one at least, or an error.
func (l *locator) locate(ctx context.Context, uri sip.Uri) (hops []hop, err error) {
	host, transport := hostOf(uri), transportOf(uri)
	add := func(transport, target string, port int) {
		ips, lookupErr := l.resolver.LookupNetIP(ctx, "ip", target)
		err = cmp.Or(err, lookupErr)
		slices.SortStableFunc(ips, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
		for _, ip := range ips[:min(len(ips), maxHops-len(hops))] {
			// A certificate is for the name that was asked for, not for the one that it led to (RFC 5922).
			hops = append(hops, hop{transport: transport, addr: netip.AddrPortFrom(ip.Unmap(), uint16(port)), name: host})
		}
	}
	listed := false
	if uri.Port == 0 && !ipOf(host).IsValid() && !isLoopback(host) {
		for _, service := range l.servicesOf(ctx, uri) {
			_, records, _ := l.resolver.LookupSRV(ctx, "", "", service.name) // by priority, and at random by weight
			for _, record := range records {
				if listed = true; record.Target != "." && len(hops) < maxHops {
					add(service.transport, record.Target, int(record.Port))
				}
			}
		}
	}
	if !listed {
		add(transport, host, cmp.Or(uri.Port, sip.DefaultPort(transport)))
	}
	if len(hops) == 0 {
		return nil, fmt.Errorf("finding the SIP server: %w", cmp.Or(err, errors.New("its name offers no SIP service")))
	}
	return hops, nil
}

// service is a name to ask for SRV records.
type service struct{ transport, name string }

func (l *locator) servicesOf(ctx context.Context, uri sip.Uri) (found []service) {
	chosen := uri.UriParams.Has("transport")
	allows := func(transport string) bool { return transport == transportOf(uri) || !chosen && !uri.IsEncrypted() }
	if !chosen {
		for _, record := range l.pointers(ctx, uri.Host) {
			for _, s := range services {
				if strings.EqualFold(record.Service, s.naptr) && strings.EqualFold(record.Flags, "s") && allows(s.transport) {
					found = append(found, service{s.transport, record.Replacement})
				}
			}
		}
	}
	if len(found) > 0 {
		return found[:min(len(found), maxHops)]
	}
	for _, s := range services {
		if allows(s.transport) {
			found = append(found, service{s.transport, s.srv + uri.Host})
		}
	}
	return found
}

// pointers are a name's NAPTR records, best first. The standard library cannot ask for them.
func (l *locator) pointers(ctx context.Context, host string) (records []*dns.NAPTR) {
	server := l.server
	if server == "" {
		system, err := dns.ClientConfigFromFile("/etc/resolv.conf")
		if err != nil || len(system.Servers) == 0 {
			return nil
		}
		server = net.JoinHostPort(system.Servers[0], system.Port)
	}
	ctx, stop := context.WithTimeout(ctx, naptrTimeout)
	defer stop()
	reply, err := dns.ExchangeContext(ctx, new(dns.Msg).SetQuestion(dns.Fqdn(host), dns.TypeNAPTR).SetEdns0(dns.DefaultMsgSize, false), server)
	if err != nil {
		return nil
	}
	for _, answer := range reply.Answer {
		if record, ok := answer.(*dns.NAPTR); ok {
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, func(a, b *dns.NAPTR) int {
		return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.Preference, b.Preference))
	})
	return records
}
