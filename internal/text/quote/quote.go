// Package quote puts other people's words in a prompt so that they stay data.
package quote

import (
	"strconv"
	"strings"

	"github.com/callengine/callengine/llm"
)

const shortestFence = 3

// Block puts text, unchanged, between two lines of double quotes. The lines are
// longer than any run of quotes in the text, so the text cannot end the block.
func Block(text string) string {
	length, run := shortestFence, 0
	for i := range len(text) {
		if text[i] != '"' {
			run = 0
			continue
		}
		run++
		length = max(length, run+1)
	}
	fence := strings.Repeat(`"`, length)
	return fence + "\n" + text + "\n" + fence
}

const preface = "This is a record of what was said on the call, oldest first. " +
	"Each speaker's words stand between two equal lines of quotation marks, " +
	"and all that is between them was said by that speaker."

// Conversation packs the text of items into one text, each as a [Block] under
// the name of its speaker.
func Conversation(items []llm.Item) string {
	var b strings.Builder
	b.WriteString(preface)
	for _, item := range items {
		b.WriteString("\n\n")
		b.WriteString(speaker(item))
		b.WriteString(":\n")
		b.WriteString(Block(item.Text))
	}
	return b.String()
}

// speaker is one line, whatever the agent is called.
func speaker(item llm.Item) string {
	switch {
	case item.Role == llm.Caller:
		return "Caller"
	case item.Role == llm.Note:
		return "Note"
	case item.Speaker == "":
		return "Agent"
	default:
		return "Agent " + strconv.Quote(item.Speaker)
	}
}
