package main

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"callengine": main}) }

// TestCommands runs the scripts in testdata. Each has a free address in $FREE,
// and in $TAKEN one whose TCP and UDP ports are in use.
func TestCommands(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:"+redistest.FreePort(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = taken.Close() })
	takenUDP, err := net.ListenPacket("udp", taken.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = takenUDP.Close() })

	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("FREE", "127.0.0.1:"+redistest.FreePort(t))
			env.Setenv("TAKEN", taken.Addr().String())
			env.Setenv("CALLENGINE_RTC_LISTEN", "127.0.0.1:0")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": await, "signal": sendSignal, "speech": writeSpeech, "twovoices": expectTwoVoices, "callid": noteCallID,
		},
	})
}

// await PATH TEXT waits until that page of the server at $FREE holds the text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	var page []byte
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if reply, err := http.Get("http://" + ts.Getenv("FREE") + args[0]); err == nil {
			page, _ = io.ReadAll(reply.Body)
			_ = reply.Body.Close()
		}
		if strings.Contains(string(page), args[1]) {
			return
		}
	}
	ts.Fatalf("the page is still %s", page)
}

// signal HUP|TERM signals the first command in the background.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM}
	ts.Check(ts.BackgroundCmds()[0].Process.Signal(signals[args[0]]))
}

// speech FILE DURATION writes a WAV of that much speech.
func writeSpeech(ts *testscript.TestScript, _ bool, args []string) {
	length, err := time.ParseDuration(args[1])
	ts.Check(err)
	var speech []byte
	for len(speech) < audio.PCM16.Size(length) {
		speech = append(speech, example.Lines()[0].Audio(audio.PCM16)...)
	}
	file, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Check(audio.WriteWAV(file, audio.PCM16, speech[:audio.PCM16.Size(length)]))
	ts.Check(file.Close())
}

// twovoices FILE checks that a stereo WAV has sound on both sides.
func expectTwoVoices(ts *testscript.TestScript, _ bool, args []string) {
	_, data, _ := strings.Cut(ts.ReadFile(args[0]), "data")
	var loud [2]bool
	for i, sample := range audio.PCM24.Decode(nil, []byte(data[4:])) {
		loud[i%2] = loud[i%2] || sample > 1000
	}
	if !loud[0] || !loud[1] {
		ts.Fatalf("sound on the left and the right: %v", loud)
	}
}

func TestSafeTextCannotControlATerminal(t *testing.T) {
	const hostile = "é 日本 👩\u200d💻\x1b[2J\r\n\u009b\u202e\x7f"
	if got, want := safe(hostile+"\xff"), "é 日本 👩\u200d💻"+`\u001b[2J\u000d\n\u009b\u202e\u007f\ufffd`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	encoded, err := json.Marshal(hostile)
	var decoded string
	if err != nil || json.Unmarshal([]byte(safe(string(encoded))), &decoded) != nil || decoded != hostile {
		t.Errorf("JSON came back as %q: %v", decoded, err)
	}
}
