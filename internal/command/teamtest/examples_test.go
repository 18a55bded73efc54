package teamtest_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/teamtest"
)

func eachExample(t *testing.T, check func(*testing.T, *teamtest.Test)) {
	files, _ := filepath.Glob("../../../examples/*/*.test.yaml")
	if len(files) == 0 {
		t.Fatal("there are no examples")
	}
	for _, file := range files {
		tests, err := teamtest.Load(file, "")
		if err != nil {
			t.Fatal(err)
		}
		for _, test := range tests {
			t.Run(filepath.Base(filepath.Dir(file))+"/"+test.Name, func(t *testing.T) { check(t, test) })
		}
	}
}

func mustPass(t *testing.T, test *teamtest.Test, context string) []call.Event {
	t.Helper()
	result := test.Run()
	if len(result.Failures) > 0 {
		t.Fatalf("%s\n%s", strings.Join(result.Lines(), "\n"), context)
	}
	return result.Events
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "case.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// traceOf is the types of the events that values and handoffs leave.
func traceOf(events []call.Event) []string {
	var types []string
	for _, event := range events {
		if event.Type != "message" {
			types = append(types, event.Type)
		}
	}
	slices.Sort(types)
	return types
}

// Each example passes, and so does the file that is written from its events.
func TestExamplesAndTheirReplays(t *testing.T) {
	eachExample(t, func(t *testing.T, test *teamtest.Test) {
		events := mustPass(t, test, "")
		file, warnings, err := teamtest.FromCall(events)
		if err != nil {
			t.Fatal(err)
		}
		// What was hidden must be filled in by hand before such a file can pass.
		if strings.Contains(test.File, "privacy") || strings.Contains(file, "[masked]") || strings.Contains(file, "(private)") {
			if len(warnings) == 0 || strings.Contains(file, "4111") {
				t.Errorf("the warnings are %q, for\n%s", warnings, file)
			}
			return
		}
		replays, err := teamtest.Load(write(t, file), filepath.Join(filepath.Dir(test.File), "team.yaml"))
		if err != nil {
			t.Fatalf("%v\n%s", err, file)
		}
		if got, want := traceOf(mustPass(t, replays[0], file)), traceOf(events); len(warnings) == 0 && !slices.Equal(got, want) {
			t.Errorf("the replay wrote %v, and the call %v\n%s", got, want, file)
		}
	})
}
