package floor

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/callengine/callengine/agents"
)

// The clues of this file are English, with the commonest of a few other languages.
// Without one, a turn is judged by its length and its place alone.

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

var (
	listenerWords = set(`ok okay k yes yeah yea yep yup ya right alright allright sure fine good great cool perfect nice exactly true correct oh ah aha
		hello hi hey thanks um uh er erm huh sí si vale claro bueno hola gracias oui ouais d'accord allô merci ja genau gut hallo danke
		sim tá certo sì va bene да ага угу はい ええ うん 嗯 好 好的 对 是 네 예 응`)
	listenerPhrases = strings.NewReplacer(
		" all right ", " ok ", " i see ", " ok ", " got it ", " ok ", " of course ", " ok ", " no problem ", " ok ", " sounds good ", " ok ", " go on ", " ok ",
		" thank you very much ", " ok ", " thank you so much ", " ok ", " thank you ", " ok ",
	)
	partingWords = set(`bye goodbye cheers you too as well and to have a one day night evening weekend lovely take care see later now then
		that's it all for your the help adiós ciao tschüss revoir au`)
	politeNo = regexp.MustCompile(`(?i)\bno\W+(thank|that's (all|it)\b)`)
	hum      = regexp.MustCompile(`^(m+|h*m+h*m*|u+h+u*h*|u+m+)$`)

	// A sentence does not end on these.
	danglingWords = set(`and but or because um uh uhm er erm the a an my our your their of to for with from into if i i'm i'd i've it's dot dash
		y pero porque et mais parce und aber oder weil äh ähm euh ehm`)
	// Nor on these, unless as in "yes it is".
	copulas, pronouns = set(`is are was were`), set(`it that this there he she they we you i`)
	digitWords        = set(`zero oh one two three four five six seven eight nine double triple
		cero uno dos tres cuatro cinco seis siete ocho nueve zéro deux trois quatre cinq sept huit neuf null eins zwei zwo drei vier fünf sechs sieben acht neun`)
	// But these are whole: "I want to know what it is for", "so do I", "at 3 p.m.", "in 2019".
	wholeEnding = regexp.MustCompile(`\b(know|see|check|ask|wondering|out|me|that's|understand|sure|idea|remember) (what|who|where|when|which|how) .+ (is|are|was|were|to|for|with|from|of)$|` +
		`\b(so|neither|nor) (do|did|am|was|have|can) i$|\d ?[ap] ?m$|\b(in|since) (19|20)\d\d$`)
	// So is this, unless the caller is starting to say why they are calling.
	shortAssent = regexp.MustCompile(`^(yes|yeah|sure|no) (i'd|i would|i don't|i do not) (like|love|want|need) to$`)
	// An answer that starts with one of these is not the value that was asked for.
	refusals = set(`no nope sorry what why pardon wait can could never don't`)

	dictated = regexp.MustCompile(`\b(number|digits?|code|pin|zip|postcode|address|e ?mail|spell\w*|date|birth\w*|born|expir\w+|reference|ssn|iban|id|phone|` +
		`n[uú]m[eé]ro|\w*nummer|c[oó]digo|direcci[oó]n|adresse|fecha|\w*datum)\b`)
	request      = regexp.MustCompile(`\b(please|tell|give|read|say|spell|need|what|what's|which|may|can|could)\b`)
	confirmation = regexp.MustCompile(`\b(did you say|is (that|it|this)|that right|correct|shall i|should i|would you like|do you want|anything else)\b`)
	openQuestion = regexp.MustCompile(`^((and|so|okay) )?(what|which|when)\b`)
	invitation   = regexp.MustCompile(`\b(how (can|may) (i|we) (help|assist)|what can (i|we) do for)\b`)
	favour       = regexp.MustCompile(`\b(can|could|would) you (please )?(repeat|tell|give|say|spell|read|describe|explain)\b`)
	introduction = regexp.MustCompile(`^((hi|hello|hey|yes|yeah|good \w+|there) ?)*((my name is|my name's|this is) \S+( \S+){0,2})?$`)
	sentenceEnd  = regexp.MustCompile(`[.!?。？！]\s+`)
)

// wordsOf gives them in lower case, without punctuation.
func wordsOf(text string) []string {
	text = strings.ReplaceAll(strings.ToLower(text), "’", "'")
	return strings.FieldsFunc(text, func(r rune) bool { return !isLetter(r) && r != '\'' })
}

