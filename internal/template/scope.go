// Package template compiles the templates, conditions and HTTP requests of a
// team file, and fills them with the values of a call. What it compiles never
// changes, so calls share it.
package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// The roots with which a reference starts.
const (
	RootUserdata  = "userdata"
	RootVars      = "vars"
	RootSystem    = "system_vars"
	RootFields    = "fields"
	RootMemory    = "memory"
	RootArgs      = "args"
	RootResult    = "result"
	RootStatus    = "status"
	RootRecord    = "record"
	RootEnv       = "env"       // only a Request reads it
	RootCollected = "collected" // only a Request reads it
)

// Scope is what a template can read. Its values are JSON values, whose numbers
// are json.Number, float64 or int. Any of its maps may be nil.
type Scope struct {
	Userdata, Vars, System, Fields, Memory, Args, Collected, Record map[string]any

	Result any // the body of the last HTTP reply
	Status int // its status; 0 before the first
}

func (s *Scope) root(name string) any {
	if s == nil {
		return nil
	}
	switch name {
	case RootUserdata:
		return s.Userdata
	case RootVars:
		return s.Vars
	case RootSystem:
		return s.System
	case RootFields:
		return s.Fields
	case RootMemory:
		return s.Memory
	case RootArgs:
		return s.Args
	case RootRecord:
		return s.Record
	case RootResult:
		return s.Result
	case RootStatus:
		if s.Status != 0 {
			return s.Status
		}
	}
	return nil
}

// Ref names a value, such as userdata.address.city.
type Ref struct {
	Root string
	Path []string // keys of objects and indexes of lists
}

func (r Ref) String() string { return strings.Join(append([]string{r.Root}, r.Path...), ".") }

// Value is what r names, or nil. It is not a copy. Under env and collected it
// is always nil.
func (r Ref) Value(s *Scope) any { return descend(s.root(r.Root), r.Path) }

// reader gives references their values. Only a request's can fail.
type reader func(Ref) (any, error)

func (s *Scope) read(r Ref) (any, error) { return r.Value(s), nil }

func (s *Scope) readWithSecrets(r Ref) (any, error) {
	switch {
	case r.Root == RootEnv && len(r.Path) == 1:
		value, ok := os.LookupEnv(r.Path[0])
		if !ok {
			return nil, fmt.Errorf("the environment variable %s is not set", r.Path[0])
		}
		return value, nil
	case r.Root == RootCollected && s != nil:
		return descend(s.Collected, r.Path), nil
	}
	return r.Value(s), nil
}

func descend(value any, path []string) any {
	for _, key := range path {
		value = child(value, key)
	}
	return value
}

func child(parent any, key string) any {
	switch parent := parent.(type) {
	case map[string]any:
		return parent[key]
	case []any:
		i, err := strconv.Atoi(key)
		if i < 0 {
			i += len(parent)
		}
		if err == nil && i >= 0 && i < len(parent) {
			return parent[i]
		}
	}
	return nil
}

// Format is a value as a template shows it: nothing for nil, a string as it
// is, and anything else as JSON.
func Format(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	data, err := marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(data)
}

// Empty reports whether a value is nil, a blank string, or an empty list or
// object. Zero and false are values.
func Empty(value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case string:
		return strings.TrimSpace(value) == ""
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return false
}

// marshal leaves <, > and & alone, since models read the result.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// copyWith copies a JSON value deeply, passing all but lists and objects
// through leaf.
func copyWith(value any, leaf func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, item := range value {
			out[key] = copyWith(item, leaf)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = copyWith(item, leaf)
		}
		return out
	}
	return leaf(value)
}

func clone(value any) any { return copyWith(value, func(leaf any) any { return leaf }) }
