// Package yamlfile reads the YAML or JSON that users write, team files and
// conversation files alike, into values that know their place in the file.
package yamlfile

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Fault is a kind of mistake in a file.
type Fault int

// The faults.
const (
	Syntax Fault = iota
	RepeatedKey
	TooLarge
)

// Read gives the documents that hold anything, and reports each mistake with
// its cause and a way out. If ok is false, there is nothing to go on with.
func Read(data []byte, report func(at *Node, fault Fault, message string)) (documents []*Node, ok bool) {
	text := DecodeText(data)
	if json.Valid([]byte(text)) {
		text = joinSurrogates(text)
	}
	e := expander{report: report}
	stream, err := yaml.NewLoader(strings.NewReader(text))
	for err == nil && !e.stopped {
		var document yaml.Node
		if err = stream.Load(&document); err == nil && len(document.Content) > 0 && document.Content[0].Tag != "!!null" {
			documents = append(documents, e.node(document.Content[0], 0))
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		at, message := explain(text, err)
		report(at, Syntax, message)
		return nil, false
	}
	return documents, !e.stopped
}

// DecodeText follows a byte order mark, and otherwise leaves the bytes alone.
func DecodeText(data []byte) string {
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
