package check_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/check"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/checktest"
)

const providerTurns = "turns: {detector: provider}\n"

var entries = map[string]string{"openai": checktest.OpenAI, "azure": checktest.Azure, "gemini": checktest.Gemini, "cascade": checktest.Cascade}

func named(report check.Report, status check.Status) (names []string) {
	for _, model := range report.Models {
		for _, c := range model.Checks {
			if c.Status == status {
				names = append(names, c.Name)
			}
		}
	}
	return names
}

func wantNamed(t *testing.T, report check.Report, status check.Status, names ...string) {
	t.Helper()
	if got := named(report, status); !slices.Equal(got, names) {
		t.Fatalf("%s: got %q, want %q", status, got, names)
	}
}

func wantFailure(t *testing.T, report check.Report, name, words, advice string) {
	t.Helper()
	wantNamed(t, report, check.Failed, name)
	for _, c := range report.Models[0].Checks {
		if c.Name == name && (!strings.Contains(c.Detail, words) || !strings.Contains(c.Advice, advice)) {
			t.Errorf("want %q, with the advice %q", words, advice)
		}
	}
}

func TestEveryProviderPasses(t *testing.T) {
	for name, entry := range entries {
		for turns, setting := range map[string]string{"engine": "", "provider": providerTurns} {
			t.Run(name+"/"+turns, func(t *testing.T) {
				rig := checktest.Rig{Team: setting + checktest.Team(entry), Profile: scripted.Standard}
				rig.WholeSentences = setting == providerTurns && name != "azure" // their pauses matter to what finds the turns
				report := rig.Run(t)
				want := []string{"key", "connection", "agent Desk", "agent Sales", "agent Stores", "spoken turn", "transcription", "tool call", "barge-in"}
				if strings.Contains(entry, "provider: openai") {
					want = append(want, "history")
				}
				wantNamed(t, report, check.OK, append(want, "handoff, none", "handoff, summary", "handoff, transcript")...)
				var promised int
				_, _ = fmt.Sscanf(rig.Cost, "This is billed by your providers: about %d", &promised)
				if used := report.Models[0].Used.Replies; used < promised-2 || used > promised+2 {
					t.Errorf("it made %d replies after saying: %s", used, rig.Cost)
				}
			})
		}
	}
}

func TestDelaysAreTheServersProfile(t *testing.T) {
	for _, setting := range []string{"", providerTurns} {
		rig := checktest.Rig{Team: setting + checktest.Team(checktest.OpenAI), Profile: scripted.Field}
		got, _ := json.Marshal(rig.Run(t).Models[0].Delays)
		if want := `{"connect":750,"latency":75,"first_audio":630,"arguments":200,"summary":1300,"transcription":800,"per_item":20}`; string(got) != want {
			t.Errorf("%q: got %s, want %s", setting, got, want)
		}
	}
	rig := checktest.Rig{Team: checktest.Team(checktest.Cascade)}
	if d := rig.Run(t).Models[0].Delays; d.Connect != nil || d.Latency != nil || d.PerItem != nil || *d.Transcription != 100 {
		t.Errorf("a cascade has no connection to time, and transcribes in 100 ms: %+v", d)
	}
}

