// Package providers puts the real Gemini and cascade clients behind a
// [calltest.Rig], before scripted servers that follow the rig's script.
package providers

import (
	"fmt"
	"strings"
	"sync/atomic"

	chat "github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/cascade"
	"github.com/callengine/callengine/llm/gemini"
)

// AsNamed is a [calltest.Config.Model] that gives each model the provider that the team names.
func AsNamed(r *calltest.Rig, m *agents.Model, standard llm.Model) llm.Model {
	switch m.Provider {
	case "gemini":
		return model{rig: r, traits: gemini.New(gemini.Config{}).Traits(), serve: (*session).serveGemini}
	case "cascade":
		return model{rig: r, traits: cascade.New(cascade.Config{}).Traits(), serve: (*session).serveCascade}
	}
	return standard
}

// On runs every model of a call on one provider, whatever the team names.
func On(provider string, config calltest.Config) calltest.Config {
	config.Model = func(r *calltest.Rig, _ *agents.Model, standard llm.Model) llm.Model {
		return AsNamed(r, &agents.Model{Provider: provider}, standard)
	}
	return config
}

// model gives each session a server of its own, so that one can be dropped alone.
type model struct {
	rig    *calltest.Rig
	traits llm.Traits
	serve  func(s *session, host string) llm.Model
}

var hosts atomic.Int64

func (m model) Traits() llm.Traits { return m.traits }

func (m model) Open(emit func(llm.Event)) llm.Session {
	s := &session{rig: m.rig}
	s.Follower = m.serve(s, fmt.Sprint("model-", hosts.Add(1))).Open(emit).(llm.Follower)
	return s
}

// session notes what a chat request does not show: the voice, by which the rig
// knows an agent, and that a reply was taken back.
type session struct {
	llm.Follower
	rig  *calltest.Rig
	drop func()

	voice atomic.Pointer[string]
	undo  atomic.Pointer[func()] // of the reply last asked for
}

func (s *session) Prepare(setup llm.Setup) {
	if s.voice.Swap(&setup.Voice) == nil {
		s.rig.Adopt(scripted.Config{Voice: setup.Voice, Instructions: setup.Instructions}, s.drop)
	}
	s.Follower.Prepare(setup)
}

func (s *session) Respond(prompt llm.Prompt) {
	s.undo.Store(nil)
	s.Follower.Respond(prompt)
}

func (s *session) Retract() {
	if undo := s.undo.Swap(nil); undo != nil && *undo != nil {
		(*undo)()
	}
	s.Follower.Retract()
}

func (s *session) serveGemini(host string) llm.Model {
	r := s.rig
	server := geminitest.New(geminitest.Options{Script: r.Script, Transcribe: r.Transcribe, Profile: r.Profile()})
	r.T.Cleanup(func() {
		server.Close()
		for _, violation := range server.Violations() {
			r.T.Errorf("Gemini's protocol was broken: %s", violation)
		}
	})
	r.Network.Serve(host, server)
	s.drop = server.Drop
	return gemini.New(gemini.Config{URL: "ws://" + host, HTTPClient: r.Network.Client()})
}

func (s *session) serveCascade(host string) llm.Model {
	r := s.rig
	server := scriptedchat.New(scriptedchat.Options{
		Chat: func(request chat.ChatCompletionRequest) scriptedchat.Reply {
			reply := r.Script(chatContext(request, *s.voice.Load()))
			s.undo.Store(&reply.Undo)
			return chatReply(reply, request.ToolChoice != "none")
		},
		Transcribe: func(sound []byte, _ string) string {
			return r.Transcribe(scripted.Context{Config: scripted.Config{Input: scriptedchat.Format}}, sound)
		},
	})
	r.Network.Serve(host, server)
	s.drop = server.Drop
	config := cascade.Config{HTTPClient: r.Network.Client()}
	config.STT.URL, config.STT.Model = "http://"+host+"/v1", "m"
	config.LLM, config.TTS = config.STT, config.STT
	return cascade.New(config)
}

func chatContext(request chat.ChatCompletionRequest, voice string) (c scripted.Context) {
	c.Voice = voice
	for _, tool := range request.Tools {
		c.Tools = append(c.Tools, scripted.Tool{Name: tool.Function.Name})
	}
	for i, m := range request.Messages {
		switch {
		case i == 0 && m.Role == chat.ChatMessageRoleSystem:
			c.Instructions = m.Content
		case m.Role == chat.ChatMessageRoleTool:
			c.Items = append(c.Items, scripted.Item{Kind: scripted.ToolResult, Text: m.Content})
		case m.Content != "":
			c.Items = append(c.Items, scripted.Item{Kind: scripted.Kind(m.Role), Text: m.Content})
		}
		for _, call := range m.ToolCalls {
			c.Items = append(c.Items, scripted.Item{Kind: scripted.ToolCall, Name: call.Function.Name, Text: call.Function.Arguments})
		}
	}
	return c
}

func chatReply(from scripted.Reply, mayCall bool) scriptedchat.Reply {
	reply := scriptedchat.Reply{Fail: from.Outcome == scripted.Failed || from.Outcome == scripted.Drop}
	if from.Outcome == scripted.Incomplete {
		reply.FinishReason = string(chat.FinishReasonLength)
	}
	for _, part := range from.Parts {
		if part.Tool == "" {
			reply.Text, reply.Length = strings.TrimSpace(reply.Text+" "+part.Text), reply.Length+part.Length
		} else if mayCall {
			reply.Calls = append(reply.Calls, chat.FunctionCall{Name: part.Tool, Arguments: part.Arguments})
		}
	}
	return reply
}
