package explain

import (
	"fmt"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
)

// missed says why a phone that was rung gave no person, by a transfer's outcome or the call's reason.
var missed = map[string]struct{ text, edit string }{
	"busy":      {text: "was busy"},
	"declined":  {text: "declined the call"},
	"no_answer": {text: "did not answer in time"},
	"voicemail": {text: "was answered by a machine"},
	"failed":    {"could not be rung", "The server's log has the far end's status, or says that --allow-destination does not cover the address."},
}

// lineFindings are of the phones that the call rang in vain.
func lineFindings(events []call.Event) (findings []Finding) {
	note := func(cause, who, outcome string) {
		if why, known := missed[outcome]; known {
			findings = append(findings, Finding{Severity: Note, Cause: cause + outcome, Text: who + " " + why.text + ".", Remedy: Remedy{Edit: why.edit}})
		}
	}
	dialled := ""
	for _, e := range events {
		if e.Type != "call.started" && e.Type != "call.transfer" && e.Type != "call.ended" {
			continue
		}
		switch payload, _ := e.Decode(); p := payload.(type) {
		case *event.CallStarted:
			dialled = p.To
		case *event.CallTransfer:
			note("transfer_", fmt.Sprintf("%s tried a transfer to %s, which", p.Agent, p.To), p.Outcome)
		case *event.CallEnded:
			note("dial_", "No agent had the call: "+dialled, p.Reason)
		}
	}
	return findings
}
