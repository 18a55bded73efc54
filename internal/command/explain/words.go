package explain

import (
	"slices"
	"strings"
	"unicode"
)

const excerptLength = 80 // characters

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) })
}

// holds reports whether a text has a value in it, however a transcriber spaced
// it: "AB 12-3" holds AB123, but "AB1234" does not.
func holds(text, value string) bool {
	wanted, words := strings.Join(wordsOf(value), ""), wordsOf(text)
	if wanted == "" {
		return false
	}
	if strings.ContainsFunc(text, unspaced) {
		return strings.Contains(strings.Join(words, ""), wanted)
	}
	for start := range words {
		rest := wanted
		for _, word := range words[start:] {
			var matched bool
			if rest, matched = strings.CutPrefix(rest, word); !matched {
				break
			} else if rest == "" {
				return true
			}
		}
	}
	return false
}

// unspaced reports whether a character is of a script that has no spaces between words.
func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer)
}

// isIdentifier reports whether a word is one that nobody says twice by chance.
func isIdentifier(word string) bool {
	return len(word) >= 5 && strings.ContainsFunc(word, unicode.IsDigit)
}

// kindWords end the names of many unrelated fields.
var kindWords = []string{"id", "no", "nr", "num", "number", "ref", "reference", "code"}

// likeliest is the other name that a name was most likely meant to be, or empty.
func likeliest(name string, known []string) string {
	best, least := "", 3
	for _, other := range known {
		if d := unlikeness(name, other); other != name && d < least {
			best, least = other, d
		}
	}
	return best
}

// unlikeness is below 3 only for a slip of the hand, or for policy_no beside policy_number.
func unlikeness(a, b string) int {
	stem := func(name string) string {
		return strings.Join(slices.DeleteFunc(wordsOf(name), func(word string) bool { return slices.Contains(kindWords, word) }), "")
	}
	x, y := []rune(strings.Join(wordsOf(a), "")), []rune(strings.Join(wordsOf(b), ""))
	if slices.Equal(x, y) {
		return 0
	}
	long := min(len(x), len(y)) >= 4
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	swapped := len(x) == 2 && len(y) == 2 && x[0] == y[1] && x[1] == y[0]
	numbered := slices.ContainsFunc(slices.Concat(x, y), unicode.IsDigit) // line1 is not line2
	switch {
	case long && !numbered && (max(len(x), len(y)) == 1 || swapped):
		return 1
	case stem(a) != "" && stem(a) == stem(b):
		return 2
	}
	return 3
}

func excerpt(text string) string {
	if runes := []rune(text); len(runes) > excerptLength {
		text = string(runes[:excerptLength]) + "…"
	}
	return `"` + text + `"`
}

// listed is empty if the names are.
func listed(label string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return label + " " + strings.Join(names, ", ")
}

func clauses(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
