package cascade

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func split(text string, runesAtOnce int, tools ...string) (sentences []string) {
	s := splitter{sieve: sieve{tools: tools}}
	for piece := range slices.Chunk([]rune(text), runesAtOnce) {
		sentences = append(sentences, s.add(string(piece))...)
	}
	return append(sentences, s.flush()...)
}

func TestSentences(t *testing.T) {
	for text, want := range map[string][]string{
		"Hello! How can I help?":                       {"Hello!", "How can I help?"},
		"It is $3.50, e.g. at shop.example. Good.":     {"It is $3.50, e.g. at shop.example.", "Good."},
		"Dr. J. Smith is in. Hold on.":                 {"Dr. J. Smith is in.", "Hold on."},
		"Two ways:\n1. By **card**.\n- Press * now.\n": {"Two ways:", "1. By card.", "Press * now."},
		"こんにちは。ご用件は？":                                  {"こんにちは。", "ご用件は？"},
		"\n<think>\nHm. No.\n</think>\n\nYes. Fine.":   {"Yes.", "Fine."},
		"<think>Never done. At all.":                   nil,
		" ... 🙂 ":                                      nil,
	} {
		for _, size := range []int{1, 3, 1000} {
			if got := split(text, size); !slices.Equal(got, want) {
				t.Errorf("%q, %d at once: got %q, want %q", text, size, got, want)
			}
		}
	}
}

func TestTextWithNoFullStopIsSpokenInPieces(t *testing.T) {
	for text, joint := range map[string]string{strings.Repeat("and só ", 500) + "on": " ", strings.Repeat("語", 1000): ""} {
		for _, size := range []int{7, len(text)} {
			got := split(text, size)
			if strings.Join(got, joint) != text || slices.ContainsFunc(got, func(s string) bool { return len(s) > longestSentence || !utf8.ValidString(s) }) {
				t.Errorf("got %q", got)
			}
		}
	}
}
