package ops

import (
	"context"
	"strconv"
	"time"

	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

const recallWait = 300 * time.Millisecond

// Enter runs an agent's on_enter and then fills its templates. The call's first
// agent is told of the caller's earlier calls before that.
func (r *Runner) Enter(v *visit.Visit) *List {
	l := &List{Visit: v, name: "on_enter", operations: v.Agent.OnEnter}
	r.begin(l, func() {
		r.reportList(l)
		r.values.Brief(v)
		v.Entered = true
	})
	if !v.First || r.config.Recall == nil || v.Agent.Conversation == "" {
		r.goOn(l)
		return l
	}
	find := func(ctx context.Context) ([]llm.Item, error) { return r.config.Recall(ctx, v.Agent), nil }
	loop.Beside(r.loop, recallWait, find, func(earlier []llm.Item, err error) {
		if err != nil {
			r.report.Warn(err, "the caller's earlier calls were not read")
		}
		var notes handoff.View
		for i, item := range earlier {
			item.ID = visit.EarlierNote + strconv.Itoa(i)
			notes = append(notes, handoff.Entry{Note: &handoff.Note{Item: item}})
		}
		v.View = append(notes, v.View...)
		if l.startedAt = r.loop.Now; r.ended {
			l.operations = nil
		}
		r.goOn(l)
	})
	return l
}
