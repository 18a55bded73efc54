package agents

import (
	"fmt"
	"slices"
	"strings"
)

// describe gives a breach's path, and the way that the value travels on it.
func (c *claim) describe(breach *trail) string {
	var steps []*trail
	for s := breach; s != nil; s = s.before {
		steps = append(steps, s)
	}
	slices.Reverse(steps)
	path, journey := steps[0].at.Name, []string{}
	for _, s := range steps[1:] {
		if s.moved && s.in == earlierCalls && s.by == nil {
			path += ", and on the caller's next call " + s.at.Name
		} else if s.moved {
			path += " → " + s.at.Name
		}
		if told := c.tell(s); told != "" {
			journey = append(journey, told)
		}
	}
	if c.through != nil {
		return fmt.Sprintf("a call can reach %s without %s, on the path %s", quote(breach.at.Name), quote(c.through.Name), path)
	}
	kept := c.value.String()
	if c.saidTo != nil {
		kept = "what is said to " + quote(c.saidTo.Name)
	}
	return fmt.Sprintf("%s can reach %s on the path %s: %s", kept, quote(breach.at.Name), path, strings.Join(journey, ", then "))
}

// tell is empty for a step that goes without saying.
func (c *claim) tell(s *trail) string {
	switch name := s.at.Name; {
	case s.isOrigin() && (s.in == mind || s.in == words):
		return name + " hears it"
	case s.isOrigin() && s.in.kind == inResult:
		return "it is in the result of a request of " + name + "'s"
	case s.isOrigin() && s.in.kind == inField:
		return name + " holds it in " + s.in.String()
	case s.isOrigin() && s.in != c.value:
		return "it is copied from " + s.in.String()
	case s.by == nil || s.by.way == "":
		return ""
	case s.by.way == bySpeaking:
		return name + " may say it"
	case s.by.way == byOwning:
		return name + " owns " + s.in.String()
	}
	by := string(s.by.way)
	if s.by.line > 0 {
		by += fmt.Sprintf(" (line %d)", s.by.line)
	}
	switch {
	case s.in == mind:
		return by + " gives it to " + s.at.Name
	case s.in.kind == inVoice:
		return by + " has " + s.at.Name + " say it in a voicemail"
	case s.in.kind == inField:
		return fmt.Sprintf("%s puts it in %s of %s", by, s.in, s.at.Name)
	case s.by.way == byGrant:
		return fmt.Sprintf("%s lends %s to %s", by, s.in, s.at.Name)
	}
	return fmt.Sprintf("%s puts it in %s", by, s.in)
}

func (c *claim) wayOut(breach *trail) string {
	if c.through != nil {
		return "lead that path through " + quote(c.through.Name) + ", or remove one of its handoffs"
	}
	for s := breach; s != nil; s = s.before {
		if s.by != nil && s.by.way == bySpeaking || s.isOrigin() && s.in == words {
			return "give " + quote(s.at.Name) + " `private: true`, or remove one of those steps"
		}
	}
	return "remove one of those steps"
}
