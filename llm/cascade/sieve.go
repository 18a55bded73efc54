package cascade

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// longestDoubt is the most bytes that are held back while they may yet be code.
	longestDoubt = 160
	// callee is any word, with what models put before a function's name.
	callee = `\[?(?:(?:functions|default_api|tools)\.)?(?P<name>[A-Za-z_][\w-]*)`
)

var (
	// codeStart finds what may open something that is not speech. [sieve.open] decides.
	codeStart = regexp.MustCompile("```" +
		`|<[|｜][^<>\n]{1,60}>` + // a template's own token
		`|</?(?P<tag>[A-Za-z_][\w:-]*)(?:[ =][^<>\n]{0,120})?/?>` +
		`|\[(?:TOOL_CALLS?|TOOL_REQUEST|THINK)\]` +
		`|(?:\[\s*)?\{\s*(?:["'}]|\w+\s*:)` +
		`|` + callee + `(?P<arguments>\(\s*(?:[\w.]+\s*[=:(]|[^\w\s]|\d)|[\s:]{0,4}\{)?`)
	// inDoubt matches an end of the text that more text may turn into one of those.
	inDoubt = regexp.MustCompile("(?:`{1,2}" +
		`|<(?:[/|｜A-Za-z_][^<>\n]*)?|\[\s*|\[[A-Z_]+|(?:\[\s*)?\{\s*\w*\s*` +
		`|` + callee + `(?:\.|\(\s*[\w.]*\s*|[\s:]{0,4}))$`)

	thoughtTag = regexp.MustCompile(`^(?i:think|thinking|thought|reasoning)$`)
	callTag    = regexp.MustCompile(`(?i)(^|[:_])(tool|function|invoke)`)
	callToken  = regexp.MustCompile(`(?i)tool|python|function|DSML|channel`)
)

// sieve takes out of streamed text what must not be read aloud: the reasoning
// that some servers leave in it, and tool calls that a model has written out.
// It holds back no more than a word of ordinary text, and not a sentence's first.
type sieve struct {
	tools   []string
	pending string
	skip    skipper // nil in speech
	thought bool    // what is being skipped is no code
	code    strings.Builder
}

// skipper returns how much of the text belongs to what is being skipped, and
// whether that is all of it.
type skipper func(text string) (length int, over bool)

// add returns the speech that is now certain. last says that no more text follows.
func (s *sieve) add(text string, last bool) string {
	var speech strings.Builder
	for s.pending += text; s.pending != ""; {
		if s.skip != nil {
			length, over := s.skip(s.pending)
			if !s.thought {
				s.code.WriteString(s.pending[:length])
			}
			if s.pending = s.pending[length:]; !over {
				break
			}
			s.skip = nil
			continue
		}
		certain := len(s.pending)
		if !last {
			certain = s.certain()
		}
		if !s.sift(&speech, certain) {
			break
		}
	}
	return speech.String()
}

// certain is the length of the pending text whose meaning no more text can change.
func (s *sieve) certain() int {
	from := max(0, len(s.pending)-longestDoubt)
	m := inDoubt.FindStringSubmatchIndex(s.pending[from:])
	if m == nil {
		return len(s.pending)
	}
	// A capital that starts a sentence lets the one before be spoken, so it must not wait.
	if word := s.pending[from+m[0]:]; word[0] >= 'A' && word[0] <= 'Z' && !strings.ContainsAny(word, "_(") {
		name := s.pending[from+m[2] : from+m[3]]
		if !slices.ContainsFunc(s.tools, func(tool string) bool { return strings.HasPrefix(tool, name) }) {
			return len(s.pending)
		}
	}
	return from + m[0]
}

// sift moves speech out of the pending text, and reports whether it stopped at code.
func (s *sieve) sift(speech *strings.Builder, certain int) (atCode bool) {
	at := 0
	for at < certain {
		m := codeStart.FindStringSubmatchIndex(s.pending[at:])
		if m == nil || at+m[0] >= certain {
			break
		}
		group := func(i int) string { return s.pending[at+max(m[2*i], 0) : at+max(m[2*i+1], 0)] }
		if s.skip, s.thought = s.open(group(0), group(1), group(2), group(3)); s.skip != nil {
			speech.WriteString(s.pending[:at+m[0]] + "\n")
			s.pending = s.pending[at+m[0]:]
			return true
		}
		if m[5] >= 0 {
			m[1] = m[5] // what follows the name may open something itself
		}
		at += m[1]
	}
	at = max(at, certain)
	speech.WriteString(s.pending[:at])
	s.pending = s.pending[at:]
	return false
}

// open returns the way past what starts with match, or nil if that is speech.
func (s *sieve) open(match, tag, name, arguments string) (skip skipper, thought bool) {
	known := slices.Contains(s.tools, name+tag)
	switch {
	case name != "":
		return openCall(match, name, arguments, known), false
	case tag != "":
		if thought = thoughtTag.MatchString(tag); !thought && !known && !callTag.MatchString(tag) {
			return nil, false
		}
		if match[1] == '/' || strings.HasSuffix(match, "/>") {
			return skipTo(match, ""), thought
		}
		return skipTo(match, "</"+tag+">"), thought
	case match == "```":
		return skipTo(match, match), false
	case match == "[THINK]":
		return skipTo(match, "[/THINK]"), true
	case strings.Contains(match, "{"):
		return skipBrackets(), false
	case callToken.MatchString(match):
		return func(text string) (int, bool) { return len(text), false }, false
	}
	return skipTo(match, ""), true
}

// openCall tells look_up(id=7) from "your ticket(s)" and from ada_l@example.com.
func openCall(match, name, arguments string, known bool) skipper {
	snake := strings.Contains(name, "_")
	switch {
	case strings.HasPrefix(arguments, "(") && (known || snake || strings.ContainsAny(arguments[1:], "{=(")),
		arguments != "" && (known || snake):
		return skipBrackets()
	case known && snake:
		return skipTo(match, "")
	}
	return nil
}

// skipTo passes over the opening, and then over all up to the end of closing.
func skipTo(opening, closing string) skipper {
	from := len(opening)
	return func(text string) (length int, over bool) {
		if at := strings.Index(text[from:], closing); at >= 0 {
			return from + at + len(closing), true
		}
		length, from = max(from, len(text)-len(closing)), 0
		return length, false
	}
}

// skipBrackets passes over all up to the match of the first bracket.
func skipBrackets() skipper {
	var depth int
	var quote byte
	var escaped bool
	return func(text string) (int, bool) {
		for i := range len(text) {
			switch c := text[i]; {
			case escaped:
				escaped = false
			case quote != 0:
				if escaped = c == '\\'; c == quote {
					quote = 0
				}
			case c == '"' || c == '\'':
				quote = c
			case c == '(' || c == '[' || c == '{':
				depth++
			case c == ')' || c == ']' || c == '}':
				if depth--; depth == 0 {
					return i + 1, true
				}
			}
		}
		return len(text), false
	}
}

// sawCall reports whether any code that was taken out names a tool.
func (s *sieve) sawCall() bool {
	return slices.ContainsFunc(s.tools, func(tool string) bool { return strings.Contains(s.code.String(), tool) })
}
