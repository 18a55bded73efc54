// Package explain finds, from a call's events alone, why an agent did not know
// something, and how it came to know something else.
package explain

import (
	"cmp"
	"slices"

	"github.com/callengine/callengine/call"
)

// The stages of a handoff, from 1.
const (
	stageRoute = iota + 1
	stageSent
	stageAccepted
	stageAssignments
	stageFiltering
	stageHistory
	stageReturn
)

var stageNames = []string{"route", "context sent", "context accepted", "assignments", "filtering", "history", "return"}

// The values of [Finding.Severity]. A note is something that may well be meant.
const (
	Problem = "problem"
	Note    = "note"
)

// Explanation is the account of one call.
type Explanation struct {
	SessionID string           `json:"session_id"`
	Handoffs  []HandoffAccount `json:"handoffs" nullable:"false"`
	Findings  []Finding        `json:"findings" nullable:"false" doc:"Those that belong to no handoff."`
	Turns     []Finding        `json:"turns,omitempty" doc:"The turns that were talked over. Their stage is 0."`
	Trail     *Trail           `json:"trail,omitempty" doc:"Given if a field or a value was asked for."`
}

// HandoffAccount is one handoff, stage by stage.
type HandoffAccount struct {
	ID       string    `json:"handoff_id"`
	From     string    `json:"from"`
	To       string    `json:"to"`
	Outcome  string    `json:"outcome" enum:"completed,failed,pending"`
	Stages   []Stage   `json:"stages" nullable:"false"`
	Findings []Finding `json:"findings" nullable:"false" doc:"Problems first, each kind in the order of the stages."`
}

// Stage is what happened at one of the seven.
type Stage struct {
	Number  int    `json:"number"`
	Name    string `json:"name"`
	Status  string `json:"status" enum:"ok,problem,unused"`
	Summary string `json:"summary"`
}

// Finding is something that went wrong, or may have.
type Finding struct {
	Severity string `json:"severity" enum:"problem,note"`
	Stage    int    `json:"stage"`
	Cause    string `json:"cause" doc:"A stable code, such as not_passed."`
	Field    string `json:"field,omitempty"`
	Text     string `json:"text"`
	Remedy
}

// Remedy is an edit to the team file, as the file was when the call began.
type Remedy struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Edit string `json:"edit,omitempty"`
}

// Question asks for the trail of a field, of a value, or of both.
type Question struct{ Field, Value string }

// Call explains a call, live or ended. Events that it does not know are passed over.
func Call(events []call.Event, question Question) Explanation {
	s := readStory(events)
	e := Explanation{Handoffs: []HandoffAccount{}, Findings: append(s.strayFindings(), lineFindings(events)...), Turns: s.turnFindings()}
	e.Findings = append(e.Findings, supervisorFindings(events)...)
	if len(events) > 0 {
		e.SessionID = events[0].SessionID
	}
	for _, h := range s.hops {
		e.Handoffs = append(e.Handoffs, s.account(h))
	}
	if question != (Question{}) {
		e.Trail = s.follow(question)
	}
	return e
}

// Problem is the first thing that went wrong, or nil.
func (a HandoffAccount) Problem() *Finding {
	if len(a.Findings) > 0 && a.Findings[0].Severity == Problem {
		return &a.Findings[0]
	}
	return nil
}

// AllFindings are those of every handoff, and then the rest.
func (e Explanation) AllFindings() []Finding {
	var all []Finding
	for _, h := range e.Handoffs {
		all = append(all, h.Findings...)
	}
	return slices.Concat(all, e.Findings, e.Turns)
}

func (s *story) account(h *hop) HandoffAccount {
	d := diagnosis{story: s, hop: h, findings: []Finding{}, explained: map[string]bool{}}
	d.run()
	slices.SortStableFunc(d.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.Stage, b.Stage))
	})
	a := HandoffAccount{ID: h.id, From: h.from, To: h.to, Outcome: "pending", Findings: d.findings}
	switch {
	case h.failure != nil:
		a.Outcome = "failed"
	case h.arrival != nil:
		a.Outcome = "completed"
	}
	for i, summary := range h.summaries() {
		stage := Stage{Number: i + 1, Name: stageNames[i], Status: "ok", Summary: summary}
		if slices.ContainsFunc(d.findings, func(f Finding) bool { return f.Stage == stage.Number && f.Severity == Problem }) {
			stage.Status, stage.Summary = Problem, cmp.Or(summary, "nothing")
		} else if summary == "" {
			stage.Status = "unused"
		}
		a.Stages = append(a.Stages, stage)
	}
	return a
}

func problemIf(harmful bool) string {
	if harmful {
		return Problem
	}
	return Note
}
