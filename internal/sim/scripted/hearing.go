package scripted

import (
	"bytes"
	"cmp"
	"time"

	"github.com/callengine/callengine/audio"
)

// ear is the input buffer, and finds turns in it by energy. Its times count
// audio, not the clock, so a client that stops sending never ends a turn.
type ear struct {
	buffer   []byte
	start    time.Duration // of the buffer, in all audio appended
	examined int           // bytes of the buffer
	loud     time.Duration // the run of sound, or
	quiet    time.Duration // of silence, that ends there
	itemID   string        // of the turn under way, if any
}

// take removes the first size bytes, which stay valid.
func (e *ear) take(f audio.Format, size int) []byte {
	taken := e.buffer[:size:size]
	e.buffer, e.examined = e.buffer[size:], max(0, e.examined-size)
	e.start += f.Duration(size)
	return taken
}

func (e *ear) clear(f audio.Format) {
	e.take(f, len(e.buffer))
	e.itemID, e.loud = "", 0
}

// step examines one more frame, if there is one.
func (e *ear) step(f audio.Format) bool {
	end := e.examined + f.FrameSize()
	if end > len(e.buffer) {
		return false
	}
	if f.Loud(e.buffer[e.examined:end]) {
		e.loud, e.quiet = e.loud+audio.FrameDuration, 0
	} else {
		e.loud, e.quiet = 0, e.quiet+audio.FrameDuration
	}
	e.examined = end
	return true
}

func (s *Session) hear(sound []byte) *refusal {
	e, f, turns, profile := &s.ear, s.settings.Input, s.settings.turns, &s.server.options.Profile
	if len(sound) > maxAudio {
		return refuse("invalid_value", "audio", "Invalid 'audio': expected at most 15 MiB.")
	}
	if s.server.options.Record {
		s.log.Heard = append(s.log.Heard, sound...)
	}
	if e.buffer = append(e.buffer, sound...); len(e.buffer) > maxAudio {
		e.take(f, len(e.buffer)-maxAudio)
	}
	for turns.detect && e.step(f) {
		switch {
		case e.itemID == "":
			e.take(f, max(0, e.examined-f.Size(turns.padding+e.loud)))
			if e.loud > profile.VADOnset {
				s.speechStarted()
			}
		case e.loud == 0 && e.quiet >= cmp.Or(profile.VADSilence, turns.silence):
			s.speechStopped()
		}
	}
	return nil
}

func (s *Session) speechStarted() {
	s.ear.itemID = s.newID("item")
	s.link.send("input_audio_buffer.speech_started", object{"item_id": s.ear.itemID, "audio_start_ms": s.ear.start.Milliseconds()})
	if active := s.replies.active(); active != nil && s.settings.turns.interrupt {
		active.cancel("turn_detected")
	}
}

func (s *Session) speechStopped() {
	id, sound := s.ear.itemID, s.ear.take(s.settings.Input, s.ear.examined)
	s.ear.itemID = ""
	s.link.send("input_audio_buffer.speech_stopped", object{"item_id": id, "audio_end_ms": s.ear.start.Milliseconds()})
	s.commit(Item{ID: id}, sound)
	if !s.settings.turns.reply {
		return
	}
	reply := func() { s.answer(request{}, s.createResponse(nil)) }
	if active := s.replies.active(); active != nil && active.cancelled != "" {
		s.replies.whenFree(reply)
	} else {
		reply() // refused if the client began a response while the caller spoke
	}
}

func (s *Session) commitBuffer(it Item) *refusal {
	if length := s.settings.Input.Duration(len(s.ear.buffer)); length < 100*time.Millisecond {
		return refuse("input_audio_buffer_commit_empty", "", "The buffer holds %dms of audio; 100ms are needed.", length.Milliseconds())
	}
	it.ID = s.newID("item")
	if s.ear.itemID != "" {
		it.ID, s.ear.itemID = s.ear.itemID, it.ID // the detector goes on to commit a second item
	}
	s.commit(it, s.ear.take(s.settings.Input, len(s.ear.buffer)))
	return nil
}

func (s *Session) commit(it Item, sound []byte) {
	id, u, end := it.ID, s.understand(sound, it), len(s.history.items)
	if s.server.options.Record {
		s.log.ItemAudio[id] = bytes.Clone(sound)
	}
	s.link.send("input_audio_buffer.committed", object{"item_id": id, "previous_item_id": s.history.before(end)})
	it.Kind, it.Text, it.Audio, it.spoken = User, u.text, u.length, true
	s.insertItem(end, it)
	s.transcribe(id, u)
}

func (s *Session) understand(sound []byte, it Item) utterance {
	c := s.context()
	c.Seeded, c.Continues = it.FromClient, it.Continues
	words := unlocked(s, func() string { return s.server.options.Transcribe(c, sound) })
	return utterance{text: words, length: c.Input.Duration(len(sound))}
}

func (s *Session) transcribe(itemID string, u utterance) {
	if s.settings.Transcriber == "" {
		return
	}
	const prefix = "conversation.item.input_audio_transcription."
	faults, undeployed := s.faults, lacks(s.server.options.Transcribers, s.settings.Transcriber)
	if faults.TranscriptionEmpty {
		u.text = ""
	}
	s.agenda.after(s.server.options.Profile.Transcription+faults.TranscriptionDelay, func() {
		if s.history.index(itemID) < 0 {
			return // nothing promises the text of a deleted item
		}
		if faults.TranscriptionFails || undeployed {
			failure := object{"type": "server_error", "code": "transcription_failed", "message": "Input transcription failed for item '" + itemID + "'."}
			if undeployed {
				failure["code"] = "DeploymentNotFound"
			}
			s.link.send(prefix+"failed", object{"item_id": itemID, "content_index": 0, "error": failure})
			return
		}
		if u.text != "" {
			s.link.send(prefix+"delta", object{"item_id": itemID, "content_index": 0, "delta": u.text})
		}
		s.link.send(prefix+"completed", object{"item_id": itemID, "content_index": 0, "transcript": u.text,
			"usage": object{"type": "duration", "seconds": u.length.Seconds()}})
	})
}
