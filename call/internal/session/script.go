package session

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/language"
)

// Scripts that are written with more than one of Unicode's.
var scriptsOf = map[string][]*unicode.RangeTable{
	"Jpan": {unicode.Han, unicode.Hiragana, unicode.Katakana}, "Kore": {unicode.Hangul, unicode.Han}, "Hans": {unicode.Han}, "Hant": {unicode.Han},
}

// Languages that are commonly written in two.
var bothScripts = map[string][]*unicode.RangeTable{
	"sr": {unicode.Cyrillic, unicode.Latin}, "uz": {unicode.Cyrillic, unicode.Latin}, "kk": {unicode.Cyrillic, unicode.Latin}, "pa": {unicode.Gurmukhi, unicode.Arabic},
}

var unicodeNames = map[string]string{
	"Latn": "Latin", "Cyrl": "Cyrillic", "Grek": "Greek", "Arab": "Arabic", "Hebr": "Hebrew", "Deva": "Devanagari", "Beng": "Bengali",
	"Taml": "Tamil", "Telu": "Telugu", "Knda": "Kannada", "Mlym": "Malayalam", "Gujr": "Gujarati", "Thai": "Thai", "Geor": "Georgian", "Armn": "Armenian",
}

// inWrongScript reports whether a transcript cannot be of the language, as when
// a transcriber takes English for Korean. A few foreign words do not make it so.
func inWrongScript(text, lang string) bool {
	tag, err := language.Parse(lang)
	if err != nil {
		return false
	}
	base, _ := tag.Base()
	script, _ := tag.Script()
	tables := slices.Concat(bothScripts[base.String()], scriptsOf[script.String()])
	if table := unicode.Scripts[unicodeNames[script.String()]]; table != nil {
		tables = append(tables, table)
	}
	own, latin, other := 0, 0, 0
	for _, r := range text {
		switch {
		case !unicode.IsLetter(r):
		case unicode.In(r, tables...):
			own++
		case unicode.Is(unicode.Latin, r):
			latin++
		default:
			other++
		}
	}
	// Every language writes addresses, codes and "OK" in Latin letters.
	const latinWords = 4
	return len(tables) > 0 && (other > 2*(own+latin) || own == 0 && latin > 0 && len(strings.Fields(text)) >= latinWords && !strings.ContainsAny(text, "0123456789@"))
}
