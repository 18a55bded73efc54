package session

import "testing"

func TestATranscriptInAnotherScript(t *testing.T) {
	for _, test := range []struct {
		language, text string
		wrong          bool
	}{
		{"en", "결제에 문제가 있어요", true}, {"en-GB", "Привет", true}, {"ru", "I was charged twice", true}, {"ja", "안녕하세요", true},
		{"en", "My name is 김민수", false}, {"en", "4471", false}, {"en", "", false}, {"", "안녕하세요", false}, {"English", "hello there", false},
		{"ru", "OK", false}, {"ru", "ivan dot petrov@mail dot ru", false}, {"ja", "予約をキャンセル", false}, {"zh", "我要退款", false},
		{"sr", "Hoću da platim račun", false}, {"sr", "Хоћу да платим", false}, {"am", "ሰላም", false},
	} {
		if inWrongScript(test.text, test.language) != test.wrong {
			t.Errorf("%q in %q: wrong is %v", test.text, test.language, !test.wrong)
		}
	}
}
