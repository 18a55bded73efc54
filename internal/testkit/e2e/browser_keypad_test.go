package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func testKeypad(t *testing.T, rig browserRig) {
	engine := rig.serve(t)
	page := rig.openTab(t, allowMicrophone)
	page.open(engine.url)
	page.click("#call-typing")
	page.waitFor(`!document.querySelector("#keypad").hidden`)
	page.click("#keypad")
	page.click(`[data-key="1"]`)
	page.do(chromedp.KeyEvent("1x2*#")) // faster than the tones are sent
	page.waitForText(".timeline", "Keypad 112*#")
	page.waitForText(".from-caller .words", "[keypad] 112*#")

	page.do(chromedp.KeyEvent(kb.Escape))
	page.waitFor(`document.querySelector(".keypad").hidden && document.activeElement.id === "keypad"`)
	page.click("#call")
	page.waitFor(`document.querySelector("#keypad").hidden`)
}
