package teamtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Bounds on a file once its aliases are written out.
const (
	maxValues = 500_000
	maxDepth  = 64
)

// reader reads YAML nodes, and collects all that is wrong with them.
type reader struct {
	file     string
	problems []error
}

func (r *reader) fail(at *yaml.Node, format string, args ...any) {
	r.problems = append(r.problems, fmt.Errorf("%s:%d:%d: %s", r.file, at.Line, at.Column, fmt.Sprintf(format, args...)))
}

var errTooLarge = errors.New("with its aliases written out the file is too large or too deep")

// resolve replaces each alias by what it names, and counts the values down from room.
func resolve(n *yaml.Node, room *int, depth int) error {
	if *room--; *room < 0 || depth > maxDepth {
		return errTooLarge
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if err := resolve(n.Content[i], room, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Tag == "!!null" }

type member struct{ key, value *yaml.Node }

// members are those of a mapping, in order.
func (r *reader) members(n *yaml.Node, what string) []member {
	if n.Kind != yaml.MappingNode {
		r.fail(n, "%s must be a mapping of keys to values", what)
		return nil
	}
	var members []member
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key := pair[0]; {
		case key.Kind != yaml.ScalarNode || key.Tag == "!!merge":
			r.fail(key, "a key must be text, and << is not read; put text that starts with { in quotes")
		case seen[key.Value] > 0:
			r.fail(key, "%q is already set on line %d; start a new step with -", key.Value, seen[key.Value])
		default:
			seen[key.Value] = key.Line
			members = append(members, member{key, pair[1]})
		}
	}
	return members
}

// section is a mapping with only the known keys. A null counts as left out.
func (r *reader) section(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	found := map[string]*yaml.Node{}
	for _, m := range r.members(n, what) {
		if !slices.Contains(known, m.key.Value) {
			r.fail(m.key, "%q is not a key of %s, which takes: %s", m.key.Value, what, strings.Join(known, ", "))
		} else if !isNull(m.value) {
			found[m.key.Value] = m.value
		}
	}
	return found
}

// items takes one thing for a list of one.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

// text is a scalar as it was typed, or empty for nil.
func (r *reader) text(n *yaml.Node) string {
	if n == nil {
		return ""
	}
	if n.Kind != yaml.ScalarNode {
		r.fail(n, `this must be text; put it in quotes if it holds ": "`)
	} else if isNull(n) || strings.TrimSpace(n.Value) == "" {
		r.fail(n, "this text is blank")
	}
	return n.Value
}

func (r *reader) flag(n *yaml.Node) bool {
	var value bool
	if n.Decode(&value) != nil {
		r.fail(n, "this must be true or false")
	}
	return value
}

func (r *reader) number(n *yaml.Node, least, most int) int {
	var value int
	if n.Decode(&value) != nil || value < least || value > most {
		r.fail(n, "this must be a whole number from %d to %d", least, most)
	}
	return value
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,2})?$`)

// value reads JSON as a team file does: 007 and +15550100 stay text.
func (r *reader) value(n *yaml.Node) any {
	switch {
	case n.Kind == yaml.MappingNode:
		return r.object(n, "")
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = r.value(item)
		}
		return list
	case isNull(n):
		return nil
	case n.Tag == "!!bool":
		return r.flag(n)
	case n.Style == 0 && jsonNumber.MatchString(n.Value):
		return json.Number(n.Value)
	}
	return n.Value
}

func (r *reader) object(n *yaml.Node, what string) map[string]any {
	if n == nil {
		return nil
	}
	object := map[string]any{}
	for _, m := range r.members(n, what) {
		object[m.key.Value] = r.value(m.value)
	}
	return object
}

// named reads `name`, `{name: value, …}` or a list of those. A value may be nil.
func (r *reader) named(n *yaml.Node, what string) []member {
	var all []member
	for _, item := range items(n) {
		if item.Kind == yaml.ScalarNode {
			r.text(item)
			all = append(all, member{key: item})
			continue
		}
		for _, m := range r.members(item, what) {
			if isNull(m.value) {
				m.value = nil
			}
			all = append(all, m)
		}
	}
	if n != nil && len(all) == 0 {
		r.fail(n, "%s names nothing", what)
	}
	return all
}
