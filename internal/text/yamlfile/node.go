package yamlfile

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Kind is the shape of a value.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Map
	Broken // already reported: readers pass over it in silence
)

// Node is a value with its aliases and merge keys resolved. A scalar keeps its
// text, so that `no`, 007 and +15550100 stay as they were typed.
type Node struct {
	Kind         Kind
	Line, Column int // from 1
	Text         string
	Plain        bool // not quoted, so perhaps a number or a boolean
	Flow         bool // written between brackets
	Items        []*Node
	Pairs        []Pair
}

// Pair is a member of a mapping. Its key is a scalar, and unique there.
type Pair struct{ Key, Value *Node }

// Member finds the value of a key, null included, or returns nil.
func (n *Node) Member(key string) *Node {
	for _, p := range n.Pairs {
		if p.Key.Text == key {
			return p.Value
		}
	}
	return nil
}

// Size counts the node and the values within it.
func (n *Node) Size() int {
	size := 1
	for _, item := range n.Items {
		size += item.Size()
	}
	for _, p := range n.Pairs {
		size += p.Value.Size()
	}
	return size
}

// Switch reads a setting that is on or off, in any of the usual words.
func (n *Node) Switch() (on, ok bool) {
	switch strings.ToLower(strings.TrimSpace(n.Text)) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

// Integer reads a whole number, which a JSON tool may have written as 2.0.
func (n *Node) Integer(least, most int) (value int, ok bool) {
	value, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(n.Text), ".0"))
	return value, err == nil && value >= least && value <= most
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,2})?$`)

// IsNumber reports whether JSON would call a text a number.
func IsNumber(text string) bool { return jsonNumber.MatchString(text) }

// Data is the node as a JSON value, whose numbers are json.Number.
func (n *Node) Data() any {
	switch n.Kind {
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Data()
		}
		return items
	case Map:
		members := make(map[string]any, len(n.Pairs))
		for _, p := range n.Pairs {
			members[p.Key.Text] = p.Value.Data()
		}
		return members
	case Scalar:
		return n.scalar()
	}
	return nil
}

func (n *Node) scalar() any {
	if !n.Plain {
		return n.Text
	}
	switch n.Text {
	case "true", "True", "TRUE":
		return true
	case "false", "False", "FALSE":
		return false
	}
	if IsNumber(n.Text) {
		return json.Number(n.Text)
	}
	return n.Text
}
