package agents

import (
	"fmt"
	"net/http"
	"time"

	"github.com/callengine/callengine/internal/template"
)

// MCPServer is an entry of an agent's `mcp`.
type MCPServer struct {
	// Request has the server's URL and headers, which read only env and vars, and
	// the timeout of one call of a tool.
	Request *template.Request
	Tools   []string
	Line    int
}

// Tool makes one of the server's from its listing. If the schema is beyond the
// engine, as a pattern with a lookahead is, the server alone checks the arguments.
func (m *MCPServer) Tool(name, description string, parameters map[string]any) *Tool {
	schema, _ := compileSchema(parameters)
	return &Tool{Name: name, Line: m.Line, Description: template.Literal(description), Parameters: parameters, schema: schema}
}

func readMCP(l *loader, item setting, a *Agent) *MCPServer {
	s := item.section("an MCP server")
	defer s.close()
	shared := site{shared: true}
	server := &MCPServer{Line: item.Line, Request: &template.Request{
		Method:  http.MethodPost,
		URL:     l.readURL(s.require("url", "its Streamable HTTP endpoint, such as https://crm.example/mcp"), shared),
		Headers: l.readHeaders(s.get("headers"), shared),
		Timeout: s.get("timeout").duration(10*time.Second, time.Millisecond, 10*time.Minute),
	}}
	tools := s.require("tools", "the names of those that the agent may call")
	for _, tool := range tools.list() {
		name := tool.word("")
		if !toolNameSyntax.MatchString(name) {
			tool.fail(codeToolName, "a model cannot call a tool named %s; name each one, with only A-Z, a-z, 0-9, _ and -, and write several as [a, b]", quote(name))
			continue
		}
		server.Tools = append(server.Tools, name)
		l.index.offer(a, name, fmt.Sprint("the MCP tool ", quote(name)), tool.node)
	}
	if tools.given() && len(tools.Items)+len(tools.Pairs) == 0 && tools.Text == "" {
		tools.fail(codeMissingKey, "`tools` is empty; name those that the agent may call")
	}
	return server
}
