package agents

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/callengine/callengine/internal/text/yamlhint"
)

var (
	wholeFile = &node{}
	firstLine = &node{line: 1, column: 1}
)

// readDocument parses a team file. It returns nil if there is nothing to go on with.
func readDocument(data []byte, r *report) *node {
	if len(data) > maxFileSize {
		r.fail(wholeFile, codeLimit, "the team file is larger than 2 MiB; move long texts to `knowledge` files")
		return nil
	}
	text := decodeText(data)
	if json.Valid([]byte(text)) {
		text = joinSurrogates(text)
	}
	documents, err := parseYAML(text)
	switch {
	case err != nil:
		at, message := yamlhint.Explain(text, err)
		r.fail(&node{line: at.Line, column: at.Column}, codeSyntax, "%s", message)
	case len(documents) == 0:
		r.fail(firstLine, codeMissingKey, "the team file is empty; it needs `agents`, a list of at least one agent")
	case len(documents) > 1:
		r.fail(position(documents[1]), codeSyntax, "a second YAML document starts here; a team is one document, so remove the --- above")
	default:
		return expand(documents[0], r)
	}
	return nil
}

// decodeText follows a byte order mark, and otherwise leaves the bytes alone.
func decodeText(data []byte) string {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return string(data)
	}
	return string(text)
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\\\`)

// joinSurrogates rewrites the one thing in JSON that is not YAML: an emoji
// escaped as two halves, as Python writes it.
func joinSurrogates(text string) string {
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var char string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &char) != nil {
			return escape
		}
		return char
	})
}

// parseYAML returns the first two documents that hold anything.
func parseYAML(text string) ([]*yaml.Node, error) {
	stream, err := yaml.NewLoader(strings.NewReader(text))
	var documents []*yaml.Node
	for err == nil && len(documents) < 2 {
		var document yaml.Node
		if err = stream.Load(&document); err == nil && len(document.Content) > 0 && document.Content[0].Tag != "!!null" {
			documents = append(documents, document.Content[0])
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return documents, err
}
