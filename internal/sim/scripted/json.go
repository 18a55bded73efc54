package scripted

import "encoding/json"

// object is a JSON object. Events are read as these, not as structs, because
// encoding/json matches a struct's fields in any letter case and the service
// does not.
type object = map[string]any

// encode is for values made in this package, all of which can be encoded.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// get is the value at a path, or the zero T if none of that type is there.
func get[T any](o object, path ...string) T {
	var v any = o
	for _, key := range path {
		parent, _ := v.(object)
		v = parent[key]
	}
	value, _ := v.(T)
	return value
}

func child(o object, path ...string) object { return get[object](o, path...) }
func text(o object, path ...string) string  { return get[string](o, path...) }

// orNull sends an empty id as null.
func orNull(id string) any {
	if id == "" {
		return nil
	}
	return id
}
