package agents

import (
	"slices"
	"strings"
)

// readIgnored reads an `ignore_warnings`, and adds it to the codes that are inherited.
func readIgnored(value setting, inherited []string) []string {
	codes := slices.Clone(inherited)
	for _, item := range value.list() {
		switch code := strings.ToUpper(strings.Trim(item.word(""), "[]")); {
		case code == "", slices.Contains(codes, code):
		case slices.Contains(warningCodes, code):
			codes = append(codes, code)
		default:
			item.fail(codeValue, "%s is not the code of a warning; %s", quote(item.Text), item.report.suggest(code, warningCodes))
		}
	}
	return codes
}

// about says whose the warnings that follow are: an agent's or, for nil, the team's.
func (l *loader) about(a *Agent) { l.ignored = l.index.of(a).ignored }
