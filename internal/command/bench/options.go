// Package bench loads an engine with real calls, and measures what the callers
// wait, for a reply and at a handoff, and what the calls cost. The callers run in this process;
// the engine and a scripted model each run in another.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sound/voicemodel"
)

const (
	maxCalls    = 5000
	maxTurns    = 5000
	maxDuration = 3 * time.Hour // within the longest call
	maxPause    = 5 * time.Second
)

// Handoff is a way of handing off.
type Handoff string

// The ways.
const (
	Silent  Handoff = "silent"  // the source calls the tool and says nothing
	Line    Handoff = "line"    // it says a line first, in the same response
	Message Handoff = "message" // it says nothing, and the edge has a message
	None    Handoff = "none"    // callers only talk
)

// Options describe a run.
type Options struct {
	Calls    int
	Ramp     int           // calls to add after each Duration; 0 for one step
	RampTo   int           // the most calls of a ramp; 0 for as many as a run can place
	Duration time.Duration // for which each step is measured
	// Turns, if set, makes each call take so many typed turns, hand off once
	// unless Handoff is None, and come to rest, however long that takes.
	Turns int

	SIP      bool // in place of WebRTC
	Codec    media.Codec
	Profile  string
	Measured *Measured // from [ReadProfile], if Profile is a file
	// Detector finds the turns. Callers say a recorded phrase to voice, and tones
	// to the others. By default it is voice if there is a VoiceModel, else loudness.
	Detector agents.Detector
	Handoff  Handoff
	Policy   string
	Pause    time.Duration // the team's handoff_pause
	// TargetDelay holds up each target's first audio, to check the measure.
	TargetDelay time.Duration

	// These are for an engine that the run starts.
	Redis       string
	MaxCalls    int
	EngineCores int // 0 for all
	VoiceModel  string

	// Server is the URL of a running engine, which has the team of [Team] and
	// reaches the model at ModelListen.
	Server, APIKey, ModelListen string
	// Peer is a program to run in the engine's place. It is told a [PeerConfig].
	Peer []string

	CPUProfile string // a file for the engine's profile of the last step
	// Progress, if set, is told what the run is doing, and how far along it is.
	Progress func(phase string, done, total int)
}

// Check names the flag that is wrong, if any is.
func (o Options) Check() error {
	_, knownProfile := profiles[o.Profile]
	switch {
	case !knownProfile && o.Measured == nil:
		return fmt.Errorf("--profile %q is not standard, field or zero", o.Profile)
	case !slices.Contains([]agents.Detector{agents.DetectVoice, agents.DetectLoudness, agents.DetectProvider}, o.detector()):
		return fmt.Errorf("--detector %q is not voice, loudness or provider", o.Detector)
	case o.Calls < 1 || o.Calls > maxCalls:
		return fmt.Errorf("--calls must be from 1 to %d", maxCalls)
	case o.Duration < time.Second || o.Duration > maxDuration:
		return fmt.Errorf("--duration must be from 1s to %.0fh", maxDuration.Hours())
	case o.Turns < 0 || o.Turns > maxTurns:
		return fmt.Errorf("--turns must be from 0 to %d", maxTurns)
	case o.Ramp < 0 || o.MaxCalls < 0 || o.EngineCores < 0 || o.Pause < 0:
		return errors.New("--ramp, --max-calls, --engine-cores and --handoff-pause cannot be negative")
	case o.Pause > maxPause:
		return fmt.Errorf("--handoff-pause must be at most %s, since a target that is not heard in %s has failed", maxPause, patience)
	case o.Turns > 0 && o.Ramp > 0:
		return errors.New("--turns measures each call once, so it cannot go with --ramp")
	case o.SIP && (o.Server != "" || o.Turns > 0):
		return errors.New("--line sip cannot go with --server or --turns")
	case o.Server != "" && (o.Redis != "" || o.MaxCalls > 0 || o.EngineCores > 0):
		return errors.New("--redis, --max-calls and --engine-cores set up the benchmark's own engine, so they cannot go with --server")
	}
	return nil
}

// admitted is how many of so many calls the run's own engine will take.
func (o Options) admitted(calls int) int { return min(calls, cmp.Or(o.MaxCalls, calls)) }

func (o Options) hasVoiceModel() bool {
	return o.VoiceModel != "" && !strings.EqualFold(o.VoiceModel, voicemodel.None)
}

func (o Options) detector() agents.Detector {
	if o.hasVoiceModel() {
		return cmp.Or(o.Detector, agents.DetectVoice)
	}
	return cmp.Or(o.Detector, agents.DetectLoudness)
}

func (o Options) speech() bool { return o.detector() == agents.DetectVoice }
