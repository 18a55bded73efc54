package aftercall

import (
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/node/store"
)

var (
	phoneNumber = regexp.MustCompile(`^\+?\d{7,15}$`)
	punctuation = strings.NewReplacer(" ", "", "-", "", "(", "", ")", "", ".", "")

	// Carriers send these for callers who withhold their number. They spell
	// ANONYMOUS, RESTRICTED, BLOCKED, UNKNOWN and UNAVAILABLE on a keypad.
	withheld = []string{"266696687", "7378742833", "2562533", "8656696", "86282452253"}
)

// identify names the caller, or is empty if nothing does. A contact that is
// written as an international number is the same as that calling number. No
// other contact can be reached by a calling name, which a SIP caller may choose.
func identify(contact, from string) string {
	if contact = strings.TrimSpace(contact); contact == "" {
		return numberOf(from)
	}
	if strings.HasPrefix(contact, "+") && phoneNumber.MatchString(punctuation.Replace(contact)) {
		return numberOf(contact)
	}
	return "contact:" + contact
}

func numberOf(written string) string {
	number := punctuation.Replace(written)
	digits := strings.TrimPrefix(number, "+")
	if !phoneNumber.MatchString(number) || strings.Trim(digits, "0") == "" ||
		slices.Contains(withheld, digits) || slices.Contains(withheld, strings.TrimPrefix(digits, "1")) {
		return ""
	}
	return "tel:" + digits
}

func contactOf(record store.Record) string {
	if len(record.Events) > 0 {
		first, _ := record.Events[0].Decode() // what cannot be read names no contact
		if started, ok := first.(*event.CallStarted); ok {
			return identify(started.Contact, record.From)
		}
	}
	return identify("", record.From)
}
