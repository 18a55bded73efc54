// Package jsonvalue reads and writes the JSON values of a call.
package jsonvalue

import (
	"bytes"
	"encoding/json"
)

// Encode leaves <, > and & as they are, so that a size is what a sender would count.
func Encode(value any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(data.Bytes(), []byte("\n")), err
}

// Must is Encode for values that came from JSON or from the engine.
func Must(value any) json.RawMessage {
	data, err := Encode(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Decode keeps numbers as [json.Number], so that a long id loses no digit.
func Decode[T any](data []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}
