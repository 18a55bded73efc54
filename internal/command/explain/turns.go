package explain

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"unicode"
)

// turnFindings are of the turns that an agent answered before the caller had finished.
func (s *story) turnFindings() []Finding {
	var findings []Finding
	var before *message // the mark is on the turn in which the caller went on
	for _, m := range s.messages {
		if m.TalkedOver && before != nil {
			findings = append(findings, s.talkedOver(before))
		}
		if m.byCaller() {
			before = m
		}
	}
	return findings
}

func (s *story) talkedOver(m *message) Finding {
	f := Finding{Severity: Problem, Cause: "talked_over", Text: m.Agent + " answered before the caller had finished."}
	if !m.Private && m.Text != "" {
		f.Text = fmt.Sprintf("%s answered before the caller had finished %s.", m.Agent, excerpt(m.Text))
	}
	switch w := s.dictated(m); {
	case w != nil:
		f.Field = w.name
		f.Edit = fmt.Sprintf("Say in the `description` of %s what form it takes, and give it a `pattern`, with ^ and $, that only the whole value fits. If it has both, raise `turns.patience`.", w.name)
		if h := w.visit.hop; h != nil && h.departure != nil && h.seeding != nil && has(h.seeding.TargetGathers, w.name) {
			f.Remedy = h.at(h.seeding.TargetGathers[w.name], f.Edit)
		}
	case strings.ContainsFunc(m.Text, unicode.IsDigit), trailsOff(m.Text):
		f.Edit = fmt.Sprintf("Raise `turns.patience`, on %s or on the team: it is the wait for a caller who seems not to have finished.", m.Agent)
	default:
		f.Edit = fmt.Sprintf("If that happens often, raise `turns.pause`, on %s or on the team. Every reply then comes that much later.", m.Agent)
	}
	return f
}

// dictated finds the field that a turn gave a part of, among the next few that were saved.
func (s *story) dictated(m *message) *write {
	const nearby = 8
	words := wordsOf(m.Text)
	if len(words) == 0 || m.Private {
		return nil
	}
	last := words[len(words)-1]
	next := s.writes[sort.Search(len(s.writes), func(i int) bool { return s.writes[i].seq > m.seq }):]
	for _, w := range next[:min(len(next), nearby)] {
		if w.visit == nil || w.visit.agent != m.Agent || w.which != "caller" {
			continue
		}
		value := visible(w.value)
		if holds(value, last) || strings.ContainsFunc(last, unicode.IsDigit) && strings.Contains(strings.Join(wordsOf(value), ""), last) {
			return &w
		}
	}
	return nil
}

func trailsOff(text string) bool {
	words := wordsOf(text)
	return len(words) > 0 && slices.Contains([]string{"and", "but", "or", "so", "um", "uh", "er", "because"}, words[len(words)-1])
}
