//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/tone"
)

const proxyTeam = `
numbers: {"+15550101": Cold, "+15550102": Warm}
agents:
  - {name: Callback, voice: alloy, instructions: You call customers back., greeting: Hello.}
  - name: Cold
    voice: marin
    instructions: You put callers through.
    greeting: Hello.
    tools:
      - name: get_person
        description: Get a person.
        operations:
          - transfer: {to: "tel:+15550203", headers: {X-Case: "{{system_vars.headers.x-case}}"}}
  - name: Warm
    voice: cedar
    instructions: You put callers through.
    greeting: Hello.
    tools:
      - name: get_person
        description: Get a person.
        operations:
          - transfer:
              to: ["tel:+15550201", "tel:+15550202", "tel:+15550203"]
              mode: warm
              summary: A refund.
              accept: "1"
              headers: {X-Case: "{{system_vars.headers.x-case}}"}
`

// The carrier's numbers.
const customer, mailbox, noKey, colleague = "+15550200", "+15550201", "+15550202", "+15550203"

// firstWords are what some of them say on picking up.
var firstWords = map[string][]byte{
	customer: phrase(personTone),
	mailbox:  append(tone.Make(audio.PCMU, personTone, 800*time.Millisecond), mailboxBeep...),
}

func TestKamailioInFrontOfTwoNodes(t *testing.T) {
	t.Parallel()
	needProgram(t, "kamailio", "kamailio")
	needProgram(t, "rtpengine", "rtpengine-daemon")
	proxy, trace := "127.0.0.1:"+freeSIPPort(t), filepath.Join(t.TempDir(), "sip.log")
	network := startNetwork(t, proxy)
	config := sip.Config{Allow: []string{"127.0.0.1"}, OutboundProxy: proxy, Trunk: "sip:" + network.Addr().String()}
	small := func(c *server.Config) { c.MaxCalls, c.AllowDestinations = 1, []string{"+155502"} }
	free := startSIPNode(t, config, softphoneScript, proxyTeam, small)
	config.Trace = trace
	full := startSIPNode(t, config, softphoneScript, proxyTeam, small)
	startProxy(t, proxy, fmt.Sprintf("1 sip:%s\n1 sip:%s\n2 sip:%s\n", full.SIPAddr(), free.SIPAddr(), network.Addr()))
	talk := func(id int) []byte { return bytes.Repeat(phrase(id), 30) }

	// A call out fills one node for the rest of the test.
	response, err := http.Post(full.URL()+"/v1/calls", "application/json", strings.NewReader(`{"to": "tel:`+customer+`"}`))
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusAccepted {
		t.Fatalf("calling out: %v; error: %v", response, err)
	}
	calledBack := network.answer(customer)
	calledBack.waitToHear(tone.ForVoice("alloy"))

	// The proxy takes the nodes in turn, so of two calls in, one is offered to the full node.
	callIn := func(number, header, voice string) *handset {
		h := network.dial(number, header)
		h.waitToHear(tone.ForVoice(voice))
		h.say(tone.Make(audio.PCMU, tone.Silence, 700*time.Millisecond), talk(callerTone))
		return h
	}
	converse := func(caller, person *handset, header string) {
		if got := person.request.Headers["x-case"]; got != header {
			t.Errorf("the header came out as %q, want %q", got, header)
		}
		caller.say(talk(callerTone))
		person.waitToHear(callerTone)
		person.say(talk(personTone))
		caller.waitToHear(personTone)
		person.Close()
		caller.waitForEnd()
	}
	// This carrier refuses REFER.
	converse(callIn("+15550101", "41; cold", "marin"), network.answer(colleague), "41; cold")
	pollUntil(t, "room on the free node", func() bool { return free.Engine().Active() == 0 })

	caller := callIn("+15550102", "42", "cedar")
	machine := network.answer(mailbox)
	absent := network.answer(noKey)
	person := network.answer(colleague)
	person.waitToHear(tone.ForVoice("cedar"))
	if slices.Contains(caller.tones(), personTone) || !person.Leg.(interface{ SendKey(byte) bool }).SendKey('1') {
		t.Errorf("the caller heard %v before the key, or the key could not be sent", caller.tones())
	}
	converse(caller, person, "42")
	for _, passedOver := range []*handset{machine, absent} {
		if passedOver.waitForEnd(); slices.Contains(passedOver.tones(), callerTone) {
			t.Errorf("%s heard the caller", passedOver.request.To)
		}
	}

	var outcomes []string
	for _, record := range free.endedCalls(2) {
		outcomes = append(outcomes, record.values("call.transfer", "outcome")+": "+record.Reason)
	}
	if want := []string{"voicemail, no_answer, connected: transferred", "connected: transferred"}; !slices.Equal(outcomes, want) {
		t.Errorf("the calls in came to %q, want %q", outcomes, want)
	}
	calledBack.Close()
	if record := full.endedCalls(1)[0]; record.values("call.answered", "by") != "person" || record.Reason != "caller_hangup" {
		t.Errorf("the call out went otherwise: %+v", record)
	}
	// The audio was offered on the relay's ports, and the full node was asked.
	if text, _ := os.ReadFile(trace); !regexp.MustCompile(`(?s)\nINVITE sip:\+1555010.*m=audio 32[23]\d\d .*503 Service Unavailable.*Retry-After`).Match(text) {
		t.Errorf("the full node's trace:\n%s", text)
	}
}

