package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// graphFaults lists what makes the graph in an element hard to read, as the browser has drawn it.
const graphFaults = `(selector => {
	const graph = document.querySelector(selector + " .canvas"), faults = [];
	const boxes = [...graph.querySelectorAll(".node, .edge-label")].map(g => ({g, name: g.textContent, box: g.querySelector("rect").getBBox()}));
	const holds = (box, x, y) => x > box.x + 1 && x < box.x + box.width - 1 && y > box.y + 1 && y < box.y + box.height - 1;
	for (const [i, {g, name, box}] of boxes.entries()) {
		for (const line of g.querySelectorAll("text")) if (line.getComputedTextLength() > box.width) faults.push(name + " overflows");
		for (const {name: other, box: b} of boxes.slice(0, i)) {
			if (b.x < box.x + box.width && box.x < b.x + b.width && b.y < box.y + box.height && box.y < b.y + b.height) faults.push(name + " overlaps " + other);
		}
	}
	for (const shaft of graph.querySelectorAll(".shaft")) {
		for (let at = 0, length = shaft.getTotalLength(); at < length; at += 12) {
			const {x, y} = shaft.getPointAtLength(at);
			for (const {g, name, box} of boxes) if (g.matches(".node") && holds(box, x, y)) faults.push("an arrow runs behind " + name);
		}
	}
	if (graph.scrollWidth > graph.clientWidth || document.documentElement.scrollWidth > innerWidth) faults.push("it is too wide");
	return faults;
})`

func (tab browserTab) wantReadableGraph(selector string) {
	tab.t.Helper()
	if faults := evaluate[[]string](tab, fmt.Sprintf("%s(%q)", graphFaults, selector)); len(faults) > 0 {
		tab.t.Errorf("the graph in %s: %q", selector, faults)
	}
}

var spokes = []string{"Billing", "Deliveries", "Returns and refunds", "Technical support", "Sales", "Complaints", "Business accounts and partnerships"}

func hubTeam() string {
	hub, others := "agents:\n  - name: Reception\n    greeting: Hello.\n    handoffs:\n", ""
	for i, name := range spokes {
		hub += fmt.Sprintf("      - {name: %s, description: that, digit: \"%d\", context: summary}\n", name, i+1)
		others += fmt.Sprintf("  - {name: %s, handoffs: [{name: Reception, description: more, context: none}]}\n", name)
	}
	return hub + others
}

func testGraphs(t *testing.T, rig browserRig) {
	flows, err := os.ReadFile("../../../examples/flows/team.yaml")
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	team := teamFile(t, folder, strings.NewReplacer("{{env.CRM_URL}}", "http://127.0.0.1", "{{env.CRM_TOKEN}}", "unused").Replace(string(flows)))
	engine := rig.serve(t, "--team", team, "--twilio-auth-token", cardToken)
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url + "/#/team")
	for _, label := range []string{`auto · returnsif fields.intent == "claim"`, "key 2", "operationif result.vip"} {
		page.waitForText(".page .edge-label", label)
	}
	page.want(`document.querySelectorAll(".page .canvas .hollow").length === 2`)
	page.waitForText(".legend", "The caller returns")
	page.wantReadableGraph(".page")

	teamFile(t, folder, hubTeam())
	if err := engine.process.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	page.waitForTexts(".page .node", append([]string{"Reception"}, spokes...)...)
	page.wantReadableGraph(".page")
	page.waitForText(".welcome", "Call Reception")

	// Beside a call, the graph keeps the agent that has it in sight.
	engine.dialByTwilio("+15550111")
	id, last := engine.liveCall(), spokes[len(spokes)-1]
	page.open(engine.url + "/#/calls/" + id)
	for _, agent := range []string{spokes[0], last} {
		engine.handOff(id, agent)
		page.waitForTexts(".page .node.active", agent)
		page.want(`(([frame, node]) => frame.top <= node.top && node.bottom <= frame.bottom)(
			[".page .canvas", ".page .node.active"].map(selector => document.querySelector(selector).getBoundingClientRect()))`)
	}
	page.wantReadableGraph(".page")

	engine.request("DELETE", "/v1/calls/"+id)
	pollUntil(t, "the call to end", func() bool { return len(engine.calls("status=active")) == 0 })
	page.click(`nav a[href="#/stats"]`)
	page.waitForText(".stats .edge-label", "1 handoff")
	page.wantReadableGraph(".stats")
	page.usePhoneScreen()
	page.waitForTexts(".stats .edge-label", "1", "1")
	page.wantReadableGraph(".stats")
	page.want(`[...document.querySelectorAll(".figures")].every(table => table.scrollWidth <= table.clientWidth)`)
}