func isLetter(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

// hasLetters is false for a transcript such as "…", or "[cough]".
func hasLetters(text string) bool {
	text = strings.TrimSpace(text)
	label := len(text) > 2 && strings.ContainsAny(text[:1], "[(*") && strings.IndexAny(text[1:], "])*") == len(text)-2
	return !label && strings.ContainsFunc(text, isLetter)
}

// Acknowledges reports whether words only show that the caller is listening.
func Acknowledges(text string) bool { return saysOnly(text, nil) }

// TakesLeave reports whether words do no more than that, or say goodbye.
func TakesLeave(text string) bool {
	return saysOnly(politeNo.ReplaceAllString(text, "$1"), partingWords)
}

func saysOnly(text string, also map[string]bool) bool {
	words := strings.Fields(listenerPhrases.Replace(listenerPhrases.Replace(" " + strings.Join(wordsOf(text), " ") + " ")))
	return !slices.ContainsFunc(words, func(word string) bool { return !listenerWords[word] && !also[word] && !hum.MatchString(word) })
}

// isSentence counts characters for the scripts that put no spaces between words.
func isSentence(text string) bool {
	words := wordsOf(text)
	return len(words) >= 3 || slices.ContainsFunc(words, func(word string) bool {
		first, _ := utf8.DecodeRuneInString(word)
		return unicode.In(first, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) && utf8.RuneCountInString(word) >= 5
	})
}

// IsQuestion reports whether a text holds one.
func IsQuestion(text string) bool { return strings.ContainsAny(text, "?？؟") }

// Expectation is what the agent's last words lead the caller to say.
type Expectation struct {
	dictation bool // a number, a date, a spelling or an address
	invited   bool // to say why they are calling
	favour    bool // "could you tell me…", to which "yes" is no answer
	patterned []*agents.Field
}

// Expect works it out from those words, and from the fields that the agent lacks.
func Expect(said string, missing []*agents.Field) (e Expectation) {
	sentences := sentenceEnd.Split(strings.TrimSpace(said), -1)
	last := sentences[len(sentences)-1]
	if len(sentences) > 1 && !IsQuestion(last) { // "What is your number? Take your time."
		last = sentences[len(sentences)-2] + " " + last
	}
	asked := strings.Join(wordsOf(last), " ")
	asks := openQuestion.MatchString(asked) || !confirmation.MatchString(asked) && (IsQuestion(last) || request.MatchString(asked))
	e.invited, e.favour, e.dictation = invitation.MatchString(asked), favour.MatchString(asked), asks && dictated.MatchString(asked)

	for i, field := range missing {
		_, patterned := field.Schema()["pattern"]
		name := wordsOf(field.Name)
		about := strings.Join(append(wordsOf(field.Description), name...), " ")
		named := slices.ContainsFunc(name, func(word string) bool { return len(word) > 3 && strings.Contains(asked, word) })
		if (patterned || dictated.MatchString(about)) && (asks && named || said == "" && i == 0) {
			e.dictation = true
		}
		if patterned {
			e.patterned = append(e.patterned, field)
		}
	}
	return e
}

// unfinished reports whether the caller seems to have more to say.
func (e Expectation) unfinished(text string, known bool) bool {
	words := wordsOf(text)
	if !known || len(words) == 0 {
		return e.dictation
	}
	text = strings.TrimSpace(text)
	whole, value := strings.Join(words, " "), spelt(words)
	switch {
	case IsQuestion(lastRune(text)) && (value == "" || len(value) < 3 && !e.dictation) || e.fits(words):
		return false
	case strings.ContainsAny(lastRune(text), ",-–—…") || strings.HasSuffix(text, "..."):
		return true
	case !e.dictation && (wholeEnding.MatchString(whole) || !e.invited && shortAssent.MatchString(whole)):
		return false
	case danglingWords[words[len(words)-1]] && !strings.HasSuffix(text, "A."):
		return true
	case len(words) > 1 && copulas[words[len(words)-1]] && !pronouns[words[len(words)-2]]:
		return true
	case len(value) >= 3 && !strings.ContainsAny(text, "$€£%:"):
		return true
	case e.invited && introduction.MatchString(whole), e.favour && Acknowledges(text):
		return true
	}
	return e.dictation && !refusals[words[0]] && !strings.Contains(whole, "don't")
}

func lastRune(text string) string {
	_, size := utf8.DecodeLastRuneInString(text)
	return text[len(text)-size:]
}

var englishDigits = strings.Fields("zero one two three four five six seven eight nine")

// spelt is the digits and single letters with which the words end, as one text.
func spelt(words []string) (value string) {
	for _, word := range slices.Backward(words) {
		switch at := slices.Index(englishDigits, strings.Replace(word, "oh", "zero", 1)); {
		case at >= 0:
			value = strconv.Itoa(at) + value
		case digitWords[word]:
			value = "?" + value
		case len(word) == 1 || strings.ContainsFunc(word, unicode.IsDigit):
			value = word + value
		default:
			return value
		}
	}
	return value
}

// fits reports whether the words end in a value that a field's pattern takes.
func (e Expectation) fits(words []string) bool {
	candidates := []string{spelt(words)}
	for from := max(len(words)-3, 0); from < len(words); from++ {
		candidates = append(candidates, strings.Join(words[from:], ""), strings.Join(words[from:], " "), strings.Join(words[from:], "-"))
	}
	return slices.ContainsFunc(e.patterned, func(field *agents.Field) bool {
		return slices.ContainsFunc(candidates, func(value string) bool {
			return value != "" && (field.Check(value) == nil || field.Check(strings.ToUpper(value)) == nil)
		})
	})
}
