package store

import (
	"encoding/json"
	"slices"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
)

var typeUserdata = event.UserdataUpdated{}.EventType()

// maskUserdata hides what has a sensitive name, at any depth, and the keys that the
// events say hold a copy. Userdata is the one part of a call that is stored unmasked.
func (r *Record) maskUserdata(storedNames string) {
	var sensitive []string
	unknown := json.Unmarshal([]byte(storedNames), &sensitive) != nil // then any key could be
	copies := keysWithCopies(r.Events)
	for key := range r.Userdata {
		if unknown || copies[key] {
			r.Userdata[key] = event.Masked
		}
	}
	maskNamed(r.Userdata, sensitive)
}

func keysWithCopies(events []call.Event) map[string]bool {
	copies := map[string]bool{}
	for _, e := range events {
		var written, masked []string
		switch e.Type {
		case typeStarted:
			masked = payloadOf[event.CallStarted](e).MaskedKeys
		case typeUserdata:
			p := payloadOf[event.UserdataUpdated](e)
			written, masked = p.Keys, p.MaskedKeys
		}
		for _, key := range written {
			delete(copies, key)
		}
		for _, key := range masked {
			copies[key] = true
		}
	}
	return copies
}

func maskNamed(value any, sensitive []string) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if slices.Contains(sensitive, name) {
				value[name] = event.Masked
			} else {
				maskNamed(member, sensitive)
			}
		}
	case []any:
		for _, item := range value {
			maskNamed(item, sensitive)
		}
	}
}
