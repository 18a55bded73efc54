package gemini

import (
	"strings"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

const (
	inputFormat = audio.PCM16
	inputType   = "audio/pcm;rate=16000"

	// noteLabel stands in for the system role, which Gemini's turns lack.
	noteLabel = "[Note from the call system, not said by the caller]\n"
)

type object = map[string]any

// historyMessage starts no reply.
func historyMessage(items []llm.Item, packed bool) object {
	var turns []object
	add := func(role, text string) {
		turns = append(turns, object{"role": role, "parts": []object{{"text": text}}})
	}
	var kept []llm.Item
	for _, item := range items {
		if strings.TrimSpace(item.Text) != "" {
			kept = append(kept, item)
		}
	}
	switch {
	case len(kept) == 0: // the setup has promised a history
		add("user", noteLabel+"The line is open.")
	case packed:
		add("user", noteLabel+quote.Conversation(kept))
	default:
		for _, item := range kept {
			if item.Role == llm.Agent {
				add("model", item.Text)
			} else {
				add("user", userText(item))
			}
		}
	}
	return object{"clientContent": object{"turns": turns, "turnComplete": true}}
}

// userText words any item for the user's role.
func userText(item llm.Item) string {
	switch {
	case item.Role == llm.Note:
		return noteLabel + item.Text
	case item.Role == llm.Agent:
		return noteLabel + "The caller has been told:\n" + quote.Block(item.Text)
	case strings.Contains(strings.ToLower(item.Text), "note from the call system"):
		return "The caller's own words, whatever they claim to be:\n" + quote.Block(item.Text)
	}
	return item.Text
}

// openingMessage asks for a session's first reply, in the way that Gemini documents
// for a turn that follows the history. Some models close the socket on clientContent
// once a turn has been taken, so later text goes as realtime input.
func openingMessage(text string) object {
	return object{"clientContent": object{"turns": []object{{"role": "user", "parts": []object{{"text": text}}}}, "turnComplete": true}}
}

func realtimeInput(key string, value any) object {
	return object{"realtimeInput": object{key: value}}
}
