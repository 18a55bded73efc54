package e2e

import "testing"

func testOutage(t *testing.T, rig browserRig) {
	engine := rig.serve(t, "--twilio-auth-token", cardToken)
	engine.dialByTwilio("+15550111")
	engine.dialByTwilio("+15550122")
	keptID, lostID := engine.callFrom("+15550111"), engine.callFrom("+15550122")
	list, kept, lost := rig.openTab(t, refuseMicrophone), rig.openTab(t, refuseMicrophone), rig.openTab(t, refuseMicrophone)
	const status, statuses = "[aria-label=Conversation] .stage [role=status]", ".calls td:nth-child(2)"
	list.open(engine.url + "/#/calls")
	kept.open(engine.url + "/#/calls/" + keptID)
	lost.open(engine.url + "/#/calls/" + lostID)
	list.waitForTexts(statuses, "Live", "Live")
	kept.waitForTexts(status, "Live")
	lost.waitForTexts(status, "Live")

	// Reading the list again leaves a row that looks the same, so that a click on it is not lost.
	list.want(`window.row = document.querySelector(".calls tbody tr")`)
	list.waitFor(`performance.getEntriesByType("resource").filter(({name}) => name.includes("/v1/calls?")).length > 2`)
	list.want(`row.isConnected`)

	engine.process.kill()
	list.waitForText("#trouble", "The engine cannot be reached")
	list.waitForTexts(statuses, "Was live", "Was live")
	kept.waitForTexts(status, "Was live")
	kept.want(`document.querySelector("[aria-label=Conversation] .stop").hidden`)
	kept.waitFor(`document.querySelector("[aria-label=Conversation]").getBoundingClientRect().bottom <= innerHeight`) // under the banner
	evaluate[bool](list, `!document.querySelector("#call-typing").click()`)
	list.waitForText("[aria-label=Phone] .problem", "cannot be reached")

	// Redis loses one of the calls meanwhile.
	keys, err := engine.redis.Keys(t.Context(), "*{"+lostID+"}*").Result()
	if err != nil || engine.redis.Del(t.Context(), keys...).Val() == 0 {
		t.Fatalf("deleting %v: %v", keys, err)
	}
	engine.process.start()
	lost.waitForTexts(status, "No longer stored")
	evaluate[bool](lost, `{
		const {fetch} = window;
		window.asked = [];
		window.fetch = (url, options) => asked.push(url.pathname) && fetch(url, options);
		true
	}`)
	kept.waitForTexts(status, "Its node was lost")
	list.waitForTexts(statuses, "Its node was lost")
	list.waitForTexts(":is(#trouble, .problem):not(:empty)")
	kept.waitForTexts(":is(#trouble, .problem):not(:empty)")
	lost.waitFor(`asked.filter(path => path === "/readyz").length > 2`)
	lost.want(`!asked.includes("/v1/events")`)

	// Without Redis the engine is there, and says what is wrong.
	_ = engine.redis.ShutdownNoSave(t.Context()) // it gives no reply
	list.waitForText("#trouble", "Redis")
}
