package agents

import (
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

// reservation is a part of a provider's request that the engine relies on.
type reservation struct {
	paths string // dotted, with spaces between; one that ends in a dot may gain keys, but must stay a mapping
	why   string // the reason, then the way out
}

const (
	whyModel        = "the engine takes the model from `model`; set it there"
	whyInstructions = "each agent has its own; write them in the agent's `instructions`"
	whyTools        = "handoffs are tools, and each agent has its own; use the agent's `tools`"
	whyVoice        = "each agent has its own; set the agent's `voice`"
	whyTurns        = "the engine decides who has the floor; use the team's `turns`"
	whyFormat       = "the engine converts the line's sound to the format that it asks for; remove it"
	whyModalities   = "the engine needs each reply in the form that it asks for; remove it"
	whyTranscripts  = "handoffs and the record are made of the transcripts; add keys to it, or remove it"
	whyWrapper      = "`options` is already inside it; move its keys up a level"
)

var (
	realtimeOptions = []reservation{
		{"session", whyWrapper},
		{"type", "the engine speaks only to realtime sessions; remove it"},
		{"model", whyModel},
		{"instructions", whyInstructions},
		{"tools tool_choice", whyTools},
		{"voice audio.output.voice", whyVoice},
		{"turn_detection audio.input.turn_detection", whyTurns},
		{"audio.input.format audio.output.format input_audio_format output_audio_format", whyFormat},
		{"modalities output_modalities", whyModalities},
		{"audio.input.transcription.", whyTranscripts},
		{"audio.input.transcription.model input_audio_transcription", "the engine takes the transcriber from `transcription`; set it there"},
	}
	geminiOptions = []reservation{
		{"setup", whyWrapper},
		{"model", whyModel},
		{"system_instruction", whyInstructions},
		{"tools tool_config", whyTools},
		{"generation_config.speech_config.voice_config generation_config.speech_config.multi_speaker_voice_config", whyVoice},
		{"realtime_input_config.automatic_activity_detection realtime_input_config.activity_handling explicit_vad_signal", whyTurns},
		{"response_modalities generation_config.response_modalities generation_config.candidate_count", whyModalities},
		{"input_audio_transcription. output_audio_transcription.", whyTranscripts},
		{"history_config session_resumption", "the engine gives a session its history, after a handoff or a lost connection; remove it"},
	}
	transcriptionOptions = []reservation{
		{"model", whyModel},
		{"file", "that is the caller's turn; remove it"},
		{"response_format stream", whyModalities},
	}
	chatOptions = []reservation{
		{"model", whyModel},
		{"messages", "those are the conversation; write what the model should know in an agent's `instructions`"},
		{"tools tool_choice functions function_call", whyTools},
		{"stream n modalities audio response_format", whyModalities},
	}
	speechOptions = []reservation{
		{"model", whyModel},
		{"input", "that is the agent's reply; remove it"},
		{"voice", whyVoice},
		{"response_format stream_format sample_rate", whyFormat},
	}
)

func readOptions(s setting, reserved []reservation) *map[string]any {
	if !s.is(yamlfile.Map, "a mapping in the provider's own terms, such as {temperature: 0.6}") || len(s.Pairs) == 0 {
		return nil
	}
	checkOptions(s, nil, reserved)
	return new(s.Data().(map[string]any))
}

func checkOptions(s setting, above []string, reserved []reservation) {
	for _, e := range s.entries() {
		path := append(slices.Clip(above), e.key.Text)
		name := strings.Join(path, ".")
		isMapping := e.value.given() && e.value.Kind == yamlfile.Map
		switch why := whyReserved(name, isMapping, reserved); {
		case why != "":
			e.key.fail(codeConflict, "the option %s cannot be set: %s", quote(name), why)
		case above == nil && isSecretKey(name), e.value.given() && keyPrefix.MatchString(e.value.Text):
			e.key.fail(codeSecret, "a key is never written in the team file; use `api_key_env`, `api_key_file`, or {{env.NAME}} in `headers`")
		case above == nil && strings.Contains(name, "."):
			e.key.fail(codeValue, "%s would be sent as one key; nest it, as in {reasoning: {effort: low}}", quote(name))
		case s.Flow && !e.value.given() && yamlfile.IsNumber(e.key.Text):
			e.key.fail(codeValue, "between { } a comma ends a value; write a number as 0.6 or 1000, with no comma")
		case isAmbiguous(e.value):
			e.value.fail(codeValue, "%s would be sent as text; write a number as 0.6 or 1000 and a switch as true or false, or put it in quotes if it is text", quote(e.value.Text))
		case isMapping:
			checkOptions(e.value, path, reserved)
		default:
			warnOfTemplate(e.value)
		}
	}
}

var nearlyTyped = regexp.MustCompile(`(?i)^([+-]?[\d_,]*\.?[\d_,]*\d\.?|yes|no|on|off)$`)

// isAmbiguous finds .6 and `no`: only the provider knows which type it wants.
func isAmbiguous(s setting) bool {
	return s.given() && s.Plain && nearlyTyped.MatchString(s.Text) && !yamlfile.IsNumber(s.Text)
}

// whyReserved also refuses a null or a single value above a reserved path,
// which would wipe it out. Gemini takes both snake_case and camelCase.
func whyReserved(name string, isMapping bool, reserved []reservation) string {
	plain := func(path string) string { return strings.ToLower(strings.ReplaceAll(path, "_", "")) }
	name = plain(name)
	for _, r := range reserved {
		for path := range strings.FieldsSeq(plain(r.paths)) {
			switch {
			case path == name, !isMapping && path == name+".":
				return r.why
			case !isMapping && strings.HasPrefix(path, name+"."):
				return "it would replace settings that the engine relies on; make it a mapping of the keys to add"
			}
		}
	}
	return ""
}
