package teamtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/callengine/callengine/internal/template"
)

const (
	containsKey = "$contains"
	columnWidth = 52
)

// matches reports whether a JSON value has all that is expected of it. An object
// may have further keys, unless none are expected. A list may be in any order.
func matches(expected, actual any) bool {
	switch expected := expected.(type) {
	case map[string]any:
		if part, partial := expected[containsKey]; partial && len(expected) == 1 {
			return contains(actual, part)
		}
		members, isObject := actual.(map[string]any)
		if len(expected) == 0 {
			return isObject && len(members) == 0
		}
		return isObject && mismatches(expected, members) == 0
	case []any:
		list, isList := actual.([]any)
		return isList && len(list) == len(expected) && pairsOff(expected, list)
	case json.Number:
		number, isNumber := actual.(json.Number)
		a, _, errA := big.ParseFloat(string(expected), 10, 256, big.ToNearestEven)
		b, _, errB := big.ParseFloat(string(number), 10, 256, big.ToNearestEven)
		return isNumber && errA == nil && errB == nil && a.Cmp(b) == 0
	default:
		return expected == actual
	}
}

func mismatches(expected, actual map[string]any) int {
	n := 0
	for key, value := range expected {
		if !matches(value, actual[key]) {
			n++
		}
	}
	return n
}

// contains takes one part, or a list of parts that must all be there.
func contains(whole, part any) bool {
	if parts, many := part.([]any); many {
		return len(parts) > 0 && !slices.ContainsFunc(parts, func(part any) bool { return !contains(whole, part) })
	}
	switch whole := whole.(type) {
	case string:
		return part != nil && strings.Contains(whole, template.Format(part))
	case []any:
		return slices.ContainsFunc(whole, func(item any) bool { return matches(part, item) })
	}
	return false
}

func pairsOff(expected, actual []any) bool {
	left := slices.Clone(actual)
	for _, want := range expected {
		at := slices.IndexFunc(left, func(item any) bool { return matches(want, item) })
		if at < 0 {
			return false
		}
		left = slices.Delete(left, at, at+1)
	}
	return true
}

func nearest(expected map[string]any, candidates []any) any {
	distance := func(candidate any) int {
		members, _ := candidate.(map[string]any)
		return mismatches(expected, members)
	}
	return slices.MinFunc(candidates, func(a, b any) int { return distance(a) - distance(b) })
}

// sideBySide has a row for each key: first those that are expected, with a mark
// on each that differs, and then the rest of what came.
func sideBySide(expected, actual any) []string {
	lines := row(" ", "expected", "actual")
	want, wantsObject := expected.(map[string]any)
	got, isObject := actual.(map[string]any)
	if !wantsObject || !isObject {
		return append(lines, row("≠", asJSON(expected), asJSON(actual))...)
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		mark, right := " ", "(no "+key+")"
		if value, present := got[key]; present {
			right = key + ": " + asJSON(value)
		}
		if !matches(want[key], got[key]) {
			mark = "≠"
		}
		lines = append(lines, row(mark, key+": "+asJSON(want[key]), right)...)
	}
	for _, key := range slices.Sorted(maps.Keys(got)) {
		if _, shown := want[key]; !shown {
			lines = append(lines, row(" ", "", clip(key+": "+asJSON(got[key]), columnWidth-1))...)
		}
	}
	return lines
}

func asJSON(value any) string {
	text := template.Format([]any{value})
	return text[1 : len(text)-1]
}

// row wraps both cells, so that no difference is cut off.
func row(mark, left, right string) []string {
	var lines []string
	for left != "" || right != "" {
		var l, r string
		l, left = cut(left, columnWidth)
		r, right = cut(right, columnWidth)
		padding := strings.Repeat(" ", columnWidth-uniseg.StringWidth(l))
		lines = append(lines, strings.TrimRight(fmt.Sprintf("%s %s%s │ %s", mark, l, padding, r), " "))
		mark = " "
	}
	return lines
}

// cut splits a text after so many columns of a terminal.
func cut(text string, width int) (head, rest string) {
	for rest = text; rest != ""; {
		_, after, columns, _ := uniseg.FirstGraphemeClusterInString(rest, -1)
		if width -= columns; width < 0 {
			break
		}
		rest = after
	}
	return text[:len(text)-len(rest)], rest
}

func clip(text string, width int) string {
	if head, rest := cut(text, width); rest != "" {
		return head + "…"
	}
	return text
}
