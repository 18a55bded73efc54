package agents

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

// section is a mapping with fixed keys. A key is known because a reader asked
// for it, so none can be accepted and then ignored.
type section struct {
	setting
	what  string // such as "an agent"
	asked []string
}

// section opens a mapping. One that is missing or of the wrong kind has no keys.
func (s setting) section(what string) *section {
	if !s.is(yamlfile.Map, "a mapping with the keys of "+what) {
		s.node = nil
	}
	return &section{setting: s, what: what}
}

// sectionOrName lets a bare name stand for {name: …}.
func (s setting) sectionOrName(what string) *section {
	if s.given() && s.Kind == yamlfile.Scalar {
		key := &node{Kind: yamlfile.Scalar, Text: "name", Line: s.Line, Column: s.Column}
		s.node = &node{Kind: yamlfile.Map, Line: s.Line, Column: s.Column, Pairs: []yamlfile.Pair{{Key: key, Value: s.node}}}
	}
	return s.section(what)
}

func (s *section) get(key string) setting {
	if !slices.Contains(s.asked, key) {
		s.asked = append(s.asked, key)
	}
	if !s.given() {
		return s.at(key, nil)
	}
	return s.at(key, s.Member(key))
}

// require is get for a key that must be there and not blank; why follows its
// name in the error.
func (s *section) require(key, why string) setting {
	value := s.get(key)
	if value.given() && (value.Kind != yamlfile.Scalar || strings.TrimSpace(value.Text) != "") {
		return value
	}
	if s.given() {
		s.fail(codeMissingKey, "%s needs `%s`: %s", s.what, key, why)
	}
	return s.at(key, nil)
}

// refuse reports a key that has no meaning beside the others. An empty list or
// mapping, as generated files have, asks for nothing and so passes.
func (s *section) refuse(key, why string) {
	if value := s.get(key); value.given() && (value.Kind == yamlfile.Scalar || len(value.Items)+len(value.Pairs) > 0) {
		value.fail(codeConflict, "`%s` %s", key, why)
	}
}

// lines gives the line of each key that is set.
func (s *section) lines(prefix string, into map[string]int) {
	if !s.given() {
		return
	}
	for _, p := range s.Pairs {
		if p.Value.Kind != yamlfile.Null {
			into[prefix+p.Key.Text] = p.Key.Line
		}
	}
}

// close reports the keys that nobody asked for.
func (s *section) close() {
	if !s.given() {
		return
	}
	for _, p := range s.Pairs {
		key := p.Key.Text
		switch {
		case slices.Contains(s.asked, key):
		case yamlfile.PasteAdvice(key) != "": // between { }, YAML takes it for part of the next key
			s.report.fail(p.Key, codeSyntax, "this is not a key; %s", yamlfile.PasteAdvice(key))
		case isSecretKey(key):
			s.report.fail(p.Key, codeSecret, "a key is never written in the team file; put it in an environment variable, and name that in a model's `api_key_env` or as {{env.NAME}} in an `http` header")
		case s.Flow && p.Value.Kind == yamlfile.Null && s.report.nearest(key, s.asked) == "":
			s.report.fail(p.Key, codeUnknownKey, "%s is not a key of %s; between { } a comma ends a value, so put text with commas in quotes", quote(key), s.what)
		default:
			s.report.fail(p.Key, codeUnknownKey, "%s is not a key of %s; %s", quote(key), s.what, s.report.suggest(key, s.asked))
		}
	}
}

var secretKey = regexp.MustCompile(`(?i)^(\w*api[-_]?)?(key|token|secret)$`)

func isSecretKey(key string) bool { return secretKey.MatchString(key) }

// directory finds agents or models by name, in any letter case.
type directory[T any] struct {
	names   []string
	entries map[string]listed[T]
}

type listed[T any] struct {
	at    *node
	value T
}

func (d *directory[T]) add(name setting, what string, value T) {
	key := fold(name.Text)
	if first, taken := d.entries[key]; taken {
		name.fail(codeDuplicate, "%s %s has the same name as %s on line %d, and letter case does not tell them apart; rename one",
			what, quote(name.Text), quote(first.at.Text), first.at.Line)
		return
	}
	if d.entries == nil {
		d.entries = map[string]listed[T]{}
	}
	d.entries[key] = listed[T]{name.node, value}
	d.names = append(d.names, strings.TrimSpace(name.Text))
}

// find gives the zero T for a name that is left out or unknown.
func (d *directory[T]) find(name setting, what string) (value T) {
	if !name.isText() {
		return value
	}
	found, ok := d.entries[fold(name.Text)]
	if !ok {
		name.fail(codeUnknownName, "there is no %s named %s; %s", what, quote(name.Text), name.report.suggest(name.Text, d.names))
	}
	return found.value
}

// suggestKey is suggest among the keys of a map.
func suggestKey[T any](r *report, name string, known map[string]T) string {
	if r.outOfGuesses() {
		return "check its spelling"
	}
	return r.suggest(name, slices.Sorted(maps.Keys(known)))
}
