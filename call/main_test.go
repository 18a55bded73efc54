package call_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// The tests run twice: with the turns found by the engine, and then, but for those
// named TestFloor…, by the model's server.
func TestMain(m *testing.M) {
	for _, calltest.Detector = range []agents.Detector{agents.DetectLoudness, agents.DetectProvider} {
		if status := m.Run(); status != 0 {
			fmt.Println("with the detector", calltest.Detector)
			os.Exit(status)
		}
		skip := flag.Lookup("test.skip").Value
		_ = skip.Set(strings.TrimSuffix("^TestFloor|"+skip.String(), "|")) // any text is taken
	}
}

// providersInThisRun leaves out of the second run those that have no server to find turns.
func providersInThisRun() []string {
	if calltest.Detector == agents.DetectProvider {
		return []string{"openai"}
	}
	return []string{"openai", "gemini", "cascade"}
}
