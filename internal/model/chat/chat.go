// Package chat puts single questions to a team's `summaries` model.
package chat

import (
	"context"
	"net/http"
	"regexp"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/internal/model/compat"
	"github.com/callengine/callengine/llm"
)

// thought is the reasoning that some servers leave in the text.
var thought = regexp.MustCompile(`(?s)^.*</think>|<think>.*`)

// Model is a chat model on its server.
type Model struct{ server *compat.Server }

// New reads the stage's key and headers, and connects to nothing. The client may be nil.
func New(stage *agents.Stage, getenv func(string) string, client *http.Client) (*Model, error) {
	header, err := stage.Headers.Fill(getenv)
	if err != nil {
		return nil, err
	}
	return &Model{&compat.Server{
		Name: "summaries", URL: stage.URL, Model: stage.Model, HTTPClient: client,
		Credentials: access.New(getenv(stage.APIKeyEnv), stage.APIKeyFile, header), Bearer: stage.Bearer, Options: stage.Options(),
	}}, nil
}

// Ask returns the answer, without any reasoning.
func (m *Model) Ask(ctx context.Context, instructions, question string) (string, llm.Usage, error) {
	request := compat.ChatRequest{Whole: true, Messages: []compat.Message{{Role: "system", Content: instructions}, {Role: "user", Content: question}}}
	var text strings.Builder
	usage, err := m.server.Chat(ctx, request, func(piece compat.Piece) error {
		text.WriteString(piece.Text)
		return nil
	})
	return strings.TrimSpace(thought.ReplaceAllString(text.String(), "")), usage, err
}
