package agents

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/yamlfile"
)

// maxSchemaValues bounds the time to compile a schema, which grows with the
// square of its size.
const maxSchemaValues = 5000

var toolNameSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (l *loader) readTool(item setting, a *Agent) *Tool {
	s := item.section("a tool")
	defer s.close()
	name := s.require("name", "what the model calls")
	t := &Tool{Name: name.word(""), Line: item.Line}
	if toolNameSyntax.MatchString(t.Name) {
		l.index.offer(a, t.Name, "the tool "+quote(t.Name), name.node)
	} else if t.Name != "" {
		name.fail(codeToolName, "a model cannot call a tool named %s; use only A-Z, a-z, 0-9, _ and -", quote(t.Name))
	}
	t.Description = l.readText(s.get("description"), site{agent: a})
	l.readParameters(t, s.get("parameters"))
	t.Message = l.readText(s.get("message"), site{agent: a, tool: t})
	t.MessageAudio = l.files.sound(s.get("message_audio"))
	t.WaitAudio = l.files.waitAudio(s.get("wait_audio"))
	inside := site{agent: a, tool: t, inOperation: true}
	t.Operations = l.readOperations(s.get("operations"), inside)
	t.Reply = l.readValue(s.get("reply"), inside)
	return t
}

func (l *loader) readParameters(t *Tool, s setting) {
	t.Parameters = map[string]any{"type": "object", "properties": map[string]any{}}
	if !s.is(yamlfile.Map, "a JSON Schema such as {type: object, properties: {id: {type: string}}}") {
		return
	}
	for _, e := range s.entries() {
		if e.value.given() {
			t.Parameters[e.key.Text] = schemaMember(e.key.Text, e.value.Data())
		}
		if key := e.key.Text; !slices.Contains(objectKeywords, key) && !strings.HasPrefix(key, "$") && !strings.HasPrefix(key, "x-") {
			wayOut := "arguments belong under `properties`"
			if guess := l.nearest(key, objectKeywords); len(guess) > len("if") { // not for `id`
				wayOut = "did you mean " + quote(guess) + "?"
			}
			e.key.fail(codeUnknownKey, "%s is not a key of an object's JSON Schema; %s", quote(key), wayOut)
		}
	}
	if t.Parameters["type"] != "object" {
		l.fail(s.Member("type"), codeValue, "a tool's arguments are always an object; write `type: object`, and put each under `properties`")
		return
	}
	if s.Size() > maxSchemaValues {
		s.fail(codeLimit, "`parameters` holds more than %d values; split the tool, or shorten its enums", maxSchemaValues)
		return
	}
	var err error
	t.schema, err = remember(&l.compiled.schemas, template.Format(t.Parameters), func(string) (*jsonschema.Schema, error) {
		return compileSchema(t.Parameters)
	})
	if err != nil {
		reportSchema(s, err)
	}
}

// schemaMember leaves out the null keywords of a schema at any depth, but not
// a null that is data.
func schemaMember(keyword string, value any) any {
	switch keyword {
	case "const", "default", "enum", "examples":
		return value
	case "properties", "patternProperties", "definitions", "$defs", "dependentSchemas":
		if schemas, ok := value.(map[string]any); ok {
			for name, schema := range schemas {
				if schema == nil { // `id:` alone names an argument of any type
					schema = map[string]any{}
				}
				schemas[name] = schemaMember("", schema)
			}
		}
		return value
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			schemaMember("", item)
		}
	case map[string]any:
		for key, member := range value {
			if member == nil && key != "const" && key != "default" {
				delete(value, key)
			} else {
				value[key] = schemaMember(key, member)
			}
		}
	}
	return value
}

// objectKeywords are those that can bear on an object, apart from the $ ones.
var objectKeywords = []string{
	"type", "properties", "required", "additionalProperties", "patternProperties", "propertyNames",
	"unevaluatedProperties", "minProperties", "maxProperties", "dependentRequired", "dependentSchemas",
	"dependencies", "definitions", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const",
	"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly",
}

func compileSchema(schema map[string]any) (*jsonschema.Schema, error) {
	const address = "tool:///parameters"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // so that $ref reads no file or URL
	if err := compiler.AddResource(address, schema); err != nil {
		return nil, err
	}
	return compiler.Compile(address)
}

func reportSchema(s setting, err error) {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			seen := map[*node]bool{} // each branch of an anyOf complains of the same place
			for _, leaf := range leaves(failure) {
				if at := descend(s.node, leaf.InstanceLocation); !seen[at] && at.Kind != yamlfile.Broken {
					seen[at] = true
					s.report.fail(at, codeValue, "`parameters` is not a valid JSON Schema at %s: %s",
						quote(strings.Join(leaf.InstanceLocation, ".")), violation(leaf.ErrorKind))
				}
			}
			return
		}
	}
	s.fail(codeValue, "`parameters` is not a valid JSON Schema (%.300v); a $ref must point within it", err)
}

// descend follows keys and indexes as far as they go.
func descend(n *node, path []string) *node {
	for _, step := range path {
		if next := n.Member(step); next != nil {
			n = next
		} else if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.Items) {
			n = n.Items[i]
		}
	}
	return n
}
