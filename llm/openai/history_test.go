package openai

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

var marks = regexp.MustCompile(`<\w+>`)

// layout shows the server's items as a role's initial and the marks in each,
// such as "u<0>…<9>" for a pack.
func (r *rig) layout() string {
	var parts []string
	for _, item := range r.used().Record().Items {
		found := marks.FindAllString(item.Text, -1)
		if len(found) > 1 {
			found = []string{found[0], found[len(found)-1]}
		}
		parts = append(parts, string(item.Kind[:1])+strings.Join(found, "…"))
	}
	return strings.Join(parts, " ")
}

func TestHistoryChanges(t *testing.T) {
	note := []llm.Item{{ID: "n", Role: llm.Note, Text: "<n>"}}
	sound := []llm.Item{{ID: "s", Role: llm.Caller, Audio: tone.Make(audio.PCMU, callerTone, time.Second)}}
	reworded := func(items []llm.Item, i int, text string) []llm.Item {
		items[i].Text = text
		return items
	}
	for name, test := range map[string]struct {
		first, second    []llm.Item
		retry            bool
		layout           string
		creates, deletes int
	}{
		"short stays loose":          {nil, talk(8), false, "u<0> a<1> u<2> a<3> u<4> a<5> u<6> a<7>", 8, 0},
		"long is packed":             {nil, talk(400), false, "u<0>…<397> u<398> a<399>", 3, 0},
		"a pack is not sent again":   {talk(20), talk(22), false, "u<0>…<17> u<18> a<19> u<20> a<21>", 5, 0},
		"a summary goes ahead":       {talk(2), slices.Concat(note, talk(3)), false, "s<n> u<0> a<1> u<2>", 4, 0},
		"the farewell shrinks":       {talk(2), reworded(talk(2), 1, "<x>"), false, "u<0> a<x>", 3, 1},
		"the farewell vanishes":      {talk(2), reworded(talk(2), 1, " "), false, "u<0>", 2, 1},
		"a change inside a pack":     {talk(20), reworded(talk(20), 0, "<x>"), false, "u<x>…<17> u<18> a<19>", 4, 1},
		"the tail becomes all of it": {talk(20)[18:], talk(20), false, "u<0>…<17> u<18> a<19>", 3, 0},
		"notes and audio stay apart": {nil, slices.Concat(note, talk(12), sound), false, "s<n> u<0>…<10> a<11> u", 4, 0},
		"audio is not sent again":    {sound, slices.Concat(note, sound), false, "s<n> u", 2, 0},
		"a retry packs every agent":  {talk(2), slices.Concat(note, talk(4)), true, "s<n> u<0> u<1>…<3>", 4, 1},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, cold, scripted.Options{})
			s := r.open(setupOf(test.first...))
			sessiontest.Await[llm.Ready](s)
			setup := setupOf(test.second...)
			setup.Retry = test.retry
			s.Prepare(setup)
			sessiontest.Await[llm.Ready](s)
			want(t, "layout", r.layout(), test.layout)
			want(t, "creates", len(r.sent("conversation.item.create")), test.creates)
			want(t, "deletes", len(r.sent("conversation.item.delete")), test.deletes)
		})
	}
}

// edit inserts, removes, rewords or moves items at random.
func edit(random *rand.Rand, items []llm.Item, mark func() string) []llm.Item {
	items = slices.Clone(items)
	for range 1 + random.IntN(3) {
		at := random.IntN(len(items) + 1)
		switch kind := random.IntN(4); {
		case kind == 0 || at == len(items):
			for range 1 + random.IntN(12) {
				role := []llm.Role{llm.Caller, llm.Agent}[random.IntN(2)]
				if random.IntN(12) == 0 {
					role = llm.Note
				}
				id := mark()
				items = slices.Insert(items, at, llm.Item{ID: strings.Trim(id, "<>"), Role: role, Text: id})
			}
		case kind == 1:
			items = slices.Delete(items, at, min(at+1+random.IntN(5), len(items)))
		case kind == 2:
			items[at].Text = mark()
		default:
			items[0], items[at] = items[at], items[0]
		}
	}
	return items
}

func TestAnySeriesOfSetupsLeavesTheLast(t *testing.T) {
	for seed := range uint64(12) {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, made := rand.New(rand.NewPCG(seed, 0)), 0
			mark := func() string { made++; return fmt.Sprintf("<%d>", made) }
			r := newRig(t, 1, scripted.Options{Profile: scripted.Field})
			s := sessiontest.Open(t, r.Model)
			setup := setupOf()
			setup.Retry = seed%3 == 0
			for round := range 6 {
				setup.History = edit(random, setup.History, mark)
				s.Prepare(setup)
				if round == 2 {
					s.Add(llm.Item{ID: "added", Role: llm.Caller, Text: "<added>"})
				}
				time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			}
			time.Sleep(5 * time.Second)

			var got, wanted []string
			for _, item := range r.used().Record().Items {
				for _, mark := range marks.FindAllString(item.Text, -1) {
					got = append(got, fmt.Sprint(mark, item.Kind == scripted.System))
				}
				want(t, "an assistant item in a retry", setup.Retry && item.Kind == scripted.Assistant, false)
			}
			for _, item := range append(setup.History, llm.Item{Text: "<added>"}) {
				wanted = append(wanted, fmt.Sprint(item.Text, item.Role == llm.Note))
			}
			want(t, "texts, and whether each is a system message", fmt.Sprint(got), fmt.Sprint(wanted))
			want(t, "events", fmt.Sprint(s.Kinds()), "[Connected Ready]")
		})
	}
}
