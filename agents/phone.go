package agents

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/callengine/callengine/internal/template"
)

// Collect takes digits from the keypad, which only its tool's requests can read.
type Collect struct {
	Into    string
	Max     int // digits
	Timeout time.Duration
}

// Transfer hands the caller to a person.
type Transfer struct {
	To string // the first of Addresses, as written
	// Addresses are tried in order. One that reads nothing is a sip:, sips: or tel:
	// address; any other must be an allowed destination once it is filled.
	Addresses   []template.Text
	Headers     map[string]template.Text
	Accept      byte // the key that the person must press; 0 for none
	Warm        bool
	RingTimeout time.Duration
	Summary     template.Text // said to the person, if Warm
	HoldAudio   []byte        // audio.PCM24; nil for a tone
	Then        *Edge         // taken when the person hangs up; nil to end the call
}

// EntryFor is the agent that answers a dialled number. Only the number's digits
// and letters count, not how it is punctuated.
func (t *Team) EntryFor(number string) *Agent {
	if agent := t.numbers[plainNumber(number)]; agent != nil {
		return agent
	}
	return t.Entry
}

// Numbers lists those of the team's `numbers`, in order, as digits and letters alone.
func (t *Team) Numbers() []string { return slices.Sorted(maps.Keys(t.numbers)) }

// Answers reports whether a dialled number is among the team's `numbers`.
func (t *Team) Answers(number string) bool { return t.numbers[plainNumber(number)] != nil }

func plainNumber(number string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, number)
}
