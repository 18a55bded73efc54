package a2a

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
)

const (
	maxResponse  = 4 << 20 // bytes of one reply, or of one stream
	maxErrorText = 300     // characters
)

// link is the way to one remote agent.
type link struct {
	transport  http.RoundTripper
	url, token string
}

// connect reads the agent's card. Only the paths of its interfaces are taken:
// the caller's words and the token go to no host but the team file's, and a
// card behind a proxy often names one that cannot be reached.
func (l *link) connect(ctx context.Context) (*a2aclient.Client, error) {
	base, err := url.Parse(l.url)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: l, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	card, err := findCard(ctx, agentcard.NewResolver(client), base)
	if err != nil {
		return nil, err
	}
	card.SupportedInterfaces = slices.DeleteFunc(card.SupportedInterfaces, func(offered *sdk.AgentInterface) bool { return offered == nil })
	if len(card.SupportedInterfaces) == 0 {
		return nil, errors.New("its card has no supportedInterfaces, so it does not speak A2A 1.0")
	}
	for _, offered := range card.SupportedInterfaces {
		endpoint := url.URL{Scheme: base.Scheme, Host: base.Host}
		if named, err := url.Parse(offered.URL); err == nil {
			endpoint.Path, endpoint.RawPath, endpoint.RawQuery = named.Path, named.RawPath, named.RawQuery
		}
		offered.URL = endpoint.String()
	}
	return a2aclient.NewFromCard(ctx, card, a2aclient.WithJSONRPCTransport(client), a2aclient.WithRESTTransport(client))
}

// findCard takes a URL with no card under it for the agent's JSON-RPC endpoint.
// It does not try the host's own card, which may be another agent's.
func findCard(ctx context.Context, resolver *agentcard.Resolver, base *url.URL) (*sdk.AgentCard, error) {
	if strings.HasSuffix(base.Path, ".json") {
		return resolver.Resolve(ctx, base.String())
	}
	card, err := resolver.Resolve(ctx, base.JoinPath("/.well-known/agent-card.json").String())
	if refused, ok := errors.AsType[*agentcard.ErrStatusNotOK](err); ok && slices.Contains(noCard, refused.StatusCode) {
		return &sdk.AgentCard{SupportedInterfaces: []*sdk.AgentInterface{sdk.NewAgentInterface(base.String(), sdk.TransportProtocolJSONRPC)}}, nil
	}
	return card, err
}

// noCard is how servers that take only POST, or have no such page, answer.
var noCard = []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}

// RoundTrip adds the token, and bounds the reply.
func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if token := strings.TrimSpace(l.token); token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := l.transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
	}
	return response, err
}

// explain makes an error fit for events and logs: no URL, token or quoted reply.
func (l *link) explain(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	text, _, _ := strings.Cut(err.Error(), "; data: ")
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		text = fmt.Sprintf("its reply is larger than %d MiB", maxResponse>>20)
	}
	if token := strings.TrimSpace(l.token); token != "" {
		text = strings.ReplaceAll(text, token, "[token]")
	}
	return fmt.Errorf("remote agent: %.*s", maxErrorText, strings.Join(strings.Fields(text), " "))
}
