package report

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/event"
)

func TestASecretIsMaskedWholeOrInPart(t *testing.T) {
	var s Secrets
	for _, secret := range []any{"4417 5528 6639 1234", "correct horse battery", "Ann", json.Number("42"), "山田", strings.Repeat("tok3n-", 20) + "end", "?!?"} {
		s.Add(secret)
	}
	for text, want := range map[string]string{
		"It is 4417-5528-6639-1234.":                        "It is [masked].",
		"It is 4417 5528 6639":                              "It is [masked]",
		"4... 4... 1... 7 -- 5 -- 5":                        "[masked]",
		"ending in 1234, right?":                            "ending in [masked], right?",
		"four four one seven, five five":                    "[masked]",
		"card4417552866391234x":                             "card[masked]x",
		"Correct horse, and so on":                          "[masked], and so on",
		"Ann is planning, 42 of 420":                        "[masked] is planning, [masked] of 420",
		"私は山田です":                                            "私は[masked]です",
		"key " + strings.Repeat("tok3n-", 20) + "end there": "key [masked] there",
		"what?!?":                             "what[masked]",
		"a horse, 441 or 9999, and a battery": "a horse, 441 or 9999, and a battery",
		"bad \xff bytes":                      "bad \xff bytes",
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAServiceMayGiveBackTheLastDigits(t *testing.T) {
	got := WithoutWhole(map[string]any{"card": "4417552866391234"}, map[string]any{"card": "4417 5528 6639 1234", "last4": "1234"})
	if want := (map[string]any{"card": event.Masked, "last4": "1234"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

type kept []Event

func (k *kept) Append(e Event)            { *k = append(*k, e) }
func (k *kept) SetFields(json.RawMessage) {}

type careless struct {
	Text   string
	Nested []struct{ Pointer *string }
	Any    map[string]any
}

func (careless) EventType() string { return "careless" }

func TestAnEventWhoseAuthorGaveNoThoughtToMaskingIsSafe(t *testing.T) {
	for _, private := range []bool{false, true} {
		var events kept
		r := New(loop.New(), record.New(audio.PCMU), Config{Journal: &events, Sensitive: Sensitive{"pin": true}})
		if r.Agent = (&agents.Agent{Private: private}); !private {
			r.Guard(map[string]any{"pin": "swordfish"})
		}
		word := "my swordfish"
		r.Emit(careless{Text: word, Nested: []struct{ Pointer *string }{{&word}}, Any: map[string]any{"a": []any{word}}})
		if got := string(events[0].Payload); strings.Count(got, event.Masked) != 3 || strings.Contains(got, "swordfish") || word != "my swordfish" {
			t.Errorf("private: %v, wrote %s, and left %q", private, got, word)
		}
	}
}

func BenchmarkSecrets(b *testing.B) {
	text := strings.Repeat("I would like to change the address on account 2041 today, please. ", 4)
	for _, count := range []int{20, 2000} {
		b.Run(fmt.Sprint("add and mask/", count), func(b *testing.B) {
			for b.Loop() {
				var s Secrets
				for i := range count {
					s.Add(fmt.Sprintf("acct-%016d", i*7919))
				}
				for range 20 {
					s.Mask(text)
				}
			}
		})
	}
}
