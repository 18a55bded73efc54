package cascade_test

import (
	"testing"

	"github.com/callengine/callengine/internal/testkit/checktest"
	"github.com/callengine/callengine/llm/cascade"
)

func TestWhatCheckSavesReplays(t *testing.T) {
	cascade.ReplayAll(t, checktest.Saved(t, checktest.Team(checktest.Cascade)))
}
