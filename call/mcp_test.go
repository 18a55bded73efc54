package call_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const lentTools = `mcp: [{url: "http://hooks/mcp", headers: {X-Tenant: "{{vars.tenant}}"}, tools: [find, stall, refuse, huge], timeout: 3s}]`

// crm is a server of the Go SDK's, which a test can stop and start.
type crm struct {
	down, hung   atomic.Bool
	lists, calls atomic.Int64

	mu      sync.Mutex
	handler http.Handler
	retired []*mcp.Server
}

type account struct {
	ID  string `json:"id"`
	SSN string `json:"ssn,omitempty"`
}

// restart forgets every session.
func (c *crm) restart() {
	server := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1"}, nil)
	add := func(name string, run func(context.Context, account) (string, error)) {
		mcp.AddTool(server, &mcp.Tool{Name: name, Description: "Does {{userdata.tier}}."},
			func(ctx context.Context, _ *mcp.CallToolRequest, in account) (*mcp.CallToolResult, any, error) {
				c.calls.Add(1)
				text, err := run(ctx, in)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
			})
	}
	add("find", func(_ context.Context, in account) (string, error) {
		time.Sleep(300 * ms)
		return `{"balance":12345678901234567891,"id":"` + in.ID + `","ssn":"078051120"}`, nil
	})
	add("stall", func(context.Context, account) (string, error) { time.Sleep(5 * time.Second); return "late", nil })
	add("refuse", func(_ context.Context, in account) (string, error) { return "", errors.New("nobody has " + in.SSN) })
	add("huge", func(context.Context, account) (string, error) { return strings.Repeat("x", 257<<10), nil })
	add("erase", func(context.Context, account) (string, error) { return "erased", nil })
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				c.lists.Add(1)
			}
			return next(ctx, method, request)
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = append(c.retired, server)
	c.handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{SessionTimeout: time.Minute})
}

func (c *crm) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	handler := c.handler
	c.mu.Unlock()
	switch {
	case c.down.Load():
		panic(http.ErrAbortHandler)
	case c.hung.Load():
		time.Sleep(15 * time.Second)
	case r.Header.Get("X-Tenant") != "acme":
		w.WriteHeader(http.StatusUnauthorized)
	default:
		handler.ServeHTTP(w, r)
	}
}

func withCRM(t *testing.T, downAtFirst bool, test func(*calltest.Rig, *crm), extras ...string) {
	c := &crm{}
	c.down.Store(downAtFirst)
	var once sync.Once
	serve := func(w http.ResponseWriter, r *http.Request) { once.Do(c.restart); c.ServeHTTP(w, r) }
	team := pair(t, "context: transcript", append(extras, "vars: {tenant: acme}", "userdata: {ssn: {sensitive: true}}", "A "+lentTools, "B "+lentTools)...)
	calltest.Run(t, calltest.Config{Team: team, Webhook: serve, Request: call.Request{Userdata: map[string]any{"tier": "gold"}}}, func(r *calltest.Rig) {
		r.T.Cleanup(func() {
			for _, server := range c.retired {
				for session := range server.Sessions() {
					_ = session.Close()
				}
			}
		})
		test(r, c)
	})
}

func find(id string) scripted.Part { return scripted.Call("find", `{"id":"`+id+`"}`) }

func TestAnMCPToolIsRunMaskedAndReportedAsTheAgentsOwn(t *testing.T) {
	withCRM(t, false, func(r *calltest.Rig, c *crm) {
		mine := calltest.ToolMark("A")
		r.Reply("A", do(find(mine), find(mine)), do(say("It ends 078051120", 400*ms)), do(toB))
		r.Ask("my balance")
		result := `{"balance":12345678901234567891,"id":"` + mine + `","ssn":"078051120"}`
		r.Lines("the results", results(r, "A"), result, result)
		lists := c.lists.Load()
		r.Ask("billing")
		if c.calls.Load() != 1 || c.lists.Load() != lists || !r.Knew("B").HasTool("find") || r.Knew("B").HasTool("erase") {
			t.Errorf("%d calls, %d lists during the handoff, and B has %v", c.calls.Load(), c.lists.Load()-lists, r.Knew("B").Tools)
		}
		r.Expect("tool.called", `{"name":"find","agent":"A","status":"ok","arguments":{"id":"`+mine+`"}}`)
		expectNowhere(r, "078051120")
		expectNeverSent(r, "A", "gold") // a server's description is no template
	})
}

func TestAnMCPToolThatFailsTellsTheModelWhy(t *testing.T) {
	withCRM(t, false, func(r *calltest.Rig, c *crm) {
		for _, try := range [][3]string{
			{"refuse", `{"id":"1","ssn":"219099999"}`, "nobody has 219099999"}, {"stall", `{"id":"1"}`, "did not answer within 3s"},
			{"huge", `{"id":"1"}`, "larger than 256 KiB"}, {"find", `{"id":1}`, "do not fit"}, {"erase", `{"id":"1"}`, "no such tool"},
		} {
			r.Reply("A", do(scripted.Call(try[0], try[1])))
			r.Speak("try", 400*ms)
			r.RestFor(4 * time.Second)
			expectIn(r, "the result of "+try[0], r.Knew("A").Last().Text, `"error"`, try[2])
		}
		if c.calls.Load() != 3 {
			t.Errorf("the server ran %d tools, want the first three", c.calls.Load())
		}
		expectNowhere(r, "219099999")
	})
}

func TestADeadMCPServerCostsItsToolsUntilItIsBack(t *testing.T) {
	withCRM(t, false, func(r *calltest.Rig, c *crm) {
		c.down.Store(true)
		r.Reply("A", do(find("1")), do(say("Sorry", 400*ms)), do(toB))
		r.Ask("my balance")
		r.Ask("billing")
		if r.Knew("B").HasTool("find") {
			t.Error("B was offered the tool of a dead server")
		}
		c.restart()
		c.down.Store(false)
		r.Await("model.reconnected")
		r.Reply("B", do(find("2")))
		r.Ask("and now")
		c.restart() // between two lists
		r.Reply("B", do(find("3")))
		r.Ask("once more")
		r.Expect("tool.called", `{"agent":"A","status":"error"}`, `{"agent":"B","status":"ok"}`, `{"agent":"B","status":"ok"}`)
		r.Expect("model.reconnected", `{"agent":"B","reason":"tools"}`)
		expectIn(r, "what B knew", told(lastAsked(r)), "my balance", "and now")
		expectIn(r, "the log", r.Log(), "MCP server is down")
	})
}

func TestAnMCPServerThatIsDownOrHungHoldsUpNeitherAStartNorAHandoff(t *testing.T) {
	withCRM(t, true, func(r *calltest.Rig, c *crm) {
		c.hung.Store(true)
		c.down.Store(false)
		time.Sleep(3 * time.Second)
		r.Reply("A", do(toB))
		r.Ask("billing")
		expectBetween(r, "the wait for B", waitAfter(r, "billing"), 0, 800*ms)
		c.hung.Store(false)
		r.Await("model.reconnected")
	})
}
