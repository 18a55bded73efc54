package agents

import (
	"regexp"
	"slices"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

func readFields(value setting) []*Field {
	var fields []*Field
	lines := map[string]int{}
	for _, item := range value.list() {
		f := readField(item)
		if line, taken := lines[f.Name]; taken && f.Name != "" {
			item.fail(codeDuplicate, "the field %s is already gathered on line %d; remove or rename one", quote(f.Name), line)
		}
		lines[f.Name] = f.Line
		fields = append(fields, f)
	}
	return fields
}

func readField(item setting) *Field {
	s := item.sectionOrName("a field")
	defer s.close()
	f := &Field{
		Name:        s.require("name", "what templates and `pass` call it").name(),
		Line:        item.Line,
		Description: s.get("description").word(""),
		Required:    s.get("required").boolean(true),
		kind:        s.get("type").keyword("", "string", "number", "integer", "boolean", "array", "object"),
		pattern:     readPattern(s.get("pattern")),
		SatisfiedBy: readSources(s.get("satisfied_by")),
		Declaration: readDeclaration(s),
	}
	warnOfTemplate(s.get("description"))
	readEnum(f, s.get("enum"))
	return f
}

func readPattern(s setting) *regexp.Regexp {
	if !s.isText() {
		return nil
	}
	pattern, err := regexp.Compile(s.Text)
	if err != nil {
		s.fail(codeValue, "`pattern` is not valid (%.200v); use RE2 syntax, which has no lookaround or backreferences", err)
	}
	return pattern
}

// readEnum also settles the type of a field that gives none: that of its
// choices if they agree, and otherwise string.
func readEnum(f *Field, s setting) {
	if !s.is(yamlfile.List, "a list such as [theft, crash]") {
		return
	}
	items := s.list()
	if len(items) == 0 {
		s.fail(codeValue, "`enum` is empty, so no value could fill the field; list the choices or leave it out")
		return
	}
	for _, kind := range []string{"integer", "number", "boolean", "string"} {
		mismatch := slices.ContainsFunc(items, func(item setting) bool { return !hasType(item.Data(), kind) })
		if f.kind == "" && (!mismatch || kind == "string") {
			f.kind = kind
		}
	}
	for _, item := range items {
		if !item.isText() {
			continue
		}
		choice := item.Data()
		if f.kind == "string" {
			choice = item.Text
		}
		if err := (&Field{Name: f.Name, kind: f.kind, pattern: f.pattern}).Check(choice); err != nil {
			item.fail(codeValue, "the choice %s could never be accepted, since %v; change one of the two", quote(item.Text), err)
		}
		f.enum = append(f.enum, choice)
	}
}

func readSources(s setting) []Source {
	if !s.given() {
		return []Source{FromCaller, FromPass, FromSet, FromModel}
	}
	var sources []Source
	for _, item := range s.list() {
		sources = append(sources, Source(item.keyword("", "caller", "pass", "set", "model")))
	}
	if len(sources) == 0 && s.Kind == yamlfile.List {
		s.fail(codeValue, "`satisfied_by` is empty, so nothing could fill the field; list caller, pass, set or model, or leave it out")
	}
	return sources
}
