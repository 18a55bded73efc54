package template

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // a small container image has no zone files

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/parser"
)

// BadTimes describes each zone, date and duration of an expression that is
// known before any call, being written out or in vars, and cannot be read.
func BadTimes(source string, vars map[string]any) []string {
	if len(source) > maxExprBytes {
		return nil
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil
	}
	checker := timeChecker{scope: &Scope{Vars: vars}}
	ast.Walk(&tree.Node, &checker)
	return checker.faults
}

type timeChecker struct {
	scope  *Scope
	faults []string
}

func (c *timeChecker) Visit(node *ast.Node) {
	call, ok := (*node).(*ast.BuiltinNode)
	if !ok || !slices.Contains([]string{"timezone", "date", "duration"}, call.Name) || len(call.Arguments) == 0 {
		return
	}
	var args []any // nil for one that only a call knows
	for _, argument := range call.Arguments {
		args = append(args, c.constant(argument))
	}
	if zone, known := args[len(args)-1].(string); known && (call.Name == "timezone" || len(args) >= 3) {
		if _, err := time.LoadLocation(zone); err != nil {
			c.faults = append(c.faults, fmt.Sprintf("%q is not a time zone; write its name as the IANA database has it, such as Europe/London or America/New_York", excerpt(zone)))
			return
		}
	}
	if slices.Contains(args, nil) {
		return
	}
	if _, err := builtin.Builtins[builtin.Index[call.Name]].Func(args...); err != nil {
		wayOut := map[string]string{"date": "write it as 2026-12-25, or give a layout that fits it", "duration": "use the units h, m and s, as in 48h"}[call.Name]
		c.faults = append(c.faults, fmt.Sprintf("%q is not a %s; %s", excerpt(args[0].(string)), call.Name, wayOut))
	}
}

// constant is the text that a node always has, or nil.
func (c *timeChecker) constant(node ast.Node) any {
	if literal, ok := node.(*ast.StringNode); ok {
		return literal.Value
	}
	var finder refFinder
	if ast.Walk(&node, &finder); finder.tip == node {
		if text, ok := finder.refs[len(finder.refs)-1].Value(c.scope).(string); ok {
			return text
		}
	}
	return nil
}
