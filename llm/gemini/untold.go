package gemini

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

// maxCalls bounds the calls that are kept. Past it the oldest is forgotten.
const maxCalls = 256

// toolCall is a call whose result Gemini has not had.
type toolCall struct {
	id       string // ours, since Gemini's may be missing
	origin   functionCall
	response object // nil until it is answered
	unseen   bool   // Gemini has withdrawn it, and not been told that it runs
	blocking bool   // Gemini waits for it; otherwise the result goes as a note
}

// untold holds results and added items until a reply is wanted, since Gemini
// answers either as soon as it gets it.
type untold struct {
	calls []*toolCall
	count int
	texts []string
}

func (u *untold) add(item llm.Item) {
	if strings.TrimSpace(item.Text) != "" {
		u.texts = append(u.texts, userText(item))
	}
}

func (u *untold) note(text string) { u.add(llm.Item{Role: llm.Note, Text: text}) }

func (u *untold) shape(prompt llm.Prompt) {
	u.note(prompt.Cue)
	if prompt.NoTools {
		u.note("Speak to the caller now. Call no tool in this reply.")
	}
}

func (u *untold) hasNews() bool {
	return len(u.texts) > 0 || slices.ContainsFunc(u.calls, func(call *toolCall) bool { return call.response != nil })
}

func (u *untold) expect(origin functionCall) *toolCall {
	u.count++
	call := &toolCall{id: "call_" + strconv.Itoa(u.count), origin: origin, blocking: true}
	u.calls = append(u.calls[max(0, len(u.calls)+1-maxCalls):], call)
	return call
}

func (u *untold) answer(id, result string) {
	for _, call := range u.calls {
		if call.id == id {
			call.response = object{"output": result}
			if json.Valid([]byte(result)) {
				call.response["output"] = json.RawMessage(result)
			}
		}
	}
}

// refuse answers a call that never reached the engine.
func (u *untold) refuse(id string) {
	for _, call := range u.calls {
		if call.id == id {
			call.response = object{"error": "The tool was not run, because the reply was interrupted."}
		}
	}
}

// withdraw takes Gemini's cancellation. The tool runs on all the same, and the
// model must learn what came of it, or it would call it again.
func (u *untold) withdraw(ids []string) {
	for _, call := range u.calls {
		if call.blocking && slices.Contains(ids, call.origin.ID) {
			call.blocking, call.unseen = false, true
		}
	}
}

// take returns all that is held as one message, so that it starts one reply, or nil.
// opening says that no turn has been taken yet.
func (u *untold) take(opening bool) object {
	var responses []object
	var last object
	var late []string
	u.calls = slices.DeleteFunc(u.calls, func(call *toolCall) bool {
		if call.blocking {
			if last = call.response; last == nil {
				last = object{"status": "No result yet. If the tool ran, its result will follow in a note."}
			}
			response := object{"name": call.origin.Name, "response": last}
			if call.origin.ID != "" { // Vertex AI's older models give none, and take none
				response["id"] = call.origin.ID
			}
			responses = append(responses, response)
			call.blocking = false
		} else if call.response != nil {
			result, _ := json.Marshal(call.response)
			late = append(late, noteLabel+"Your call of the tool "+strconv.Quote(call.origin.Name)+" came to this:\n"+quote.Block(string(result)))
		} else if call.unseen {
			call.unseen = false
			late = append(late, noteLabel+"Your call of the tool "+strconv.Quote(call.origin.Name)+" is still running. Do not call it again.")
		}
		return call.response != nil
	})
	text := strings.Join(append(late, u.texts...), "\n\n")
	u.texts = nil
	switch {
	case responses != nil:
		if text != "" {
			last["meanwhile_on_the_call"] = text
		}
		return object{"toolResponse": object{"functionResponses": responses}}
	case text != "" && opening:
		return openingMessage(text)
	case text != "":
		return realtimeInput("text", text)
	}
	return nil
}
