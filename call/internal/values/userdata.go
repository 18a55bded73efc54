// Package values holds what a call's agents share, userdata and memory, and
// makes the writes to those and to fields.
package values

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/mcptools"
	"github.com/callengine/callengine/internal/text/jsonvalue"
)

const (
	// UserdataLimit is in bytes of keys and JSON values.
	UserdataLimit = 128 << 10
	// storeWait is the longest that anything waits for the store.
	storeWait = 100 * time.Millisecond
)

// ErrTooLarge is call.ErrTooLarge.
var ErrTooLarge = errors.New("too large")

var errUserdataTooLarge = fmt.Errorf("%w: a call's userdata may have %d KiB", ErrTooLarge, UserdataLimit>>10)

// Journal is the part of a call.Journal that holds userdata.
type Journal interface {
	SetUserdata(key string, value json.RawMessage)
	Userdata(ctx context.Context) (map[string]any, error)
}

// Values has the call's own copy of userdata. A value is replaced and never
// changed in place, so it can be handed out.
type Values struct {
	Userdata map[string]any
	Memory   map[string]any
	// Written says that something has been, since the auto edges were last tried.
	Written bool
	// Changes counts the writes to memory and fields.
	Changes int
	// Headers is system_vars.headers. It is replaced, and never changed.
	Headers map[string]any
	// ClockShift is added to system_vars.now.
	ClockShift time.Duration
	// Shelf has the tools of the team's MCP servers.
	Shelf *mcptools.Shelf

	loop    *loop.Loop
	team    *agents.Team
	system  map[string]any // those of system_vars that never change
	journal Journal
	report  *report.Reporter
	// Writes are numbered, so that a read which began earlier cannot undo one.
	writes    int
	lastWrite map[string]int
}

// New makes those of a new call.
func New(l *loop.Loop, team *agents.Team, system map[string]any, journal Journal, r *report.Reporter) *Values {
	s := &Values{
		Userdata: map[string]any{}, Memory: map[string]any{}, Headers: map[string]any{},
		loop: l, team: team, system: system, journal: journal, report: r, lastWrite: map[string]int{},
	}
	for key, memory := range team.Memory {
		s.Memory[key] = memory.Default
	}
	return s
}

// SetDirection gives system_vars.direction.
func (s *Values) SetDirection(direction string) { s.system["direction"] = direction }

// Start stores the userdata that a call starts with, whose size has been checked.
func (s *Values) Start(userdata map[string]any) { _ = s.store(userdata) }

// Adopt takes the userdata of a call that another node had.
func (s *Values) Adopt(userdata map[string]any) { s.adopt(userdata, s.writes) }

// Refresh reads the store's userdata and then carries on, with the call's own
// copy if the store is slow or away.
func (s *Values) Refresh(then func()) {
	writes := s.writes
	loop.Beside(s.loop, storeWait, s.journal.Userdata, func(stored map[string]any, err error) {
		if err == nil {
			s.adopt(stored, writes)
		} else {
			s.report.Warn(err, "userdata not read; using the call's own copy")
		}
		then()
	})
}

// Patch applies a JSON merge patch, whole or not at all.
func (s *Values) Patch(patch map[string]any, by string) error {
	changes := make(map[string]any, len(patch))
	for key, value := range patch {
		changes[key] = merge(s.Userdata[key], value)
	}
	return s.update(changes, "api", by)
}

func (s *Values) update(changes map[string]any, source, by string) error {
	err := s.store(changes)
	if err == nil && len(changes) > 0 {
		s.report.Emit(event.UserdataUpdated{Keys: report.Keys(changes), Values: changes, Source: source, By: by, MaskedKeys: s.report.MaskedKeys(changes)})
	}
	return err
}

// store writes top-level keys, all or none. A nil value deletes its key.
func (s *Values) store(changes map[string]any) error {
	next := maps.Clone(s.Userdata)
	maps.Copy(next, changes)
	maps.DeleteFunc(next, func(key string, value any) bool {
		_, changed := changes[key]
		return changed && value == nil
	})
	if size := len(jsonvalue.Must(next)); size > UserdataLimit && size > len(jsonvalue.Must(s.Userdata)) {
		return errUserdataTooLarge
	}
	s.Userdata, s.Written = next, true
	s.report.Guard(changes)
	s.writes++
	for _, key := range report.Keys(changes) {
		s.lastWrite[key] = s.writes
		if changes[key] == nil {
			s.journal.SetUserdata(key, nil)
		} else {
			s.journal.SetUserdata(key, jsonvalue.Must(changes[key]))
		}
	}
	return nil
}

// adopt takes what a read of the store found. The read began after so many writes.
func (s *Values) adopt(stored map[string]any, writes int) {
	next := map[string]any{}
	maps.Copy(next, stored)
	for key, write := range s.lastWrite {
		if write <= writes {
			continue
		}
		if value, ok := s.Userdata[key]; ok {
			next[key] = value
		} else {
			delete(next, key)
		}
	}
	s.Written = s.Written || !reflect.DeepEqual(next, s.Userdata)
	s.Userdata = next
	s.report.Guard(next)
}

func merge(old, patch any) any {
	members, isObject := patch.(map[string]any)
	if !isObject {
		return patch
	}
	merged := map[string]any{}
	if object, ok := old.(map[string]any); ok {
		maps.Copy(merged, object)
	}
	for key, value := range members {
		if value == nil {
			delete(merged, key)
		} else {
			merged[key] = merge(merged[key], value)
		}
	}
	return merged
}
