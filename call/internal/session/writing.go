package session

import (
	"regexp"
	"time"

	"github.com/callengine/callengine/call/internal/record"
)

// secretPatience is the longest that a message waits to be masked.
const secretPatience = 60 * time.Second

var longNumber = regexp.MustCompile(`(?i)((\d|\b(zero|oh|one|two|three|four|five|six|seven|eight|nine)\b)[^\pL\d]*){4}`)

// WriteMessages writes as events the messages that can no longer change.
func (ss *Seats) WriteMessages() {
	ss.transcript.Write(func(p *record.Placed) bool { return p.Settled(ss.loop.Now) && !ss.mayHoldSecret(p) }, ss.report.Message)
}

// mayHoldSecret keeps a message back for the tool call that will say whether it
// has a sensitive value. An agent may read a number back before it saves it.
func (ss *Seats) mayHoldSecret(p *record.Placed) bool {
	s := ss.Active
	if !s.Visit.TakesSecrets || p.Private || p.Agent != s.Visit.Agent.Name || !s.releaseAt.IsZero() || ss.loop.Now.Sub(p.At) >= secretPatience {
		return false
	}
	return s.Replies.Busy() || s.Ear.Speaking() || s.Visit.Running > 0 || longNumber.MatchString(ss.report.Secrets.Mask(p.Text))
}
