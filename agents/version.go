package agents

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

// DefaultName is that of a team whose file has no `name`.
const DefaultName = "default"

const maxTeamName = 64 // bytes

// readName reads what tells a team from the others on a node.
func (l *loader) readName(top *section) {
	name := top.get("name")
	l.team.Name = name.word(DefaultName)
	if len(l.team.Name) > maxTeamName || strings.ContainsFunc(l.team.Name, unicode.IsControl) {
		name.fail(codeValue, "a team's name must be one line of at most %d bytes, not %s", maxTeamName, quote(l.team.Name))
	}
	l.team.Weight = top.get("weight").integer(100, 0, 1_000_000)
}

// Named reports whether that is the team's name, whatever its letter case or surrounding spaces.
func (t *Team) Named(name string) bool { return fold(t.Name) == fold(name) }

// version hashes text as it is read, so that a checkout with other line ends gives the same.
func (l *loader) version(file []byte) string {
	sum := sha256.New()
	add := func(part []byte) { _, _ = fmt.Fprintf(sum, "%d:%s", len(part), part) }
	add([]byte(strings.ReplaceAll(yamlfile.DecodeText(file), "\r\n", "\n")))
	for _, a := range l.team.Agents {
		add([]byte(a.Knowledge))
	}
	for _, name := range slices.Sorted(maps.Keys(l.files.sounds)) {
		add(l.files.sounds[name])
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:6])
}
