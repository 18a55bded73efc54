package geminitest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
)

type object = map[string]any

// clientMessage lists every field that is taken.
type clientMessage struct {
	Setup         *setup
	ClientContent *struct {
		Turns        []content
		TurnComplete bool
	}
	RealtimeInput *realtimeInput
	ToolResponse  *struct{ FunctionResponses []functionResponse }
}

type content struct {
	Role  string
	Parts []struct{ Text string }
}

func (c content) text() (text string) {
	for _, part := range c.Parts {
		text += part.Text
	}
	return text
}

type realtimeInput struct {
	Text                       *string
	ActivityStart, ActivityEnd *struct{}
	Audio                      *struct {
		MimeType string
		Data     []byte
	}
}

type functionResponse struct {
	ID, Name string
	Response object
}

type setup struct {
	Model            string
	GenerationConfig struct {
		ResponseModalities []string
		Temperature        float64
		ThinkingConfig     *struct {
			ThinkingLevel  string
			ThinkingBudget *int
		}
		SpeechConfig struct {
			VoiceConfig struct{ PrebuiltVoiceConfig struct{ VoiceName string } }
		}
	}
	SystemInstruction content
	Tools             []struct {
		FunctionDeclarations []struct {
			Name, Description, Behavior string
			Parameters                  *schema
			ParametersJSONSchema        object // taken, and then ignored
		}
	}
	InputAudioTranscription, OutputAudioTranscription *struct{}
	RealtimeInputConfig                               struct{ AutomaticActivityDetection struct{ Disabled bool } }
	HistoryConfig                                     struct{ InitialHistoryInClientContent bool }
	ContextWindowCompression                          struct{ SlidingWindow struct{} }
	SessionResumption                                 struct{} // so that any handle is refused
}

func parse(data []byte) (m clientMessage, err error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(data, &keys); err != nil || len(keys) != 1 {
		return m, errors.New("a message is an object with one key")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return m, decoder.Decode(&m)
}

func thinksAside(model string) bool { return strings.Contains(model, "extended-thinking") }
func isVertex(model string) bool    { return strings.Contains(model, "publishers/") }

var toolName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]{0,127}$`)

func (s *setup) config() (scripted.Config, error) {
	config := scripted.Config{
		Model: s.Model, Voice: s.GenerationConfig.SpeechConfig.VoiceConfig.PrebuiltVoiceConfig.VoiceName,
		Instructions: s.SystemInstruction.text(), ToolChoice: "auto", Input: audio.PCM16, Output: audio.PCM24,
	}
	behavior, thinking := "BLOCKING", s.GenerationConfig.ThinkingConfig
	if thinksAside(s.Model) {
		behavior = "NON_BLOCKING"
	}
	switch {
	case !strings.HasPrefix(s.Model, "models/") && !isVertex(s.Model):
		return config, errors.New("a model's name starts with models/, or holds publishers/")
	case thinksAside(s.Model) && (thinking == nil || (thinking.ThinkingLevel == "") == (thinking.ThinkingBudget == nil)):
		return config, errors.New("this model wants a thinking level or a budget, and not both")
	case !slices.Equal(s.GenerationConfig.ResponseModalities, []string{"AUDIO"}):
		return config, errors.New("replies are audio only")
	case !s.RealtimeInputConfig.AutomaticActivityDetection.Disabled:
		return config, errors.New("this server detects no activity")
	case s.InputAudioTranscription == nil || s.OutputAudioTranscription == nil:
		return config, errors.New("this server always transcribes")
	}
	for _, tool := range s.Tools {
		if len(tool.FunctionDeclarations) == 0 {
			return config, errors.New("a tool is empty")
		}
		for _, f := range tool.FunctionDeclarations {
			if !toolName.MatchString(f.Name) || config.HasTool(f.Name) || f.Behavior != behavior {
				return config, fmt.Errorf("the function %.40q is misnamed, repeated or not %s", f.Name, behavior)
			}
			parameters, err := f.Parameters.asJSONSchema()
			if err != nil {
				return config, fmt.Errorf("the parameters of %.40q: %w", f.Name, err)
			}
			config.Tools = append(config.Tools, scripted.Tool{Name: f.Name, Description: f.Description, Parameters: parameters})
		}
	}
	return config, nil
}
