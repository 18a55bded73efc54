package template

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Value is a JSON value with templates and expressions inside it. The zero
// Value is absent.
type Value struct{ node node }

type node interface {
	eval(*Scope, reader) (any, error)
	Source() string
	Refs() []Ref
}

// Constant is a Value that reads nothing.
func Constant(value any) Value { return Value{constant{value}} }

// FromText is a string or, if the text is one reference and nothing else, the
// value that it names, with its own type.
func FromText(t Text) Value { return Value{t} }

// List is a Value made of items.
func List(items []Value) Value { return Value{list(items)} }

// Object is a Value made of members.
func Object(members map[string]Value) Value { return Value{object(members)} }

// ParseExpr compiles a Value that is computed by an expression.
func ParseExpr(source string) (Value, error) {
	e, err := compile(source)
	if err != nil {
		return Value{}, err
	}
	return Value{e}, nil
}

// IsZero reports whether the value is absent.
func (v Value) IsZero() bool { return v.node == nil }

// Eval computes the value, which shares nothing with the template or the
// scope. A whole reference that names nothing gives nil.
func (v Value) Eval(s *Scope) (any, error) { return v.eval(s, s.read) }

func (v Value) eval(s *Scope, read reader) (any, error) {
	if v.IsZero() {
		return nil, nil
	}
	return v.node.eval(s, read)
}

// Source shows the value on one line, much as its author wrote it.
func (v Value) Source() string {
	if v.IsZero() {
		return ""
	}
	return v.node.Source()
}

// Refs lists what the value reads.
func (v Value) Refs() []Ref {
	if v.IsZero() {
		return nil
	}
	return v.node.Refs()
}

func (v Value) nestedSource() string {
	switch n := v.node.(type) {
	case Text:
		return strconv.Quote(n.source)
	case *expression:
		return "{expr: " + n.source + "}"
	}
	return v.Source()
}

func (t Text) eval(_ *Scope, read reader) (any, error) {
	if t.whole() {
		value, err := read(t.parts[0].ref)
		return clone(value), err
	}
	return t.fill(read, asText)
}

type constant struct{ value any }

func (c constant) eval(*Scope, reader) (any, error) { return clone(c.value), nil }

func (c constant) Refs() []Ref { return nil }

func (c constant) Source() string {
	if c.value == nil {
		return "null"
	}
	return Format(c.value)
}

type list []Value

func (l list) eval(s *Scope, read reader) (any, error) {
	out := make([]any, len(l))
	for i, item := range l {
		var err error
		if out[i], err = item.eval(s, read); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (l list) Refs() (refs []Ref) {
	for _, item := range l {
		refs = append(refs, item.Refs()...)
	}
	return refs
}

func (l list) Source() string {
	items := make([]string, len(l))
	for i, item := range l {
		items[i] = item.nestedSource()
	}
	return "[" + strings.Join(items, ", ") + "]"
}

type object map[string]Value

func (o object) keys() []string { return slices.Sorted(maps.Keys(o)) }

func (o object) eval(s *Scope, read reader) (any, error) {
	out := make(map[string]any, len(o))
	for _, key := range o.keys() {
		var err error
		if out[key], err = o[key].eval(s, read); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (o object) Refs() (refs []Ref) {
	for _, key := range o.keys() {
		refs = append(refs, o[key].Refs()...)
	}
	return refs
}

func (o object) Source() string {
	members := o.keys()
	for i, key := range members {
		members[i] = key + ": " + o[key].nestedSource()
	}
	return "{" + strings.Join(members, ", ") + "}"
}
