package call

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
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

// clip is a message as a model said it.
type clip struct {
	sound []byte
	words string
}

type clipKey struct {
	model       *agents.Model
	voice, text string
	format      audio.Format
}

type clipEntry struct {
	clip     *clip // nil while it is being rendered, or if that failed
	failedAt time.Time
}

// clipCache holds the rendered messages of all calls.
type clipCache struct {
	log       zerolog.Logger
	ctx       context.Context
	cancel    context.CancelFunc
	slots     chan struct{}
	rendering sync.WaitGroup

	mu      sync.Mutex
	entries *simplelru.LRU[clipKey, *clipEntry]
}

func newClipCache(log zerolog.Logger) *clipCache {
	cache := &clipCache{log: log, slots: make(chan struct{}, rendersAtOnce)}
	cache.ctx, cache.cancel = context.WithCancel(context.Background())
	cache.entries, _ = simplelru.NewLRU[clipKey, *clipEntry](clipsKept, nil) // fails only for a size below 1
	return cache
}

// get returns a clip if it is ready, and otherwise sees that it will be.
func (cache *clipCache) get(key clipKey, model llm.Model) *clip {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if entry, ok := cache.entries.Get(key); ok && (entry.failedAt.IsZero() || time.Since(entry.failedAt) < renderRetry) {
		return entry.clip
	}
	entry := &clipEntry{}
	cache.entries.Add(key, entry)
	cache.rendering.Go(func() {
		rendered, err := cache.render(cache.ctx, key, model)
		cache.mu.Lock()
		defer cache.mu.Unlock()
		if entry.clip = rendered; err != nil && cache.ctx.Err() == nil {
			entry.failedAt = time.Now()
			cache.log.Warn().Err(err).Str("model", key.model.Name).Msg("a handoff's message could not be rendered, and will be skipped")
		}
	})
	return nil
}

func (cache *clipCache) render(ctx context.Context, key clipKey, model llm.Model) (*clip, error) {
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
		Instructions: quote.Recital("word for word, in a friendly telephone voice. Say nothing else.", key.text),
		Voice:        key.voice, Format: key.format,
	}
	tooLong := func() bool { return len(sound) > key.format.Size(clipLimit) }
	done, err := recite.Once(ctx, model, setup, func(event llm.Event) {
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
		return nil, cmp.Or(err, errEmptyReply)
	}
	return &clip{sound: sound, words: cmp.Or(strings.TrimSpace(words.String()), key.text)}, nil
}

func (cache *clipCache) close() {
	cache.cancel()
	cache.rendering.Wait()
}
