package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/clips"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/internal/sound/stored"
	"github.com/callengine/callengine/internal/template"
)

const callerLeft = "Sorry, the caller has hung up."

// briefing is what each person of a warm transfer is told. It is rendered while the first phone rings.
type briefing struct {
	sound     []byte // the stored one, until the agent's own has come
	rendering bool
	stop      func()       // may be nil
	apology   *clips.Order // nil if no model answers
}

func (b *briefing) prepare(p *Parts, wanted *agents.Transfer, scope *template.Scope, modelAnswers bool) {
	if b.sound = stored.Briefing.Audio(p.Line.Format); !modelAnswers {
		return
	}
	text := cmp.Or(strings.TrimSpace(wanted.Summary.Fill(scope)), stored.Briefing.Text)
	// A summary that names the key asks for it in its own words, and language.
	if key := string(wanted.Accept); wanted.Accept != 0 && !namesKey(wanted.Summary, key) {
		text += "\nPress " + cmp.Or(map[string]string{"*": "star", "#": "the hash key"}[key], key) + " to take the call."
	}
	order := p.Voice.Order(text)
	b.rendering, b.apology = true, new(p.Voice.Order(callerLeft))
	p.Voice.Cache.Get(*b.apology)
	render := func(ctx context.Context) (*clips.Clip, error) { return p.Voice.Cache.Render(ctx, order) }
	b.stop = loop.Beside(p.Loop, 0, render, func(clip *clips.Clip, err error) {
		if b.rendering = false; err == nil {
			b.sound = clip.Sound
		} else if !errors.Is(err, context.Canceled) {
			p.Report.Warn(err, "the briefing could not be rendered, so a stored one will be played")
		}
	})
}

// namesKey reports whether the author's own words have the key by itself, and not as in "401k" or "#{{id}}".
func namesKey(summary template.Text, key string) bool {
	isGap := func(r rune) bool {
		return r > unicode.MaxASCII || unicode.IsSpace(r) || strings.ContainsRune(`.,;:!?"'()`, r)
	}
	return slices.Contains(strings.FieldsFunc(summary.Source(), isGap), key)
}
