package session

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

// secretPatience is the longest that a message waits to be masked.
const secretPatience = 60 * time.Second

var longNumber = regexp.MustCompile(`(?i)((\d|\b(zero|oh|one|two|three|four|five|six|seven|eight|nine)\b)[^\pL\d]*){4}`)

var typedNumber = regexp.MustCompile(`\d([^\pL\d]{0,3}\d){3,}`)

// WriteMessages writes as events the messages that can no longer change.
func (ss *Seats) WriteMessages() {
	ss.transcript.Write(func(p *record.Placed) bool { return p.Settled(ss.loop.Now) && !ss.mayHoldSecret(p) }, ss.writeMessage)
}

// mayHoldSecret keeps a message back for the tool call that will say whether it
// has a sensitive value. An agent may read a number back before it saves it.
func (ss *Seats) mayHoldSecret(p *record.Placed) bool {
	s := ss.Active
	if !s.Visit.TakesSecrets || p.Private || p.Agent != s.Visit.Agent.Name || !s.releaseAt.IsZero() || ss.loop.Now.Sub(p.At) >= secretPatience {
		return false
	}
	if ss.line.TextOnly && p.Role == llm.Agent { // the caller is waiting to read it
		return s.Replies.Busy()
	}
	return s.Replies.Busy() || s.Ear.Speaking() || s.Visit.Running > 0 || longNumber.MatchString(ss.report.Secrets.Mask(p.Text))
}

// writeMessage masks the numbers that an agent reads back in a text call, since that
// message cannot wait to learn whether they are sensitive.
func (ss *Seats) writeMessage(m event.Message) {
	if ss.line.TextOnly && m.Role == llm.Agent && ss.Active.Visit.TakesSecrets {
		m.Text = typedNumber.ReplaceAllStringFunc(m.Text, func(number string) string {
			digits := digitsOf(number)
			if slices.ContainsFunc(ss.Active.Visit.View, func(e handoff.Entry) bool {
				return e.Message != nil && e.Message.Role == llm.Caller && strings.Contains(digitsOf(e.Message.Text), digits)
			}) {
				return event.Masked
			}
			return number
		})
	}
	ss.report.Message(m)
}

func digitsOf(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }), "")
}
