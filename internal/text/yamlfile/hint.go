package yamlfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// explain places a parser's error and adds the likely way out. It never
// repeats the line, which may hold a key.
func explain(text string, err error) (*Node, string) {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Node{Line: 1, Column: 1}, "this is not valid YAML: " + err.Error()
	}
	if failure.Stage == yaml.ReaderStage { // which knows only a byte offset
		before := text[:min(failure.Mark.Index, len(text))]
		at := &Node{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1}
		return at, fmt.Sprintf("this is not plain text (%s); remove the character, or save the file as UTF-8", failure.Message)
	}
	mark := failure.Mark
	if strings.Contains(failure.ContextMsg, "quoted scalar") && strings.Contains(failure.Message, "unexpected") ||
		strings.Contains(failure.ContextMsg, "simple key") {
		mark = failure.ContextMark // the parser noticed only lines later
	}
	at := &Node{Line: max(mark.Line, 1), Column: max(mark.Column, 1)}
	lines := strings.SplitN(text, "\n", at.Line+1)
	lines = lines[:min(at.Line, len(lines))]
	// Pasted debris often reads as text, and trips the parser only a line or two later.
	for i := max(len(lines)-3, 0); i < len(lines); i++ {
		if advice := PasteAdvice(lines[i]); advice != "" {
			return &Node{Line: i + 1, Column: 1}, "this is not valid YAML; " + advice
		}
	}
	return at, fmt.Sprintf("this is not valid YAML (%s); %s", failure.Message, syntaxAdvice(failure, lines[len(lines)-1], at.Column))
}

var noBreakSpace = regexp.MustCompile(`^[ -]*(\w+:)?\x{a0}`)

// PasteAdvice names what pasting left in a line, or is empty.
func PasteAdvice(line string) string {
	switch start := strings.TrimSpace(line); {
	case strings.HasPrefix(start, "```"):
		return "remove the ``` lines around it"
	case strings.HasPrefix(start, "//"):
		return "a comment starts with #, not //"
	case noBreakSpace.MatchString(line):
		return "this line has a no-break space in its indentation or after its key; type an ordinary one"
	}
	return ""
}

func syntaxAdvice(failure *yaml.LoadError, line string, column int) string {
	says := func(words string) bool { return strings.Contains(failure.Message+failure.ContextMsg, words) }
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	atStart := column <= len(indent)+1
	switch {
	case strings.Contains(indent, "\t") && !says("flow") || says("tab character"):
		return "indent with spaces, not tabs"
	case says("escape"):
		return "put text with backslashes in single quotes"
	case says("quoted scalar"):
		return "close the quote that opens here"
	case says("unknown anchor"), says("scanning an alias"), says("scanning an anchor"), says("tag"):
		return "put text that starts with *, & or ! in quotes, and define an anchor before its first use"
	case says("mapping values are not allowed"):
		return "put text that contains \": \" in quotes, or line this key up with the ones beside it"
	case says("simple key"):
		return "write `key: value` with a space after the colon, or indent a line that continues a text"
	case !atStart && strings.Contains(line, "{{"):
		return `put a value with a template in quotes, as in "{{userdata.name}}, hello"`
	case says("flow"):
		return fmt.Sprintf("check the commas, and close the bracket that opens on line %d", failure.ContextMark.Line)
	case atStart:
		return "check this line's indentation"
	}
	return "put the whole value in double quotes, or write it as a block after |"
}
