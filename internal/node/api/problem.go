package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/rtc"
	"github.com/callengine/callengine/internal/node/once"
	"github.com/callengine/callengine/internal/node/relay"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/node/takeover"
	"github.com/callengine/callengine/internal/node/ticket"
)

const retryAfterSeconds = "2"

var statuses = []struct {
	cause  error
	status int
}{
	{store.ErrBadCursor, http.StatusBadRequest},
	{ticket.ErrUnknown, http.StatusUnauthorized},
	{ticket.ErrUsed, http.StatusUnauthorized},
	{store.ErrNotFound, http.StatusNotFound},
	{call.ErrDestination, http.StatusForbidden},
	{call.ErrDialRate, http.StatusTooManyRequests},
	{once.ErrOtherRequest, http.StatusUnprocessableEntity},
	{once.ErrUnsettled, http.StatusConflict},
	{call.ErrBusy, http.StatusConflict},
	{call.ErrEnded, http.StatusConflict},
	{call.ErrLimit, http.StatusConflict},
	{call.ErrRule, http.StatusConflict},
	{call.ErrUnknownTeam, http.StatusUnprocessableEntity},
	{call.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{call.ErrInvalid, http.StatusUnprocessableEntity},
	{call.ErrUnknownAgent, http.StatusUnprocessableEntity},
	{rtc.ErrBadOffer, http.StatusUnprocessableEntity},
	{call.ErrFull, http.StatusServiceUnavailable},
	{call.ErrDraining, http.StatusServiceUnavailable},
	{relay.ErrNotWebRTC, http.StatusConflict},
	{store.ErrHeld, http.StatusServiceUnavailable},
	{takeover.ErrCannotAdopt, http.StatusServiceUnavailable},
	{errStillEnding, http.StatusServiceUnavailable},
	{store.ErrIndexing, http.StatusServiceUnavailable},
	{store.ErrOutage, http.StatusServiceUnavailable},
	{relay.ErrNoHolder, http.StatusServiceUnavailable},
}

// problemFor turns an error into the document that the client is sent.
func problemFor(err error) huma.StatusError {
	if problem, ok := errors.AsType[*huma.ErrorModel](err); ok {
		return problem
	}
	if refusal, ok := errors.AsType[relay.Refusal](err); ok {
		return huma.NewError(refusal.Status, refusal.Detail)
	}
	for _, known := range statuses {
		if errors.Is(err, known.cause) {
			return huma.NewError(known.status, err.Error())
		}
	}
	return huma.Error500InternalServerError("the request failed; the server's log says why")
}

// RefusalFor is problemFor, for a client of another node.
func RefusalFor(err error) relay.Refusal {
	problem := problemFor(err)
	return relay.Refusal{Status: problem.GetStatus(), Detail: problem.Error()}
}

func withRetryAfter(problem huma.StatusError) error {
	if status := problem.GetStatus(); status != http.StatusServiceUnavailable && status != http.StatusTooManyRequests {
		return problem
	}
	return huma.ErrorWithHeaders(problem, http.Header{"Retry-After": {retryAfterSeconds}})
}

// writeProblem answers a request that does not reach a route.
func writeProblem(w http.ResponseWriter, problem huma.StatusError) {
	switch problem.GetStatus() {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", retryAfterSeconds)
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.GetStatus())
	_ = json.NewEncoder(w).Encode(problem)
}

// explainValidation puts the causes of a refusal in its detail, which is all
// that most clients show. It drops the echoed values, which may be sensitive.
func explainValidation(_ huma.Context, _ string, body any) (any, error) {
	problem, ok := body.(*huma.ErrorModel)
	if !ok || len(problem.Errors) == 0 {
		return body, nil
	}
	const mostCauses = 10
	problem.Errors = problem.Errors[:min(len(problem.Errors), mostCauses)]
	var causes []string
	for _, cause := range problem.Errors {
		cause.Value = nil
		causes = append(causes, strings.TrimPrefix(cause.Location+": "+cause.Message, ": "))
	}
	problem.Detail = strings.Join(causes, "; ")
	return problem, nil
}
