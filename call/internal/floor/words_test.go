package floor

import (
	"strings"
	"testing"

	"github.com/callengine/callengine/agents"
)

func TestWhoSeemsToHaveFinished(t *testing.T) {
	team, err := agents.Parse("team.yaml", []byte(`agents: [{name: A, gather: [{name: booking, description: its reference, pattern: '^[A-Z]{2}[0-9]{3}$'}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ agent, finished, unfinished string }{
		{
			agent: "That is done.",
			finished: `I was charged twice.|Yes, it is.|No.|Thank you.|I'd like a table for two.|It was $250.|Make it 10:30.|Let's go with plan A.|` +
				`I want to know what my balance is.|Tell me where the nearest branch is.|I don't know what this charge is for.|That's who I need to speak to.|` +
				`Yes, I'd like to.|No, I don't want to.|Tomorrow at 3 p.m.|Around 10am.|Are you open at 9 a.m.?|Can I?|So do I.|Neither am I.|What is it for?|` +
				`I opened it in 2019.|Can I book for 4?|I think that's it.|Quiero cambiar mi vuelo.|予約を変更したいです。`,
			unfinished: `I was charged twice and|I was charged twice, and.|So, um.|I'd like to.|I need to talk to.|My name is.|What I need is.|So what I want is.|` +
				`It's 415.|four one five|S M I|I was wondering...|Well,|I'm calling because|It's john dot|My number is 2019.|Is it 4155?`,
		},
		{agent: "Hello. How can I help you?", finished: `Hi, I lost my card.|Billing.`, unfinished: `Hi.|Yes, I'd like to.|Hello, my name is Mary Smith.`},
		{agent: "What is your phone number? Take your time.", finished: `No.|I don't have it.|Why do you need that?`, unfinished: `Four.|It's 41.|Sure.|`},
		{agent: "Is that the right number?", finished: `Yes.|It is.`},
		{agent: "Could you tell me what happened?", finished: `It broke.`, unfinished: `Yes.|Sure.`},
		{agent: "Which booking is it?", finished: `AB123.|It's A B one two three.|ab 123`, unfinished: `AB.|A B one two.`},
	} {
		e := Expect(test.agent, team.Agents[0].Gather)
		for want, texts := range map[bool]string{false: test.finished, true: test.unfinished} {
			for text := range strings.SplitSeq(texts, "|") {
				if texts != "" && e.unfinished(text, true) != want {
					t.Errorf("after %q, %q: unfinished is %v", test.agent, text, !want)
				}
			}
		}
	}
}

func TestWhatWordsAmountTo(t *testing.T) {
	for name, test := range map[string]struct {
		is      func(string) bool
		yes, no string
	}{
		"listening": {Acknowledges, `Mm-hm.|Uh-huh|Okay, okay.|All right, I see.|Yes.|Hello?|Thank you.|Sí.|はい。`, `No.|Wait.|Uh-oh, stop|Yes, but|Okay, billing.|Bye.`},
		"parting": {
			TakesLeave, `Thanks, bye.|You too, bye-bye!|Have a good one.|No, thank you. Goodbye.|Okay, that's all, thanks for your help.`,
			`Wait!|No!|No, no.|One more thing.|Thanks, and my other card?|That's not all.`,
		},
		"words":    {hasLetters, `a|4|はい|(laughs) no`, `|…|[cough]|*sigh*|(dog barks)`},
		"sentence": {isSentence, `I need billing.|予約を変更したい`, `Billing, please.|はい`},
	} {
		for want, texts := range map[bool]string{true: test.yes, false: test.no} {
			for text := range strings.SplitSeq(texts, "|") {
				if test.is(text) != want {
					t.Errorf("%s: %q gives %v", name, text, !want)
				}
			}
		}
	}
}
