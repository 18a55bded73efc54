package cascade

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/callengine/callengine/internal/model/compat"
	"github.com/callengine/callengine/llm"
)

// A model that goes past these has fallen into a loop.
const (
	maxReplyText = 256 << 10 // bytes, with its reasoning and the arguments of tools
	maxToolCalls = 64
)

// writtenCall is the reason for a reply that ended on a call which the model
// wrote out as text, and did not make.
const writtenCall = "tool_call_as_text"

// earlyEnds are the finish reasons of a reply that was cut short: OpenAI's two,
// Mistral's and DeepSeek's.
var earlyEnds = []string{"length", "content_filter", "model_length", "insufficient_system_resource"}

// part is one step of a reply. One field is set.
type part struct {
	sentence string
	started  *draftCall // only its name may be read yet
	finished *draftCall
}

// draftCall is a tool call as the model writes it.
type draftCall struct {
	index     int
	serverID  string
	name      string
	arguments []byte
	signature json.RawMessage
}

// draft puts a reply together from the pieces of a stream.
type draft struct {
	yield    func(part)
	splitter splitter
	thinking compat.Thinking
	calls    []*draftCall
	size     int
	spoke    bool
	cutShort string
}

// write streams one completion, and gives its parts to yield in order.
func (d *draft) write(ctx context.Context, chat *compat.Server, request compat.ChatRequest) (llm.Usage, error) {
	usage, err := chat.Chat(ctx, request, func(piece compat.Piece) error {
		if d.take(piece); d.size > maxReplyText || len(d.calls) > maxToolCalls {
			return chat.Fail(compat.BadMoment, "the reply has more than %d KiB or %d tool calls", maxReplyText>>10, maxToolCalls)
		}
		return nil
	})
	if err == nil {
		d.finish()
	}
	return usage, err
}

func (d *draft) take(more compat.Piece) {
	d.size += len(more.Text) + d.thinking.Add(more.Thought)
	d.say(d.splitter.add(more.Text))
	for _, piece := range more.Calls {
		d.say(d.splitter.flush())
		call := d.callFor(piece)
		call.arguments = append(call.arguments, piece.Function.Arguments...)
		d.size += len(piece.Function.Arguments)
		if compat.IsGiven(piece.ExtraContent) {
			call.signature = piece.ExtraContent
		}
		if call.name == "" && piece.Function.Name != "" {
			call.name = piece.Function.Name
			d.yield(part{started: call})
		}
	}
	if slices.Contains(earlyEnds, more.FinishReason) {
		d.cutShort = more.FinishReason
	}
}

func (d *draft) say(sentences []string) {
	for _, text := range sentences {
		d.spoke = true
		d.yield(part{sentence: text})
	}
}

// callFor goes by index, except where a piece plainly starts another call: some
// servers give every call the index 0, or none, and Gemini may give no ID.
func (d *draft) callFor(piece compat.CallPiece) *draftCall {
	for _, call := range slices.Backward(d.calls) {
		if call.index == piece.Index && !call.endsBefore(piece) {
			return call
		}
	}
	call := &draftCall{index: piece.Index, serverID: piece.ID}
	d.calls = append(d.calls, call)
	return call
}

func (c *draftCall) endsBefore(piece compat.CallPiece) bool {
	switch next := piece.Function; {
	case next.Name == "":
		return false
	case piece.ID != "":
		return piece.ID != c.serverID
	default:
		return c.name != "" && (next.Name != c.name || next.Arguments != "" && json.Valid(c.arguments))
	}
}

func (d *draft) finish() {
	d.say(d.splitter.flush())
	for _, call := range d.calls {
		if call.name != "" && (d.cutShort == "" || json.Valid(call.arguments)) {
			d.yield(part{finished: call})
		}
	}
	if sieve := &d.splitter.sieve; len(d.calls) == 0 && (sieve.sawCall() || !d.spoke && sieve.code.Len() > 0) {
		d.cutShort = cmp.Or(d.cutShort, writtenCall)
	}
}
