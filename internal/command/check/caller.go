package check

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

// caller is both the line and the store of one call. It types, and never speaks.
type caller struct {
	ctx      context.Context
	patience time.Duration
	call     *call.Call
	signals  chan call.Signal

	mu    sync.Mutex
	soFar seen
}

func newCaller(ctx context.Context, patience time.Duration) *caller {
	c := &caller{ctx: ctx, patience: patience, signals: make(chan call.Signal, 1)}
	c.signals <- call.Signal{Kind: call.Connected}
	return c
}

func (c *caller) seen() seen {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.soFar
}

func (c *caller) until(what string, done func(seen) bool) error {
	deadline := time.Now().Add(c.patience + 3*enoughSpeech)
	for ; c.ctx.Err() == nil; time.Sleep(audio.FrameDuration) {
		s := c.seen()
		err := s.failure
		if err == nil && done(s) {
			return nil
		}
		if err == nil && time.Now().After(deadline) {
			err = overdue(what, c.patience+3*enoughSpeech)
		}
		if err != nil && !strings.Contains(err.Error(), s.modelError) {
			return fmt.Errorf("%w, after: %s", err, s.modelError)
		} else if err != nil {
			return err
		}
	}
	return c.ctx.Err()
}

func (c *caller) Format() audio.Format        { return format }
func (c *caller) Read(frame []byte)           { format.Silence(frame) }
func (c *caller) Signals() <-chan call.Signal { return c.signals }
func (c *caller) Close()                      {}

func (c *caller) Write(frame []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.soFar.play(frame)
}

func (c *caller) Open(string, []string) call.Journal               { return c }
func (c *caller) SetUserdata(string, json.RawMessage)              {}
func (c *caller) SetFields(json.RawMessage)                        {}
func (c *caller) SetState(json.RawMessage)                         {}
func (c *caller) Userdata(context.Context) (map[string]any, error) { return map[string]any{}, nil }

func (c *caller) Append(e call.Event) {
	payload, _ := e.Decode() // this build wrote it
	c.mu.Lock()
	defer c.mu.Unlock()
	c.soFar.note(payload)
}
