package line

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
)

const (
	// keyPause ends a turn of digits. collectPause is longer, since people look
	// at a card between its groups.
	keyPause     = 2 * time.Second
	collectPause = 5 * time.Second
	keysInATurn  = 64
	// toneLength is how long a key may sound in the audio after it is signalled.
	toneLength = 300 * time.Millisecond

	// A caller who has said this much, and keyed nothing, is not going to. They are
	// answered after a pause as long as one in a number, or else after longestPlea.
	plea, pleaPause, longestPlea = 700 * time.Millisecond, 2500 * time.Millisecond, 6 * time.Second
)

var (
	errNoDigits    = errors.New("the caller did not key it in in time")
	errOnlyHash    = errors.New("the caller pressed # with no digits")
	errCallerSpoke = errors.New("caller_spoke: the caller talked and keyed nothing. You were not given their words, which may be the digits. Ask what they need")
	errNoKeypad    = errors.New("this is a text chat, so the caller cannot key anything in. Do not ask them to type it")
	errCollecting  = errors.New("the caller is already being asked for digits")
)

// Keypad holds the keys that the caller has pressed. They belong to the call, so
// a number that is keyed across a handoff stays whole.
type Keypad struct {
	Absent bool // as in a text call

	digits     []byte
	pressedAt  time.Time
	collection *collection
	// Keys are dropped until then, as they may be the rest of a collected number.
	dropUntil time.Time
	talk      talk
}

// talk is what the caller has said during a collection, and since without a pause.
type talk struct {
	length      time.Duration
	first, last time.Time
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
	return k.collection != nil || k.talk.length >= plea || now.Sub(k.pressedAt) < toneLength
}

// Hear is told of each frame whether the caller is speaking in it.
func (k *Keypad) Hear(speech bool, now time.Time) {
	switch {
	case now.Sub(k.pressedAt) < toneLength:
		k.talk = talk{}
	case speech && (k.collection != nil || k.talk.length >= plea):
		k.talk = talk{length: k.talk.length + audio.FrameDuration, first: cmp.Or(k.talk.first, now), last: now}
	case now.Sub(k.talk.last) > pleaPause && (k.collection == nil || k.talk.length < plea) || k.collection == nil && now.Sub(k.talk.first) > 2*longestPlea:
		k.talk = talk{}
	}
}

// Idle reports whether a key would be the first of a turn.
func (k *Keypad) Idle() bool { return k.collection == nil && len(k.digits) == 0 }

// Keying reports whether the caller has begun a turn of digits.
func (k *Keypad) Keying() bool { return k.collection == nil && len(k.digits) > 0 }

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
	return k.Keying() && (now.Sub(k.pressedAt) >= keyPause || slices.Contains(k.digits, '#') || len(k.digits) >= keysInATurn)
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
	if k.Absent {
		return errNoKeypad
	}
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
	case len(k.digits) == 0 && k.talk.length >= plea && (now.Sub(k.talk.last) >= pleaPause || now.Sub(k.talk.first) >= longestPlea):
		k.EndCollection(now, errCallerSpoke)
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
