package yamlfile

import (
	"fmt"

	"go.yaml.in/yaml/v4"
)

// Bounds on a file once its aliases are written out.
const (
	maxNodes        = 500_000
	maxExpandedText = 16 << 20
	maxDepth        = 64
)

// expander builds nodes, within the bounds.
type expander struct {
	report      func(*Node, Fault, string)
	nodes, text int
	stopped     bool
}

func (e *expander) fail(at *Node, fault Fault, format string, args ...any) {
	e.report(at, fault, fmt.Sprintf(format, args...))
}

func (e *expander) node(y *yaml.Node, depth int) *Node {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	n := &Node{Line: y.Line, Column: y.Column}
	if !e.admit(n, len(y.Value), depth) || !e.knownTag(n, y) {
		n.Kind = Broken
		return n
	}
	n.Flow = y.Style&yaml.FlowStyle != 0
	switch y.Kind {
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			n.Items = append(n.Items, e.node(item, depth+1))
		}
	case yaml.MappingNode:
		e.mapping(n, y, depth)
	default:
		if y.Tag != "!!null" {
			n.Kind, n.Text = Scalar, y.Value
			n.Plain = y.Style == 0 || y.Style == yaml.TaggedStyle && y.Tag != "!!str"
		}
	}
	return n
}

func (e *expander) admit(at *Node, size, depth int) bool {
	e.nodes++
	e.text += size
	switch {
	case e.stopped:
	case depth > maxDepth:
		e.fail(at, TooLarge, "values are nested more than %d deep; look for an alias inside its own anchor", maxDepth)
	case e.nodes > maxNodes || e.text > maxExpandedText:
		e.fail(at, TooLarge, "with its aliases written out the file has more than %d values or 16 MiB of text; repeat less", maxNodes)
	default:
		return true
	}
	e.stopped = true
	return false
}

// knownTag catches `when: !result.ok`, which YAML reads as a tag on nothing.
func (e *expander) knownTag(at *Node, y *yaml.Node) bool {
	switch y.Tag {
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!merge", "!!timestamp", "":
		return true
	}
	e.fail(at, Syntax, "YAML reads %.80q as a tag; put a value that starts with ! in quotes", y.Tag)
	return false
}

func (e *expander) mapping(n *Node, y *yaml.Node, depth int) {
	if n.Flow && len(y.Content) > 0 && y.Content[0].Kind == yaml.MappingNode {
		e.fail(n, Syntax, `YAML reads a value that starts with {{ as a mapping; put the template in quotes: "{{…}}"`)
		n.Kind = Broken
		return
	}
	n.Kind = Map
	seen := map[string]*Node{}
	var merged []*Node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, value := e.node(y.Content[i], depth+1), e.node(y.Content[i+1], depth+1)
		if key.Kind == Null && y.Content[i].Value != "" { // a key named null
			key.Kind, key.Text = Scalar, y.Content[i].Value
		}
		switch {
		case key.Kind == Broken:
		case key.Kind != Scalar:
			e.fail(key, Syntax, "a key must be text; put it in quotes")
		case key.Text == "<<" && key.Plain && value.Kind == List:
			merged = append(merged, value.Items...)
		case key.Text == "<<" && key.Plain:
			merged = append(merged, value)
		case seen[key.Text] != nil:
			e.fail(key, RepeatedKey, "%.80q is already set on line %d; remove one, or start a new list item with -", key.Text, seen[key.Text].Line)
		default:
			seen[key.Text] = key
			n.Pairs = append(n.Pairs, Pair{key, value})
		}
	}
	for _, source := range merged {
		if source.Kind != Map && source.Kind != Broken {
			e.fail(source, Syntax, "<< merges only mappings; point it at the anchor of one")
		}
		for _, p := range source.Pairs {
			if seen[p.Key.Text] == nil {
				seen[p.Key.Text] = p.Key
				n.Pairs = append(n.Pairs, p)
			}
		}
	}
}
