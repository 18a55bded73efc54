package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/line/sip"
)

const threeAgents = `agents:
  - {name: Desk, greeting: Hello., handoffs: [{name: Billing, description: bills}]}
  - {name: Billing, handoffs: [{name: Survey, description: a survey}]}
  - {name: Survey}
`

func testList(t *testing.T, rig browserRig) {
	const (
		pageSize = 25
		search   = "[type=search]"
		lines    = ".calls td:nth-child(4)"
		bySIP    = "sip+15550111 → +15550100"
		byTwilio = "twilio+15550122 → +15550100"
	)
	sipAddress := "127.0.0.1:" + freeSIPPort(t)
	engine := rig.serve(t, "--team", teamFile(t, t.TempDir(), threeAgents), "--sip-listen", sipAddress, "--twilio-auth-token", cardToken, "--max-calls", "100")
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url + "/#/calls")

	// A search goes on being read, and finds an agent that the call has left.
	page.fill(search, "billing")
	page.waitForText(".calls footer", "0 found")
	phone, err := sip.Call(t.Context(), sip.CallerConfig{To: "sip:+15550100@" + sipAddress, From: "+15550111", Codec: media.PCMU})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(phone.Close)
	id := engine.liveCall()
	engine.handOff(id, "Billing")
	engine.handOff(id, "Survey")
	phone.Close()
	page.waitForTexts(".calls td:is(:nth-child(2), :nth-child(3), :nth-child(4))", "The caller hung up", "Survey", bySIP)
	page.waitForText(".calls footer", "1 found that passed through Billing")

	engine.dialByTwilio("+15550122")
	for _, test := range [][]string{{"+1 (555) 0122", byTwilio}, {id, bySIP}, {"nobody"}, {"0111", bySIP}, {"", byTwilio, bySIP}} {
		page.fill(search, test[0])
		page.waitForTexts(lines, test[1:]...)
	}
	day := func(days int) string { return time.Now().AddDate(0, 0, days).Format(time.DateOnly) }
	for _, test := range [][]string{{"[name=first]", day(2)}, {"[name=first]", day(-1), byTwilio, bySIP}, {"[name=last]", day(-2)}} {
		page.fill(test[0], test[1])
		page.waitForTexts(lines, test[2:]...)
	}
	page.fill("[name=last]", day(0)) // the whole of that day
	page.fill("[aria-label=Ending]", "caller_hangup")
	page.waitForTexts(lines, bySIP)

	// Back finds the same page of the same search, scrolled as far.
	for i := range pageSize + 5 {
		from := fmt.Sprint("+155502", 10+i)
		phone := engine.dialByTwilio(from)
		engine.callFrom(from)
		phone.HangUp()
	}
	pollUntil(t, "the calls to end", func() bool { return len(engine.calls("status=active")) == 1 })
	page.usePhoneScreen()
	// Older goes on from the rows that are shown, so those must be the latest.
	var newest []string
	for _, call := range engine.calls(fmt.Sprint("reason=caller_hangup&limit=", pageSize)) {
		newest = append(newest, call.SessionID)
	}
	page.waitForTexts(".calls td:first-child code", newest...)
	page.click("#older")
	page.waitForText(".calls footer", "Page 2")
	page.waitFor(textsOf(lines) + ".length === 6")
	second := page.texts(lines)
	page.want("document.documentElement.scrollWidth <= innerWidth")
	scrolled := evaluate[int](page, "scrollTo(0, 1e4), Math.round(scrollY)")
	page.click(".calls tr:last-child a")
	page.waitForText("[aria-label=Call]", "+15550111")
	evaluate[bool](page, "!history.back()")
	page.waitForTexts(lines, second...)
	if now := evaluate[int](page, "Math.round(scrollY)"); now != scrolled || scrolled == 0 {
		t.Errorf("the list was scrolled by %d, and is now by %d", scrolled, now)
	}
	page.do(chromedp.Reload())
	page.waitForTexts(lines, second...)
	page.want(`document.querySelector("[aria-label=Ending]").value === "caller_hangup"`)
}
