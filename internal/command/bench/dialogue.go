package bench

import (
	"fmt"
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
)

// agent is one of the two between whom callers go back and forth. Its tone goes
// with its instructions and not its voice, so that a product that cannot change
// voice can be measured too.
type agent struct {
	name, voice, instructions, tool string
	tone                            int
}

// DeskInstructions make a session the agent that answers the call.
const DeskInstructions = "You are the front desk of the benchmark."

// bench/peers/dialogue.py has the same two.
var cast = [2]agent{
	{"Desk", "marin", DeskInstructions, "handoff_to_desk", 2},
	{"Billing", "cedar", "You are the billing agent of the benchmark.", "handoff_to_billing", 6},
}

const (
	farewellTone = 10
	// A note of the engine's working sound passes for this tone, so no speaker has it.
	workingTone = 1

	greetingLength = 400 * time.Millisecond
	answerLength   = 2500 * time.Millisecond // half of a turn on the standard profile
	farewellLength = 2 * time.Second

	questionText = "Could you check what happened to the order that I placed last week?"
	answerText   = "Of course. It left our warehouse on Tuesday, and should reach you within two days."
	farewellText = "One moment, I will put you through."
	summaryText  = "The caller was charged twice for one order. I found both payments, and the refund is still open."
)

// request is what a caller says. It is sent as five tones, which lets the
// model tell whose call a session serves, whatever stands between them.
type request struct {
	caller int
	wants  int // an index of cast, or anAnswer
}

const (
	anAnswer = len(cast)

	// Neighbouring digits come from different sets of tones, so that none merge.
	digits, base   = 4, 12
	firstWantsTone = 2*base + 1
	digitLength    = 200 * time.Millisecond
)

func (r request) inTones(f audio.Format) []byte {
	sound := tone.Make(f, firstWantsTone+r.wants, 2*digitLength)
	for i, rest := 0, r.caller; i < digits; i, rest = i+1, rest/base {
		sound = append(sound, tone.Make(f, 1+i%2*base+rest%base, digitLength)...)
	}
	return sound
}

func tonesIn(runs []tone.Run) (tones []int) {
	for _, run := range runs {
		if run.ID > 0 && run.Length > audio.FrameDuration {
			tones = append(tones, run.ID)
		}
	}
	return slices.Compact(tones)
}

func hearRequest(f audio.Format, sound []byte, speech bool) (r request, ok bool) {
	find := tonesIn
	if speech {
		find = pipsIn
	}
	tones := find(tone.Runs(f, sound))
	if len(tones) != 1+digits {
		return r, false
	}
	for _, id := range slices.Backward(tones[1:]) {
		r.caller = r.caller*base + (id-1)%base
	}
	r.wants = tones[0] - firstWantsTone
	return r, r.wants >= 0 && r.wants <= anAnswer
}

const handoffText = "This is caller %d. Please put me through to agent %d."

func (r request) text() string {
	if r.wants == anAnswer {
		return questionText
	}
	return fmt.Sprintf(handoffText, r.caller, r.wants)
}

func readHandoffRequest(text string) (r request, ok bool) {
	_, err := fmt.Sscanf(text, handoffText, &r.caller, &r.wants)
	return r, err == nil && r.wants >= 0 && r.wants < len(cast)
}
