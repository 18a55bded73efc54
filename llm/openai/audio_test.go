package openai

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/llm"
)

func TestAudioDeltaSpellings(t *testing.T) {
	for message, fast := range map[string]bool{
		`{"type":"response.output_audio.delta","event_id":"e","item_id":"i","output_index":0,"delta":"//8="}`:  true,
		` { "delta" : "//8=" , "content_index" : 10, "item_id": "i", "type": "response.output_audio.delta" } `: true,
		`{"type":"response.output_audio.delta","item_id":"i","delta":"\/\/8\u003d"}`:                           false,
		`{"type":"response.output_audio.delta","item_id":"i","delta":"//8=","extra":{"delta":"AAAA"}}`:         false,
	} {
		var event serverEvent
		want(t, "fast path for "+message, event.parseAudioDelta([]byte(message)), fast)
		event.parse([]byte(message))
		want(t, message, event.Type+event.ItemID+string(event.audio), audioDelta+"i\xff\xff")
	}
}

func FuzzAudioDeltaAgreesWithJSON(f *testing.F) {
	f.Add([]byte(sounded))
	f.Add([]byte(`{"delta":"AA==","n":12,"delta":"AQ==", "type":"response.output_audio.delta"}`))
	f.Fuzz(func(t *testing.T, message []byte) {
		var event serverEvent
		var fields map[string]any
		if !event.parseAudioDelta(message) || !utf8.Valid(message) || json.Unmarshal(message, &fields) != nil {
			return
		}
		text := func(key string) string { value, _ := fields[key].(string); return value }
		sound, err := base64.StdEncoding.DecodeString(text("delta"))
		if err != nil || !bytes.Equal(event.audio, sound) ||
			event.Type != text("type") || event.ItemID != text("item_id") || event.ResponseID != text("response_id") {
			t.Errorf("read %+v from %v (%v)", event, fields, err)
		}
	})
}

// listener returns a function that takes one frame from Listen to the bytes
// that are ready for the socket.
func listener(format audio.Format) func() {
	s := newSession(&Model{dialect: &dialect{}}, func(llm.Event) {})
	s.Prepare(llm.Setup{Format: format})
	frame := tone.Frame(format, callerTone)
	return func() {
		s.Listen(frame)
		s.talk.out.flushTo(func([]byte) {})
	}
}

func TestListenDoesNotAllocate(t *testing.T) {
	for _, format := range []audio.Format{audio.PCMU, audio.PCM24, audio.PCM16} {
		listen := listener(format)
		// The average is rounded down, which hides what other goroutines allocate meanwhile.
		want(t, format.String()+": allocations for a message", testing.AllocsPerRun(500, func() { listen(); listen() }), 0)
	}
}

// BenchmarkListen measures one frame, without the socket.
func BenchmarkListen(b *testing.B) {
	for _, format := range []audio.Format{audio.PCMU, audio.PCM24, audio.PCM16} {
		b.Run(format.String(), func(b *testing.B) {
			listen := listener(format)
			b.ReportAllocs()
			for b.Loop() {
				listen()
			}
		})
	}
}

// BenchmarkAudioDelta measures 100 ms of PCM from the message to the event,
// without the socket. A null member sends the message through encoding/json.
func BenchmarkAudioDelta(b *testing.B) {
	sound := base64.StdEncoding.EncodeToString(tone.Make(audio.PCM24, callerTone, 100*time.Millisecond))
	plain := `{"type":"response.output_audio.delta","event_id":"e1","response_id":"r1","item_id":"i1","output_index":0,"content_index":0,"delta":"` + sound + `"}`
	for name, text := range map[string]string{"fast": plain, "json": strings.Replace(plain, `"e1"`, "null", 1)} {
		b.Run(name, func(b *testing.B) {
			c := requested()
			c.hear(created)
			c.drain()
			var event serverEvent
			message := []byte(text)
			b.ReportAllocs()
			b.SetBytes(int64(len(message)))
			for b.Loop() {
				event.parse(message)
				c.handle(&event)
				c.events.flushTo(func(...llm.Event) {})
			}
		})
	}
}
