package server_test

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/scripted"
)

func TestACallIsOneTraceWithNoWordsAndNoValues(t *testing.T) {
	const traceID, parentID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	var mu sync.Mutex
	var exported []byte // messages that follow each other read as one
	parents := map[string]string{}
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if parents[r.URL.Path] = r.Header.Get("Traceparent"); r.URL.Path == "/v1/traces" {
			exported = append(exported, body...)
		} else {
			_, _ = io.WriteString(w, `{"found": "zq result"}`)
		}
	}))
	defer outside.Close()
	crm := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1"}, nil)
	mcp.AddTool(crm, &mcp.Tool{Name: "find"}, func(context.Context, *mcp.CallToolRequest, struct{ ID string }) (*mcp.CallToolResult, any, error) {
		return nil, nil, errors.New("zq refusal")
	})
	tools := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return crm }, nil))
	defer tools.Close()
	model := httptest.NewServer(scripted.New(scripted.Options{Script: func(c scripted.Context) scripted.Reply {
		said := func(text string) scripted.Reply { return scripted.Do(scripted.Say(text, 100*time.Millisecond)) }
		switch last := len(c.Items) - 1; {
		case last >= 0 && c.Items[last].Kind == scripted.User && c.Items[last].Text == "zq question":
			return scripted.Do(scripted.Call("lookup", `{}`), scripted.Call("zq_made_up", `{}`), scripted.Call("find", `{"ID": "zq id"}`), scripted.Call("find", `{"ID": 7}`))
		case last >= 0 && c.Items[last].Kind == scripted.ToolResult:
			return said("zq answer")
		}
		return said("zq hello")
	}}))
	defer model.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", outside.URL)
	n := startAsIs(t, server.Config{Getenv: os.Getenv, Team: loadTeam(t, `
models: {main: {provider: openai, url: "ws`+strings.TrimPrefix(model.URL, "http")+`"}}
agents:
  - name: Desk
    greeting: zq hello
    mcp: [{url: "`+tools.URL+`", tools: [find]}]
    tools: [{name: lookup, description: Look., operations: [{http: {url: "`+outside.URL+`/lookup?who={{userdata.name}}"}}]}]
  - name: Billing
on_end: [{http: {url: "`+outside.URL+`/end"}}]`)})

	peer, body := offer(t, media.PCMU)
	body = strings.Replace(body, "{", `{"contact": "zq contact", "userdata": {"name": "zqname"},`, 1)
	answer := n.expect(201, "POST /v1/calls", body, "Traceparent", "00-"+traceID+"-"+parentID+"-01")
	if err := peer.Accept(answer.field(t, "sdp")); err != nil {
		t.Fatal(err)
	}
	id := answer.field(t, "session_id")
	n.awaitOf(id, "message")
	n.expect(202, "POST /v1/calls/"+id+"/messages", `{"text": "zq question"}`)
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(n.expect(200, "GET /v1/calls/"+id, "").body, "zq answer"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the agent did not answer: %s", n.expect(200, "GET /v1/calls/"+id, "").body)
		}
	}
	n.expect(202, "POST /v1/calls/"+id+"/handoff", `{"name": "Billing", "context": "summary", "summary": "zq summary"}`)
	n.awaitOf(id, "agent.handoff")
	n.expect(204, "DELETE /v1/calls/"+id, "")
	if err := n.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}

	mu.Lock()
	defer mu.Unlock()
	reply{body: string(exported)}.lacks(t, "zq")
	var data otlp.TracesData
	if err := proto.Unmarshal(exported, &data); err != nil {
		t.Fatal(err)
	}
	var spans []*otlp.Span
	names, ids := map[string]string{parentID: "the client"}, map[string]string{}
	for _, batch := range data.ResourceSpans {
		for _, span := range batch.ScopeSpans[0].Spans {
			spans, ids[span.Name] = append(spans, span), hex.EncodeToString(span.SpanId)
			names[ids[span.Name]] = span.Name
		}
	}
	var tree reply
	for _, span := range spans {
		tree.body += names[hex.EncodeToString(span.ParentSpanId)] + " > " + span.Name + ";"
		if hex.EncodeToString(span.TraceId) != traceID || span.EndTimeUnixNano < span.StartTimeUnixNano {
			t.Errorf("a span is in another trace, or ends before it starts: %v", span)
		}
	}
	tree.has(t, "the client > call;", "call > visit Desk;", "visit Desk > turn;", "visit Desk > tool lookup;", "tool lookup > GET;", "visit Desk > tool unknown;",
		"call > handoff;", "handoff > handoff.connect;", "handoff > handoff.seed;", "handoff > handoff.first_audio;", "call > visit Billing;")
	tree.has(t, "tool find > POST;")
	if strings.Count(tree.body, "> tool lookup;") != 1 || strings.Count(tree.body, "> tool find;") != 2 {
		t.Errorf("each run of a tool should have one span: %s", tree.body)
	}
	for path, span := range map[string]string{"/lookup": "GET", "/end": "call"} {
		if want := "00-" + traceID + "-" + ids[span] + "-01"; parents[path] != want {
			t.Errorf("%s got the traceparent %q, want %q", path, parents[path], want)
		}
	}
}
