package cascade

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/internal/model/compat"
	"github.com/callengine/callengine/llm"
)

const (
	manner = "All that you write is read aloud on a phone call, so write plain sentences, with no lists or markup."

	// What stands where a chat template wants a message and the call has none.
	callStarts   = "The call has started."
	yourTurn     = "It is your turn to speak to the caller."
	noWords      = "The caller made a sound, but no words could be made out."
	stillRunning = "There is no result yet. Do not call the tool again."
	notCalled    = "You wrote a tool call or code as text, so nothing was run and the caller did not hear it. Call the tool itself, or answer in plain words."
	afterResults = "One moment."
)

// chatLog is a list of messages in the form that the strictest chat templates
// take: one system message, then the user and the assistant in turn, with each
// tool call followed by its result and each result by the assistant.
type chatLog []compat.Message

// messages is the prompt for the next reply. The cue comes last, where a small
// model heeds it and it leaves the server's cache of the rest valid.
func (c *conversation) messages(instructions, cue string) chatLog {
	entries := c.entries()
	system := []string{instructions, manner}
	for ; len(entries) > 0 && entries[0].role == llm.Note; entries = entries[1:] {
		system = append(system, entries[0].text)
	}
	log := chatLog{{Role: openai.ChatMessageRoleSystem, Content: strings.TrimSpace(strings.Join(system, "\n\n"))}}
	for _, e := range entries {
		switch text := e.words(); {
		case e.role == llm.Agent:
			log.assistant(text, e)
		case e.role == llm.Note:
			log.note(text)
		case text != "":
			log.user(text)
		case e.heard != nil:
			log.note(noWords)
		}
	}
	if role := log.last().Role; cue != "" || role == openai.ChatMessageRoleSystem || role == openai.ChatMessageRoleAssistant {
		log.note(cmp.Or(cue, yourTurn))
	}
	return log
}

func (l chatLog) last() *compat.Message { return &l[len(l)-1] }

// say joins text to the last message if that has the same role.
func (l *chatLog) say(role, text string) {
	if last := l.last(); last.Role == role {
		last.Content = strings.TrimSpace(last.Content + "\n\n" + text)
	} else {
		*l = append(*l, compat.Message{Role: role, Content: text})
	}
}

func (l *chatLog) note(text string) { l.user("[A note, not from the caller] " + text) }

func (l *chatLog) user(text string) {
	if l.last().Role == openai.ChatMessageRoleTool {
		l.say(openai.ChatMessageRoleAssistant, afterResults)
	}
	l.say(openai.ChatMessageRoleUser, text)
}

func (l *chatLog) assistant(text string, reply *entry) {
	if reply.wroteCall {
		defer l.note(notCalled)
	}
	if text == "" && len(reply.calls) == 0 {
		return
	}
	if l.last().Role == openai.ChatMessageRoleSystem {
		l.note(callStarts)
	}
	withTools := len(reply.calls) > 0 || l.last().Role == openai.ChatMessageRoleTool
	if l.say(openai.ChatMessageRoleAssistant, text); withTools { // other reasoning would only fill the context
		l.last().Thought = reply.thought
	}
	asker := len(*l) - 1
	for _, call := range reply.calls {
		arguments := call.arguments
		if !strings.HasPrefix(strings.TrimSpace(arguments), "{") || !json.Valid([]byte(arguments)) {
			arguments = "{}" // servers parse them to fill the template
		}
		(*l)[asker].ToolCalls = append((*l)[asker].ToolCalls, compat.ToolCall{ExtraContent: call.signature, ToolCall: openai.ToolCall{
			ID: call.id, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.name, Arguments: arguments},
		}})
		result := stillRunning
		if call.overtaken = call.result == nil; !call.overtaken {
			result = cmp.Or(*call.result, "{}") // an empty content would be left out
		}
		*l = append(*l, compat.Message{Role: openai.ChatMessageRoleTool, ToolCallID: call.id, Content: result})
	}
}
