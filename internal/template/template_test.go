package template

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sampleScope() *Scope {
	return &Scope{
		Userdata: map[string]any{
			"name": "Ann <&>", "id": json.Number("12345678901234567890"), "big": 1e21, "sly": "{{vars.company}}",
			"int": 3, "float": 3.0, "number": json.Number("3"), "half": json.Number("0.5"), "first name": "Ann",
			"items": []any{map[string]any{"n": json.Number("1")}, map[string]any{"n": json.Number("2"), "late": true}},
		},
		Vars:      map[string]any{"company": "Northwind"},
		Collected: map[string]any{"card": "4111"},
		Result:    "plain text",
		Status:    404,
	}
}

func TestFill(t *testing.T) {
	t.Setenv("CALLENGINE_TEST_KEY", "key")
	for source, want := range map[string]string{
		"Hi {{ userdata.name }}!":                          "Hi Ann <&>!",
		"{{userdata.id}} {{userdata.big}} {{status}}":      "12345678901234567890 1000000000000000000000 404",
		"<{{userdata.no.such}}{{fields.x}}{{result.x}}>":   "<>",
		"{{userdata.sly}}":                                 "{{vars.company}}",
		"{{userdata.items[0].n}}{{userdata.items.1.n}}":    "12",
		"{{userdata.items[-1].n}}{{userdata.items[9].n}}":  "2",
		`{{userdata["first name"]}} {{userdata.items[0]}}`: `Ann {"n":1}`,
		`{{"{{"}}x}} {"a":{"b":1}}`:                        `{{x}} {"a":{"b":1}}`,
		"<{{env.CALLENGINE_TEST_KEY}}{{collected.card}}>":  "<>",
	} {
		if got := must(ParseText(source)).Fill(sampleScope()); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
	for _, source := range []string{"{{", "{{}}", "{{a b}}", "{{a.}}", "{{.a}}", "{{#if a}}", "{{a}"} {
		if _, err := ParseText(source); err == nil {
			t.Errorf("%s: no error", source)
		}
	}
}

func TestValueKeepsTypesAndSharesNothing(t *testing.T) {
	text := func(source string) Value { return FromText(must(ParseText(source))) }
	value := Object(map[string]Value{
		"id": text("{{userdata.id}}"), "label": text("#{{userdata.int}}"), "none": text("{{userdata.no}}"),
		"item": text("{{userdata.items.0}}"), "fixed": Constant(map[string]any{"n": 1}),
		"list": List([]Value{must(ParseExpr("userdata.attempts + 1")), must(ParseExpr("1..2"))}),
	})
	const want = `{"fixed":{"n":1},"id":12345678901234567890,"item":{"n":1},"label":"#3","list":[1,[1,2]],"none":null}`
	scope := sampleScope()
	for range 2 {
		got := must(value.Eval(scope)).(map[string]any)
		if Format(got) != want {
			t.Fatalf("got %s", Format(got))
		}
		clear(got["item"].(map[string]any))
		clear(got["fixed"].(map[string]any))
	}
	if _, err := must(ParseExpr("userdata.int / 0")).Eval(scope); err == nil {
		t.Error("an infinity passed for a JSON value")
	}
}

var conditions = map[string]bool{
	"userdata.no":                         false,
	"!userdata.no.such":                   true,
	"result.overdue":                      false,
	"not result.overdue and status > 399": true,
	"userdata.no || userdata.name":        true,
	"userdata.no ? false : true":          true,
	"fields.x == nil":                     true,
	"fields.x == false":                   false,
	"fields.x >= 0 or fields.x < 0":       false,
	"(fields?.x?.y ?? 5) == 5":            true,
	"fields.x + 1 == 1":                   true,
	"fields.x + 'a' == 'a'":               true,
	"len(fields.x) == 0":                  true,
	"lower(fields.x) == ''":               true,
	"fields.x contains 'a'":               false,
	"fields.x matches 'a'":                false,
	"'a' in fields.x":                     false,
	"fields.x in ['a']":                   false,
	"fields.x not in [1, 2]":              true,
	"userdata.items[5].n == nil":          true,
	"userdata.int - 3":                    false,
	"userdata.int == userdata.number && userdata.float % 2 == 1": true,
	"userdata.number in [3] && 0 < userdata.half < 1":            true,
	"count(userdata.items, .late) == 1":                          true,
	"any(userdata.items, #.n > 1)":                               true,
	"sum(userdata.items, .n) == 3":                               true,
	"filter(userdata.items, .late)[0].n == 2":                    true,
	"let n = userdata.int; n * 2 == 6":                           true,
	"split(userdata.name, ' ')[0] == 'Ann'":                      true,
	"date('2026-12-25T17:00:00Z').Hour() >= 17":                  true,
	"now() - duration('1h') < now()":                             true,
	"collected.card != nil || env.HOME != nil":                   false,
}

func TestConditions(t *testing.T) {
	for source, want := range conditions {
		condition, err := ParseCondition(source)
		if err != nil {
			t.Error(err)
		} else if got, err := condition.Holds(sampleScope()); got != want || err != nil {
			t.Errorf("%s: got %v, %v", source, got, err)
		}
	}
}

func TestConditionErrors(t *testing.T) {
	for source, want := range map[string]string{
		"int(userdata.name) > 1":                             "wrong type",
		"userdata.name > 1":                                  "wrong type",
		"let r = 1..999; all(r, all(r, all(r, true)))":       "too much work",
		"len(repeat(repeat(userdata.name, 9999), 9999)) > 0": "too much work",
	} {
		holds, err := must(ParseCondition(source)).Holds(sampleScope())
		if holds || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Ann") {
			t.Errorf("%s: got %v, %v", source, holds, err)
		}
	}
}

func TestConditionRefs(t *testing.T) {
	refs := must(ParseCondition(`let x = fields?.a.b; x.c > userdata["d"][0] && memory[args.key].e && status`)).Refs()
	if got, want := fmt.Sprint(refs), "[fields.a.b userdata.d.0 memory args.key status]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEmpty(t *testing.T) {
	for i, value := range []any{nil, " \n", []any{}, map[string]any{}, 0, false, "x", []any{nil}} {
		if Empty(value) != (i < 4) {
			t.Errorf("Empty(%#v) is %v", value, Empty(value))
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(`a {{ userdata.items[0].n }} {{"{{"}} b`)
	f.Fuzz(func(t *testing.T, source string) {
		text, err := ParseText(source)
		if filled := text.Fill(sampleScope()); !strings.Contains(source, "{{") && (err != nil || filled != source) {
			t.Errorf("plain %q became %q, %v", source, filled, err)
		}
	})
}

func FuzzExpr(f *testing.F) {
	for source := range conditions {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		value, err := ParseExpr(source)
		if err != nil {
			return
		}
		scope := sampleScope()
		_, _ = value.Eval(scope) // it may fail, but not panic
		if Format(scope.Userdata) != Format(sampleScope().Userdata) {
			t.Errorf("%q changed the scope", source)
		}
	})
}
