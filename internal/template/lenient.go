package template

import (
	"errors"
	"reflect"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"
)

// In a call most values are missing at first, and plain expr fails on nil.
// lenient rewrites an expression so that a missing value is false, zero or
// empty, whichever its place calls for, and so that loops are counted.
type lenient struct{}

const (
	maxSteps      = 100_000 // turns of all the loops of one evaluation
	stepsVariable = "$steps"
)

type stepCount int

var lenientOptions = []expr.Option{
	expr.Patch(lenient{}),
	unary("$truthy", func(v any) any { return truthy(v) }),
	unary("$list", func(v any) any { return orElse(v, []any{}) }),
	unary("$text", func(v any) any { return orElse(v, "") }),
	binary("$member", member),
	binary("$+", func(a, b any) any { return runtime.Add(orElse(a, zeroLike(b)), orElse(b, zeroLike(a))) }),
	binary("$-", func(a, b any) any { return runtime.Subtract(orElse(a, 0), orElse(b, 0)) }),
	ordering("$<", runtime.Less),
	ordering("$>", runtime.More),
	ordering("$<=", runtime.LessOrEqual),
	ordering("$>=", runtime.MoreOrEqual),
	expr.Function("$step", func(args ...any) (any, error) {
		steps := args[0].(func() bool)
		if !steps() {
			return nil, errors.New("too many steps")
		}
		return args[1], nil
	}),
}

// take counts one step, and reports whether it is within the budget.
func (c *stepCount) take() bool {
	*c++
	return *c <= maxSteps
}

func (lenient) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.MemberNode:
		if !n.Method {
			ast.Patch(node, call("$member", n.Node, n.Property))
		}
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			n.Node = call("$truthy", n.Node)
		}
	case *ast.ConditionalNode:
		n.Cond = call("$truthy", n.Cond)
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and", "||", "or":
			n.Left, n.Right = call("$truthy", n.Left), call("$truthy", n.Right)
		case "+", "-", "<", ">", "<=", ">=":
			ast.Patch(node, call("$"+n.Operator, n.Left, n.Right))
		}
	case *ast.PredicateNode:
		n.Node = call("$step", &ast.IdentifierNode{Value: stepsVariable}, n.Node)
	case *ast.BuiltinNode:
		relaxBuiltin(n)
	}
}

func relaxBuiltin(n *ast.BuiltinNode) {
	if len(n.Arguments) == 0 {
		return
	}
	switch n.Name {
	case "all", "any", "none", "one", "filter", "find", "findIndex", "findLast", "findLastIndex", "count":
		if test, ok := n.Arguments[len(n.Arguments)-1].(*ast.PredicateNode); ok {
			test.Node = call("$truthy", test.Node)
		}
		fallthrough
	case "len", "map", "sum", "join", "first", "last":
		n.Arguments[0] = call("$list", n.Arguments[0])
	case "lower", "upper", "trim", "split", "string":
		n.Arguments[0] = call("$text", n.Arguments[0])
	}
}

func call(function string, args ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: args}
}

func unary(name string, f func(any) any) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) { return f(args[0]), nil })
}

func binary(name string, f func(a, b any) any) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) { return f(args[0], args[1]), nil })
}

// ordering is a comparison that no missing value satisfies.
func ordering(name string, holds func(a, b any) bool) expr.Option {
	return binary(name, func(a, b any) any { return a != nil && b != nil && holds(a, b) })
}

func member(parent, key any) any {
	switch parent.(type) {
	case map[string]any, []any:
		return child(parent, Format(key))
	}
	// Functions such as split and groupBy make typed slices and maps.
	if kind := reflect.ValueOf(parent).Kind(); kind == reflect.Slice || kind == reflect.Map {
		return runtime.Fetch(parent, key)
	}
	return nil
}

func orElse(value, fallback any) any {
	if value == nil {
		return fallback
	}
	return value
}

func zeroLike(value any) any {
	if _, ok := value.(string); ok {
		return ""
	}
	return 0
}

func truthy(value any) bool { return !Empty(value) && !reflect.ValueOf(value).IsZero() }
