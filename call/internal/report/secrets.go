package report

import (
	"maps"
	"math/bits"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/template"
)

// Lengths in letters and digits.
const (
	// A shorter secret is masked only as a whole word, or it would blot out parts of others.
	shortSecret = 5
	// A longer one is known piece by piece, which bounds the cost of a search.
	longSecret = 32
	// digitRun is the least of a number that gives some of it away.
	digitRun = 4
	// shortestStart is the same for the first words of a phrase.
	shortestStart = 6
)

var spokenDigits = map[string]rune{
	"zero": '0', "oh": '0', "one": '1', "two": '2', "three": '3', "four": '4', "five": '5', "six": '6', "seven": '7', "eight": '8', "nine": '9',
}

// Secrets finds sensitive values wherever they turn up, whole or in part, however
// a transcriber spaces or spells them. A search costs the same however many there are.
type Secrets struct {
	values    map[string]bool
	pieces    map[string]bool // whether it counts inside a word too
	lengths   uint64          // of the pieces, a bit for each
	symbols   []string        // values with no letters or digits to speak of
	anyNumber bool
	wholeOnly bool
}

// Add takes every text and number within a value.
func (s *Secrets) Add(value any) {
	switch value := value.(type) {
	case nil, bool:
	case map[string]any:
		for _, member := range value {
			s.Add(member)
		}
	case []any:
		for _, item := range value {
			s.Add(item)
		}
	default:
		s.addText(strings.TrimSpace(template.Format(value)))
	}
}

func (s *Secrets) addText(text string) {
	if len(text) < 2 || text == event.Masked || s.values[text] {
		return
	}
	if s.values == nil {
		s.values, s.pieces = map[string]bool{}, map[string]bool{}
	}
	s.values[text] = true
	letters := spell(text)
	if len(letters) < 2 {
		s.symbols = append(s.symbols, text)
		return
	}
	for from := 0; from < len(letters); from += longSecret {
		to := min(from+longSecret, len(letters))
		piece := letters[max(to-longSecret, 0):to]
		// Scripts such as Japanese put no spaces between words.
		s.addPiece(piece, len(piece) >= shortSecret || slices.ContainsFunc(piece, func(l letter) bool { return l.char > unicode.MaxLatin1 }))
	}
	for to := digitRun; to <= len(letters) && !s.wholeOnly; to++ {
		if run := letters[to-digitRun : to]; len(letters) > digitRun && allDigits(run) {
			s.addPiece(run, true)
		}
		if to >= shortestStart && to < longSecret && letters[to-1].endsWord {
			s.addPiece(letters[:to], false)
		}
	}
}

func (s *Secrets) addPiece(piece []letter, inWords bool) {
	var key []byte
	for _, l := range piece {
		key = utf8.AppendRune(key, l.char)
	}
	s.pieces[string(key)] = inWords || s.pieces[string(key)]
	s.lengths |= 1 << len(piece)
}

// Values lists what has been added, for another node to add.
func (s *Secrets) Values() []string { return slices.Sorted(maps.Keys(s.values)) }

// Count is how many have been added.
func (s *Secrets) Count() int { return len(s.values) }

// AddAnyNumber takes every long number for a secret. It is for a call whose own are lost.
func (s *Secrets) AddAnyNumber() { s.anyNumber = true }

// AnyNumber reports whether AddAnyNumber has been called.
func (s *Secrets) AnyNumber() bool { return s.anyNumber }

// None reports whether there is nothing to mask.
func (s *Secrets) None() bool { return len(s.values) == 0 && !s.anyNumber }

// Mask replaces each stretch of a text that gives some of a secret away.
func (s *Secrets) Mask(text string) string {
	if s.None() {
		return text
	}
	for _, symbols := range s.symbols {
		text = strings.ReplaceAll(text, symbols, event.Masked)
	}
	letters := spell(text)
	var shown strings.Builder
	copied, maskedTo := 0, -1 // in the text; in the letters
	for at := range letters {
		end := at + s.match(letters[at:])
		if end == at || end <= maskedTo {
			continue
		}
		if at > maskedTo {
			shown.WriteString(text[copied:letters[at].from] + event.Masked)
		}
		copied, maskedTo = letters[end-1].to, end
	}
	return shown.String() + text[copied:]
}

// match is the length of the longest piece with which the letters start.
func (s *Secrets) match(letters []letter) (longest int) {
	key := make([]byte, 0, longSecret*utf8.UTFMax)
	for i, l := range letters[:min(len(letters), max(bits.Len64(s.lengths)-1, digitRun))] {
		key = utf8.AppendRune(key, l.char)
		if s.anyNumber && i+1 == digitRun && allDigits(letters[:digitRun]) {
			longest = digitRun
		}
		if s.lengths&(2<<i) == 0 {
			continue
		}
		if inWords, known := s.pieces[string(key)]; inWords || known && letters[0].startsWord && l.endsWord {
			longest = i + 1
		}
	}
	return longest
}

// MaskWithin masks the secrets in a JSON value, its keys included.
func (s *Secrets) MaskWithin(value any) any {
	if s.None() {
		return value
	}
	switch value := value.(type) {
	case nil, bool:
		return value
	case map[string]any:
		shown := make(map[string]any, len(value))
		for key, member := range value {
			shown[s.Mask(key)] = s.MaskWithin(member)
		}
		return shown
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			shown[i] = s.MaskWithin(item)
		}
		return shown
	}
	text := template.Format(value)
	if shown := s.Mask(text); shown != text {
		return shown
	}
	return value
}

// Within reports whether a JSON value gives some of a secret away.
func (s *Secrets) Within(value any) bool { return !reflect.DeepEqual(s.MaskWithin(value), value) }

// letter is a letter or a digit of a text, in lower case.
type letter struct {
	char                 rune
	from, to             int // bytes of the text
	startsWord, endsWord bool
}

// spell leaves out all that is not a letter or a digit, and makes "four" a 4.
func spell(text string) []letter {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	letters := make([]letter, 0, len(text))
	for at := 0; ; {
		gap := strings.IndexFunc(text[at:], inWord)
		if gap < 0 {
			return letters
		}
		word := text[at+gap:]
		if end := strings.IndexFunc(word, func(r rune) bool { return !inWord(r) }); end >= 0 {
			word = word[:end]
		}
		first, start := len(letters), at+gap
		if digit, spoken := spokenDigits[strings.ToLower(word)]; spoken {
			letters = append(letters, letter{char: digit, from: start, to: start + len(word)})
		} else {
			for i, r := range word {
				letters = append(letters, letter{char: unicode.ToLower(r), from: start + i, to: start + i + utf8.RuneLen(r)})
			}
		}
		letters[first].startsWord, letters[len(letters)-1].endsWord = true, true
		at = start + len(word)
	}
}

func allDigits(letters []letter) bool {
	return !slices.ContainsFunc(letters, func(l letter) bool { return !unicode.IsDigit(l.char) })
}

// WithoutWhole masks the whole of each secret within a value, but not a part: a
// service may rightly give back a card's last four digits, for the agent to say.
func WithoutWhole(secrets map[string]any, value any) any {
	s := Secrets{wholeOnly: true}
	s.Add(secrets)
	return s.MaskWithin(value)
}
