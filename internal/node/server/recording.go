package server

import (
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/metrics"
	"github.com/callengine/callengine/internal/node/recording"
)

// openRecordings returns the engine's recorder: nil if calls are not recorded.
func (s *Server) openRecordings(config Config, counts *metrics.Metrics) (recorder call.Recorder, err error) {
	if config.Record == "" {
		return nil, nil
	}
	if s.recordings, err = recording.Open(config.Record, config.Retention, config.Log); err != nil {
		return nil, err
	}
	s.flushOnClose(s.recordings.Close)
	counts.WatchRecordings(s.recordings.Lost)
	config.Log.Info().Str("folder", config.Record).Msg("recording every call")
	return s.recordings, nil
}
