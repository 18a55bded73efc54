package call_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// Every test runs twice: with the turns found by the engine, and by the model's server.
func TestMain(m *testing.M) {
	for _, calltest.Detector = range []agents.Detector{agents.DetectLoudness, agents.DetectProvider} {
		if status := m.Run(); status != 0 {
			fmt.Println("with the detector", calltest.Detector)
			os.Exit(status)
		}
	}
}