func TestAWrongSettingGetsItsAdvice(t *testing.T) {
	const key, model, voice, scribe = "api_key_env: KEY", "model: talker", "voice: cedar", "scribe"
	const wrongKey, wrongModel, wrongVoice = "api_key_env: WRONG", "model: wrong", "voice: wrong"
	const setKey, setModel, setVoice = "variable WRONG to a valid key for models.main", `models.main.model, now "wrong"`, "`voice` of Sales (team.yaml:"
	for _, c := range []struct{ entry, right, wrong, check, words, advice string }{
		{"openai", key, wrongKey, "key", "Incorrect API key provided: [key]", setKey},
		{"openai", key, "api_key_env: UNSET", "key", "set the environment variable UNSET", ""},
		{"openai", model, wrongModel, "connection", "not supported in realtime mode", setModel},
		{"openai", voice, wrongVoice, "agent Sales", "'wrong'", setVoice},
		{"openai", scribe, "wrong", "connection", "'wrong'", `models.main.transcription, now "wrong"`},
		{"openai", "realtime.test", "wrong.test", "connection", "connection refused", "models.main.url"},
		{"openai", "realtime.test", "voice.wrong.test", "connection", "connection refused", "models.main.url"},
		{"azure", key, wrongKey, "key", "invalid subscription key", setKey},
		{"azure", model, wrongModel, "connection", "deployment for this resource does not exist", setModel},
		{"azure", scribe, "wrong", "transcription", "DeploymentNotFound", `models.main.transcription, now "wrong"`},
		{"gemini", key, wrongKey, "key", "API key not valid", setKey},
		{"gemini", model, wrongModel, "connection", "is not found for API version", setModel},
		{"gemini", voice, wrongVoice, "agent Sales", "is not available for model", setVoice},
		{"cascade", model + ", " + key, model + ", " + wrongKey, "key", "Incorrect API key", setKey + ".llm"},
		{"cascade", "reader, " + key, "reader, " + wrongKey, "key", "Incorrect API key", setKey + ".tts"},
		{"cascade", key, wrongKey, "transcription", "Incorrect API key", setKey + ".stt"},
		{"cascade", model, wrongModel, "connection", "does not exist", `models.main.llm.model, now "wrong"`},
		{"cascade", "reader", "wrong", "connection", "does not exist", `models.main.tts.model, now "wrong"`},
		{"cascade", scribe, "wrong", "transcription", "does not exist", `models.main.stt.model, now "wrong"`},
		{"cascade", voice, wrongVoice, "agent Sales", "must be one of", setVoice},
		{"cascade", "voice: marin", wrongVoice, "agent Desk", "must be one of", "`voice` of Desk"},
		{"cascade", `llm: {url: "https://chat`, `llm: {url: "https://wrong`, "connection", "connection refused", "models.main.llm.url"},
		{"cascade", `tts: {url: "https://chat`, `tts: {url: "https://voice.wrong`, "connection", "connection refused", "models.main.tts.url"},
	} {
		t.Run(c.entry+"/"+c.wrong, func(t *testing.T) {
			rig := checktest.Rig{Team: strings.Replace(checktest.Team(entries[c.entry]), c.right, c.wrong, 1), Save: t.TempDir()}
			report := rig.Run(t)
			wantFailure(t, report, c.check, c.words, c.advice)
			wantNamed(t, report, check.Warning)
			if text, _ := json.Marshal(report); bytes.Contains(append(text, saved(t, rig.Save)...), []byte("sk-")) {
				t.Error("some of a key was shown or saved")
			}
		})
	}
}

func saved(t *testing.T, folder string) (all []byte) {
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, data...)
	}
	return all
}

func TestSavedTrafficHasNoKeyAndNoSound(t *testing.T) {
	for name, entry := range entries {
		rig := checktest.Rig{Team: checktest.Team(entry), Save: t.TempDir(), Heard: checktest.Key}
		rig.Run(t)
		all := saved(t, rig.Save)
		if bytes.Contains(all, []byte("sk-right")) || !bytes.Contains(all, []byte("[key]")) {
			t.Errorf("%s: the transcript is missing, or it saved the key", name)
		}
		notBase64 := func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '+' && r != '/'
		}
		for word := range bytes.FieldsFuncSeq(all, notBase64) {
			if len(word) >= 100 {
				t.Fatalf("%s: it saved %.100q", name, word)
			}
		}
	}
}

func TestAWeakModelIsNotABrokenProvider(t *testing.T) {
	for name, entry := range entries {
		t.Run(name, func(t *testing.T) {
			rig := checktest.Rig{Team: checktest.Team(entry), Heard: "A cattle.", Script: func(scripted.Context) scripted.Reply {
				return scripted.Do(scripted.Say("What a nice day.", time.Second))
			}}
			report := rig.Run(t)
			wantNamed(t, report, check.Failed)
			wantNamed(t, report, check.Warning, "transcription", "tool call", "handoff, none", "handoff, summary", "handoff, transcript")
		})
	}
}

func TestASlowModelNeedsALongerTimeout(t *testing.T) {
	rig := checktest.Rig{Team: checktest.Team(checktest.OpenAI), Profile: scripted.Profile{FirstAudio: 8 * time.Second}}
	report := rig.Run(t)
	wantNamed(t, report, check.Failed, "handoff, none", "handoff, summary", "handoff, transcript")
	if checks := report.Models[0].Checks; !strings.Contains(checks[len(checks)-1].Advice, "`limits.handoff_timeout`, now 5s") {
		t.Error("want the advice to raise the timeout")
	}
	rig.Team += "limits: {handoff_timeout: 30s}"
	report = rig.Run(t)
	wantNamed(t, report, check.Failed)
	wantNamed(t, report, check.Warning)
}

