package agents

import "github.com/callengine/callengine/internal/text/yamlfile"

type node = yamlfile.Node

var (
	wholeFile = &node{}
	firstLine = &node{Line: 1, Column: 1}
)

var faultCodes = map[yamlfile.Fault]string{yamlfile.Syntax: codeSyntax, yamlfile.RepeatedKey: codeDuplicate, yamlfile.TooLarge: codeLimit}

// readDocument parses a team file. It returns nil if there is nothing to go on with.
func readDocument(data []byte, r *report) *node {
	if len(data) > maxFileSize {
		r.fail(wholeFile, codeLimit, "the team file is larger than 2 MiB; move long texts to `knowledge` files")
		return nil
	}
	documents, ok := yamlfile.Read(data, func(at *node, fault yamlfile.Fault, message string) {
		r.fail(at, faultCodes[fault], "%s", message)
	})
	switch {
	case !ok:
	case len(documents) == 0:
		r.fail(firstLine, codeMissingKey, "the team file is empty; it needs `agents`, a list of at least one agent")
	case len(documents) > 1:
		r.fail(documents[1], codeSyntax, "a second YAML document starts here; a team is one document, so remove the --- above")
	default:
		return documents[0]
	}
	return nil
}
