package traffic

import (
	"encoding/json"
	"strings"
)

// Value is any JSON, so that a test can read a recording without the types of
// the client that it checks. A member that is not there reads as empty.
type Value struct{ Any any }

// Parse gives an empty value for what is not JSON.
func Parse(data []byte) (v Value) {
	_ = json.Unmarshal(data, &v.Any)
	return v
}

// At follows a dotted path.
func (v Value) At(path string) Value {
	for key := range strings.SplitSeq(path, ".") {
		members, _ := v.Any.(map[string]any)
		v.Any = members[key]
	}
	return v
}

// Has reports that a member is there, and is neither null nor false.
func (v Value) Has(path string) bool {
	member := v.At(path).Any
	return member != nil && member != false
}

// Text is the string at a path.
func (v Value) Text(path string) string { s, _ := v.At(path).Any.(string); return s }

// Count is the number at a path.
func (v Value) Count(path string) int { f, _ := v.At(path).Any.(float64); return int(f) }

// List is the array at a path.
func (v Value) List(path string) (all []Value) {
	values, _ := v.At(path).Any.([]any)
	for _, value := range values {
		all = append(all, Value{value})
	}
	return all
}

// JSON has its members in order.
func (v Value) JSON() string {
	data, _ := json.Marshal(v.Any) // it came as JSON
	return string(data)
}
