package e2e

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func testRecording(t *testing.T, rig browserRig) {
	engine := rig.serve(t, "--api-key", browserKey, "--record", t.TempDir())
	page := rig.openTab(t, refuseMicrophone)
	page.open(engine.url)
	page.do(chromedp.SendKeys(chromedp.ID("api-key"), browserKey+kb.Enter))
	page.click("#call-typing")
	page.waitForText(".from-agent", "Thanks for calling")
	id := engine.liveCall()
	engine.request(http.MethodDelete, "/v1/calls/"+id)

	page.click(".session")
	page.click(".player button")
	page.waitFor(`document.querySelector(".player audio")?.currentTime > 0.2 && document.querySelector(".player audio").duration > 1`)
	if urls := evaluate[[]string](page, `performance.getEntriesByType("resource").map(r => r.name).filter(url => url.includes("`+browserKey+`"))`); len(urls) > 0 {
		t.Errorf("the key is in %v", urls)
	}

	engine.request(http.MethodDelete, "/v1/calls/"+id+"?erase=true")
	page.click(".player > button")
	page.waitForText(".player .problem", "No such call")
}
