package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == ChildCommand {
		if err := Child(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // for the children
	m.Run()
}

func quick() Options {
	return Options{Calls: 1, Duration: time.Second, Codec: media.PCMU, Profile: "zero", Handoff: Silent, Policy: "summary"}
}

// A busy machine can only add to the time, so the bound holds on any.
func TestReportsADelayPutInOnPurpose(t *testing.T) {
	t.Parallel()
	o := quick()
	o.Turns, o.TargetDelay = 2, 1500*time.Millisecond
	result, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	step := result.Steps[0]
	if step.Handoffs != 1 || result.Err() != nil {
		t.Fatalf("want one handoff that works, got %+v", step)
	}
	for _, m := range []measure{toTarget, silence, longestSilence} {
		if got := m.of(step).P50; got < 1500 {
			t.Errorf("%s: %v ms, though the target was held up for 1500", m.name, got)
		}
	}
	if !step.LiveKiB.Finite() {
		t.Error("live memory was not read")
	}
	if got := result.Openings; got.Count != 1 || got.NewVoice != 1 || got.Summary != 1 {
		t.Errorf("want one opening in a new voice with the summary, got %+v", got)
	}
}

// No reply can play before the caller's pause is over, however quick the model.
func TestWaitsAreFromTheLastWord(t *testing.T) {
	t.Parallel()
	for _, detector := range []agents.Detector{agents.DetectLoudness, agents.DetectVoice} {
		t.Run(string(detector), func(t *testing.T) {
			t.Parallel()
			o := quick()
			if o.Detector, o.VoiceModel = detector, os.Getenv("CALLENGINE_VOICE_MODEL"); testing.Short() || o.speech() && !o.hasVoiceModel() {
				t.Skip("it is spoken in real time, and voice needs CALLENGINE_VOICE_MODEL")
			}
			result, err := Run(t.Context(), o)
			if err != nil {
				t.Fatal(err)
			}
			s := result.Steps[0]
			if s.Handoffs == 0 || s.Replies == 0 || result.Err() != nil || min(s.HandoffWait.P50, s.ReplyWait.P50) < 300 {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func TestCallsPastTheLimitAreRefusedAndOthersGoOn(t *testing.T) {
	t.Parallel()
	o := quick()
	o.Calls, o.MaxCalls, o.Turns = 3, 1, 1
	result, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	if s := result.Steps[0]; s.Calls != 1 || s.Refused != 2 || s.Handoffs != 1 || result.Err() != nil {
		t.Errorf("want 2 refused and 1 handed off, got %+v", s)
	}
}

func TestSIPCallersAreHandedOffOrRefused(t *testing.T) {
	t.Parallel()
	o := quick()
	o.SIP, o.Calls, o.MaxCalls = true, 2, 1
	result, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	if s := result.Steps[0]; s.Refused != 1 || s.Handoffs == 0 || result.Err() != nil {
		t.Errorf("want 1 refused and 1 handed off, got %+v", s)
	}
}

func TestLoadsOnlyAServerWithItsTeam(t *testing.T) {
	t.Parallel()
	o := quick()
	o.Turns, o.APIKey, o.ModelListen = 1, "secret", "127.0.0.1:"+redistest.FreePort(t)
	team, err := agents.Parse("bench.yaml", []byte(Team(o, o.ModelListen)))
	if err != nil {
		t.Fatal(err)
	}
	node, err := server.Start(t.Context(), server.Config{Team: team, APIKey: o.APIKey})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Shutdown(t.Context()) })
	o.Server = node.URL()

	other := o
	other.Policy = "none"
	if _, err := Run(t.Context(), other); err == nil || !strings.Contains(err.Error(), "--print-team") {
		t.Errorf("with another team: %v", err)
	}
	other = o
	other.CPUProfile = filepath.Join(t.TempDir(), "cpu")
	if _, err := Run(t.Context(), other); err == nil || !strings.Contains(err.Error(), "--pprof") {
		t.Errorf("asking for a profile: %v", err)
	}
	result, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	if s := result.Steps[0]; s.Handoffs != 1 || result.Err() != nil || s.LiveKiB.Finite() {
		t.Errorf("want a handoff, and no live memory without --pprof, got %+v", s)
	}
}

func TestARampThatIsInterruptedKeepsItsFinishedSteps(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o := quick()
	o.Handoff, o.Ramp = None, 1
	o.Progress = func(phase string, _, _ int) {
		if phase == "placing 2 calls" {
			interrupt()
		}
	}
	result, err := Run(ctx, o)
	if result == nil || len(result.Steps) != 1 {
		t.Fatalf("want one step, got %+v and %v", result, err)
	}
	// On a busy machine the first step is late, and the ramp ends there by itself.
	carried := result.Steps[0].Carried()
	if errors.Is(err, context.Canceled) != carried || result.Capacity.Exceeded == carried {
		t.Errorf("carried %t: got %+v and %v", carried, result.Capacity, err)
	}
}

func TestARunEndsWhenItsEngineDies(t *testing.T) {
	t.Parallel()
	rig, err := startRig(t.Context(), quick())
	if err != nil {
		t.Fatal(err)
	}
	defer rig.stop()
	alive, cancel := rig.whileAlive(t.Context())
	defer cancel()
	if err := rig.processes[1].command.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-alive.Done()
	if err := rig.died(); err == nil || !strings.Contains(err.Error(), "the engine stopped") {
		t.Errorf("got %v", err)
	}
}

func TestAChildThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	o := quick()
	o.Redis = "not a URL"
	if _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "the engine stopped") || !strings.Contains(err.Error(), "Redis") {
		t.Errorf("got %v", err)
	}
}
