package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

const pricedTeam = `models: {main: {provider: scripted, prices: {text_in: 4000, text_out: 16000}}}
agents:
  - name: Desk
    greeting: Hello.
    tools: [{name: hours, description: When we are open., reply: {open: always}}]
    handoffs: [{name: Orders, description: orders}]
  - name: Orders
    mcp: [{url: %q, tools: [find_order]}]
`

func (e servedEngine) startCall(request string) (sessionID string) {
	e.t.Helper()
	var call listedCall
	if err := json.Unmarshal(e.request(http.MethodPost, "/v1/calls", request), &call); err != nil {
		e.t.Fatal(err)
	}
	return call.SessionID
}

func testOtherCalls(t *testing.T, rig browserRig) {
	const status = "[aria-label=Conversation] .stage [role=status]"
	mcp := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(mcp.Close)
	nobody, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = nobody.Close() })
	sipAddress := "127.0.0.1:" + freeSIPPort(t)
	engine := rig.serve(t, "--team", writeSIPFile(t, t.TempDir(), "team.yaml", fmt.Appendf(nil, pricedTeam, mcp.URL)),
		"--sip-listen", sipAddress, "--allow-destination", "127.0.0.1", "--record", t.TempDir())
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url + "/#/team")
	page.waitForTexts(".agents .values > :nth-child(n + 4)", "Toolshours", "Toolsnone", "MCP toolsfind_order")

	// A text call has no sound to play or to time, and costs what its tokens do.
	chat := engine.startCall(`{"channel": "text"}`)
	page.goTo("#/calls/" + chat)
	engine.handOff(chat, "Orders")
	page.waitFor(textsOf(".from-agent") + ".length === 2")
	engine.request(http.MethodDelete, "/v1/calls/"+chat)
	page.waitForTexts("[aria-label=Cost] th", "Desk", "Orders", "Total")
	page.want(`!document.querySelector(".player, .recorded, .silence")`)
	events := engine.events(chat)
	cost, _ := events[len(events)-1].Payload["cost"].(map[string]any)
	desk, _ := cost["Desk"].(float64)
	orders, _ := cost["Orders"].(float64)
	amounts := []string{fmt.Sprintf("%.4f", desk), fmt.Sprintf("%.4f", orders), fmt.Sprintf("%.4f", desk+orders)}
	if page.wantTexts("[aria-label=Cost] td", amounts...); desk == 0 || orders == 0 {
		t.Errorf("the call cost %v", cost)
	}
	page.goTo("#/stats")
	for _, amount := range amounts[:2] {
		page.waitForText(`[aria-label="Cost by agent"] td`, amount)
	}

	unanswered := engine.startCall(fmt.Sprintf(`{"to": "sip:ada@%s", "ring_timeout": "10m"}`, nobody.LocalAddr()))
	page.goTo("#/calls/" + unanswered)
	page.waitForTexts(status, "Ringing")
	engine.request(http.MethodDelete, "/v1/calls/"+unanswered)

	// The engine rings itself, and its own greeting answers.
	page.goTo("#/calls/" + engine.startCall(fmt.Sprintf(`{"to": "sip:bob@%s"}`, sipAddress)))
	page.waitFor(textsOf(".note") + `.some(text => /^Picked up (by a person|in silence)$/.test(text))`)
	page.wantTexts(status, "Live")
	page.goTo("#/calls")
	page.waitForText(".calls td", "sip, outgoing→ sip:ada@")

	page.goTo("#/calls/100%")
	page.waitForText(".problem", "No call has the ID 100%")
}
