package call

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/text/template"
)

const (
	masked = "[masked]"
	// A shorter value is masked only as a whole word, or it would blot out
	// parts of others. A longer one is never said aloud, so is matched exactly.
	shortSecret, longSecret = 5, 64
)

// secrets finds the values of sensitive keys and fields wherever they turn up:
// in a transcript, a summary, or another field.
type secrets struct {
	known map[string]*regexp.Regexp // nil for one that is matched exactly
	order []string                  // longest first, so that none hides part of another
}

func (s *secrets) add(value any) {
	switch value := value.(type) {
	case nil, bool:
	case map[string]any:
		for _, member := range value {
			s.add(member)
		}
	case []any:
		for _, item := range value {
			s.add(item)
		}
	default:
		text := strings.TrimSpace(template.Format(value))
		if _, known := s.known[text]; known || len(text) < 2 {
			return
		}
		if s.known == nil {
			s.known = map[string]*regexp.Regexp{}
		}
		s.known[text] = spokenForm(text)
		at, _ := slices.BinarySearchFunc(s.order, text, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		s.order = slices.Insert(s.order, at, text)
	}
}

// spokenForm matches a value however a transcriber spaces it: "4111 1111" or "4111-1111".
func spokenForm(text string) *regexp.Regexp {
	var characters []string
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			characters = append(characters, string(r))
		}
	}
	if len(characters) < 2 || len(characters) > longSecret {
		return nil
	}
	pattern := strings.Join(characters, `[^\pL\pN]{0,3}`)
	if len(characters) < shortSecret && len(strings.Join(characters, "")) == len(characters) {
		pattern = `\b` + pattern + `\b`
	}
	return regexp.MustCompile("(?i)" + pattern)
}

func (s *secrets) maskText(text string) string {
	for _, secret := range s.order {
		if pattern := s.known[secret]; pattern != nil {
			text = pattern.ReplaceAllLiteralString(text, masked)
		} else {
			text = strings.ReplaceAll(text, secret, masked)
		}
	}
	return text
}

// maskValue masks all of a sensitive value, and any secret within another.
func (s *secrets) maskValue(value any, sensitive bool) any {
	if sensitive && value != nil {
		return masked
	}
	if len(s.order) == 0 {
		return value
	}
	switch value := value.(type) {
	case nil, bool:
		return value
	case map[string]any:
		shown := make(map[string]any, len(value))
		for key, member := range value {
			shown[key] = s.maskValue(member, false)
		}
		return shown
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			shown[i] = s.maskValue(item, false)
		}
		return shown
	default:
		text := template.Format(value)
		if shown := s.maskText(text); shown != text {
			return shown
		}
		return value
	}
}

// sensitiveNames lists the names that the team declares so anywhere. A value
// keeps its name as it moves between userdata and fields, so one declaration
// covers them all.
func sensitiveNames(team *agents.Team) []string {
	var list []string
	for name, declared := range team.Userdata {
		if declared.Sensitive {
			list = append(list, name)
		}
	}
	for _, agent := range team.Agents {
		for _, field := range agent.Gather {
			if field.Sensitive {
				list = append(list, field.Name)
			}
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// takesSecrets reports whether an agent's model can supply a sensitive value.
func takesSecrets(agent *agents.Agent, sensitive []string) bool {
	return slices.ContainsFunc(sensitive, func(name string) bool {
		return agent.Field(name) != nil ||
			slices.ContainsFunc(agent.Handoffs, func(edge *agents.Edge) bool { return slices.Contains(edge.Infer, name) })
	}) || slices.ContainsFunc(agent.Tools, func(tool *agents.Tool) bool { return len(secretArguments(tool, sensitive)) > 0 })
}

// secretArguments are those of a tool that have a sensitive name, or are set in a place that has.
func secretArguments(tool *agents.Tool, sensitive []string) (refs []template.Ref) {
	properties, _ := tool.Parameters["properties"].(map[string]any)
	for _, name := range sensitive {
		if properties[name] != nil {
			refs = append(refs, template.Ref{Root: template.RootArgs, Path: []string{name}})
		}
	}
	for _, operation := range tool.Operations {
		for _, a := range operation.Set {
			if slices.Contains(sensitive, a.To.Key) {
				refs = append(refs, a.Value.Refs()...)
			}
		}
	}
	return slices.DeleteFunc(refs, func(ref template.Ref) bool { return ref.Root != template.RootArgs })
}
