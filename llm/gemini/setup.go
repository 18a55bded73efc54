package gemini

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/llm"
)

// thinksAside reports whether a model reasons in the background, between the
// parts of a reply. It wants a level of thinking, and takes no blocking tools.
func (m *Model) thinksAside() bool { return strings.Contains(m.endpoint.model, "extended-thinking") }

// setupMessage holds all of a setup but its history. It asks for no resumption
// handle: the engine's record renews a session, so there is none to inherit.
func (m *Model) setupMessage(s llm.Setup) ([]byte, error) {
	generation := object{"responseModalities": []string{"AUDIO"}}
	if s.Voice != "" {
		generation["speechConfig"] = object{"voiceConfig": object{"prebuiltVoiceConfig": object{"voiceName": s.Voice}}}
	}
	setup := object{
		"model":                    m.endpoint.model,
		"generationConfig":         generation,
		"inputAudioTranscription":  object{},
		"outputAudioTranscription": object{},
		"realtimeInputConfig":      object{"automaticActivityDetection": object{"disabled": true}},
		"historyConfig":            object{"initialHistoryInClientContent": true},
		"contextWindowCompression": object{"slidingWindow": object{}},
	}
	if s.Instructions != "" {
		setup["systemInstruction"] = object{"parts": []object{{"text": s.Instructions}}}
	}
	behavior := "BLOCKING" // otherwise newer models talk on without waiting for the result
	if m.thinksAside() {
		if behavior = "NON_BLOCKING"; !hasThinkingBudget(*m.options) { // it refuses to have both
			generation["thinkingConfig"] = object{"thinkingLevel": "LOW"}
		}
	}
	var functions []object
	for _, tool := range s.Tools {
		function := object{"name": tool.Name, "description": tool.Description, "behavior": behavior}
		if tool.Parameters != nil {
			var err error
			if function["parameters"], err = liveSchema(tool.Parameters); err != nil {
				return nil, err
			}
		}
		functions = append(functions, function)
	}
	if functions != nil {
		setup["tools"] = []object{{"functionDeclarations": functions}}
	}
	return json.Marshal(object{"setup": access.Merge(setup, *m.options)})
}

func hasThinkingBudget(options object) bool {
	generation, _ := options["generationConfig"].(object)
	thinking, _ := generation["thinkingConfig"].(object)
	return thinking["thinkingBudget"] != nil
}

var snakeJoint = regexp.MustCompile(`_[a-z]`)

// camelKeys respells options. Gemini takes snake_case too, but not one field in both.
func camelKeys(options object) object {
	respelt := object{}
	for key, value := range options {
		if inner, ok := value.(object); ok && key != "labels" { // whose keys are the user's own
			value = camelKeys(inner)
		}
		key = snakeJoint.ReplaceAllStringFunc(key, func(joint string) string { return strings.ToUpper(joint[1:]) })
		respelt = access.Merge(respelt, object{key: value})
	}
	return respelt
}
