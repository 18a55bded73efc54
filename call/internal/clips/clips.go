// Package clips has models say fixed texts, such as a handoff's message, ahead of need.
package clips

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/internal/model/recite"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

const (
	clipsKept     = 512
	clipLimit     = time.Minute      // of sound
	renderTimeout = 30 * time.Second // from when it was asked for
	renderRetry   = 30 * time.Second
	rendersAtOnce = 16
)

var (
	errNoSound  = errors.New("the model's reply was empty")
	errPanicked = errors.New("the model panicked")
)

// Clip is a message as a model said it.
type Clip struct {
	Sound []byte
	Words string
}

type key struct {
	model       *agents.Model
	voice, text string
	format      audio.Format
}

// Order asks a model for a clip.
type Order struct {
	key
	speaker llm.Model
}

type entry struct {
	clip     *Clip // nil while it is being rendered, or if that failed
	failedAt time.Time
	err      error
	done     chan struct{} // closed once it has a clip or an err
}

// Cache holds the rendered messages of all calls.
type Cache struct {
	log       zerolog.Logger
	ctx       context.Context
	cancel    context.CancelFunc
	slots     chan struct{}
	rendering sync.WaitGroup

	mu      sync.Mutex
	entries *simplelru.LRU[key, *entry]
}

// NewCache makes an engine's.
func NewCache(log zerolog.Logger) *Cache {
	cache := &Cache{log: log, slots: make(chan struct{}, rendersAtOnce)}
	cache.ctx, cache.cancel = context.WithCancel(context.Background())
	cache.entries, _ = simplelru.NewLRU[key, *entry](clipsKept, nil) // fails only for a size below 1
	return cache
}

// Get returns a clip if it is ready, and otherwise sees that it will be.
func (cache *Cache) Get(order Order) *Clip {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	return cache.entryFor(order).clip
}

// Await is Get that waits for the clip.
func (cache *Cache) Await(ctx context.Context, order Order) (*Clip, error) {
	cache.mu.Lock()
	entry := cache.entryFor(order)
	cache.mu.Unlock()
	select {
	case <-entry.done:
		return entry.clip, entry.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (cache *Cache) entryFor(order Order) *entry {
	if entry, ok := cache.entries.Get(order.key); ok && (entry.failedAt.IsZero() || time.Since(entry.failedAt) < renderRetry) {
		return entry
	}
	made := &entry{done: make(chan struct{})}
	cache.entries.Add(order.key, made)
	cache.rendering.Go(func() {
		defer close(made.done)
		rendered, err := cache.Render(cache.ctx, order)
		cache.mu.Lock()
		defer cache.mu.Unlock()
		if made.clip, made.err = rendered, err; err != nil && cache.ctx.Err() == nil {
			made.failedAt = time.Now()
			cache.log.Warn().Str("error", report.Without(order.text, err)).Str("model", order.model.Name).Msg("a message could not be rendered, and will be skipped")
		}
	})
	return made
}

// Render makes a clip, and does not keep it.
func (cache *Cache) Render(ctx context.Context, order Order) (_ *Clip, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			cache.log.Error().Type("panic", cause).Bytes("stack", debug.Stack()).Msg("a model failed while it said a message")
			err = errPanicked
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, renderTimeout)
	defer cancel()
	select {
	case cache.slots <- struct{}{}:
		defer func() { <-cache.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	var sound []byte
	var words strings.Builder
	setup := llm.Setup{
		Instructions: quote.Recital("word for word, in a friendly telephone voice. Say nothing else.", order.text),
		Voice:        order.voice, Format: order.format,
	}
	tooLong := func() bool { return len(sound) > order.format.Size(clipLimit) }
	done, err := recite.Once(ctx, order.speaker, setup, func(event llm.Event) {
		switch event := event.(type) {
		case llm.Audio:
			if sound = append(sound, event.Data...); tooLong() {
				cancel()
			}
		case llm.Words:
			words.WriteString(event.Text)
		}
	})
	if tooLong() {
		return nil, errors.New("it is longer than " + clipLimit.String())
	}
	if err = cmp.Or(err, done.Err); err != nil || len(sound) == 0 {
		return nil, cmp.Or(err, errNoSound)
	}
	return &Clip{Sound: sound, Words: cmp.Or(strings.TrimSpace(words.String()), order.text)}, nil
}

// Close stops the rendering.
func (cache *Cache) Close() {
	cache.cancel()
	cache.rendering.Wait()
}
