package scripted

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/callengine/callengine/internal/sim/tone"
)

// transcriptLead is how far the words of speech run ahead of its sound.
const transcriptLead = 500 * time.Millisecond

// response performs one [Reply]. Each step puts the next on the session's
// agenda, so a cancel can come between any two.
type response struct {
	session  *Session
	id       string
	settings settings
	context  Context
	metadata any
	reply    Reply
	failure  object // under a rate limit
	logged   int    // its place in the record

	clock     time.Time // when the step under way was due, so that lateness does not add up
	parts     []Part    // still to come
	outputs   []*output
	message   *output // the newest
	speech    speech  // what is left of the part being spoken
	cancelled string  // the reason
}

type speech struct {
	sound []byte
	words []string
}

func (r *response) start() {
	r.parts = slices.DeleteFunc(slices.Clone(r.reply.Parts), func(p Part) bool { return p.Tool != "" && r.context.ToolChoice == "none" })
	event := object{"response": r.wire("in_progress")}
	if r.reply.Padding > 0 {
		event["obfuscation"] = strings.Repeat("x", r.reply.Padding)
	}
	r.session.link.send("response.created", event)
	r.then(r.profile().FirstAudio+r.reply.Delay, r.nextPart)
}

func (r *response) profile() *Profile { return &r.session.server.options.Profile }

func (r *response) then(d time.Duration, step func()) {
	r.clock = r.clock.Add(d)
	r.session.agenda.at(r.clock, func() {
		if r.cancelled == "" {
			step()
		}
	})
}

func (r *response) nextPart() {
	if len(r.parts) == 0 {
		r.then(r.reply.DoneDelay, r.conclude)
		return
	}
	part := r.parts[0]
	r.parts = r.parts[1:]
	r.then(part.Delay, func() {
		if part.Tool != "" {
			r.call(part)
		} else {
			r.speak(part)
		}
	})
}

// endPart closes a part's item, unless more will be added or it is to be left unfinished.
func (r *response) endPart(o *output) {
	next := slices.IndexFunc(r.parts, func(p Part) bool { return p.Tool == "" })
	continued := o.Kind == Assistant && next >= 0 && r.parts[next].Continues
	unfinished := len(r.parts) == 0 && slices.Contains([]Outcome{Incomplete, Stall, Drop}, r.reply.Outcome)
	if !continued && !unfinished {
		o.close(true)
	}
	r.nextPart()
}

func (r *response) call(part Part) {
	o := r.open(Item{Kind: ToolCall, Name: part.Tool, CallID: r.session.newID("call")})
	takes := r.profile().Arguments
	if strings.Contains(part.Arguments, `"summary"`) {
		takes = cmp.Or(r.profile().Summary, takes)
	}
	takes = cmp.Or(part.Length, takes)
	half := len(part.Arguments) / 2
	for half > 0 && !utf8.RuneStart(part.Arguments[half]) {
		half--
	}
	r.then(takes/2, func() {
		o.addText(part.Arguments[:half])
		r.then(takes-takes/2, func() {
			o.addText(part.Arguments[half:])
			r.endPart(o)
		})
	})
}

func (r *response) speak(part Part) {
	spoken := !r.settings.textOnly && r.reply.Outcome != TextOnly
	if !part.Continues || r.message == nil {
		r.message = r.open(Item{Kind: Assistant, Commentary: part.Commentary, spoken: spoken})
	}
	r.speech = speech{words: strings.SplitAfter(part.Text, " ")}
	switch {
	case !spoken:
	case part.Audio != nil:
		r.speech.sound = unlocked(r.session, func() []byte { return part.Audio(r.settings.Output) })
	default:
		length := cmp.Or(part.Length, max(200*time.Millisecond, time.Duration(utf8.RuneCountInString(part.Text))*60*time.Millisecond))
		r.speech.sound = tone.Make(r.settings.Output, cmp.Or(part.Tone, tone.ForVoice(r.settings.Voice)), length)
	}
	r.stream()
}

