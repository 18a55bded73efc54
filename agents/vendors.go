package agents

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/template"
)

// vendor is what a maker of models had published by December 2026. Its lists
// change, so they give warnings and never errors.
type vendor struct {
	name       string
	domains    []string
	prefix     string // of its models' names
	voices     []string
	mostTokens int // of instructions and tools; 0 if none is documented
}

var (
	openAI = &vendor{
		name: "OpenAI", domains: []string{".openai.com", ".azure.com"}, prefix: "gpt-", mostTokens: 16_384,
		voices: strings.Fields("marin cedar alloy ash ballad coral echo sage shimmer verse"),
	}
	google = &vendor{
		name: "Gemini", domains: []string{".googleapis.com"}, prefix: "gemini-", mostTokens: 131_072,
		voices: strings.Fields(`Puck Kore Achernar Achird Algenib Algieba Alnilam Aoede Autonoe Callirrhoe Charon Despina
			Enceladus Erinome Fenrir Gacrux Iapetus Laomedeia Leda Orus Pulcherrima Rasalgethi Sadachbia Sadaltager Schedar
			Sulafat Umbriel Vindemiatrix Zephyr Zubenelgenubi`),
	}
	xAI = &vendor{name: "xAI", domains: []string{".x.ai"}, prefix: "grok-", voices: strings.Fields("eve ara leo rex sal")}

	vendors = map[string]*vendor{"openai": openAI, "gemini": google, "xai": xAI}
)

// serves reports whether an address is the vendor's own. Empty stands for that.
func (v *vendor) serves(address string) bool {
	u, err := url.Parse(address)
	return address == "" || err == nil && slices.ContainsFunc(v.domains, func(domain string) bool {
		return strings.HasSuffix(strings.ToLower(u.Hostname()), domain)
	})
}

func (v *vendor) hasVoice(name string) bool {
	return slices.ContainsFunc(v.voices, func(voice string) bool { return strings.EqualFold(voice, name) })
}

type shutdown struct{ models, date, successor string }

// shutdowns are OpenAI's. A model's dated snapshots go with it.
var shutdowns = []shutdown{
	{"gpt-4o-realtime-preview gpt-4o-mini-realtime-preview", "past", "gpt-realtime-2.1"},
	{"gpt-realtime", "2027-01-20", "gpt-realtime-2.1"},
	{"gpt-realtime-mini", "2027-01-20", "gpt-realtime-2.1-mini"},
	{"gpt-realtime-2", "2027-06-01", "gpt-realtime-2.1"},
	{"whisper-1 gpt-4o-transcribe gpt-4o-mini-transcribe", "2027-02-26", "gpt-transcribe"},
	{"tts-1 tts-1-hd gpt-4o-mini-tts", "2027-01-06", "another server, or the name of a realtime entry of `models` as `tts`"},
}

var snapshotDate = regexp.MustCompile(`-\d{4}(-\d\d-\d\d)?$`)

// hosting is what is known of the server behind an entry of `models`.
type hosting struct {
	vendor *vendor // of a realtime model; nil for a server of the user's own
	doomed []doomedModel
}

type doomedModel struct {
	at *node
	shutdown
}

// hostingOf takes a proxy for the vendor's if the file asks it for one of the
// vendor's models. Not so a stage, since local servers answer to whisper-1 and tts-1.
func hostingOf(m *Model, entry *node) hosting {
	var h hosting
	written := func(path ...string) *node { return descend(entry, path) }
	if v := vendors[m.Provider]; v != nil && (v.serves(m.URL) || strings.HasPrefix(written("model").Text, v.prefix)) {
		h.vendor = v
	}
	if h.vendor == openAI {
		h.note(written("model"))
		h.note(written("transcription"))
	}
	if c := m.Cascade; c != nil {
		if openAI.serves(c.STT.URL) {
			h.note(written("stt", "model"))
		}
		if c.Voice == nil && openAI.serves(c.TTS.URL) {
			h.note(written("tts", "model"))
		}
	}
	return h
}

func (h *hosting) note(model *node) {
	name := snapshotDate.ReplaceAllString(strings.TrimSpace(model.Text), "")
	for _, s := range shutdowns {
		if slices.Contains(strings.Fields(s.models), name) {
			h.doomed = append(h.doomed, doomedModel{model, s})
		}
	}
}

// speaker is the vendor whose voices a model has, or nil.
func (l *loader) speaker(m *Model) *vendor {
	switch c := m.Cascade; {
	case c == nil:
		return l.hosting[m].vendor
	case c.Voice != nil:
		return l.hosting[c.Voice].vendor
	case openAI.serves(c.TTS.URL):
		return openAI
	}
	return nil
}

// readVoice takes any name, since vendors add voices and servers have their own.
func (l *loader) readVoice(s setting, m *Model) string {
	voice := readUntemplated(s, "")
	if (m.Provider == "openai" || m.Provider == "scripted") && openAI.hasVoice(voice) {
		return fold(voice)
	}
	own := l.speaker(m)
	if own == nil && m.Provider == "scripted" {
		own = openAI // which it stands in for
	}
	if voice == "" || own == nil || own.hasVoice(voice) {
		return voice
	}
	for _, other := range vendors {
		if other.hasVoice(voice) {
			if m.Provider != "scripted" {
				s.warn(codeForeignVoice, "%s is a voice of %s's, and the model %s speaks with %s's; use one such as %s, or give each model its own, as in {main: marin, spare: Puck}",
					quote(voice), other.name, quote(m.Name), own.name, own.voices[0])
			}
			return voice
		}
	}
	if guess := l.nearest(voice, own.voices); guess != "" && own != xAI { // which has many more than are listed
		s.warn(codeMisspelt, "%s is not a known %s voice; did you mean %s?", quote(voice), own.name, quote(guess))
	}
	return voice
}

// warnAboutModels looks at each model that may answer for an agent.
func (l *loader) warnAboutModels(a *Agent) {
	tokens, tooLong := promptTokens(a), false
	for m := a.Model; m != nil; m = m.Fallback {
		doomed := l.hosting[m].doomed
		if m.Cascade != nil {
			doomed = slices.Concat(doomed, l.hosting[m.Cascade.Voice].doomed)
		}
		for _, d := range doomed {
			l.warn(d.at, codeShutdown, "OpenAI's shutdown date for %s is %s; use %s", quote(d.at.Text), d.date, d.successor)
		}
		if v := l.hosting[m].vendor; v != nil && v.mostTokens > 0 && tokens > v.mostTokens && !tooLong {
			tooLong = true
			l.warn(l.index.of(a).at, codeTooLong, "the instructions, knowledge and tools of %s come to about %d tokens, and %s documents a limit of %d; shorten them, split the agent, or have a tool look the knowledge up",
				quote(a.Name), tokens, v.name, v.mostTokens)
		}
	}
}

// promptTokens is an estimate, from the text as it is before a call fills it.
func promptTokens(a *Agent) int {
	const bytesPerToken = 4
	size := len(a.Instructions.Source()) + len(a.Knowledge)
	for _, t := range a.Tools {
		size += len(t.Name) + len(t.Description.Source()) + len(template.Format(t.Parameters))
	}
	for _, e := range a.Handoffs {
		size += len(e.Tool) + len(e.Description.Source())
	}
	return size / bytesPerToken
}
