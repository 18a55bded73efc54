package e2e

import (
	"bytes"
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

const sippTeam = `
numbers: {"+15550100": Desk}
agents:
  - name: Billing
    instructions: You handle billing.
    tools: [{name: goodbye, description: End the call., operations: [hang_up]}]
  - name: Desk
    instructions: You answer the phone.
    handoffs: [{name: Billing, description: billing}]
`

// sippScript hands off only once its model has had both the speech and the keys.
func sippScript(c scripted.Context) scripted.Reply {
	spoke := slices.ContainsFunc(c.Items, func(it scripted.Item) bool { return it.Kind == scripted.User && it.Audio > 0 })
	switch {
	case c.HasTool("goodbye"):
		return scripted.Do(scripted.Say("Billing here. Goodbye.", 300*time.Millisecond), scripted.Call("goodbye", "{}"))
	case spoke && c.Mentions("112#"):
		return scripted.Do(scripted.Call("handoff_to_billing", "{}"))
	}
	return scripted.Do(scripted.Say("Go on.", 200*time.Millisecond))
}

func TestSIPp(t *testing.T) {
	t.Parallel()
	needProgram(t, "sipp", "sip-tester")
	t.Run("TCP, PCMU and keys in INFO", func(t *testing.T) { runSIPp(t, "t1", "") })
	t.Run("UDP, PCMA and keys in RTP", func(t *testing.T) {
		const captures = "/usr/share/sip-tester"
		if _, err := os.Stat(filepath.Join(captures, "g711a.pcap")); err != nil {
			t.Skipf("sipp's captures are missing: %v", err)
		}
		raw, err := net.ListenPacket("ip4:udp", "127.0.0.1")
		if err != nil {
			t.Skipf("sipp needs a raw socket to play its captures: %v", err)
		}
		_ = raw.Close()
		runSIPp(t, "u1", captures)
	})
}

func runSIPp(t *testing.T, transport, captures string) {
	calls := 5
	if longSIP {
		calls = 100
	}
	node, folder := startSIPNode(t, sip.Config{}, sippScript, sippTeam), t.TempDir()
	var scenario bytes.Buffer
	if err := template.Must(template.ParseFiles("testdata/sipp.xml")).Execute(&scenario, map[string]any{"Captures": captures, "Keys": strings.Split("112#", "")}); err != nil {
		t.Fatal(err)
	}
	writeSIPFile(t, folder, "speech.ulaw", tone.Make(audio.PCMU, callerTone, 500*time.Millisecond))
	sipp := exec.CommandContext(t.Context(), "sipp", node.SIPAddr().String(), "-sf", writeSIPFile(t, folder, "scenario.xml", scenario.Bytes()),
		"-s", "+15550100", "-t", transport, "-m", strconv.Itoa(calls), "-l", cmp.Or(os.Getenv("CALLENGINE_SIP_AT_ONCE"), "10"), "-r", "50",
		"-i", "127.0.0.1", "-bind_local", "-p", freeSIPPort(t), "-mi", "127.0.0.1", "-mp", freeSIPPort(t), "-ci", "127.0.0.1",
		"-max_socket", "500", "-nostdin", "-timeout", "4m", "-timeout_error")
	sipp.Dir = folder
	// It exits with 0 only if every call went as the scenario says.
	if output, err := sipp.CombinedOutput(); err != nil {
		t.Fatalf("sipp: %v\n%s", err, output)
	}
	for _, record := range node.endedCalls(calls) {
		if record.values("agent.handoff", "to_name") != "Billing" || record.values("dtmf", "digits") != "112#" {
			t.Errorf("a call went otherwise: %+v", record)
		}
	}
	t.Logf("%d calls; %d frames were late", calls, node.Engine().LateFrames())
}