// startProxy runs the configuration in the manual.
func startProxy(t *testing.T, address, peers string) {
	manual, err := os.ReadFile("../../../docs/phones.md")
	if err != nil {
		t.Fatal(err)
	}
	_, config, _ := strings.Cut(string(manual), "```kamailio\n")
	config, _, _ = strings.Cut(config, "```")
	folder, relay := t.TempDir(), "127.0.0.1:"+freeSIPPort(t)
	startDaemon(t, relay, "cookie d7:command4:pinge", "rtpengine", "--config-file=none", "--table=-1", "--interface=127.0.0.1", "--listen-ng="+relay,
		"--port-min=32200", "--port-max=32399", "--num-threads=2", "--foreground", "--log-stderr")
	ping := "OPTIONS sip:a@127.0.0.1 SIP/2.0\r\nVia: SIP/2.0/UDP 127.0.0.1;rport;branch=z9hG4bK1\r\nFrom: <sip:a@b>;tag=1\r\nTo: <sip:a@b>\r\nCall-ID: 1\r\nCSeq: 1 OPTIONS\r\n\r\n"
	startDaemon(t, address, ping, "kamailio", "-f", writeSIPFile(t, folder, "proxy.cfg", []byte(config)), "-A", "ADDRESS=udp:"+address,
		"-A", `PEERS="`+writeSIPFile(t, folder, "peers", []byte(peers))+`"`, "-A", `RELAY="udp:`+relay+`"`, "-DD", "-E", "-Y", folder)
}

// startDaemon returns once a program answers a ping over UDP.
func startDaemon(t *testing.T, address, ping, program string, arguments ...string) {
	var log bytes.Buffer
	daemon := exec.Command(program, arguments...)
	daemon.Stdout, daemon.Stderr, daemon.SysProcAttr = &log, &log, &syscall.SysProcAttr{Setpgid: true}
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-daemon.Process.Pid, syscall.SIGKILL) // Kamailio has workers
		if _ = daemon.Wait(); t.Failed() {
			t.Logf("%s logged:\n%s", program, &log)
		}
	})
	socket, err := net.Dial("udp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	pollUntil(t, program+" to start", func() bool {
		_, _ = socket.Write([]byte(ping))
		_ = socket.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
		_, err := socket.Read(make([]byte, 2000))
		return err == nil
	})
}

// phoneNetwork is a scripted carrier, whose phones answer at once.
type phoneNetwork struct {
	*sip.Endpoint
	t    *testing.T
	rung chan *handset
}

func startNetwork(t *testing.T, proxy string) *phoneNetwork {
	endpoint, err := sip.Listen(sip.Config{Listen: "127.0.0.1:0", Trunk: "sip:" + proxy})
	if err != nil {
		t.Fatal(err)
	}
	n := &phoneNetwork{endpoint, t, make(chan *handset, 16)}
	endpoint.Serve(n)
	t.Cleanup(endpoint.Close)
	return n
}

func (n *phoneNetwork) Admit(call.Request) error { return nil }

func (n *phoneNetwork) Start(leg call.Leg, request call.Request) (*call.Call, error) {
	leg.(call.RingingLeg).Answer()
	h := newHandset(n.t, leg, request)
	h.say(firstWords[request.To])
	n.rung <- h
	return nil, nil
}

func (n *phoneNetwork) dial(number, header string) *handset {
	order := carrier.Order{To: "tel:" + number, From: "+15550123", Headers: map[string]string{"X-Case": header}}
	return newHandset(n.t, n.DialOrder(order, audio.PCMU), call.Request{})
}

// answer waits for the next call, which must be to a number.
func (n *phoneNetwork) answer(number string) *handset {
	n.t.Helper()
	pollUntil(n.t, "a call to "+number, func() bool { return len(n.rung) > 0 })
	h := <-n.rung
	if h.request.To != number {
		n.t.Fatalf("%s was rung, want %s", h.request.To, number)
	}
	return h
}

// handset is one call of the network's, in PCMU.
type handset struct {
	call.Leg
	t       *testing.T
	request call.Request

	mu          sync.Mutex
	speech, ear []byte
	ended       bool
}

func newHandset(t *testing.T, leg call.Leg, request call.Request) *handset {
	h := &handset{Leg: leg, t: t, request: request}
	go func() {
		if (<-leg.Signals()).Kind == call.Connected {
			for due := time.Now(); len(leg.Signals()) == 0; due = due.Add(audio.FrameDuration) {
				time.Sleep(time.Until(due))
				h.exchange()
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.ended = true
	}()
	return h
}

func (h *handset) exchange() {
	h.mu.Lock()
	defer h.mu.Unlock()
	frame := make([]byte, audio.PCMU.FrameSize())
	h.Read(frame)
	if h.ear = append(h.ear, frame...); len(h.speech) == 0 {
		h.Write(nil)
		return
	}
	h.Write(h.speech[:len(frame)])
	h.speech = h.speech[len(frame):]
}

func (h *handset) say(sounds ...[]byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.speech = slices.Concat(sounds...)
}

// tones lists those of 100 ms or more that it has heard.
func (h *handset) tones() (ids []int) {
	h.mu.Lock()
	ear := h.ear
	h.mu.Unlock()
	for _, run := range tone.Runs(audio.PCMU, ear) {
		if run.ID > tone.Silence && run.Length >= 100*time.Millisecond {
			ids = append(ids, run.ID)
		}
	}
	return ids
}

func (h *handset) waitToHear(id int) {
	h.t.Helper()
	pollUntil(h.t, fmt.Sprint("tone ", id), func() bool { return slices.Contains(h.tones(), id) })
}

func (h *handset) waitForEnd() {
	h.t.Helper()
	pollUntil(h.t, "a phone to be hung up on", func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.ended
	})
}
