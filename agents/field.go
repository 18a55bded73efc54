package agents

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/template"
)

// Field is an entry of an agent's `gather`.
type Field struct {
	Name        string
	Line        int
	Description string
	Required    bool
	Declaration
	SatisfiedBy []Source // with its default applied

	kind    string // a JSON Schema type; empty for any
	enum    []any
	pattern *regexp.Regexp
}

// Check reports whether a value has the field's type, is in its enum and
// matches its pattern. The error never quotes the value.
func (f *Field) Check(value any) error {
	if f.kind != "" && !hasType(value, f.kind) {
		return fmt.Errorf("%s must be of type %s", f.Name, f.kind)
	}
	if len(f.enum) > 0 && !slices.ContainsFunc(f.enum, func(choice any) bool { return equal(choice, value) }) {
		choices := make([]string, len(f.enum))
		for i, choice := range f.enum {
			choices[i] = template.Format(choice)
		}
		return fmt.Errorf("%s must be one of: %s", f.Name, strings.Join(choices, ", "))
	}
	if f.pattern != nil && !f.pattern.MatchString(template.Format(value)) {
		return fmt.Errorf("%s must match the pattern %s", f.Name, f.pattern)
	}
	return nil
}

// Schema describes the field to a model, as a new JSON Schema. A model is
// asked for a string where the field takes any type.
func (f *Field) Schema() map[string]any {
	schema := map[string]any{"type": "string"}
	if f.kind != "" {
		schema["type"] = f.kind
	}
	if f.kind == "array" {
		schema["items"] = map[string]any{} // providers refuse an array without it
	}
	if f.Description != "" {
		schema["description"] = f.Description
	}
	if len(f.enum) > 0 {
		schema["enum"] = slices.Clone(f.enum)
	}
	if f.pattern != nil && schema["type"] == "string" {
		schema["pattern"] = f.pattern.String()
	}
	return schema
}

func hasType(value any, kind string) bool {
	switch value.(type) {
	case string:
		return kind == "string"
	case bool:
		return kind == "boolean"
	case []any:
		return kind == "array"
	case map[string]any:
		return kind == "object"
	}
	n, ok := asNumber(value)
	return ok && (kind == "number" || kind == "integer" && n == math.Trunc(n))
}

func asNumber(value any) (float64, bool) {
	switch value := value.(type) {
	case json.Number:
		n, err := value.Float64()
		return n, err == nil
	case float64:
		return value, true
	case int:
		return float64(value), true
	case int64:
		return float64(value), true
	}
	return 0, false
}

// equal compares a scalar with any value.
func equal(scalar, value any) bool {
	if a, ok := asNumber(scalar); ok {
		b, ok := asNumber(value)
		return ok && a == b
	}
	return scalar == value
}
