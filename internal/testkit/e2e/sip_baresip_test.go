package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

const softphoneTeam = `
agents:
  - name: Desk
    voice: marin
    instructions: You answer the phone.
    greeting: Hello.
    handoffs: [{name: Billing, description: billing}]
  - name: Billing
    voice: cedar
    instructions: You handle billing.
    tools:
      - name: get_person
        description: Get a person.
        operations: [transfer: {to: "sip:person@127.0.0.1:%s", %s}]
  - name: Survey
    voice: alloy
    instructions: You ask how it went.
    tools: [{name: goodbye, description: End the call., operations: [hang_up]}]
`

// softphoneScript has each agent speak, and use its one tool at the caller's next words.
func softphoneScript(c scripted.Context) scripted.Reply {
	// An opening that the caller talks over may never have been played.
	spoke := slices.ContainsFunc(c.Items, func(it scripted.Item) bool {
		return it.Kind == scripted.Assistant && !it.FromClient && it.Audio >= 300*time.Millisecond
	})
	if spoke && !c.Cued && c.Last().Kind == scripted.User && len(c.Tools) > 0 {
		return scripted.Do(scripted.Call(c.Tools[0].Name, "{}"))
	}
	return scripted.Do(scripted.Say("Hello.", 500*time.Millisecond))
}

func TestBaresip(t *testing.T) {
	t.Parallel()
	needProgram(t, "baresip", "baresip")
	t.Run("warm transfer, PCMU over UDP", func(t *testing.T) { warmTransfer(t, "PCMU/8000/1", "udp") })
	if longSIP {
		t.Run("warm transfer, Opus over TCP", func(t *testing.T) { warmTransfer(t, "opus/8000/1", "tcp") })
		t.Run("warm transfer, PCMA over TLS with SRTP", func(t *testing.T) { warmTransfer(t, "PCMA/8000/1", "tls") })
		t.Run("warm transfer, G.722", func(t *testing.T) { warmTransfer(t, "G722/16000/1", "udp") })
		t.Run("cold transfer", coldTransfer)
	}
}

// softphoneCall has one baresip call in with a password, and another wait to be rung.
func softphoneCall(t *testing.T, codec, transport, transfer string) (node sipNode, caller, person *softphone) {
	port := freeSIPPort(t)
	person = startSoftphone(t, port, "<sip:person@127.0.0.1>;answermode=auto;audio_codecs=PCMU/8000/1", phrase(personTone))
	config, account := sip.Config{User: "caller", Password: "sesame"}, "<sip:caller@127.0.0.1>;auth_pass=sesame;audio_codecs="+codec
	if transport == "tls" {
		needProgram(t, "openssl", "openssl")
		config.TLSListen, config.TLSCert, config.TLSKey = "127.0.0.1:"+freeSIPPort(t), filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
		openssl := exec.Command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1", "-out", config.TLSCert, "-keyout", config.TLSKey)
		if output, err := openssl.CombinedOutput(); err != nil {
			t.Fatalf("openssl: %v\n%s", err, output)
		}
		account += ";mediaenc=srtp-mand"
	}
	node = startSIPNode(t, config, softphoneScript, fmt.Sprintf(softphoneTeam, port, transfer))
	address := node.SIPAddr().String()
	if transport == "tls" {
		address = config.TLSListen
	}
	words := append(tone.Make(audio.PCMU, tone.Silence, 1600*time.Millisecond), tone.Make(audio.PCMU, callerTone, 400*time.Millisecond)...)
	return node, startSoftphone(t, freeSIPPort(t), account, words, "-e", "/dial sip:+15550100@"+address+";transport="+transport), person
}

func warmTransfer(t *testing.T, codec, transport string) {
	node, caller, person := softphoneCall(t, codec, transport, "mode: warm, summary: A refund., then: {name: Survey, context: none}")
	desk, billing, survey := tone.ForVoice("marin"), tone.ForVoice("cedar"), tone.ForVoice("alloy")
	caller.waitToHear(personTone)
	person.waitToHear(callerTone)
	person.quit()
	record := node.endedCalls(1)[0]
	caller.quit() // which completes its recording

	// The hold tone is no one's voice, so whatever it is taken for is left out.
	voices := []int{desk, billing, personTone, survey}
	if heard := slices.DeleteFunc(caller.heard(), func(id int) bool { return !slices.Contains(voices, id) }); !slices.Equal(slices.Compact(heard), voices) {
		t.Errorf("the caller heard the tones %v, want %v; the record: %+v", caller.heard(), voices, record)
	}
	if want := []int{billing, callerTone}; !slices.Equal(person.heard(), want) {
		t.Errorf("the person heard the tones %v, want the briefing and the caller: %v", person.heard(), want)
	}
	if record.values("agent.handoff", "to_name") != "Billing, Survey" || record.values("call.transfer", "outcome") != "connected" {
		t.Errorf("the call went otherwise: %+v", record)
	}
	if secure := strings.Contains(caller.log(), "SRTP is Enabled"); secure != (transport == "tls") {
		t.Errorf("SRTP: %v", secure)
	}
	t.Logf("the caller heard the tones %v, the person %v; the call ended as %s", caller.heard(), person.heard(), record.Reason)
}

