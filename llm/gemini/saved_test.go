package gemini_test

import (
	"testing"

	"github.com/callengine/callengine/internal/testkit/checktest"
	"github.com/callengine/callengine/llm/gemini"
)

func TestWhatCheckSavesReplays(t *testing.T) {
	gemini.ReplayAll(t, checktest.Saved(t, checktest.Team(checktest.Gemini)))
}
