package agents

import (
	"testing"
	"time"
)

func TestTurnsComeFromTheDefaultsTheTeamAndTheAgent(t *testing.T) {
	plain := mustLoad(t, top(""))
	same(t, "detector", plain.Detector, DetectVoice)
	same(t, "model_wait", plain.Limits.ModelWait, 20*time.Second)
	same(t, "defaults", plain.Entry.Turns, Turns{Pause: 500 * time.Millisecond, Patience: 2500 * time.Millisecond, Speculate: true, Interruptible: true, CheckAfter: 10 * time.Second})

	team := mustLoad(t, `
turns: {detector: Loudness, pause: 700ms, speculate: no, check_after: 5s}
agents:
- {name: A}
- {name: B, turns: {pause: 3s, interruptible: false, check_after: never}}`)
	same(t, "detector", team.Detector, DetectLoudness)
	same(t, "the team's", team.Agents[0].Turns, Turns{Pause: 700 * time.Millisecond, Patience: 2500 * time.Millisecond, Interruptible: true, CheckAfter: 5 * time.Second, CheckAfterNamed: true})
	same(t, "its own", team.Agents[1].Turns, Turns{Pause: 3 * time.Second, Patience: 3 * time.Second, CheckAfterNamed: true})
}

func TestWhatPlaysWhileACallerWaits(t *testing.T) {
	same(t, "unnamed", mustLoad(t, top("")).Entry.WaitAudio, (*WaitAudio)(nil))
	team := mustLoad(t, `
wait_audio: none
agents:
- name: A
  tools:
  - {name: quiet}
  - {name: loud, parameters: {properties: {id: {}}}, wait_audio: hold.wav, message_audio: hold.wav, message: "Finding {{args.id}}."}
- {name: B, wait_audio: default}`)
	same(t, "the team's", team.Agents[0].WaitAudio, &WaitAudio{None: true})
	same(t, "its own", team.Agents[1].WaitAudio, &WaitAudio{})
	quiet, loud := team.Entry.Tools[0], team.Entry.Tools[1]
	same(t, "a tool that names none", quiet.WaitAudio, (*WaitAudio)(nil))
	same(t, "message", loud.Message.Source(), "Finding {{args.id}}.")
	if len(loud.MessageAudio) == 0 {
		t.Error("the tool has no message_audio")
	}
	same(t, "a tool's own", loud.WaitAudio, &WaitAudio{Sound: loud.MessageAudio})
}
