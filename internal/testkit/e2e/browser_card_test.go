package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const forgetfulTeam = `agents:
  - name: Desk
    on_enter: [{set: {userdata.policy_number: AB1234}}]
    handoffs: [{name: Claims, description: claims}]
  - {name: Claims, gather: [policy_number]}
`

func testFindings(t *testing.T, rig browserRig) {
	team := teamFile(t, t.TempDir(), forgetfulTeam)
	engine := rig.serve(t, "--team", team)
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url)
	page.click("#call")
	page.waitForText(".timeline", "Call answered")
	page.do(chromedp.SendKeys(chromedp.ID("turn"), "claims, please"+kb.Enter))
	page.waitForText(".findings .caution", "Problem at stage 2")
	page.wantTexts(".findings code", team+":5", "pass: [policy_number]")
}

const privateTeam = `memory: {notes: {owner: Desk, default: none yet}}
agents:
  - name: Desk
    greeting: Hello.
    on_enter: [{set: {account: ZX-4471}}]
    gather: [account]
    handoffs: [{name: Payments, description: paying, pass: [account], grants: [{path: notes}]}]
  - name: Payments
    private: true
    instructions: "Account {{fields.account}}, order {{userdata.order}}. {{memory.notes}}"
    gather: [account]
    handoffs: [{name: Receipts, description: receipts, context: none, pass: [account]}]
  - name: Receipts
    instructions: "Account {{fields.account}}."
    gather: [account]
`

func testCard(t *testing.T, rig browserRig) {
	const account, order = "ZX-4471", "9007199254740993" // 2^53 + 1
	engine := rig.serve(t, "--team", teamFile(t, t.TempDir(), privateTeam), "--record", t.TempDir(), "--twilio-auth-token", cardToken)
	engine.dialByTwilio("+15550111")
	id := engine.liveCall()
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url + "/#/calls/" + id)
	page.waitForText(".from-agent", "Hello.")

	engine.request(http.MethodPatch, "/v1/calls/"+id+"/userdata", `{"order": `+order+`}`)
	for i, turn := range []string{"I am " + account, "payments", "hello", "receipts"} {
		engine.request(http.MethodPost, "/v1/calls/"+id+"/messages", fmt.Sprintf(`{"text": %q}`, turn))
		page.waitFor(fmt.Sprintf("%s.length === %d", textsOf(".from-agent"), i+2))
	}
	engine.request(http.MethodDelete, "/v1/calls/"+id)
	page.waitForText(".timeline", "Ended through the API")

	// Each event has the account in clear on the side of the agent that is not private.
	page.waitForText(".handoff .crossed", "I am [masked]")
	cards := page.texts(".handoff")
	if len(cards) != 2 || strings.Contains(strings.Join(cards, ""), account) {
		t.Errorf("the cards show %q", cards)
	}
	page.waitForText(".handoff .values", "userdata.order"+order)
	page.waitForText("[aria-label=Userdata]", order)
	page.waitForText(".stages li:nth-child(2)", `grants["notes"]`)

	var call struct {
		Events []struct {
			Type    string
			Time    time.Time
			Payload struct {
				SilenceMS float64 `json:"silence_ms"`
			}
		}
	}
	if err := json.Unmarshal(engine.request(http.MethodGet, "/v1/calls/"+id), &call); err != nil {
		t.Fatal(err)
	}
	var silenceBegins float64
	for _, event := range call.Events {
		if event.Type == "agent.handoff" {
			silenceBegins = event.Time.Sub(call.Events[0].Time).Seconds() - event.Payload.SilenceMS/1000
		}
	}
	evaluate[bool](page, `!document.addEventListener("seeking", ({target}) => { window.jumpedTo ??= target.currentTime }, true)`)
	page.click(":nth-child(2 of .handoff) .listen")
	page.waitFor(`window.jumpedTo && !document.querySelector(".player audio").paused`)
	if lead := silenceBegins - evaluate[float64](page, "jumpedTo"); lead < 1.9 || lead > 2.1 {
		t.Errorf("the recording plays from %.2f s before the second handoff, want 2", lead)
	}
}
