// Package event has a type for the payload of each of a call's events.
//
//	payload, err := e.Decode() // e is a call.Event
//	if handoff, ok := payload.(*event.AgentHandoff); ok { … }
//
// Later releases may add types and fields. docs/events.md says what each means.
//
// The struct tag `show` tells the engine how much of a field it may write. With
// no tag, sensitive values are masked within it, and all of it while a private
// agent has the call. "open" is for text that no private agent has a hand in,
// and "plain" for the team's and the engine's own names, which are never masked.
package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Payload is the body of an event: one of this package's types.
type Payload interface {
	// EventType is the Type of the events that carry it.
	EventType() string
}

// Values are values of a call, by name. Numbers are [json.Number]. Each is null
// if the engine runs with --trace-values=false.
type Values map[string]any

// Masked stands in for what may not be shown.
const Masked = "[masked]"

var payloadTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, p := range []Payload{
		CallStarted{}, CallAnswered{}, CallEnded{}, CallResumed{}, CallSupervised{}, CallTransfer{}, CallerQuiet{}, DTMF{}, Message{}, ToolCalled{},
		UserdataUpdated{}, FieldsUpdated{}, ModelError{}, ModelReconnected{}, AgentHandoff{}, AgentHandoffFailed{},
		ConditionCheck{}, Handoff{}, RemoteEnvelope{}, ContextSeed{}, SetApplied{}, PassResolved{},
		Decision{}, ValidationRejected{}, ThreadResume{}, ReturnHandler{}, MemoryError{},
	} {
		types[p.EventType()] = reflect.TypeOf(p)
	}
	return types
}()

// Types lists those that this release writes, in order of name.
func Types() []string { return slices.Sorted(maps.Keys(payloadTypes)) }

// Decode returns a pointer to the payload, such as a *[Message]. For a type that
// this release does not know, it returns nil and no error.
func Decode(eventType string, data []byte) (Payload, error) {
	t, known := payloadTypes[eventType]
	if !known {
		return nil, nil
	}
	payload := reflect.New(t).Interface().(Payload)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(payload); err != nil {
		return nil, fmt.Errorf("not a valid %s: %w", eventType, err)
	}
	return payload, nil
}
