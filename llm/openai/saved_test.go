package openai_test

import (
	"testing"

	"github.com/callengine/callengine/internal/testkit/checktest"
	"github.com/callengine/callengine/llm/openai"
)

func TestWhatCheckSavesReplays(t *testing.T) {
	openai.ReplayAll(t, checktest.Saved(t, checktest.Team(checktest.OpenAI)))
}
