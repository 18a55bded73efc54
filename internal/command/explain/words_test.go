package explain

import (
	"slices"
	"testing"

	"github.com/callengine/callengine/event"
)

func TestHolds(t *testing.T) {
	for _, c := range []struct {
		text, value string
		want        bool
	}{
		{"It is ab 12-3.", "AB123", true}, {"It is AB1234.", "AB123", false}, {"my eyes", "yes", false},
		{"住所は東京都です", "東京都", true}, {"Zoë Ångström here", "zoë ångström", true}, {"anything", " - ", false},
	} {
		if holds(c.text, c.value) != c.want {
			t.Errorf("holds(%q, %q) is %t", c.text, c.value, !c.want)
		}
	}
}

func TestLikeliest(t *testing.T) {
	known := []string{"policy_number", "claim_ref", "first_name", "line1", "id", "date"}
	for name, want := range map[string]string{
		"policy_no": "policy_number", "policyNumber": "policy_number", "polcy_number": "policy_number", "cliam_ref": "claim_ref", "claim_id": "claim_ref",
		"last_name": "", "line2": "", "no": "", "policy_holder": "", "date": "",
	} {
		if got := likeliest(name, known); got != want {
			t.Errorf("%s gave %q, want %q", name, got, want)
		}
	}
}

func TestTheConcordanceFindsWhatHoldsDoes(t *testing.T) {
	var all messages
	for _, text := range []string{"It is ab 12-3.", "It is AB1234.", "", "my eyes", "住所は東京都です", "ab", "123, yes, yes"} {
		all = append(all, &message{Message: &event.Message{Text: text}})
	}
	c := newConcordance(all)
	for _, value := range []string{"AB123", "ab1234", "yes", "東京都", "it is", "b12", " - "} {
		want := slices.DeleteFunc(slices.Clone(all), func(m *message) bool { return !holds(m.Text, value) })
		if got := c.holding(value); !slices.Equal(got, want) {
			t.Errorf("%q is in %d messages, and was found in %d", value, len(want), len(got))
		}
	}
}
