package gemini

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// References may form a cycle, or multiply, so they are followed only so far.
const (
	maxRefDepth = 4
	maxRefs     = 256
)

var (
	// keptKeywords mean the same in both kinds of schema.
	keptKeywords = []string{
		"description", "title", "default", "nullable", "pattern",
		"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
	}
	// toldKeywords have no place in Live's, so the description tells of them.
	toldKeywords = []string{"enum", "format", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"}
)

// liveSchema turns a JSON Schema into the subset of OpenAPI that a declaration's
// `parameters` takes. Live ignores `parametersJsonSchema`, and closes the socket
// on a keyword that it does not know. The engine checks arguments against the original.
func liveSchema(parameters map[string]any) (object, error) {
	data, err := json.Marshal(parameters)
	if err != nil {
		return nil, err
	}
	var root object
	if err := json.Unmarshal(data, &root); err != nil { // so that lists and mappings each have one type
		return nil, err
	}
	return (&schemaWalk{root: root}).convert(root, 0), nil
}

type schemaWalk struct {
	root object
	refs int
}

// convert counts in depth the references that led here.
func (w *schemaWalk) convert(value any, depth int) object {
	schema, depth := w.flatten(value, depth)
	live := object{}
	for _, keyword := range keptKeywords {
		if schema[keyword] != nil {
			live[keyword] = schema[keyword]
		}
	}
	if only, ok := schema["const"]; ok {
		schema["enum"] = []any{only}
	}
	if values := slices.DeleteFunc(listOf(schema["enum"]), isNull); len(values) > 0 && !slices.ContainsFunc(values, isNotText) {
		live["enum"], schema["enum"] = values, nil
	}
	for _, keyword := range toldKeywords {
		if schema[keyword] != nil {
			told, _ := json.Marshal(schema[keyword]) // it came as JSON
			description, _ := live["description"].(string)
			live["description"] = strings.TrimSpace(fmt.Sprintf("%s (%s: %s)", description, keyword, told))
		}
	}
	choices := w.choices(schema, live, depth)
	if len(choices) == 1 {
		maps.Copy(choices[0], live)
		return choices[0]
	}
	live["anyOf"] = choices
	return live
}

// choices has a schema for each kind of value that is allowed, but for null, which marks live.
func (w *schemaWalk) choices(schema, live object, depth int) (choices []object) {
	types := listOf(schema["type"])
	if types == nil && schema["properties"] != nil {
		types = []any{"object"}
	}
	if types == nil {
		for _, other := range slices.Concat(listOf(schema["anyOf"]), listOf(schema["oneOf"])) {
			choices = append(choices, w.convert(other, depth))
		}
	}
	for _, kind := range types {
		choices = append(choices, w.ofType(strings.ToUpper(fmt.Sprint(kind)), schema, depth))
	}
	kept := slices.DeleteFunc(slices.Clone(choices), func(choice object) bool { return choice["type"] == "NULL" })
	if len(kept) > 0 && len(kept) < len(choices) {
		choices, live["nullable"] = kept, true
	}
	if len(choices) > 0 {
		return choices
	}
	if values := listOf(schema["enum"]); len(values) > 0 { // Live wants a type, so it is guessed
		switch values[0].(type) {
		case float64:
			return []object{{"type": "NUMBER"}}
		case bool:
			return []object{{"type": "BOOLEAN"}}
		}
	}
	return []object{{"type": "STRING"}}
}

func (w *schemaWalk) ofType(kind string, schema object, depth int) object {
	live := object{"type": kind}
	switch kind {
	case "ARRAY":
		live["items"] = w.convert(schema["items"], depth)
	case "OBJECT":
		given, _ := schema["properties"].(object)
		properties := object{}
		for _, name := range slices.Sorted(maps.Keys(given)) { // so that the same setup gives the same message
			properties[name] = w.convert(given[name], depth)
		}
		live["properties"] = properties
		unknown := func(name any) bool { return properties[fmt.Sprint(name)] == nil }
		if required := slices.DeleteFunc(listOf(schema["required"]), unknown); len(required) > 0 {
			live["required"] = required
		}
	}
	return live
}

// flatten returns a copy of a schema, joined with those that its $ref and allOf name.
func (w *schemaWalk) flatten(value any, depth int) (flat object, reached int) {
	schema, _ := value.(object)
	parts := listOf(schema["allOf"])
	if ref, ok := schema["$ref"].(string); ok {
		target := w.find(ref)
		if w.refs++; depth >= maxRefDepth || w.refs > maxRefs {
			target = object{"type": target["type"]}
		}
		parts, depth = append(parts, target), depth+1
	}
	flat, reached = object{}, depth
	for _, part := range parts {
		more, deeper := w.flatten(part, depth)
		join(flat, more)
		reached = max(reached, deeper)
	}
	join(flat, schema)
	return flat, reached
}

func join(schema, more object) {
	properties, _ := schema["properties"].(object)
	required := listOf(schema["required"])
	maps.Copy(schema, more)
	if others, ok := more["properties"].(object); ok && properties != nil {
		properties = maps.Clone(properties)
		maps.Copy(properties, others)
		schema["properties"] = properties
	}
	for _, name := range listOf(more["required"]) {
		if text, ok := name.(string); ok && !slices.Contains(required, any(text)) {
			required = append(required, text)
		}
	}
	schema["required"] = required
}

func (w *schemaWalk) find(ref string) object {
	found := w.root
	for _, key := range strings.Split(ref, "/")[1:] {
		found, _ = found[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)].(object)
	}
	return found
}

// listOf copies a list, and makes one of a single value.
func listOf(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return slices.Clone(list)
	}
	return []any{value}
}

func isNull(value any) bool { return value == nil }

func isNotText(value any) bool {
	_, isText := value.(string)
	return !isText
}
