package event

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// namesIn gives what a pattern's group matches in some files, from a heading on.
func namesIn(t *testing.T, glob, heading, pattern string) (names []string) {
	t.Helper()
	files, _ := filepath.Glob("../" + glob)
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		_, text, _ := strings.Cut(string(data), heading)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// written lists the types that the engine names, or whose payloads it makes.
func written(t *testing.T) []string {
	const literal = `\bevent\.(\w+)\{`
	made := slices.Concat(namesIn(t, "call/*.go", "", literal), namesIn(t, "call/internal/*/*.go", "", literal),
		namesIn(t, "handoff/*.go", "", literal), namesIn(t, "internal/engine/*/*.go", "", literal))
	names := namesIn(t, "call/*.go", "", `\.emit\("([\w.]+)"`)
	for name, payload := range payloadTypes {
		if slices.Contains(made, payload.Name()) {
			names = append(names, name)
		}
	}
	return names
}

func TestTypesMatchTheDocsAndTheEngine(t *testing.T) {
	for where, names := range map[string][]string{
		"the docs": slices.Concat(
			namesIn(t, "docs/events.md", "", `(?m)^## (\w+\.\w+)$`),
			namesIn(t, "docs/events.md", "## The others", "(?m)^\\| `([\\w.]+)` \\|"),
			namesIn(t, "docs/fields.md", "## The trace", "(?m)^\\|[^|`]*\\| `(\\w+)` \\|"),
		),
		"the engine":   written(t),
		"the payloads": namesIn(t, "event/*.go", "", `EventType\(\) string +\{ return "([\w.]+)"`),
	} {
		for _, name := range names {
			if !slices.Contains(Types(), name) {
				t.Errorf("%s is in %s, and not in Types", name, where)
			}
		}
		for _, name := range Types() {
			if !slices.Contains(names, name) {
				t.Errorf("%s is in Types, and not in %s", name, where)
			}
		}
	}
}