func (r *response) stream() {
	sent := r.sendChunk()
	if len(r.speech.sound) == 0 {
		r.endPart(r.message)
		return
	}
	var pause time.Duration
	if speed := r.profile().AudioSpeed; speed > 0 {
		pause = time.Duration(float64(sent) / speed)
	}
	r.then(pause, r.stream)
}

// sendChunk sends the next of the speech, and returns how long that plays.
func (r *response) sendChunk() time.Duration {
	f, left := r.settings.Output, &r.speech
	size := min(len(left.sound), f.Size(max(time.Millisecond, cmp.Or(r.reply.Chunk, 100*time.Millisecond))))
	// The words are spread over all but the last transcriptLead of the sound.
	words := len(left.words)
	if spread := len(left.sound) - f.Size(transcriptLead); spread > size {
		words = (words*size + spread - 1) / spread
	}
	r.message.addText(strings.Join(left.words[:words], ""))
	r.message.addSound(left.sound[:size])
	left.sound, left.words = left.sound[size:], left.words[words:]
	return f.Duration(size)
}

func (r *response) conclude() {
	switch r.reply.Outcome {
	case Stall:
	case Drop:
		r.session.link.drop()
	case Failed:
		if r.failure == nil {
			r.failure = object{"type": "server_error", "code": "scripted_failure"}
		}
		r.finish("failed", object{"type": "failed", "error": r.failure})
	case ContextFull:
		r.finish("failed", object{"type": "failed", "error": object{
			"type": "invalid_request_error", "code": "context_length_exceeded", "message": "Your input exceeds the context window of this model.",
		}})
	case Incomplete:
		r.finish("incomplete", object{"type": "incomplete", "reason": cmp.Or(r.reply.Reason, "max_output_tokens")})
	default:
		r.finish("completed", nil)
	}
}

func (r *response) cancel(reason string) {
	if r.cancelled != "" || r.reply.IgnoreCancel {
		return
	}
	r.cancelled = reason
	for late := r.profile().LateAudio; late > 0 && len(r.speech.sound) > 0; {
		late -= r.sendChunk()
	}
	finish := func() { r.finish("cancelled", object{"type": "cancelled", "reason": reason}) }
	if wait := r.profile().Cancel; wait > 0 {
		r.session.agenda.after(wait, finish)
	} else {
		finish()
	}
}

func (r *response) finish(status string, details any) {
	s := r.session
	var made []Item
	shown := []object{}
	for _, o := range r.outputs {
		o.close(false)
		made, shown = append(made, o.Item), append(shown, o.wire(o.status()))
	}
	usage := countUsage(r.context, made, s.replies.cached)
	s.replies.cached = usage.InputTokens
	done := r.wire(status)
	done["status_details"], done["output"], done["usage"] = details, shown, usageWire(usage)
	s.link.send("response.done", object{"response": done})
	s.link.send("rate_limits.updated", object{"rate_limits": []object{
		{"name": "tokens", "limit": tokenLimit, "remaining": max(0, tokenLimit-usage.InputTokens-usage.OutputTokens), "reset_seconds": 60},
	}})
	if s.server.options.Record {
		entry := &s.log.Replies[r.logged]
		entry.Status, entry.Ended, entry.Output, entry.Usage = status, time.Now(), made, usage
	}
	s.replies.remove(r)
}

func (r *response) wire(status string) object {
	return object{
		"object": "realtime.response", "id": r.id, "status": status, "status_details": nil, "output": []object{}, "usage": nil,
		"metadata": r.metadata, "output_modalities": r.settings.wire["output_modalities"], "max_output_tokens": r.settings.wire["max_output_tokens"],
		"audio": object{"output": object{"format": child(r.settings.wire, "audio", "output", "format"), "voice": r.settings.Voice}},
	}
}
