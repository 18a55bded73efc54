package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"text/template"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/node/api"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

const dialTeam = `
agents:
  - name: Reminder
    instructions: You remind people of their appointment.
    tools: [{name: goodbye, description: End the call., operations: [hang_up]}]
    on_voicemail: [{say: Please ring us.}, {press: "#"}]
`

func dialScript(c scripted.Context) scripted.Reply {
	if c.HasTool("goodbye") {
		return scripted.Do(scripted.Say("See you tomorrow.", 200*time.Millisecond), scripted.Call("goodbye", "{}"))
	}
	return scripted.Do(scripted.Say("Please ring us.", 200*time.Millisecond))
}

// dialOutcomes are by the last digit of the number: who answered, what the agent said, and the reason.
var dialOutcomes = []string{
	"//busy", "//declined", "//failed", "//no_answer", "//no_answer",
	"person/See you tomorrow./agent_hangup", "unknown/See you tomorrow./agent_hangup", "machine/Please ring us./voicemail",
}

func TestSIPpIsDialled(t *testing.T) {
	t.Parallel()
	dialSIPp(t, len(dialOutcomes))
}

// startCallee runs SIPp as a trunk. It exits with 0 only if every call went as its scenario says.
func startCallee(t *testing.T, port string, calls int) (wait func()) {
	needProgram(t, "sipp", "sip-tester")
	folder := t.TempDir()
	sound := func(name string, parts ...[]byte) string {
		return writeSIPFile(t, folder, name, slices.Concat(append(parts, tone.Make(audio.PCMU, tone.Silence, 5*time.Second))...))
	}
	word := tone.Make(audio.PCMU, personTone, 700*time.Millisecond)
	var scenario, output bytes.Buffer
	err := template.Must(template.ParseFiles("testdata/sipp_callee.xml")).Execute(&scenario, map[string]any{
		"Digits": []int{0, 1, 2, 3, 4, 5, 6, 7}, "RingsOn": 4,
		"Refusals": map[int]string{0: "486 Busy Here", 1: "603 Decline", 2: "404 Not Found", 3: "480 Temporarily Unavailable"},
		"Answers":  map[int]string{5: sound("person.ulaw", word), 6: sound("silence.ulaw"), 7: sound("machine.ulaw", word, mailboxBeep)},
	})
	if err != nil {
		t.Fatal(err)
	}
	sipp := exec.CommandContext(t.Context(), "sipp", "-sf", writeSIPFile(t, folder, "scenario.xml", scenario.Bytes()), "-m", strconv.Itoa(calls),
		"-i", "127.0.0.1", "-bind_local", "-p", port, "-mi", "127.0.0.1", "-mp", freeSIPPort(t), "-ci", "127.0.0.1", "-nostdin", "-timeout", "2m", "-timeout_error")
	sipp.Dir, sipp.Stdout, sipp.Stderr = folder, &output, &output
	if err := sipp.Start(); err != nil {
		t.Fatal(err)
	}
	// Whoever can bind its port would take it from SIPp, so the system's list is read.
	pollUntil(t, "sipp to listen", func() bool {
		number, _ := strconv.Atoi(port)
		sockets, err := os.ReadFile("/proc/net/udp")
		return err != nil || bytes.Contains(sockets, fmt.Appendf(nil, " 0100007F:%04X ", number))
	})
	return func() {
		if err := sipp.Wait(); err != nil {
			t.Fatalf("sipp: %v\n%s", err, output.Bytes())
		}
	}
}

// dialSIPp places calls of each outcome in turn, eight at a time.
func dialSIPp(t *testing.T, calls int) sipNode {
	port := freeSIPPort(t)
	wait := startCallee(t, port, calls)
	node := startSIPNode(t, sip.Config{Trunk: "sip:127.0.0.1:" + port}, dialScript, dialTeam)
	server, _ := client.New(node.URL(), "") // the URL is the node's own
	wanted := map[string]string{}
	for i := range calls {
		pollUntil(t, "room for a call", func() bool { return node.Engine().Active() < len(dialOutcomes) })
		digit, offer := i%len(dialOutcomes), api.Offer{}
		if offer.To = fmt.Sprintf("tel:+1555%03d%d", i, digit); digit == 4 {
			offer.RingTimeout = "3s"
		}
		id, err := server.Dial(t.Context(), "", offer)
		if err != nil {
			t.Fatal(err)
		}
		wanted[id] = dialOutcomes[digit]
	}
	wait()
	for _, record := range node.endedCalls(calls) {
		said := ""
		for _, m := range record.Transcript {
			if m.Role == "assistant" {
				said += m.Text
			}
		}
		if got := record.values("call.answered", "by") + "/" + said + "/" + record.Reason; got != wanted[record.SessionID] {
			t.Errorf("a call went %q, want %q: %+v", got, wanted[record.SessionID], record)
		}
	}
	return node
}
