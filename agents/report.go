package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Codes of errors.
const (
	codeFile        = "UNREADABLE_FILE"
	codeLimit       = "LIMIT_EXCEEDED"
	codeSyntax      = "SYNTAX"
	codeUnknownKey  = "UNKNOWN_KEY"
	codeMissingKey  = "MISSING_KEY"
	codeDuplicate   = "DUPLICATE"
	codeValue       = "INVALID_VALUE"
	codeConflict    = "CONFLICTING_KEYS"
	codeUnknownName = "UNKNOWN_NAME"
	codeTemplate    = "INVALID_TEMPLATE"
	codeExpression  = "INVALID_EXPRESSION"
	codeToolName    = "INVALID_TOOL_NAME"
	codeSecret      = "KEY_IN_FILE"
	codeRule        = "RULE_BROKEN"
	codeGrant       = "INVALID_HANDOFF_MEMORY_GRANT"
	codeGrantAccess = "INVALID_HANDOFF_MEMORY_GRANT_ACCESS"
)

// Codes of warnings.
const (
	codePassUnsupplied   = "PASS_NOT_SUPPLIED"
	codePassUnused       = "PASS_NOT_USED"
	codeUnknownField     = "UNKNOWN_FIELD"
	codeUnknownArgument  = "UNKNOWN_ARGUMENT"
	codeUnreachableAgent = "UNREACHABLE_AGENT"
	codeMemoryAccess     = "NO_MEMORY_ACCESS"
	codeNoEffect         = "NO_EFFECT"
	codeMisspelt         = "POSSIBLE_MISSPELLING"
	codeForeignVoice     = "VOICE_OF_OTHER_PROVIDER"
	codeTooLong          = "INSTRUCTIONS_TOO_LONG"
	codeShutdown         = "MODEL_SHUTDOWN"
	codeTime             = "INVALID_TIME"
)

// warningCodes are those that `ignore_warnings` takes.
var warningCodes = []string{
	codePassUnsupplied, codePassUnused, codeUnknownField, codeUnknownArgument, codeUnreachableAgent, codeMemoryAccess,
	codeNoEffect, codeMisspelt, codeForeignVoice, codeTooLong, codeShutdown, codeTime,
}

// maxProblems bounds the errors of a file, and its warnings.
const maxProblems = 200

// report gathers the problems of one file.
type report struct {
	file             string
	errors, warnings problemList
	ignored          []string // the codes of the warnings that are not wanted just now
	guesses          int      // characters compared so far in search of a nearest name
}

func (r *report) fail(at *node, code, format string, args ...any) {
	r.errors.add(r.problem(at, code, format, args))
}

func (r *report) warn(at *node, code, format string, args ...any) {
	if !slices.Contains(r.ignored, code) {
		r.warnings.add(r.problem(at, code, format, args))
	}
}

func (r *report) problem(at *node, code, format string, args []any) Problem {
	// A library's message may repeat the file's text, which must not drive a terminal.
	message := strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, fmt.Sprintf(format, args...))
	return Problem{File: r.file, Line: at.Line, Column: at.Column, Code: code, Message: message}
}

type problemList struct {
	problems Problems
	overflow bool
}

// add drops repeats, which come from an anchor that is used more than once.
func (l *problemList) add(p Problem) {
	switch {
	case l.overflow, slices.Contains(l.problems, p):
	case len(l.problems) == maxProblems:
		l.overflow = true
	default:
		l.problems = append(l.problems, p)
	}
}

func (l *problemList) sorted() Problems {
	slices.SortStableFunc(l.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	if l.overflow {
		return append(l.problems, Problem{File: l.problems[0].File, Code: codeLimit,
			Message: fmt.Sprintf("there are more than these %d problems; mend them to see the rest", maxProblems)})
	}
	return l.problems
}

// quote shows the file's text in a message, cut to a readable length.
func quote(text string) string {
	if short := fmt.Sprintf("%.80s", text); len(short) < len(text) {
		text = short + "…"
	}
	return strconv.Quote(text)
}

// suggest is the way out from a name that is not among the known ones.
func (r *report) suggest(name string, known []string) string {
	const most = 20
	if guess := r.nearest(name, known); guess != "" {
		return "did you mean " + quote(guess) + "?"
	}
	switch {
	case len(known) == 0:
		return "none is declared"
	case len(known) > most:
		return "use one of: " + strings.Join(known[:most], ", ") + ", …"
	}
	return "use one of: " + strings.Join(known, ", ")
}

// outOfGuesses keeps a huge file full of mistakes quick to refuse.
func (r *report) outOfGuesses() bool { return r.guesses > 50_000_000 }

// nearest finds the known name that name is most likely a slip for, if any.
func (r *report) nearest(name string, known []string) string {
	if r.outOfGuesses() {
		return ""
	}
	typed := []rune(fold(name))
	best, least := "", max(1, (len(typed)+1)/3)+1
	for _, candidate := range known {
		if r.guesses += (len(name) + 16) * (len(candidate) + 16); r.outOfGuesses() {
			break
		}
		if d := distance(typed, []rune(fold(candidate))); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			cost := last[j]
			if a[i] != b[j] {
				cost++
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				cost = min(cost, older[j-1]+1)
			}
			row[j+1] = min(cost, last[j+1]+1, row[j]+1)
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
