package agents

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

// setting is a value of the file and the key that holds it. Its readers report
// a value of the wrong kind, and give the fallback for that and for none.
type setting struct {
	*node  // nil if the key is left out or null
	key    string
	report *report
}

func (s setting) given() bool { return s.node != nil }

func (s setting) at(key string, value *node) setting {
	if value != nil && value.Kind == yamlfile.Null {
		value = nil
	}
	return setting{node: value, key: key, report: s.report}
}

func (s setting) fail(code, format string, args ...any) { s.report.fail(s.node, code, format, args...) }

func (s setting) warn(code, format string, args ...any) { s.report.warn(s.node, code, format, args...) }

// is reports whether the value is of a kind, and complains if it is of another.
func (s setting) is(kind yamlfile.Kind, wanted string) bool {
	switch {
	case !s.given(), s.Kind == kind, s.Kind == yamlfile.Broken:
	case s.Plain && yamlfile.PasteAdvice(s.Text) != "":
		s.fail(codeSyntax, "%s must be %s; %s", quote(s.key), wanted, yamlfile.PasteAdvice(s.Text))
	default:
		found := map[yamlfile.Kind]string{yamlfile.Scalar: "a single value", yamlfile.List: "a list", yamlfile.Map: "a mapping"}[s.Kind]
		s.fail(codeValue, "%s must be %s, but is %s", quote(s.key), wanted, found)
	}
	return s.given() && s.Kind == kind
}

func (s setting) isText() bool {
	return s.is(yamlfile.Scalar, `text (in quotes, if it starts with a bracket or contains ": ")`)
}

// word is text without surrounding spaces.
func (s setting) word(fallback string) string {
	if !s.isText() || strings.TrimSpace(s.Text) == "" {
		return fallback
	}
	return strings.TrimSpace(s.Text)
}

// keyword is one of choices, in any letter case. It is empty if it is none of them.
func (s setting) keyword(fallback string, choices ...string) string {
	if !s.given() {
		return fallback
	}
	if !s.isText() {
		return ""
	}
	if word := fold(s.Text); slices.Contains(choices, word) {
		return word
	}
	s.fail(codeValue, "%s cannot be %s; %s", quote(s.key), quote(s.Text), s.report.suggest(s.Text, choices))
	return ""
}

func (s setting) boolean(fallback bool) bool {
	if !s.is(yamlfile.Scalar, "true or false") {
		return fallback
	}
	if on, ok := s.Switch(); ok {
		return on
	}
	s.fail(codeValue, "%s must be true or false, not %s", quote(s.key), quote(s.Text))
	return fallback
}

func (s setting) integer(fallback, least, most int) int {
	if !s.is(yamlfile.Scalar, "a whole number") {
		return fallback
	}
	n, ok := s.Integer(least, most)
	if !ok {
		s.fail(codeValue, "%s must be a whole number from %d to %d, not %s; change it or leave it out", quote(s.key), least, most, quote(s.Text))
		return fallback
	}
	return n
}

func (s setting) duration(fallback, least, most time.Duration) time.Duration {
	if !s.is(yamlfile.Scalar, "a duration such as 5s") {
		return fallback
	}
	text := strings.Join(strings.Fields(strings.ToLower(s.Text)), "")
	d, err := time.ParseDuration(text)
	switch {
	case err != nil && yamlfile.IsNumber(text):
		s.fail(codeValue, "%s needs a unit; write %ss or %sms", quote(s.key), text, text)
	case err != nil:
		s.fail(codeValue, "%s must be a duration such as 150ms, 5s or 1m, not %s", quote(s.key), quote(s.Text))
	case d < least || d > most:
		s.fail(codeValue, "%s must be from %s to %s, not %s", quote(s.key), least, most, d)
	default:
		return d
	}
	return fallback
}

var nameSyntax = regexp.MustCompile(`^[\p{L}\p{M}\p{N}_-]+$`)

// name is the name of a field, a userdata key or memory. It is empty if there is none.
func (s setting) name() string {
	if !s.isText() {
		return ""
	}
	name := strings.TrimSpace(s.Text)
	if !nameSyntax.MatchString(name) {
		s.fail(codeValue, "%s is not a name; use letters, digits, _ and - with no prefix, and write several as [a, b]", quote(s.Text))
		return ""
	}
	return name
}

// list gives the items that are not null. A single value is a list of one.
func (s setting) list() []setting {
	if s.given() && s.Kind == yamlfile.Scalar {
		return []setting{s}
	}
	if !s.is(yamlfile.List, "a list, with - before each item") {
		return nil
	}
	var items []setting
	for _, value := range s.Items {
		if item := s.at(s.key, value); item.given() {
			items = append(items, item)
		}
	}
	return items
}

// entry is a member of a mapping whose keys the author chooses.
type entry struct{ key, value setting }

func (s setting) entries() []entry {
	if !s.is(yamlfile.Map, "a mapping of names to values") {
		return nil
	}
	entries := make([]entry, len(s.Pairs))
	for i, p := range s.Pairs {
		entries[i] = entry{key: s.at(s.key, p.Key), value: s.at(p.Key.Text, p.Value)}
	}
	return entries
}
