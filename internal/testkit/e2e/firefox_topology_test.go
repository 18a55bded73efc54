//go:build topology

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/callengine/callengine/internal/sim/example"
)

// firefox is the one page of a Firefox, driven over WebDriver BiDi. Its methods fail the test.
type firefox struct {
	t       *testing.T
	socket  *websocket.Conn
	lastID  int
	context string
}

type object = map[string]any

// firefoxPreferences give it a microphone that hums too low to be taken for speech.
const firefoxPreferences = `
user_pref("media.navigator.streams.fake", true);
user_pref("media.navigator.permission.disabled", true);
user_pref("media.navigator.audio.fake_frequency", 1);
`

// inOwnNetwork reports whether this process has a network that joins nothing else. If not, it runs the test in one that has.
// Firefox makes no call over loopback, and on the machine's own interfaces its packets could leave.
func inOwnNetwork(t *testing.T) bool {
	const mark = "CALLENGINE_TEST_OWN_NETWORK"
	if os.Getenv(mark) != "" {
		return true
	}
	needProgram(t, "unshare", "util-linux")
	needProgram(t, "ip", "iproute2")
	const script = `ip link set lo up
		ip link add name near type veth peer name far
		ip address add 192.0.2.1/24 dev near
		ip link set near up
		ip link set far up
		ip route add default dev near
		exec "$@"`
	cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", "sh", "-ec", script, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), mark+"=1", "CALLENGINE_BIN="+engineProgram(t))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

func startFirefox(t *testing.T) *firefox {
	profile := t.TempDir()
	writeSIPFile(t, profile, "user.js", []byte(firefoxPreferences))
	cmd := exec.Command("firefox-esr", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.Env, cmd.SysProcAttr = []string{"HOME=" + profile, "PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	var server struct {
		Port int `json:"ws_port"`
	}
	pollUntil(t, "Firefox to listen", func() bool {
		text, _ := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json"))
		return json.Unmarshal(text, &server) == nil
	})
	socket, _, err := websocket.Dial(t.Context(), fmt.Sprintf("ws://127.0.0.1:%d/session", server.Port), nil) //nolint:bodyclose // Dial does
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.CloseNow() })
	socket.SetReadLimit(1 << 20)

	f := &firefox{t: t, socket: socket}
	f.command("session.new", object{"capabilities": object{}})
	f.context, _ = f.command("browsingContext.create", object{"type": "tab"})["context"].(string)
	f.command("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{f.context}})
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page:\n%v", f.evaluate("document.body.innerText")["value"])
		}
	})
	return f
}

func (f *firefox) command(method string, parameters object) object {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), browserPatience)
	defer cancel()
	f.lastID++
	err := wsjson.Write(ctx, f.socket, object{"id": f.lastID, "method": method, "params": parameters})
	for err == nil {
		var reply struct {
			ID             int
			Error, Message string
			Result, Params object
		}
		switch err = wsjson.Read(ctx, f.socket, &reply); {
		case reply.Params["type"] == "javascript" && reply.Params["level"] == "error":
			f.t.Errorf("the page reported: %v", reply.Params["text"])
		case reply.Error != "":
			f.t.Fatalf("%s: %s: %s", method, reply.Error, reply.Message)
		case reply.ID == f.lastID:
			return reply.Result
		}
	}
	f.t.Fatalf("%s: %v", method, err)
	return nil
}

func (f *firefox) evaluate(expression string) object {
	f.t.Helper()
	reply := f.command("script.evaluate", object{"expression": expression, "target": object{"context": f.context}, "awaitPromise": true, "userActivation": true})
	value, succeeded := reply["result"].(object)
	if !succeeded {
		f.t.Fatalf("%s: %v", expression, reply)
	}
	return value
}

func (f *firefox) waitFor(condition string) {
	f.t.Helper()
	pollUntil(f.t, condition, func() bool { return f.evaluate("Boolean(" + condition + ")")["value"] == true })
}

func (f *firefox) waitForText(selector, text string) {
	f.t.Helper()
	f.waitFor(fmt.Sprintf("%s.some(text => text.includes(%q))", textsOf(selector), text))
}

func (f *firefox) click(selector string) {
	f.t.Helper()
	f.waitFor(fmt.Sprintf("document.querySelector(%q)?.checkVisibility()", selector))
	f.evaluate(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

func TestFirefox(t *testing.T) {
	needProgram(t, "firefox-esr", "firefox-esr")
	if !inOwnNetwork(t) {
		return
	}
	engine := browserRig{callengine: engineProgram(t)}.serve(t, "--rtc-listen", ":0") // every interface, as by default
	page := startFirefox(t)
	page.command("browsingContext.navigate", object{"context": page.context, "url": engine.url, "wait": "complete"})
	page.evaluate(`window.RTCPeerConnection = class extends RTCPeerConnection {
		constructor(...settings) { super(...settings); window.peer = this; }
	}`)
	page.click("#call")
	page.waitFor(callIsLive)
	id := engine.liveCall()
	page.click("#suggestion")
	page.waitForText(".handoff .crossed", example.Lines()[0].Text)
	page.waitForText(".node.active", "Billing")
	for direction, count := range map[string]string{"inbound-rtp": "packetsReceived", "outbound-rtp": "packetsSent"} {
		if got := page.evaluate(fmt.Sprintf(`peer.getStats().then(all => [...all.values()].some(r => r.type === %q && r.%s > 100))`, direction, count)); got["value"] != true {
			t.Errorf("%s is 100 or less", count)
		}
	}
	engine.request(http.MethodPatch, "/v1/calls/"+id+"/userdata", `{"order": 9007199254740993}`)
	page.waitForText("[aria-label=Userdata]", "9007199254740993")
	page.click("#keypad")
	page.click(`[data-key="7"]`)
	page.waitForText(".timeline", "Keypad 7")
	page.click("#call")
	page.waitForText(".timeline", "The caller hung up")

	// It sees the engine end a call, too, and calls without a microphone.
	page.click("#call-typing")
	page.waitFor(callIsLive)
	page.waitForText(".from-agent", "Thanks for calling")
	engine.request(http.MethodDelete, "/v1/calls/"+engine.liveCall())
	page.waitForText(".stage", "Ended through the API")

	page.click(`nav a[href="#/calls"]`)
	page.waitFor(textsOf(".calls tbody tr") + ".length === 2")
	page.click(`nav a[href="#/team"]`)
	page.waitForText(".page .edge-label", "summary + 2 turns")
	if faults := page.evaluate(graphFaults + `(".page").join()`)["value"]; faults != "" {
		t.Errorf("the graph: %v", faults)
	}
}
