package template

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

const maxExprBytes = 4096

// Condition is a compiled `when`. The nil Condition always holds.
type Condition struct{ expr *expression }

// ParseCondition compiles an expression. Like ParseText, it accepts any root.
func ParseCondition(source string) (*Condition, error) {
	e, err := compile(source)
	if err != nil {
		return nil, err
	}
	return &Condition{e}, nil
}

// Holds reports whether the expression comes to anything but false, zero or
// an Empty value. Its error never quotes a value of the scope.
func (c *Condition) Holds(s *Scope) (bool, error) {
	if c == nil {
		return true, nil
	}
	value, err := c.expr.run(s)
	return truthy(value), err
}

// Source is the condition as its author wrote it.
func (c *Condition) Source() string {
	if c == nil {
		return ""
	}
	return c.expr.source
}

// Refs lists what the condition reads, each as far as its keys are constant.
func (c *Condition) Refs() []Ref {
	if c == nil {
		return nil
	}
	return c.expr.Refs()
}

type expression struct {
	source  string
	refs    []Ref
	program *vm.Program
}

func compile(source string) (*expression, error) {
	if len(source) > maxExprBytes {
		return nil, fmt.Errorf("the expression is longer than %d bytes; split it with `set`", maxExprBytes)
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, compileError(source, err)
	}
	var finder refFinder
	ast.Walk(&tree.Node, &finder)
	if finder.unknownFunction != "" {
		return nil, fmt.Errorf("%q calls %s, which is not a function of expr; see https://expr-lang.org for those", excerpt(source), finder.unknownFunction)
	}
	program, err := expr.Compile(source, lenientOptions...)
	if err != nil {
		return nil, compileError(source, err)
	}
	return &expression{source: source, refs: finder.result(), program: program}, nil
}

func compileError(source string, err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%q is not a valid expression: %s at character %d%s", excerpt(source), located.Message, located.From+1, operatorAdvice(located.Message))
	}
	return fmt.Errorf("%q is not a valid expression: %w", excerpt(source), err)
}

// operatorAdvice is for the operators that people bring from other languages.
func operatorAdvice(message string) string {
	switch {
	case strings.Contains(message, `Operator("=")`):
		return "; compare with == or !="
	case strings.Contains(message, `("AND")`), strings.Contains(message, `("OR")`):
		return "; write and, or and not in lower case"
	}
	return ""
}

func (e *expression) Source() string { return e.source }

func (e *expression) Refs() []Ref { return slices.Clone(e.refs) }

func (e *expression) run(s *Scope) (any, error) {
	steps := new(stepCount)
	env := map[string]any{stepsVariable: steps.take}
	for _, ref := range e.refs {
		if _, done := env[ref.Root]; !done {
			env[ref.Root] = copyWith(s.root(ref.Root), nativeNumber)
		}
	}
	value, err := expr.Run(e.program, env)
	if err == nil {
		return value, nil
	}
	// The library's own message may quote a value, and that may be sensitive.
	cause := "a value is missing or of the wrong type"
	located, ok := errors.AsType[*file.Error](err)
	if *steps > maxSteps || ok && located.Message == "memory budget exceeded" {
		cause = "it takes too much work"
	}
	return nil, fmt.Errorf("cannot evaluate %q: %s", e.source, cause)
}

func (e *expression) eval(s *Scope, _ reader) (any, error) {
	value, err := e.run(s)
	if err != nil {
		return nil, err
	}
	// An expression can make times, typed slices and infinities.
	data, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("cannot evaluate %q: its result is not a JSON value", e.source)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var plain any
	err = decoder.Decode(&plain)
	return plain, err
}

// nativeNumber makes whole numbers ints and the rest floats, however they were
// stored, so that ==, % and indexes work on all of them.
func nativeNumber(value any) any {
	if number, ok := value.(json.Number); ok {
		if whole, err := strconv.Atoi(number.String()); err == nil {
			return whole
		}
		value, _ = number.Float64() // out of range gives an infinity, which still compares
	}
	if f, ok := value.(float64); ok && f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
		return int(f)
	}
	return value
}

// refFinder collects references. ast.Walk visits children first, so a member
// access lengthens the reference that its operand has just begun.
type refFinder struct {
	refs            []Ref
	tip             ast.Node // the node that the last of refs stands for
	locals          []string
	unknownFunction string
}

func (f *refFinder) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		f.refs, f.tip = append(f.refs, Ref{Root: n.Value}), n
	case *ast.VariableDeclaratorNode:
		f.locals = append(f.locals, n.Name)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			f.unknownFunction = callee.Value
		}
	case *ast.ChainNode:
		if n.Node == f.tip {
			f.tip = n
		}
	case *ast.MemberNode:
		if key, ok := constantKey(n.Property); ok && n.Node == f.tip {
			last := &f.refs[len(f.refs)-1]
			last.Path, f.tip = append(last.Path, key), n
		}
	}
}

func constantKey(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.StringNode:
		return n.Value, true
	case *ast.IntegerNode:
		return strconv.Itoa(n.Value), true
	}
	return "", false
}

func (f *refFinder) result() []Ref {
	return slices.DeleteFunc(f.refs, func(r Ref) bool { return slices.Contains(f.locals, r.Root) })
}
