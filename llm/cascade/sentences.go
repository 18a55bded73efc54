package cascade

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// longestSentence, in bytes, is where text with no full stop is spoken anyway.
const longestSentence = 400

var (
	// notAnEnd matches a title, an initial or the number of a list's item.
	notAnEnd = regexp.MustCompile(`(^\s*\d{1,2}|\b(Mrs?|Ms|Dr|Prof|St|Sra?|Mme|[A-Z]))\. *$`)
	markup   = regexp.MustCompile("^(#+|[-*•]) +|\\*\\*|`")
)

// splitter cuts streamed text into sentences that can be spoken.
type splitter struct {
	sieve   sieve
	pending string
}

// add returns the sentences that text completes. A sentence is known to be
// complete when the next has begun, or something that is not speech.
func (s *splitter) add(text string) []string {
	speech := s.sieve.add(text, false)
	return s.cut(speech, s.sieve.skip != nil)
}

func (s *splitter) flush() []string { return s.cut(s.sieve.add("", true), true) }

func (s *splitter) cut(speech string, all bool) (sentences []string) {
	for s.pending += speech; ; {
		s.pending = strings.TrimLeftFunc(s.pending, unicode.IsSpace)
		end := sentenceEnd(s.pending)
		if end == 0 && all {
			end = len(s.pending)
		}
		if end == 0 {
			return sentences
		}
		sentences, s.pending = appendSpoken(sentences, s.pending[:end]), s.pending[end:]
	}
}

// sentenceEnd is the length of the first sentence, or 0 if it may go on.
func sentenceEnd(text string) int {
	window := text
	if len(text) > longestSentence {
		end := longestSentence
		for end > longestSentence-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		window = text[:end]
	}
	for rest, state := window, -1; rest != ""; {
		_, rest, state = uniseg.FirstSentenceInString(rest, state)
		if end := len(window) - len(rest); rest != "" && !notAnEnd.MatchString(window[:end]) {
			return end
		}
	}
	if len(window) == len(text) {
		return 0
	}
	if space := strings.LastIndexByte(window, ' '); space > 0 {
		return space
	}
	return len(window)
}

// appendSpoken leaves out what has no words, which speech servers refuse.
func appendSpoken(sentences []string, text string) []string {
	if !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }) {
		return sentences
	}
	return append(sentences, markup.ReplaceAllString(strings.TrimSpace(text), ""))
}
