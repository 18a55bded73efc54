package geminitest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// schema lists every keyword that a declaration's parameters may have.
type schema struct {
	Type, Format, Title, Description, Pattern string
	Nullable                                  bool
	Default                                   any
	Enum, Required                            []string
	Items                                     *schema
	AnyOf                                     []*schema
	Properties                                map[string]*schema

	Minimum, Maximum                                                       float64
	MinItems, MaxItems, MinLength, MaxLength, MinProperties, MaxProperties int
}

// asJSONSchema checks a schema, and gives as much of it as a script reads.
func (s *schema) asJSONSchema() (object, error) {
	switch {
	case s == nil:
		return nil, nil
	case s.AnyOf == nil && !slices.Contains([]string{"STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL"}, s.Type):
		return nil, fmt.Errorf("%.20q is no type", s.Type)
	case (s.Type == "ARRAY") != (s.Items != nil), s.Enum != nil && s.Type != "STRING":
		return nil, errors.New("items go with an array, and an enum with a string")
	case slices.ContainsFunc(s.Required, func(name string) bool { return s.Properties[name] == nil }):
		return nil, errors.New("a required property is not defined")
	}
	properties, required := object{}, []any{}
	for name, property := range s.Properties {
		var err error
		if properties[name], err = property.asJSONSchema(); err != nil {
			return nil, err
		}
	}
	for _, inner := range append(slices.Clip(s.AnyOf), s.Items) {
		if _, err := inner.asJSONSchema(); err != nil {
			return nil, err
		}
	}
	for _, name := range s.Required {
		required = append(required, name)
	}
	return object{"type": strings.ToLower(s.Type), "description": s.Description, "properties": properties, "required": required}, nil
}
