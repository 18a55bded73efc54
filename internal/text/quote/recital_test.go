package quote

import "testing"

func TestOnlyAWholeRecitalIsRecited(t *testing.T) {
	for _, text := range []string{"", "One moment.", "two\nlines", "a\n\"\"\"\nb", `ends in "`} {
		if got, ok := Recited(Recital("slowly.", text)); !ok || got != text {
			t.Errorf("%q came back as %q, %t", text, got, ok)
		}
	}
	for _, prompt := range []string{"", `"""`, "Say the text between the quotation marks.", "Policy:\n" + Block("x"), Recital("slowly.", "x") + "\nThen help."} {
		if _, ok := Recited(prompt); ok {
			t.Errorf("%q was taken for a recital", prompt)
		}
	}
}
