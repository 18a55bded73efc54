package teamtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

type node = yamlfile.Node

// reader reads the values of a conversation file, and collects all that is wrong with them.
type reader struct {
	file     string
	problems []error // nil for one that only follows from another
}

func (r *reader) fail(at *node, format string, args ...any) {
	var problem error
	if at.Kind != yamlfile.Broken {
		problem = fmt.Errorf("%s:%d:%d: %s", r.file, at.Line, at.Column, fmt.Sprintf(format, args...))
	}
	r.problems = append(r.problems, problem)
}

func (r *reader) members(n *node, what string) []yamlfile.Pair {
	if n.Kind != yamlfile.Map {
		r.fail(n, "%s must be a mapping of keys to values", what)
	}
	return n.Pairs
}

// section is a mapping with only the known keys. A null counts as left out.
func (r *reader) section(n *node, what string, known ...string) map[string]*node {
	found := map[string]*node{}
	for _, m := range r.members(n, what) {
		if !slices.Contains(known, m.Key.Text) {
			r.fail(m.Key, "%q is not a key of %s, which takes: %s", m.Key.Text, what, strings.Join(known, ", "))
		} else if m.Value.Kind != yamlfile.Null {
			found[m.Key.Text] = m.Value
		}
	}
	return found
}

// items takes one thing for a list of one.
func items(n *node) []*node {
	switch {
	case n == nil:
		return nil
	case n.Kind == yamlfile.List:
		return n.Items
	}
	return []*node{n}
}

// text is a scalar as it was typed, or empty for nil.
func (r *reader) text(n *node) string {
	if n == nil {
		return ""
	}
	if n.Kind == yamlfile.List || n.Kind == yamlfile.Map {
		r.fail(n, `this must be text; put it in quotes if it holds ": "`)
	} else if strings.TrimSpace(n.Text) == "" {
		r.fail(n, "this text is blank")
	}
	return n.Text
}

func (r *reader) flag(n *node) bool {
	on, ok := n.Switch()
	if !ok {
		r.fail(n, "this must be true or false")
	}
	return on
}

func (r *reader) number(n *node, least, most int) int {
	value, ok := n.Integer(least, most)
	if !ok {
		r.fail(n, "this must be a whole number from %d to %d", least, most)
	}
	return value
}

func (r *reader) object(n *node, what string) map[string]any {
	if n == nil {
		return nil
	}
	r.members(n, what)
	object, _ := n.Data().(map[string]any)
	return object
}

// named reads `name`, `{name: value, …}` or a list of those. A value may be nil.
func (r *reader) named(n *node, what string) []yamlfile.Pair {
	var all []yamlfile.Pair
	for _, item := range items(n) {
		if item.Kind == yamlfile.Scalar {
			r.text(item)
			all = append(all, yamlfile.Pair{Key: item})
			continue
		}
		for _, m := range r.members(item, what) {
			if m.Value.Kind == yamlfile.Null {
				m.Value = nil
			}
			all = append(all, m)
		}
	}
	if n != nil && len(all) == 0 {
		r.fail(n, "%s names nothing", what)
	}
	return all
}
