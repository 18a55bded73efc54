package explain

import (
	"fmt"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
)

// supervisorFindings say who has listened to the call or taken it.
func supervisorFindings(events []call.Event) (findings []Finding) {
	for _, e := range events {
		if e.Type != (event.CallSupervised{}).EventType() {
			continue
		}
		payload, _ := e.Decode()
		p, ok := payload.(*event.CallSupervised)
		if !ok {
			continue
		}
		who, did := "A supervisor", ""
		if p.By != "" {
			who += " (" + p.By + ")"
		}
		switch {
		case p.Action == "listen":
			did = fmt.Sprintf("began to listen while %s had the call.", p.Agent)
		case p.Action == "take":
			did = fmt.Sprintf("took the call from %s. What they and the caller said is not in the record, so no agent knows it.", p.Agent)
		case p.Action == "take_failed":
			did = fmt.Sprintf("tried to take the call from %s, and did not get it (%s).", p.Agent, p.Reason)
		case p.Action == "hand_back" && p.Reason == "lost":
			did = fmt.Sprintf("lost their connection, so %s got the call back.", p.Agent)
		case p.Action == "hand_back":
			did = fmt.Sprintf("handed the call back to %s.", p.Agent)
		default:
			continue
		}
		findings = append(findings, Finding{Severity: Note, Cause: "supervisor_" + p.Action, Text: who + " " + did})
	}
	return findings
}
