package scripted

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// refusal is the content of an error event.
type refusal struct {
	code, param, message string
	anonymous            bool // the service does not say which event it refuses
	blameless            bool // a correct client can meet it
}

func refuse(code, param, format string, args ...any) *refusal {
	return &refusal{code: code, param: param, message: fmt.Sprintf(format, args...)}
}

func (r *refusal) withoutEventID() *refusal { r.anonymous = true; return r }
func (r *refusal) withoutBlame() *refusal   { r.blameless = true; return r }

// rule checks the JSON value at a path of a client event.
type rule func(path string, v any) *refusal

// fields are the members that an object may have. A name that ends in "!" is required.
type fields map[string]rule

func is[T any](name string) rule {
	return func(path string, v any) *refusal {
		if _, ok := v.(T); !ok {
			return refuse("invalid_type", path, "Invalid type for '%s': expected %s.", path, name)
		}
		return nil
	}
}

var (
	aString   = is[string]("a string")
	aBool     = is[bool]("a boolean")
	aNumber   = is[float64]("a number")
	anObject  = is[object]("an object")
	anArray   = is[[]any]("an array")
	anInteger = where(aNumber, "a whole number, not negative", func(n float64) bool { return n >= 0 && n == math.Trunc(n) && n < 1<<40 })
)

// where narrows a rule that has already checked the value's type.
func where[T any](first rule, expected string, ok func(T) bool) rule {
	return func(path string, v any) *refusal {
		if r := first(path, v); r != nil || ok(v.(T)) {
			return r
		}
		return refuse("invalid_value", path, "Invalid value for '%s': expected %s.", path, expected)
	}
}

func oneOf(values ...string) rule {
	return func(path string, v any) *refusal {
		if r := aString(path, v); r != nil || slices.Contains(values, v.(string)) {
			return r
		}
		supported := "'" + values[len(values)-1] + "'"
		if others := values[:len(values)-1]; len(others) > 0 {
			supported = "'" + strings.Join(others, "', '") + "', and " + supported
		}
		return refuse("invalid_value", path, "Invalid value: '%s'. Supported values are: %s.", v, supported)
	}
}

func between(low, high float64) rule {
	return where(aNumber, fmt.Sprint(low, " to ", high), func(n float64) bool { return n >= low && n <= high })
}

func upTo(length int) rule {
	return func(path string, v any) *refusal {
		if s, _ := v.(string); utf8.RuneCountInString(s) > length {
			return refuse("string_above_max_length", path, "Invalid '%s': string too long. Expected at most %d characters.", path, length)
		}
		return aString(path, v)
	}
}

func nullable(otherwise rule) rule {
	return func(path string, v any) *refusal {
		if v == nil {
			return nil
		}
		return otherwise(path, v)
	}
}

// stringOr applies the first rule to a string and the second to anything else.
func stringOr(ifString, otherwise rule) rule {
	return func(path string, v any) *refusal {
		if _, ok := v.(string); ok {
			return ifString(path, v)
		}
		return otherwise(path, v)
	}
}

func listOf(each rule) rule {
	return func(path string, v any) *refusal {
		list, _ := v.([]any)
		for i, element := range list {
			if r := each(fmt.Sprintf("%s[%d]", path, i), element); r != nil {
				return r
			}
		}
		return anArray(path, v)
	}
}

// closed is an object with no members but those of the given sets.
func closed(sets ...fields) rule {
	members := fields{}
	var required []string
	for _, set := range sets {
		for name, check := range set {
			name, must := strings.CutSuffix(name, "!")
			members[name] = check
			if must {
				required = append(required, name)
			}
		}
	}
	slices.Sort(required)
	return func(path string, v any) *refusal {
		o, ok := v.(object)
		if !ok {
			return anObject(path, v)
		}
		for _, name := range slices.Sorted(maps.Keys(o)) {
			check, at := members[name], member(path, name)
			if check == nil {
				return refuse("unknown_parameter", at, "Unknown parameter: '%s'.", at)
			}
			if r := check(at, o[name]); r != nil {
				return r
			}
		}
		for _, name := range required {
			if _, present := o[name]; !present {
				return missing(member(path, name))
			}
		}
		return nil
	}
}

// tagged is an object whose rule depends on one of its members.
func tagged(tag string, variants fields) rule {
	known := oneOf(slices.Sorted(maps.Keys(variants))...)
	return func(path string, v any) *refusal {
		o, ok := v.(object)
		if !ok {
			return anObject(path, v)
		}
		if _, present := o[tag]; !present {
			return missing(member(path, tag))
		}
		if r := known(member(path, tag), o[tag]); r != nil {
			return r
		}
		return variants[text(o, tag)](path, v)
	}
}

func missing(path string) *refusal {
	return refuse("missing_required_parameter", path, "Missing required parameter: '%s'.", path)
}

func member(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