func TestAShortRateLimitIsWaitedOut(t *testing.T) {
	limited := func(d time.Duration) check.Report {
		rig := checktest.Rig{
			Team:     "models: {main: " + checktest.OpenAI + "}\nagents: [{name: Desk}]",
			Realtime: func(s *scripted.Server) http.Handler { s.RateLimit(d); return s },
		}
		return rig.Run(t)
	}
	wantNamed(t, limited(10*time.Second), check.Failed)
	if c := limited(time.Hour).Models[0].Checks[2]; c.Status != check.Failed || !strings.Contains(c.Advice, "rate limit") {
		t.Errorf("got %+v", c)
	}
}

func TestAServerThatStallsIsNotTheAgentsFault(t *testing.T) {
	rig := checktest.Rig{Team: checktest.Team(checktest.OpenAI), Script: func(c scripted.Context) scripted.Reply {
		if strings.Contains(c.Instructions, "You count.") {
			return scripted.Reply{Outcome: scripted.Drop}
		}
		return checktest.Obedient(c)
	}}
	wantFailure(t, rig.Run(t), "agent Stores", "connection dropped", "not overloaded")
}

// deafToNull stands before a server, and leaves its detection of turns on.
func deafToNull(server *scripted.Server) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		behind := memnet.New()
		defer behind.Close()
		behind.Serve("behind", server)
		far, _, err := websocket.Dial(r.Context(), "ws://behind"+r.URL.RequestURI(), &websocket.DialOptions{HTTPClient: behind.Client(), HTTPHeader: r.Header})
		if err != nil {
			return
		}
		near, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		pass := func(from, to *websocket.Conn) {
			defer func() { _ = to.CloseNow() }()
			for from.SetReadLimit(-1); ; {
				kind, data, err := from.Read(r.Context())
				if err != nil || to.Write(r.Context(), kind, bytes.Replace(data, []byte(`"turn_detection":null`), []byte(`"turn_detection":{"type":"server_vad"}`), 1)) != nil {
					return
				}
			}
		}
		go pass(far, near)
		pass(near, far)
	})
}

func TestAServerThatKeepsFindingTurns(t *testing.T) {
	rig := checktest.Rig{Team: checktest.Team(checktest.OpenAI), Realtime: deafToNull}
	wantFailure(t, rig.Run(t), "turns", "told not to", "`turns: {detector: provider}`")
	rig.Team += providerTurns
	wantNamed(t, rig.Run(t), check.Failed)
}

func TestEachEntryStandsAlone(t *testing.T) {
	main := strings.Replace(checktest.OpenAI, "KEY", "UNSET, fallback: spare", 1)
	rig := checktest.Rig{Team: "models: {main: " + main + ", spare: " + checktest.Gemini + "}\nagents: [{name: Desk, model: main}]"}
	report := rig.Run(t)
	wantNamed(t, report, check.Failed, "key")
	wantNamed(t, report, check.OK, "key", "connection", "agent Desk", "spoken turn", "transcription", "tool call", "barge-in")

	rig.Model = "spare"
	if report = rig.Run(t); len(report.Models) != 1 || report.Count(check.Failed) != 0 {
		t.Errorf("--model spare gave %+v", report)
	}
}

func TestHostedExamplesAreValidAndCanBePlanned(t *testing.T) {
	files, _ := filepath.Glob("../../../examples/hosted/*.yaml")
	if len(files) != 9 {
		t.Fatalf("found %q", files)
	}
	for _, file := range files {
		team, err := agents.Load(file)
		if err != nil || len(team.Warnings) > 0 { // as validate --strict has it
			t.Fatal(file, err, team)
		}
		if plan, err := check.New(check.Options{Team: team}); err != nil || !strings.HasPrefix(plan.Cost(), "This is billed") {
			t.Error(file, err)
		}
		if text, _ := os.ReadFile(file); !bytes.Contains(text, []byte("Not run against")) {
			t.Error(file, "does not say that it has not been run")
		}
	}
}
