package mcptools

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/internal/template"
)

const (
	// A list is also how a server is known to be there.
	listEvery, retryEvery = 10 * time.Second, 2 * time.Second
	listTimeout           = 10 * time.Second

	mostListed      = 5000     // tools of one server
	definitionLimit = 32 << 10 // bytes of one tool's description and schema
)

var errEndlessList = errors.New("it lists more than 5,000 tools")

// server is one endpoint, with the session that all calls share.
type server struct {
	endpoint *endpoint
	log      zerolog.Logger
	wanted   []string

	session atomic.Pointer[mcp.ClientSession] // nil unless its last list came
	listed  atomic.Pointer[listing]
	doubt   chan struct{} // asks for a list now
	tried   chan struct{} // closed when the first has come or failed
}

// listing has the wanted tools by name. It is nil while the server is down.
type listing map[string]definition

type definition struct {
	description string
	parameters  map[string]any
}

func newServer(request *http.Request, client *http.Client, log zerolog.Logger) *server {
	s := &server{
		endpoint: newEndpoint(request, client), log: log.With().Str("mcp_server", request.URL.Host).Logger(),
		doubt: make(chan struct{}, 1), tried: make(chan struct{}),
	}
	s.listed.Store(new(listing))
	return s
}

// watch lists the tools until ctx ends.
func (s *server) watch(ctx context.Context, changed func()) {
	var closing sync.WaitGroup
	hangUp := func() {
		if session := s.session.Swap(nil); session != nil {
			closing.Go(func() { _ = session.Close() }) // which waits for the tools that are running
		}
	}
	defer closing.Wait()
	defer hangUp()
	for first := true; ; first = false {
		hadSession := s.session.Load() != nil
		listed, err := s.list(ctx)
		if err != nil && hadSession { // a server that has restarted has only forgotten it
			hangUp()
			listed, err = s.list(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		pause := listEvery
		if err != nil {
			hangUp()
			pause = retryEvery
		}
		if first || !reflect.DeepEqual(listed, *s.listed.Load()) {
			s.listed.Store(&listed)
			s.report(listed, err)
			changed()
		}
		if first {
			close(s.tried)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.doubt:
		case <-time.After(pause):
		}
	}
}

func (s *server) list(ctx context.Context) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if s.session.Load() == nil {
		session, err := s.endpoint.connect(ctx)
		if err != nil {
			return nil, err
		}
		s.session.Store(session)
	}
	listed, count := listing{}, 0
	for tool, err := range s.session.Load().Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if count++; count > mostListed {
			return nil, errEndlessList
		}
		// A schema that a provider refuses would cost the agent its session.
		parameters, _ := tool.InputSchema.(map[string]any)
		if slices.Contains(s.wanted, tool.Name) && parameters["type"] == "object" && len(tool.Description)+len(template.Format(parameters)) <= definitionLimit {
			if parameters["properties"] == nil {
				parameters["properties"] = map[string]any{}
			}
			listed[tool.Name] = definition{tool.Description, parameters}
		}
	}
	return listed, nil
}

func (s *server) report(listed listing, err error) {
	missing := slices.DeleteFunc(slices.Clone(s.wanted), func(name string) bool { return listed[name].parameters != nil })
	switch {
	case err != nil:
		s.log.Warn().Str("error", s.endpoint.describe(err)).Strs("tools", missing).Msg("an MCP server is down, so agents go without its tools until it is back")
	case len(missing) > 0:
		s.log.Warn().Strs("tools", missing).Msg("an MCP server does not list these tools, or not with an object's schema of at most 32 KiB")
	default:
		s.log.Info().Int("tools", len(listed)).Msg("an MCP server has listed its tools")
	}
}

// call runs a tool at most once. If the shared session is gone, it uses one of its own.
func (s *server) call(ctx context.Context, request *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	if session := s.session.Load(); session != nil {
		var delivered atomic.Bool
		result, err := session.CallTool(context.WithValue(ctx, deliveredKey{}, &delivered), request)
		if err != nil {
			select {
			case s.doubt <- struct{}{}:
			default:
			}
		}
		if err == nil || delivered.Load() || ctx.Err() != nil {
			return result, err
		}
	}
	session, err := s.endpoint.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { go func() { _ = session.Close() }() }()
	return session.CallTool(ctx, request)
}
