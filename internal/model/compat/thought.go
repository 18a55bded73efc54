package compat

import (
	"encoding/json"
	"maps"
)

// Thought is a model's reasoning, which it needs back to go on after a tool call.
// Each server gets it under the name that it used.
type Thought struct {
	ReasoningContent string           `json:"reasoning_content,omitempty"` // DeepSeek, xAI, llama.cpp
	Reasoning        string           `json:"reasoning,omitempty"`         // vLLM, Groq, Ollama
	Details          []map[string]any `json:"reasoning_details,omitempty"` // OpenRouter
	ExtraContent     json.RawMessage  `json:"extra_content,omitempty"`     // Gemini
}

// Thinking puts a [Thought] together from the pieces of a stream.
type Thinking struct {
	content, reasoning []byte
	details            []detail
	extra              json.RawMessage
}

type detail struct {
	members map[string]any
	texts   map[string][]byte // the members that are streamed
}

// Add returns the bytes of text that it took.
func (t *Thinking) Add(more Thought) (size int) {
	t.content, t.reasoning = append(t.content, more.ReasoningContent...), append(t.reasoning, more.Reasoning...)
	if IsGiven(more.ExtraContent) {
		t.extra = more.ExtraContent
	}
	for _, piece := range more.Details {
		size += t.addDetail(piece)
	}
	return max(size, len(more.ReasoningContent)+len(more.Reasoning))
}

// IsGiven reports that a member was there, and not null.
func IsGiven(member json.RawMessage) bool { return len(member) > 0 && string(member) != "null" }

// addDetail joins the pieces of a text or a summary. An encrypted one comes whole.
func (t *Thinking) addDetail(piece map[string]any) (size int) {
	same := func(key string) bool {
		mine, _ := json.Marshal(t.details[len(t.details)-1].members[key])
		theirs, _ := json.Marshal(piece[key])
		return string(mine) == string(theirs)
	}
	if len(t.details) == 0 || piece["data"] != nil || !same("type") || !same("index") {
		t.details = append(t.details, detail{map[string]any{}, map[string][]byte{}})
	}
	last := t.details[len(t.details)-1]
	for key, value := range piece {
		switch text, isText := value.(string); {
		case isText && (key == "text" || key == "summary"):
			last.texts[key], size = append(last.texts[key], text...), size+len(text)
		case value != nil && (!isText || text != ""):
			last.members[key] = value
		}
	}
	return size
}

// Thought gives the whole. callIDs has the new ID of each tool call, by the
// server's, since a detail may name the call that it signs.
func (t *Thinking) Thought(callIDs map[string]string) Thought {
	whole := Thought{ReasoningContent: string(t.content), ExtraContent: t.extra}
	if t.details == nil {
		whole.Reasoning = string(t.reasoning) // or it would go twice
	}
	for _, d := range t.details {
		members := maps.Clone(d.members)
		for key, text := range d.texts {
			members[key] = string(text)
		}
		if id, _ := members["id"].(string); id != "" && callIDs[id] != "" {
			members["id"] = callIDs[id]
		}
		whole.Details = append(whole.Details, members)
	}
	return whole
}
