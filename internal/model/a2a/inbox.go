package a2a

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/llm"
)

const (
	// textPatience is how long the remote agent waits for a turn's transcription.
	textPatience = 4 * time.Second
	// maxWaiting bounds the turns, and the notes, that wait to be sent. The oldest go.
	maxWaiting = 64

	// Many agents refuse a message with no text.
	nothingSaid = "(The caller is on the line, and has not said anything to you yet.)"
)

// inbox is what the remote agent has yet to be told.
type inbox struct {
	history []llm.Item // only a task's first message carries it
	turns   []llm.Item
	notes   []string
	awaited map[string]time.Time // by item ID: until when its text is waited for
	early   map[string]string    // texts that came before the end of their turn
}

// recoverTurns takes up what the caller said last, if an earlier session was
// lost before it could send it.
func (in *inbox) recoverTurns(sent []string) {
	start := len(in.history)
	for start > 0 && in.history[start-1].Role != llm.Agent {
		start--
	}
	for _, item := range in.history[start:] {
		if item.Role == llm.Caller && !slices.Contains(sent, item.Text) {
			in.turns = append(in.turns, item)
		}
	}
}

func (in *inbox) add(item llm.Item) {
	if item.Role != llm.Caller {
		in.notes = appendBounded(in.notes, item.Text)
		return
	}
	if text, came := in.early[item.ID]; came {
		item.Text = text
	} else if item.Text == "" {
		in.awaited[item.ID] = time.Now().Add(textPatience)
	}
	clear(in.early)
	in.turns = appendBounded(in.turns, item)
}

func appendBounded[T any](list []T, item T) []T {
	return append(list[max(len(list)+1-maxWaiting, 0):], item)
}

func (in *inbox) setText(id, text string) {
	text = strings.TrimSpace(text)
	if _, awaited := in.awaited[id]; !awaited {
		in.early[id] = text
	}
	delete(in.awaited, id)
	if at := slices.IndexFunc(in.turns, func(item llm.Item) bool { return item.ID == id }); at >= 0 {
		in.turns[at].Text = text
	}
}

// complete reports that no text is worth waiting for.
func (in *inbox) complete() bool {
	maps.DeleteFunc(in.awaited, func(_ string, until time.Time) bool { return !time.Now().Before(until) })
	return len(in.awaited) == 0
}

// takeWords empties the caller's turns, and returns those that have text.
func (in *inbox) takeWords() (words []string) {
	for _, item := range in.turns {
		if item.Text != "" {
			words = append(words, item.Text)
		}
	}
	in.turns = nil
	return words
}

// latestWords are the caller's last that crossed, if any did.
func (in *inbox) latestWords() []string {
	for _, item := range slices.Backward(in.history) {
		if item.Role == llm.Caller {
			return []string{item.Text}
		}
	}
	return nil
}

// opening is what the first message says beside the handoff's context.
func (in *inbox) opening(setup llm.Setup) map[string]any {
	history := []any{}
	for _, item := range in.history {
		entry := map[string]any{"role": string(item.Role), "text": item.Text}
		if item.Role == llm.Agent {
			entry["agent"] = item.Speaker
		}
		history = append(history, entry)
	}
	metadata := map[string]any{"history": history, "instructions": setup.Instructions}
	if setup.Language != "" {
		metadata["language"] = setup.Language
	}
	if save := findTool(setup.Tools, saveTool); save != nil {
		metadata["fields_wanted"] = save.Parameters["properties"]
	}
	return metadata
}
