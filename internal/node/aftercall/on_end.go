package aftercall

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/template/reads"
	"github.com/callengine/callengine/internal/webhook"
)

// reply is what a request came to in the end. Status is 0 if it got no answer.
type reply struct {
	Status int             `json:"status"`
	Body   json.RawMessage `json:"body"`
}

// runOnEnd runs the list from its start, and reports whether it came to its end.
// A request whose reply is stored is not sent again.
func (a *attempt) runOnEnd(ctx context.Context) (done bool, err error) {
	if len(a.team.OnEnd) == 0 {
		return true, nil
	}
	scope, failed := scopeOf(a.team, a.record), false
	for i, operation := range a.team.OnEnd {
		// As in a tool: the rest would act on a thing that did not happen.
		if failed && !readsStatus(operation) {
			continue
		}
		holds, err := operation.When.Holds(scope)
		if err == nil && holds {
			err = assign(operation.Set, scope)
		}
		if err != nil {
			a.log.Error().Err(err).Int("line", operation.Line).Msg("on_end has given up: an expression failed")
			return true, nil
		}
		if !holds || operation.HTTP == nil {
			continue
		}
		answer, settled := a.state.Replies[i]
		if !settled {
			if answer, settled = a.request(ctx, i, scope); !settled {
				return false, ctx.Err()
			}
			a.state.Replies[i] = answer
			if err := a.save(ctx); err != nil {
				return false, err
			}
		}
		scope.Status, scope.Result = answer.Status, decode[any](answer.Body)
		if refused := answer.Status/100 != 2; !operation.Optional {
			failed = refused
		} else if refused {
			scope.Result = nil
		}
	}
	return true, nil
}

// request sends one operation's request. It is settled unless it should be tried again.
func (a *attempt) request(ctx context.Context, index int, scope *template.Scope) (answer reply, settled bool) {
	operation := a.team.OnEnd[index]
	var response webhook.Response
	request, err := operation.HTTP.Build(scope)
	if err == nil {
		if request.Header.Get("Idempotency-Key") == "" {
			request.Header.Set("Idempotency-Key", fmt.Sprintf("%s-%d", a.record.SessionID, index+1))
		}
		if a.trace != "" && request.Header.Get("Traceparent") == "" {
			request.Header.Set("Traceparent", a.trace)
		}
		err = a.sign(request, operation.HTTP.SecretEnv, fmt.Sprintf("end_%s_%d", url.QueryEscape(a.record.SessionID), index+1))
	}
	if err == nil {
		response, err = webhook.Do(ctx, a.HTTPClient, request, operation.HTTP.Timeout)
	}
	answer = reply{Status: response.Status, Body: encode(response.Body)}
	retry, err := failureOf(response, err)
	if err == nil || ctx.Err() != nil {
		return answer, err == nil
	}
	log := a.log.With().Err(err).Int("line", operation.Line).Int("attempts", a.state.Attempts).Logger()
	switch {
	case operation.Optional:
		log.Warn().Msg("an optional request of on_end failed")
	case retry && !a.last:
		log.Warn().Msg("a request of on_end failed, and will be tried again")
		return answer, false
	case !retry && a.expectsFailure(index):
		log.Info().Msg("a request of on_end was refused")
	default:
		log.Error().Msg("on_end has given up a request")
	}
	return answer, true
}

func (a *attempt) expectsFailure(index int) bool {
	return slices.ContainsFunc(a.team.OnEnd[index+1:], readsStatus)
}

func readsStatus(o agents.Operation) bool {
	return slices.ContainsFunc(reads.Operation(o), func(ref template.Ref) bool { return ref.Root == template.RootStatus })
}

// assign writes the list's own copy of the userdata: the record is final.
func assign(assignments []agents.Assignment, scope *template.Scope) error {
	userdata := maps.Clone(scope.Userdata)
	for _, a := range assignments {
		value, err := a.Value.Eval(scope)
		if err != nil {
			return fmt.Errorf("%s cannot be set: %w", a.To, err)
		}
		userdata[a.To.Key] = handoff.Write{To: a.To, Value: value}.Onto(userdata[a.To.Key])
	}
	scope.Userdata = userdata
	return nil
}

// scopeOf is the same at every attempt, `now` included, so that a key always
// comes with the same request.
func scopeOf(team *agents.Team, record store.Record) *template.Scope {
	started := startOf(record)
	ended := record.StartedAt.Add(time.Duration(record.DurationMS) * time.Millisecond)
	return &template.Scope{
		Record: decode[map[string]any](encode(record)), Userdata: record.Userdata, Vars: team.Vars,
		System: map[string]any{
			"session_id": record.SessionID, "now": ended.Format(time.RFC3339), "channel": record.Channel,
			"from": record.From, "to": record.To, "agent": record.Agent,
			"direction": cmp.Or(started.Direction, "inbound"), "call_id": started.CallID,
		},
	}
}

// encode is for values that were decoded from JSON.
func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

func decode[T any](encoded json.RawMessage) (value T) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // what cannot be read is empty
	return value
}
