// Package voicemodel gets an engine the weights of Silero VAD: from a file that
// the user names, or from their makers.
package voicemodel

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/sound/silero"
)

// The settings that are not a file's path. An empty one is None.
const (
	None = "none"
	// Fetch takes the model from the user's cache folder, or else from its makers.
	// No flag or variable can hold a NUL, so only code can ask for that.
	Fetch = "\x00fetch"
)

const withoutModel = "there is no voice model, so turns are found by the provider or by loudness, and noise can pass for speech"

// Source has the model, or will have. Any goroutine may use it.
type Source struct {
	model  atomic.Pointer[silero.Model]
	origin *origin // nil if nothing may be fetched
	log    zerolog.Logger

	sought   sync.Once
	open     context.Context
	stop     context.CancelFunc
	fetching sync.WaitGroup
}

// Open reads the file that setting names, if it names one.
func Open(setting string, log zerolog.Logger) (*Source, error) {
	s := &Source{log: log}
	switch {
	case setting == Fetch:
		s.origin = makers()
	case setting != "" && !strings.EqualFold(setting, None):
		model, err := silero.Load(setting)
		if err != nil {
			return nil, fmt.Errorf("the voice model (--voice-model): %w", err)
		}
		s.model.Store(model)
	}
	s.open, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Model is nil until the model is ready, and on a nil Source.
func (s *Source) Model() *silero.Model {
	if s == nil {
		return nil
	}
	return s.model.Load()
}

// Serve is told of each team that the engine takes. The first that needs the
// model starts the fetch, which Serve does not wait for.
func (s *Source) Serve(team *agents.Team) {
	hearsPeople := slices.ContainsFunc(team.Models, func(m *agents.Model) bool { return m.Provider != "scripted" })
	if team.Detector == agents.DetectVoice && hearsPeople && s.Model() == nil {
		s.sought.Do(s.seek)
	}
}

func (s *Source) seek() {
	if s.origin == nil {
		s.log.Warn().Str("cause", "no file is named with --voice-model, and fetching is off").Msg(withoutModel)
	} else if model, err := s.origin.cached(); err == nil {
		s.model.Store(model)
	} else {
		s.log.Info().Str("url", s.origin.url).Msg("fetching Silero VAD; calls that start meanwhile do without it")
		s.fetching.Go(s.fetch)
	}
}

func (s *Source) fetch() {
	file, model, err := s.origin.download(s.open)
	if err != nil {
		if s.open.Err() == nil {
			s.log.Warn().Str("cause", "it could not be fetched, so name a copy with --voice-model: "+err.Error()).Msg(withoutModel)
		}
		return
	}
	s.model.Store(model)
	if err := s.origin.keep(file); err != nil {
		s.log.Warn().Err(err).Msg("Silero VAD is in use, but could not be cached, so each start will fetch it")
		return
	}
	s.log.Info().Str("file", s.origin.path()).Msg("Silero VAD is in use")
}

// Close ends a fetch that is under way. The model stays usable.
func (s *Source) Close() {
	s.sought.Do(func() {}) // so that none starts later
	s.stop()
	s.fetching.Wait()
}
