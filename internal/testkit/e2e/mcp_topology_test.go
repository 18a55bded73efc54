//go:build topology

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/text"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/scripted"
)

const ordersTeam = `
models: {main: {provider: openai, url: "ws://%s"}}
agents:
  - name: Desk
    mcp: [{url: "http://%[2]s/mcp", tools: [find_order]}]
    handoffs: [{name: Orders, description: orders}]
  - name: Orders
    mcp: [{url: "http://%[2]s/mcp", tools: [find_order]}]
`

// ordersScript says each tool's result as it was given.
func ordersScript(c scripted.Context) scripted.Reply {
	switch last := c.Last(); {
	case last.Kind == scripted.ToolResult:
		return scripted.Do(scripted.Say(strings.ReplaceAll(last.Text, `"`, ""), 0))
	case last.Text == "more" && c.HasTool("handoff_to_orders"):
		return scripted.Do(scripted.Call("handoff_to_orders", "{}"))
	case strings.HasPrefix(last.Text, "order ") && c.HasTool("find_order"):
		return scripted.Do(scripted.Call("find_order", fmt.Sprintf(`{"order_id":%q}`, strings.TrimPrefix(last.Text, "order "))))
	}
	return scripted.Do(scripted.Say("Go on.", 0))
}

func TestAnAgentUsesAPythonMCPServerAcrossAHandoffAndOutlivesIt(t *testing.T) {
	python := os.Getenv("CALLENGINE_MCP_PYTHON")
	if python == "" {
		t.Skip("set CALLENGINE_MCP_PYTHON to a Python that has the package mcp, version 2")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	address := free.Addr().(*net.TCPAddr)
	must(free.Close())
	startServer := func() (kill func()) {
		cmd, output := exec.Command(python, "testdata/mcp_server.py", fmt.Sprint(address.Port)), &tap{}
		cmd.Stderr = output
		must(cmd.Start())
		kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
		t.Cleanup(kill)
		output.await(t, "running on")
		return kill
	}
	kill := startServer()

	model, events := scripted.New(scripted.Options{Script: ordersScript}), &tap{}
	models := httptest.NewServer(model)
	t.Cleanup(models.Close)
	t.Cleanup(model.Close)
	team, err := agents.Parse("team.yaml", fmt.Appendf(nil, ordersTeam, models.Listener.Addr(), address))
	must(err)
	node, err := server.Start(t.Context(), server.Config{
		Team: team, Getenv: onlyAModelKey,
		OnEvent: func(e call.Event) { _, _ = fmt.Fprintf(events, "%s %s\n", e.Type, e.Payload) },
	})
	must(err)
	t.Cleanup(func() {
		ctx, hangUp := context.WithCancel(context.Background())
		hangUp()
		_ = node.Shutdown(ctx)
		t.Log(events)
	})
	chat, err := node.StartCall(text.NewLeg(), call.Request{Channel: text.Channel})
	must(err)
	ask := func(words, answer string) {
		t.Helper()
		must(chat.Say(words))
		events.await(t, answer)
	}
	ask("order A1", `"agent":"Desk","text":"{order:A1,ships:Friday}"`)
	ask("more", `"agent":"Orders","text":"Go on."`)
	ask("order A2", `"agent":"Orders","text":"{order:A2,ships:Friday}"`)
	kill()
	ask("order A3", `"agent":"Orders","text":"{error:the tool's service could not be reached`)
	startServer()
	ask("order A4", `"agent":"Orders","text":"{order:A4,ships:Friday}"`)
}
