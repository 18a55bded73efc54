package mcptools

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/callengine/callengine/internal/webhook"
)

// messageLimit bounds, in bytes, one reply of a server, such as a page of its list.
const messageLimit = 4 << 20

// deliveredKey holds an *atomic.Bool, which is set if the server may have acted on a request.
type deliveredKey struct{}

// endpoint is the way to a server. It is the transport of its own requests.
type endpoint struct {
	address *url.URL
	header  http.Header
	base    http.RoundTripper
}

func newEndpoint(request *http.Request, client *http.Client) *endpoint {
	return &endpoint{request.URL, request.Header, cmp.Or(cmp.Or(client, http.DefaultClient).Transport, http.DefaultTransport)}
}

func (e *endpoint) connect(ctx context.Context) (*mcp.ClientSession, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "callengine", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	return client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: e.address.String(), HTTPClient: &http.Client{Transport: e, CheckRedirect: webhook.StayOnHost},
		DisableStandaloneSSE: true, MaxRetries: -1, // a caller is waiting
	}, nil)
}

func (e *endpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	own := request.Header
	request.Header, request.Host = e.header.Clone(), cmp.Or(e.header.Get("Host"), request.Host)
	maps.Copy(request.Header, own)
	delivered, _ := request.Context().Value(deliveredKey{}).(*atomic.Bool)
	before := delivered != nil && delivered.Swap(true)
	response, err := e.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if delivered != nil && response.StatusCode == http.StatusNotFound { // it has forgotten the session, and ran nothing
		delivered.Store(before)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, messageLimit)
	return response, nil
}

// describe words an error for the log, without the URL, which may hold a key.
func (e *endpoint) describe(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	return strings.ReplaceAll(err.Error(), cmp.Or(e.address.RawQuery, e.address.String()), "…")
}
