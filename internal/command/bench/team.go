package bench

import (
	"fmt"
	"strings"
)

// Team is the team file of a run, for an engine that reaches the model at
// HOST:PORT.
func Team(o Options, model string) string {
	var file strings.Builder
	fmt.Fprintf(&file, `# The team of callengine bench. Its model is the benchmark's scripted one.
models:
  %s: {provider: openai, model: gpt-realtime-2.1, url: %q, api_key_env: CALLENGINE_BENCH_NO_KEY}
limits: {handoff_pause: %s, max_handoffs: 100000}
turns: {detector: %s, check_after: never} # a turn that is not answered must fail
agents:
`, o.modelName(), modelURL(model), o.Pause, o.detector())
	for i, a := range cast {
		fmt.Fprintf(&file, "  - name: %s\n    voice: %s\n    instructions: %s\n", a.name, a.voice, a.instructions)
		if i == 0 {
			file.WriteString("    greeting: Hello.\n")
		}
		fmt.Fprintf(&file, "    handoffs:\n      - name: %s\n        description: the other agent\n        context: %s\n", cast[1-i].name, o.Policy)
		if o.Handoff == Message {
			fmt.Fprintf(&file, "        message: %s\n", farewellText)
		}
	}
	return file.String()
}

func modelURL(address string) string { return "ws://" + address + "/v1/realtime" }

// modelName holds every option that the team depends on, so that a
// server's team can be checked against the run.
func (o Options) modelName() string {
	name := fmt.Sprintf("bench-%s-%s-%dms", o.detector(), o.Policy, o.Pause.Milliseconds())
	if o.Handoff == Message {
		name += "-message"
	}
	return name
}
