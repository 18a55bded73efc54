package compat

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/llm"
)

const chatRoute = "/chat/completions"

// ChatRequest is what is asked of the chat route. It has types of its own where
// go-openai's have no place for what a server wants back, or misread what it sends.
type ChatRequest struct {
	Messages []Message
	Tools    []llm.Tool
	Whole    bool // not as a stream
}

// Message is one of a request's.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	Thought
}

// ToolCall is a call in a [Message].
type ToolCall struct {
	openai.ToolCall
	ExtraContent json.RawMessage `json:"extra_content,omitempty"` // Gemini's thought signature
}

// Piece is more of a reply.
type Piece struct {
	Text         string
	Calls        []CallPiece
	Thought      Thought
	FinishReason string
}

// CallPiece is more of a tool call.
type CallPiece struct {
	Index    int
	ID       string
	Function struct {
		Name      string
		Arguments arguments
	}
	ExtraContent json.RawMessage `json:"extra_content"`
}

// arguments come as an object from some servers.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(a)) != nil {
		*a = arguments(data)
	}
	return nil
}

// content is a string or, from Mistral, a list of parts, of which some are thoughts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		if part.Type == "text" {
			*c += content(part.Text)
		}
	}
	return err
}

type delta struct {
	Content, Refusal content
	ToolCalls        []CallPiece `json:"tool_calls"`
	Thought
}

// chunk is a piece of a stream, or a whole completion.
type chunk struct {
	Choices []struct {
		Delta, Message *delta
		FinishReason   string `json:"finish_reason"`
		Error          any    // OpenRouter's
	}
	Usage *openai.Usage
	Groq  struct {
		Usage *openai.Usage
		Error string
	} `json:"x_groq"`
	Error  any
	Object string
}

// Chat asks for one completion, and gives take its pieces until that returns an error.
func (s *Server) Chat(ctx context.Context, request ChatRequest, take func(Piece) error) (usage llm.Usage, err error) {
	body, err := json.Marshal(s.chatBody(request))
	if err != nil {
		return usage, s.Fail(BadConfig, "a tool's parameters are not JSON: %v", err)
	}
	route, _ := http.NewRequestWithContext(ctx, http.MethodPost, chatRoute, bytes.NewReader(body)) // the constants are sound
	route.Header.Set("Content-Type", "application/json")
	if route.Header.Set("Accept", "text/event-stream"); request.Whole {
		route.Header.Set("Accept", "application/json")
	}
	response, err := s.Do(route)
	if err != nil {
		return usage, s.Explain(err)
	}
	defer func() { _ = response.Body.Close() }()
	chunks := 0
	err = eachChunk(response.Body, func(data []byte, isError bool) error {
		chunks++
		return s.readChunk(data, isError, &usage, take)
	})
	if err != nil {
		return usage, s.Explain(err)
	}
	if chunks == 0 {
		return usage, s.Fail(BadMoment, "the server sent no completion, but %q", response.Header.Get("Content-Type"))
	}
	return usage, nil
}

func (s *Server) chatBody(request ChatRequest) map[string]any {
	body := map[string]any{"model": s.Model, "messages": request.Messages}
	if !request.Whole {
		body["stream"] = true
		// Mistral reports usage unasked, and refuses fields that it does not know.
		if base, err := s.base(); err == nil && !strings.HasSuffix(base.Hostname(), ".mistral.ai") {
			body["stream_options"] = openai.StreamOptions{IncludeUsage: true}
		}
		if s.Model == openai.GPT6Sol || s.Model == openai.GPT6Luna {
			body["reasoning_effort"] = openai.ReasoningEffortNone // or this route takes no tools
		}
	}
	var tools []openai.Tool
	for _, tool := range request.Tools {
		function := &openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters}
		if tool.Parameters == nil {
			function.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		tools = append(tools, openai.Tool{Type: openai.ToolTypeFunction, Function: function})
	}
	if tools != nil {
		body["tools"] = tools
	}
	return body
}

// eachChunk goes by lines, since some servers leave out the blank one after an
// event. A body that is plain JSON is one chunk.
func eachChunk(body io.Reader, take func(data []byte, isError bool) error) error {
	reader := bufio.NewReader(body)
	start, _ := reader.Peek(1) // an error comes again below
	for ; len(start) > 0 && start[0] <= ' '; start, _ = reader.Peek(1) {
		_, _ = reader.Discard(1)
	}
	if string(start) == "{" {
		data, err := io.ReadAll(reader)
		if err != nil {
			return err
		}
		return take(data, false)
	}
	for isError := false; ; {
		line, err := reader.ReadBytes('\n')
		if err != nil && err != io.EOF {
			return err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimSpace(value); {
		case string(field) == "event":
			isError = string(value) == "error"
		case string(field) != "data" || len(value) == 0:
		case string(value) == "[DONE]":
			return nil
		default:
			err = cmp.Or(take(value, isError), err)
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *Server) readChunk(data []byte, isError bool, usage *llm.Usage, take func(Piece) error) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil && !isError {
		return s.Fail(BadSession, "the server sent a chunk that does not parse: %v", err)
	}
	if u := cmp.Or(c.Usage, c.Groq.Usage); u != nil {
		*usage = llm.Usage{InputTokens: u.PromptTokens, OutputTokens: u.CompletionTokens}
		if u.PromptTokensDetails != nil {
			usage.CachedTokens = u.PromptTokensDetails.CachedTokens
		}
	}
	switch {
	case isError || c.Error != nil || c.Object == "error":
		return s.refusal(0, nil, data, true)
	case c.Groq.Error != "":
		return s.refusal(0, nil, []byte(c.Groq.Error), true)
	case len(c.Choices) == 0:
		return nil
	}
	choice := c.Choices[0]
	if choice.Error != nil || choice.FinishReason == "error" {
		data, _ = json.Marshal(map[string]any{"error": cmp.Or[any](choice.Error, "the reply ended in an error")}) // it came as JSON
		return s.refusal(0, nil, data, true)
	}
	d := cmp.Or(choice.Delta, choice.Message, &delta{})
	return take(Piece{Text: string(d.Content + d.Refusal), Calls: d.ToolCalls, Thought: d.Thought, FinishReason: choice.FinishReason})
}
