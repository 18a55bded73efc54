package agents

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/callengine/callengine/internal/template"
)

// Tool is an entry of an agent's `tools`.
type Tool struct {
	Name        string
	Line        int
	Description template.Text
	Parameters  map[string]any // a JSON Schema of an object; never nil
	Operations  []Operation
	Reply       template.Value // zero for the last HTTP body

	Message      template.Text // may read args
	MessageAudio []byte        // audio.PCM24
	WaitAudio    *WaitAudio    // nil unless the tool names it

	schema *jsonschema.Schema // nil takes any object
}

// Check parses a model's arguments and checks them against Parameters. Empty
// text counts as {}; nothing else is repaired. Numbers are json.Number. The
// error is for the model, and quotes no value.
func (t *Tool) Check(arguments string) (map[string]any, error) {
	if strings.TrimSpace(arguments) == "" {
		arguments = "{}"
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(arguments))
	if err != nil {
		return nil, errors.New("the arguments are not valid JSON")
	}
	args, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("the arguments must be a JSON object")
	}
	if t.schema != nil {
		if err := t.schema.Validate(args); err != nil {
			return nil, fmt.Errorf("the arguments do not fit the tool's parameters: %s", violations(err))
		}
	}
	return args, nil
}

// violations puts the first few causes of a failed validation on one line.
func violations(err error) string {
	const most = 5
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	var causes []string
	for _, leaf := range leaves(failure) {
		cause := violation(leaf.ErrorKind)
		if len(leaf.InstanceLocation) > 0 {
			cause = strings.Join(leaf.InstanceLocation, ".") + ": " + cause
		}
		causes = append(causes, cause)
	}
	slices.Sort(causes)
	causes = slices.Compact(causes)
	return strings.Join(causes[:min(len(causes), most)], "; ")
}

func leaves(failure *jsonschema.ValidationError) []*jsonschema.ValidationError {
	if len(failure.Causes) == 0 {
		return []*jsonschema.ValidationError{failure}
	}
	var all []*jsonschema.ValidationError
	for _, cause := range failure.Causes {
		all = append(all, leaves(cause)...)
	}
	return all
}

// violation rewords the library's messages that would quote the value.
func violation(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Pattern:
		return "must match the pattern " + k.Want
	case *kind.Format:
		return "must be a valid " + k.Want
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	}
	return k.LocalizedString(message.NewPrinter(language.English))
}

func decimal(n *big.Rat) string {
	f, _ := n.Float64()
	return template.Format(f)
}
