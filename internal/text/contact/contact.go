// Package contact tells who a caller is from one call to the next.
package contact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	phoneNumber = regexp.MustCompile(`^\+?\d{7,15}$`)
	punctuation = strings.NewReplacer(" ", "", "-", "", "(", "", ")", "", ".", "")

	// Carriers send these for callers who withhold their number. They spell
	// ANONYMOUS, RESTRICTED, BLOCKED, UNKNOWN and UNAVAILABLE on a keypad.
	withheld = []string{"266696687", "7378742833", "2562533", "8656696", "86282452253"}
)

// Identify names the caller, or is empty if nothing does. A contact that is
// written as an international number is the same as that calling number. No
// other contact can be reached by a calling name, which a SIP caller may choose.
func Identify(contact, from string) string {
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
