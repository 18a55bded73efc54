package geminitest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

// The tokens that every turn reports.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// turn schedules one reply. Its steps lapse once it is interrupted.
type turn struct {
	*session
	at, played time.Duration // when the next step comes, and how long the sound plays
}

func (t *turn) then(do func()) {
	t.after(t.at, func() {
		if t.turn == t {
			do()
		}
	})
}

func (s *session) interrupt() {
	if s.turn == nil {
		return
	}
	if len(s.awaited) > 0 {
		s.send(object{"toolCallCancellation": object{"ids": s.awaited}})
		s.withdrawn, s.awaited = append(s.withdrawn, s.awaited...), nil
	}
	s.sendContent(object{"interrupted": true})
	s.completeTurn()
}

func (s *session) completeTurn() {
	s.turn = nil
	output := "responseTokenCount"
	if isVertex(s.known.Model) {
		output = "candidatesTokenCount"
	}
	s.send(object{
		"serverContent": object{"turnComplete": true},
		"usageMetadata": object{"promptTokenCount": InputTokens, output: OutputTokens},
	})
}

// startTurn asks the script a moment later, so a turn that is interrupted at once uses up no reply.
func (s *session) startTurn() {
	const moment = 5 * time.Millisecond
	s.interrupt()
	t := &turn{session: s, at: moment}
	s.turn, s.begun = t, true
	t.then(func() {
		c := s.context()
		s.known.Replies++
		s.server.locked(func() { s.server.asked = append(s.server.asked, c) })
		reply := s.server.options.Script(c)
		t.at = max(0, s.server.options.Profile.FirstAudio-moment) + reply.Delay
		t.play(reply)
	})
}

// play sends the calls together, after the speech.
func (t *turn) play(reply scripted.Reply) {
	var calls []scripted.Part
	for i, part := range reply.Parts {
		if i > 0 && thinksAside(t.known.Model) { // each part is a turn of its own
			t.then(func() { t.sendContent(object{"generationComplete": true}) })
			t.at = max(t.at, t.played)
			t.then(func() { t.sendContent(object{"turnComplete": true, "interactionStatus": "IN_PROGRESS"}) })
		}
		if t.at += part.Delay; part.Tool != "" {
			calls = append(calls, part)
		} else {
			t.speak(part, reply)
		}
	}
	switch {
	case reply.Outcome == scripted.Stall:
	case reply.Outcome == scripted.Drop:
		t.then(func() { t.after(t.server.options.Profile.Latency, t.end) })
	case calls != nil:
		t.then(func() { t.call(calls) })
	default:
		if len(reply.Parts) > 0 {
			t.then(func() { t.sendContent(object{"generationComplete": true}) })
		}
		t.at = max(t.at, t.played) + reply.DoneDelay // the service waits for the playback that it assumes
		t.then(t.completeTurn)
	}
}

func (t *turn) speak(part scripted.Part, reply scripted.Reply) {
	t.then(func() {
		t.learn(scripted.Item{Kind: scripted.Assistant, Text: part.Text})
		t.sendWords("outputTranscription", part.Text)
	})
	if reply.Outcome == scripted.TextOnly {
		return
	}
	length := cmp.Or(part.Length, max(200*time.Millisecond, time.Duration(len(part.Text))*60*time.Millisecond))
	sound := tone.Make(audio.PCM24, cmp.Or(part.Tone, tone.ForVoice(t.known.Voice)), length)
	if part.Audio != nil {
		sound = part.Audio(audio.PCM24)
	}
	t.played = max(t.played, t.at) + audio.PCM24.Duration(len(sound))
	for chunk := range slices.Chunk(sound, audio.PCM24.Size(cmp.Or(reply.Chunk, 100*time.Millisecond))) {
		t.then(func() {
			t.sendContent(object{"modelTurn": object{"parts": []object{{"inlineData": object{"mimeType": "audio/pcm;rate=24000", "data": chunk}}}}})
		})
		if speed := t.server.options.Profile.AudioSpeed; speed > 0 {
			t.at += time.Duration(float64(audio.PCM24.Duration(len(chunk))) / speed)
		}
	}
}

func (s *session) sendWords(kind, text string) {
	for word := range strings.SplitAfterSeq(text, " ") {
		s.sendContent(object{kind: object{"text": word}})
	}
}

func (s *session) call(parts []scripted.Part) {
	var calls []object
	for _, part := range parts {
		id := fmt.Sprint("fc_", len(s.known.Items))
		call := object{"id": id, "name": part.Tool}
		if json.Valid([]byte(part.Arguments)) { // the service sends no others
			call["args"] = json.RawMessage(part.Arguments)
		}
		s.learn(scripted.Item{Kind: scripted.ToolCall, CallID: id, Name: part.Tool, Text: part.Arguments})
		calls, s.awaited = append(calls, call), append(s.awaited, id)
	}
	s.send(object{"toolCall": object{"functionCalls": calls}})
}
