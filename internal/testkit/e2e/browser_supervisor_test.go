package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

const supervisedTeam = `
agents:
  - name: Payments
    voice: marin
    instructions: You take payments.
    tools:
      - name: take_card
        description: Charge a card.
        operations:
          - http: {method: POST, url: "%[1]s/ready"}
          - collect: {into: card, max: 19, timeout: 60s}
          - http: {method: POST, url: "%[1]s/charge", body: {card: "{{collected.card}}"}}
`

func supervisedScript(c scripted.Context) scripted.Reply {
	switch {
	case c.Mentions("A supervisor took the call"):
		return scripted.Do(scripted.Say("I am back.", 600*time.Millisecond))
	case c.Mentions(openKeys) && !c.Mentions("charged"):
		return scripted.Do(scripted.Call("take_card", "{}"))
	}
	return scripted.Do(scripted.Say("Go on.", 600*time.Millisecond))
}

// countTones has the page count, for each tone, the frames of it that its speakers play.
// It also gives the page a microphone that hums, since Chromium's own would filter a tone out.
func (tab browserTab) countTones(microphone int) {
	tab.t.Helper()
	evaluate[bool](tab, fmt.Sprintf(`{
		const hertz = id => 300 + 100 * id;
		window.toneFrames = Array(%d + 1).fill(0);
		document.addEventListener("loadstart", async ({target: speaker}) => {
			const [track] = speaker.srcObject.getAudioTracks();
			let samples = [];
			for await (const data of new MediaStreamTrackProcessor({track, maxBufferSize: 1000}).readable) {
				const chunk = new Float32Array(data.numberOfFrames), rate = data.sampleRate;
				data.copyTo(chunk, {planeIndex: 0, format: "f32-planar"});
				data.close();
				if (speaker.paused || speaker.muted || samples.push(...chunk) < rate / 50) continue;
				toneFrames.forEach((_, id) => { // Goertzel's algorithm
					const k = 2 * Math.cos(2 * Math.PI * hertz(id) / rate);
					let a = 0, b = 0;
					for (const sample of samples) [a, b] = [sample + k * a - b, a];
					if (2 * Math.sqrt(a * a + b * b - k * a * b) / samples.length > 0.1) toneFrames[id]++;
				});
				samples = [];
			}
		}, true);
		navigator.mediaDevices.getUserMedia = async () => {
			const context = new AudioContext(), out = context.createMediaStreamDestination();
			const hum = new OscillatorNode(context, {frequency: hertz(%d)});
			hum.connect(new GainNode(context, {gain: 0.25})).connect(out);
			hum.start();
			return out.stream;
		};
		true
	}`, tone.Max, microphone))
}

func testSupervisor(t *testing.T, rig browserRig) {
	const toSupervisorTone, enough = callerTone + 4, 10 // frames
	agentTone, requests := tone.ForVoice("marin"), &tap{}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails the test below
		_, _ = fmt.Fprintf(requests, "%s %s\n", r.URL.Path, body)
		_, _ = io.WriteString(w, "charged")
	}))
	t.Cleanup(service.Close)
	node := startSIPNode(t, sip.Config{}, supervisedScript, fmt.Sprintf(supervisedTeam, service.URL))
	var callerHeard [tone.Max + 1]atomic.Int32
	phone, err := sip.Call(t.Context(), sip.CallerConfig{
		To: "sip:pay@" + node.SIPAddr().String(), Codec: media.PCMU,
		OnFrame: func(_ time.Time, _ *rtp.Header, frame []byte) {
			callerHeard[max(tone.Identify(audio.PCMU, frame), tone.Silence)].Add(1)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(phone.Close)
	play := func(id int) {
		select {
		case <-phone.Play(tone.Make(audio.PCMU, id, 500*time.Millisecond)):
		case <-phone.Done():
		}
	}
	press := func(keys string) {
		if err := phone.Press(keys); err != nil {
			t.Fatal(err)
		}
	}
	page := rig.openTab(t, allowMicrophone)
	pageHeard := func(id int) int { return evaluate[int](page, fmt.Sprintf("toneFrames[%d]", id)) }
	speakUntilHeard := func(id int) {
		pollUntil(t, "the supervisor to hear the caller", func() bool { play(id); return pageHeard(id) >= enough })
	}

	page.open(node.URL() + "/#/calls/" + servedEngine{t: t, url: node.URL()}.liveCall())
	page.countTones(personTone)
	page.click("#listen")
	page.waitForText(".supervisor", "You are listening")
	speakUntilHeard(callerTone)
	pollUntil(t, "the supervisor to hear the agent", func() bool { return pageHeard(agentTone) >= enough })

	press(openKeys)
	requests.await(t, "/ready")
	page.click("#take")
	page.waitForText(".supervisor", "You get the call when Payments has finished this step.")
	press(cardNumber[:2])
	play(tone.Silence)
	play(cardTone)
	play(tone.Silence)
	if callerHeard[personTone].Load() > 0 {
		t.Error("the caller heard the supervisor during the collect")
	}
	press(cardNumber[2:4] + "#")
	requests.await(t, `/charge {"card":"`+cardNumber[:4]+`"}`)

	page.waitForText(".supervisor", "You have the call")
	pollUntil(t, "the caller to hear the supervisor", func() bool { return callerHeard[personTone].Load() >= enough })
	speakUntilHeard(toSupervisorTone)
	if pageHeard(cardTone) > 0 || pageHeard(personTone) > 0 {
		t.Errorf("the supervisor heard the card's keys for %d frames, and themselves for %d", pageHeard(cardTone), pageHeard(personTone))
	}

	byCaller, byPage := callerHeard[agentTone].Load(), pageHeard(agentTone)
	page.click("#take")
	pollUntil(t, "both to hear the agent again", func() bool {
		return callerHeard[agentTone].Load() >= byCaller+enough && pageHeard(agentTone) >= byPage+enough
	})
	page.waitForText(".timeline", "Handed back to Payments")
	page.waitForText(".timeline", "I am back.")
	phone.Close()
	page.waitFor(`document.querySelector(".supervisor").hidden && !document.querySelector(".supervisor audio")`)
	if steps := node.endedCalls(1)[0].values("call.supervised", "action"); steps != "listen, wait, take, hand_back" {
		t.Errorf("the supervisor's steps were: %s", steps)
	}
}
