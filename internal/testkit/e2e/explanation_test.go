package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const forgetfulTeam = `models: {main: {provider: scripted}}
agents:
  - name: Desk
    on_enter: [{set: {userdata.policy_number: AB1234}}]
    handoffs: [{name: Claims, description: claims}]
  - {name: Claims, gather: [policy_number]}
`

func TestACardShowsWhatWentWrong(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the program and starts Chromium")
	}
	rig, team := newBrowserRig(t), filepath.Join(t.TempDir(), "team.yaml")
	if err := os.WriteFile(team, []byte(forgetfulTeam), 0o600); err != nil {
		t.Fatal(err)
	}
	engine := rig.serve(t, "--team", team)
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url)
	page.click("#call")
	page.waitForText(".timeline", "Call answered")
	page.do(chromedp.SendKeys(chromedp.ID("turn"), "claims, please"+kb.Enter))
	page.waitForText(".findings .caution", "Problem at stage 2")
	page.wantTexts(".findings code", team+":5", "pass: [policy_number]")
}
