package template

import (
	"fmt"
	"regexp"
	"strings"
)

// Text is words with {{references}} among them. The zero Text is absent.
type Text struct {
	source string
	parts  []part
}

// part is literal words or, if ref has a root, a reference.
type part struct {
	words string
	ref   Ref
}

func (p part) isRef() bool { return p.ref.Root != "" }

// Literal is a Text that is never read for references.
func Literal(words string) Text {
	if words == "" {
		return Text{}
	}
	return Text{source: words, parts: []part{{words: words}}}
}

const (
	keyPattern = `[\p{L}\p{M}\p{N}_$@-]+`
	// stepPattern is .key, [0] or ["any key"].
	stepPattern = `\.(` + keyPattern + `)|\[(-?\d+)\]|\["([^"]*)"\]|\['([^']*)'\]`
)

var (
	refSyntax  = regexp.MustCompile(`^(` + keyPattern + `)((?:` + stepPattern + `)*)$`)
	stepSyntax = regexp.MustCompile(stepPattern)
)

// ParseText compiles a template. It accepts any root: the caller knows which
// ones exist where the text is used. {{"{{"}} stands for two braces.
func ParseText(source string) (Text, error) {
	text := Text{source: source}
	for rest := source; rest != ""; {
		words, after, found := strings.Cut(rest, "{{")
		if words != "" {
			text.parts = append(text.parts, part{words: words})
		}
		if !found {
			break
		}
		inside, after, closed := strings.Cut(after, "}}")
		if !closed {
			return Text{}, fmt.Errorf(`%q is never closed; end it with }}, or write {{"{{"}} for the braces themselves`, "{{"+excerpt(inside))
		}
		p, err := parsePart(strings.TrimSpace(inside))
		if err != nil {
			return Text{}, err
		}
		text.parts, rest = append(text.parts, p), after
	}
	return text, nil
}

func parsePart(inside string) (part, error) {
	if inside == `"{{"` || inside == `'{{'` {
		return part{words: "{{"}, nil
	}
	match := refSyntax.FindStringSubmatch(inside)
	if match == nil {
		return part{}, fmt.Errorf("%q does not name a value; write a path such as {{userdata.name}}, and compute anything else with `set` and {expr: …}", "{{"+excerpt(inside)+"}}")
	}
	ref := Ref{Root: match[1]}
	for _, step := range stepSyntax.FindAllStringSubmatch(match[2], -1) {
		ref.Path = append(ref.Path, strings.Join(step[1:], "")) // only one group matched
	}
	return part{ref: ref}, nil
}

func excerpt(s string) string {
	const most = 40
	if short := fmt.Sprintf("%.*s", most, s); len(short) < len(s) {
		s = short + "…"
	}
	return s
}

// IsZero reports whether the text is absent.
func (t Text) IsZero() bool { return t.source == "" }

// Source is the text as its author wrote it.
func (t Text) Source() string { return t.source }

// Refs lists what the text reads, in order.
func (t Text) Refs() []Ref {
	var refs []Ref
	for _, p := range t.parts {
		if p.isRef() {
			refs = append(refs, p.ref)
		}
	}
	return refs
}

// Fill substitutes each reference once. A missing value is empty text.
func (t Text) Fill(s *Scope) string {
	filled, _ := t.fill(s.read, asText) // this reader cannot fail
	return filled
}

// escaper writes a value for the place where it lands, which follows before.
type escaper func(before string, value any) string

func asText(_ string, value any) string { return Format(value) }

func (t Text) fill(read reader, escape escaper) (string, error) {
	var out strings.Builder
	for _, p := range t.parts {
		if !p.isRef() {
			out.WriteString(p.words)
			continue
		}
		value, err := read(p.ref)
		if err != nil {
			return "", err
		}
		out.WriteString(escape(out.String(), value))
	}
	return out.String(), nil
}

// whole reports whether the text is one reference and nothing else.
func (t Text) whole() bool { return len(t.parts) == 1 && t.parts[0].isRef() }
