// Package keys knows the API's keys, and what each may do.
package keys

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
)

// Scopes is a set of powers.
type Scopes uint8

// The scopes, in the order of scopeNames.
const (
	Call Scopes = 1 << iota
	Read
	Steer
	Recordings
	Erase

	All = Call | Read | Steer | Recordings | Erase
)

var scopeNames = []string{"call", "read", "steer", "recordings", "erase"}

// Names lists the scopes as a keys file writes them.
func (s Scopes) Names() (names []string) {
	for i, name := range scopeNames {
		if s&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func scopeNamed(name string) (scope Scopes, known bool) {
	i := slices.Index(scopeNames, strings.ToLower(name))
	return 1 << max(i, 0), i >= 0
}

// Key is one client's right to use the API.
type Key struct {
	Name   string // empty for the key that --api-key gives
	Scopes Scopes

	valid  context.Context
	revoke context.CancelFunc
}

func newKey(name string, scopes Scopes) *Key {
	key := &Key{Name: name, Scopes: scopes}
	key.valid, key.revoke = context.WithCancel(context.Background())
	return key
}

// Unlimited returns a key with every scope and no name.
func Unlimited() *Key { return newKey("", All) }

// OnRevoked calls f once a reload has removed or changed the key, unless stop comes first.
func (k *Key) OnRevoked(f func()) (stop func() bool) { return context.AfterFunc(k.valid, f) }

// Keys are found by their hashes, so the time of a search shows nothing of a key.
type hash = [sha256.Size]byte

// Ring is the keys of one node. Any goroutine may use it.
type Ring struct {
	master map[hash]*Key // at most one
	file   string

	mu    sync.RWMutex
	named map[hash]*Key
}

// Open makes a ring of a key that has every scope and of a file's keys. Either may be empty.
func Open(master, file string) (*Ring, error) {
	r := &Ring{file: file}
	if master != "" {
		r.master = map[hash]*Key{sha256.Sum256([]byte(master)): Unlimited()}
	}
	if file == "" {
		return r, nil
	}
	_, err := r.Reload()
	return r, err
}

// Locked reports whether clients need a key. They do even if the file lists none.
func (r *Ring) Locked() bool { return r.master != nil || r.file != "" }

// Find returns the key that a bearer token is, or nil.
func (r *Ring) Find(token string) *Key {
	sum := sha256.Sum256([]byte(token))
	if key := r.master[sum]; key != nil {
		return key
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.named[sum]
}

// OnNameRevoked is [Key.OnRevoked] for each key that has a name.
func (r *Ring) OnNameRevoked(name string, f func()) (stop func()) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var stops []func() bool
	for _, key := range r.named {
		if key.Name == name {
			stops = append(stops, key.OnRevoked(f))
		}
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// Reload reads the file again, and counts its keys. After an error the old ones stay.
func (r *Ring) Reload() (count int, err error) {
	named, err := readFile(r.file)
	if err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for sum, old := range r.named {
		if now := named[sum]; now != nil && now.Name == old.Name && now.Scopes == old.Scopes {
			named[sum] = old
		} else {
			old.revoke()
		}
	}
	r.named = named
	return len(named), nil
}
