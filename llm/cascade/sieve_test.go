package cascade

import (
	"slices"
	"strings"
	"testing"
)

var sieveTools = []string{"look_up", "refund", "GetBalance"}

func TestCodeIsNeverSpoken(t *testing.T) {
	const arguments = `{"id": "7", "why": "A } or \") is text. Really."}`
	for _, code := range []string{
		"look_up(" + arguments + ")",
		"look_up(id='7', why=\"Mr. O'Neil\")",
		"functions.look_up(" + arguments + ")",
		"print(default_api.look_up(id=7))",
		"[look_up(id=7), refund()]",
		"refund()",
		"GetBalance(7)",
		"made_up(" + arguments + ")",
		"look_up " + arguments,
		"refund:\n" + arguments,
		"look_up",
		`{"name": "look_up", "arguments": ` + arguments + "}",
		"[\n  {\"name\": \"refund\"}\n]",
		"{name: 'refund'}",
		"<tool_call>\n" + arguments + "\n</tool_call>",
		"<tool_call><function=refund><parameter=id>Seven.</parameter></function></tool_call>",
		"<function=look_up>" + arguments + "</function>",
		`<look_up id="7"/>`,
		"```json\n" + arguments + "\n```",
		"<think>Hm. No.</think>",
		"[THINK]Hm. No.[/THINK]",
		"<|im_end|>",
	} {
		for text, want := range map[string][]string{
			code:                                   nil,
			"Let me see. " + code + " One moment.": {"Let me see.", "One moment."},
			"Sure!" + code + "\n" + code:           {"Sure!"},
		} {
			for size := 1; size <= len(text); size += 1 + size/4 {
				if got := split(text, size, sieveTools...); !slices.Equal(got, want) {
					t.Errorf("%q, %d at once: got %q, want %q", text, size, got, want)
					break
				}
			}
		}
	}
}

func TestCodeWithNoEndTakesTheRest(t *testing.T) {
	for _, code := range []string{
		`[TOOL_CALLS]look_up[ARGS]{"id": "7"} Done.`, `<|python_tag|>look_up.call(id=7)`, "<｜tool▁calls▁begin｜>Look it up.", `look_up({"id": "Seven. And`, "```\nLook",
	} {
		for _, size := range []int{1, 4, 1000} {
			if got := split("Sure."+code, size, sieveTools...); !slices.Equal(got, []string{"Sure."}) {
				t.Errorf("%q, %d at once: got %q", code, size, got)
			}
		}
	}
}

func TestSpeechThatLooksALittleLikeCode(t *testing.T) {
	for _, text := range []string{
		"Your refund (of $5) and the other refund(s) are due.", "Write to ada_l@mail.example.com today.", "It is < 5 and > 2, or <3.",
		"Call us on(555) 0100.", "Your refund: five euros.", "That is [sic] {so}.", "Oh <laugh> well.", "See clause 4(b) of it.",
	} {
		for _, size := range []int{1, 4, 1000} {
			if got := split(text, size, sieveTools...); !slices.Equal(got, []string{text}) {
				t.Errorf("%q, %d at once: got %q", text, size, got)
			}
		}
	}
}

func TestASentenceIsSpokenAsSoonAsAnythingFollowsIt(t *testing.T) {
	for _, next := range []string{" Then", " I", " 12", " <tool_call>", " look_up({"} {
		s := splitter{sieve: sieve{tools: sieveTools}}
		if got := append(s.add("I can refund that."), s.add(next)...); !slices.Equal(got, []string{"I can refund that."}) {
			t.Errorf("before %q: got %q", next, got)
		}
	}
}

func FuzzSieve(f *testing.F) {
	f.Add("Sure. look_up({\"a\": 1}) <think>x</think> ```", 3)
	f.Fuzz(func(t *testing.T, text string, size int) {
		if got := strings.Join(split(text, max(1, size%50), sieveTools...), ""); len(got) > len(string([]rune(text))) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
