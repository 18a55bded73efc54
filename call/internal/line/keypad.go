package line

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
)

const (
	// keyPause ends a turn of digits. collectPause is longer, since people look
	// at a card between its groups.
	keyPause     = 2 * time.Second
	collectPause = 5 * time.Second
	keysInATurn  = 64
	// toneLength is how long a key may sound in the audio after it is signalled.
	toneLength = 300 * time.Millisecond
)

var (
	errNoDigits   = errors.New("the caller did not key it in in time")
	errOnlyHash   = errors.New("the caller pressed # with no digits")
	errCollecting = errors.New("the caller is already being asked for digits")
)

// Keypad holds the keys that the caller has pressed. They belong to the call, so
// a number that is keyed across a handoff stays whole.
type Keypad struct {
	digits     []byte
	pressedAt  time.Time
	collection *collection
	// Keys are dropped until then, as they may be the rest of a collected number.
	dropUntil time.Time
}

// collection is a `collect` operation that is waiting.
type collection struct {
	*agents.Collect
	deadline time.Time
	then     func(digits string, err error)
}

// Sounds reports whether the caller's audio must be silenced, since a phone may
// send its keys as tones too.
func (k *Keypad) Sounds(now time.Time) bool {
	return k.collection != nil || now.Sub(k.pressedAt) < toneLength
}

// Collecting reports whether a `collect` is waiting.
func (k *Keypad) Collecting() bool { return k.collection != nil }

// Idle reports whether a key would be the first of a turn.
func (k *Keypad) Idle() bool { return k.collection == nil && len(k.digits) == 0 }

// Press notes a key, and reports whether it counts.
func (k *Keypad) Press(key byte, now time.Time) bool {
	k.pressedAt = now
	// A # after a number that was full closes that one, and not the next.
	if !now.Before(k.dropUntil) || k.collection != nil && (key != '#' || len(k.digits) > 0) {
		return true
	}
	if key == '#' {
		k.dropUntil = time.Time{}
	} else if later := now.Add(collectPause); later.After(k.dropUntil) {
		k.dropUntil = later
	}
	return false
}

// Add keeps a key that counts.
func (k *Keypad) Add(key byte) { k.digits = append(k.digits, key) }

// TurnEnded reports whether the digits so far are a whole turn of the caller's.
func (k *Keypad) TurnEnded(now time.Time) bool {
	return k.collection == nil && len(k.digits) > 0 &&
		(now.Sub(k.pressedAt) >= keyPause || slices.Contains(k.digits, '#') || len(k.digits) >= keysInATurn)
}

// Take returns the digits so far, and forgets them.
func (k *Keypad) Take() string {
	digits := string(k.digits)
	k.digits = nil
	return digits
}

// DropRest drops the keys that go on from those so far, if there are any.
func (k *Keypad) DropRest(now time.Time) {
	if len(k.digits) > 0 {
		k.dropUntil = now.Add(keyPause)
	}
}

// Collect starts to take digits that only then is given. Those keyed ahead of it count.
func (k *Keypad) Collect(wanted *agents.Collect, now time.Time, then func(digits string, err error)) error {
	if k.collection != nil {
		return errCollecting
	}
	k.collection = &collection{Collect: wanted, deadline: now.Add(wanted.Timeout), then: then}
	return nil
}

// Watch ends a collection that is whole or overdue. The time does not run while
// the agent is still asking.
func (k *Keypad) Watch(now time.Time, asking bool) {
	switch wanted := k.collection; {
	case wanted == nil:
	case slices.Contains(k.digits, '#') || len(k.digits) >= wanted.Max || len(k.digits) > 0 && now.Sub(k.pressedAt) >= min(collectPause, wanted.Timeout):
		k.EndCollection(now, nil)
	case asking:
		wanted.deadline = now.Add(wanted.Timeout)
	case len(k.digits) == 0 && !now.Before(wanted.deadline):
		k.EndCollection(now, errNoDigits)
	}
}

// EndCollection ends the one that is waiting, if any: with the digits so far, or with an error.
func (k *Keypad) EndCollection(now time.Time, err error) {
	wanted := k.collection
	if wanted == nil {
		return
	}
	k.collection = nil
	digits, _, closed := strings.Cut(k.Take(), "#")
	switch {
	case closed:
		k.dropUntil = time.Time{}
	case digits != "" && len(digits) < wanted.Max: // the caller may only be looking for the rest
		k.dropUntil = now.Add(max(collectPause, wanted.Timeout))
	default:
		k.dropUntil = now.Add(collectPause)
	}
	if err == nil && digits == "" {
		err = errOnlyHash
	}
	wanted.then(digits[:min(len(digits), wanted.Max)], err)
}