func coldTransfer(t *testing.T) {
	node, caller, person := softphoneCall(t, "PCMU/8000/1", "udp", "mode: cold")
	if record := node.endedCalls(1)[0]; record.Reason != "transferred" {
		t.Errorf("the call went otherwise: %+v", record)
	}
	caller.waitToHear(personTone)
	person.waitToHear(callerTone)
}

// softphone is a baresip that speaks from a file, and records what it hears.
type softphone struct {
	t      *testing.T
	folder string
	quit   func() // hangs up first
}

// softphoneConfig keeps Opus at 8 kHz: baresip sends silence if it has to
// resample a file.
const softphoneConfig = `
sip_listen 127.0.0.1:%s
net_interface 127.0.0.1
module_path /usr/lib/baresip/modules
module g711.so
module g722.so
module opus.so
module srtp.so
module aufile.so
module aubridge.so
module sndfile.so
module_app account.so
module_app menu.so
audio_source aufile,speech.wav
audio_player aubridge,nowhere
audio_alert aubridge,bell
opus_samplerate 8000
opus_stereo no
opus_sprop_stereo no
snd_path .
`

// startSoftphone takes its words in PCMU, and says them over and over.
func startSoftphone(t *testing.T, port, account string, words []byte, arguments ...string) *softphone {
	p := &softphone{t: t, folder: t.TempDir()}
	writeSIPFile(t, p.folder, "config", fmt.Appendf(nil, softphoneConfig, port))
	writeSIPFile(t, p.folder, "accounts", []byte(account+";regint=0\n"))
	var speech bytes.Buffer
	format := audio.PCMU
	if strings.Contains(account, "G722") {
		format, words = audio.PCM16, audio.NewConverter(format, audio.PCM16).Convert(nil, words)
	}
	if err := audio.WriteWAV(&speech, format, bytes.Repeat(words, format.Size(time.Minute)/len(words))); err != nil {
		t.Fatal(err)
	}
	writeSIPFile(t, p.folder, "speech.wav", speech.Bytes())
	log, err := os.Create(filepath.Join(p.folder, "log"))
	if err != nil {
		t.Fatal(err)
	}
	baresip := exec.Command("baresip", append([]string{"-4", "-f", p.folder, "-t", "120"}, arguments...)...)
	baresip.Dir, baresip.Stdout, baresip.Stderr = p.folder, log, log
	if err := baresip.Start(); err != nil {
		t.Fatal(err)
	}
	p.quit = sync.OnceFunc(func() {
		_ = baresip.Process.Signal(os.Interrupt)
		defer time.AfterFunc(10*time.Second, func() { _ = baresip.Process.Kill() }).Stop()
		_ = baresip.Wait()
	})
	t.Cleanup(func() {
		p.quit()
		_ = log.Close()
		if t.Failed() {
			t.Logf("%s heard %v, and logged:\n%s", account, p.heard(), p.log())
		}
	})
	pollUntil(t, "baresip to start", func() bool { return strings.Contains(p.log(), "baresip is ready") })
	return p
}

func (p *softphone) log() string {
	text, _ := os.ReadFile(filepath.Join(p.folder, "log"))
	return string(text)
}

// heard lists the tones of 100 ms or more in the phone's recordings so far.
func (p *softphone) heard() (tones []int) {
	recordings, _ := filepath.Glob(filepath.Join(p.folder, "dump-*-dec.wav"))
	for _, path := range recordings {
		data, _ := os.ReadFile(path)
		sound, _ := audio.ReadWAV(bytes.NewReader(data), audio.PCM16) // fails while it is still empty
		for _, run := range tone.Runs(audio.PCM16, sound) {
			if run.ID > tone.Silence && run.Length >= 100*time.Millisecond {
				tones = append(tones, run.ID)
			}
		}
	}
	return slices.Compact(tones)
}

func (p *softphone) waitToHear(id int) {
	p.t.Helper()
	pollUntil(p.t, fmt.Sprint("tone ", id), func() bool { return slices.Contains(p.heard(), id) })
}
