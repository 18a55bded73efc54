package report

import (
	"fmt"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/event"
)

// logEvent gives a line to the events that an operator watches for. They have been masked.
func (r *Reporter) logEvent(shown any) {
	switch p := shown.(type) {
	case event.CallStarted:
		r.log.Info().Str("channel", p.Channel).Str("agent", p.Agent).Msg("call started")
	case event.CallAnswered:
		r.log.Info().Str("by", p.By).Msg("call answered")
	case event.CallResumed:
		r.log.Info().Str("agent", p.Agent).Msg("call resumed")
	case event.CallEnded:
		r.log.Info().Str("reason", p.Reason).Int64("duration_ms", p.DurationMS).Msg("call ended")
	case event.CallTransfer:
		r.log.Info().Str("mode", p.Mode).Str("outcome", p.Outcome).Msg("transfer")
	case event.CallSupervised:
		r.log.Info().Str("action", p.Action).Any("reason", OrNull(p.Reason)).Any("by", OrNull(p.By)).Msg("supervisor")
	case event.AgentHandoff:
		r.log.Info().Str("from", p.FromAgentName).Str("to", p.ToName).Str("context", p.Context).Any("silence_ms", p.SilenceMS).Msg("handoff")
	case event.AgentHandoffFailed:
		r.log.Info().Str("from", p.FromAgentName).Str("to", p.ToName).Str("reason", p.Reason).Str("phase", p.Phase).Msg("handoff failed")
	case event.ModelError:
		r.log.Warn().Str("agent", p.Agent).Str("model", p.Model).Str("reason", p.Reason).Msg("model error")
	case event.ModelReconnected:
		r.log.Info().Str("agent", p.Agent).Str("model", p.Model).Str("reason", p.Reason).Msg("model reconnected")
	case event.ToolCalled:
		if p.Status != "ok" {
			r.log.Warn().Str("agent", p.Agent).Str("tool", p.Name).Any("reason", OrNull(p.Error)).Msg("tool failed")
		}
	}
}

// Warn logs a trouble that has no event.
func (r *Reporter) Warn(err error, message string) {
	r.log.Warn().Str(zerolog.ErrorFieldName, r.Secrets.Mask(err.Error())).Msg(message)
}

// Panic logs a bug.
func (r *Reporter) Panic(cause any, stack []byte) {
	r.log.Error().Str("panic", r.Secrets.Mask(fmt.Sprint(cause))).Bytes("stack", stack).Msg("call failed")
}

// Without is an error's text, less any of a text that it quotes. It is for work
// that all calls share, which knows no one call's secrets.
func Without(text string, err error) string {
	var s Secrets
	s.Add(text)
	return s.Mask(err.Error())
}
