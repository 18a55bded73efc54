package explain

import "testing"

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
