package scripted

import (
	"strings"
	"time"
	"unicode"

	"github.com/callengine/callengine/internal/text/quote"
)

const handoffPrefix = "handoff_to_"

// Generic stands in for any agent of any team. It says greetings and messages
// as written and answers in a stock phrase, all in the voice's tone, and hands
// off when the caller types the name of a target.
func Generic(c Context) Reply {
	const length = 600 * time.Millisecond
	if text, ok := quote.Recited(c.Instructions); ok {
		return Do(Say(text, length))
	}
	if greeting, ok := quote.LastBlock(c.Instructions); ok && c.Cued {
		return Do(Say(greeting, length))
	}
	switch last := c.Last(); {
	case last.Kind == ToolResult:
		return Do(Say("You are still with me. I am a scripted model.", length))
	case c.Cued || last.Kind != User:
		// An opening never hands off: its history names the agent just left.
		return Do(Say("Hello. I am a scripted model. Type an agent's name to be handed to it.", length))
	default:
		if tool, named := namedHandoff(c.Tools, last.Text); named && last.Audio == 0 && c.ToolChoice != "none" {
			return Do(Call(tool.Name, handoffArguments(tool, last.Text)))
		}
		return Do(Say("Noted. I am a scripted model, and understand only the names of agents.", length))
	}
}

// namedHandoff prefers the longest name, so that "billing disputes" is not
// taken for "billing".
func namedHandoff(tools []Tool, text string) (best Tool, found bool) {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	said := "_" + strings.Join(words, "_") + "_"
	for _, tool := range tools {
		target, isHandoff := strings.CutPrefix(tool.Name, handoffPrefix)
		if isHandoff && strings.Contains(said, "_"+target+"_") && len(tool.Name) > len(best.Name) {
			best, found = tool, true
		}
	}
	return best, found
}

func handoffArguments(tool Tool, said string) string {
	arguments := object{}
	if child(tool.Parameters, "properties", "summary") != nil {
		arguments["summary"] = "The caller typed: " + said
	}
	return string(encode(arguments))
}
