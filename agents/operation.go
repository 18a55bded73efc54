package agents

import (
	"strings"

	"github.com/callengine/callengine/internal/template"
)

// Operation is one step of a list. Exactly one field of the second group is set.
type Operation struct {
	Line int
	When *template.Condition // nil for always
	// Optional says that the list goes on as usual if its HTTP fails.
	Optional bool

	HTTP     *template.Request
	Set      []Assignment
	Collect  *Collect
	Transfer *Transfer
	Handoff  *Edge
	HangUp   bool
	Say      template.Text
	Press    template.Text
}

// Assignment gives a place a value.
type Assignment struct {
	To    Path
	Value template.Value
}

// Root is one of the three places that hold values.
type Root string

// The roots that `set` can write.
const (
	InFields   Root = "fields"
	InUserdata Root = "userdata"
	InMemory   Root = "memory"
)

// Path names a value, such as userdata.address.city.
type Path struct {
	Root   Root
	Key    string
	Within []string // further keys, into an object
}

func (p Path) String() string {
	return strings.Join(append([]string{string(p.Root), p.Key}, p.Within...), ".")
}
