package scripted

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// denial is a client that is not let in, in each service's words. OpenAI
// accepts the socket, sends an error and closes. Azure refuses the upgrade.
type denial struct {
	openai, azure *refusal
	closeStatus   websocket.StatusCode
	azureStatus   int
}

func (s *Server) deny(r *http.Request, model string) *denial {
	bearer, inHeader := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Header.Get("api-key")
	if key := s.options.Key; key != "" && r.Header.Get("Authorization") != "Bearer "+key && inHeader != key {
		return &denial{
			openai: refuse("invalid_api_key", "", "Incorrect API key provided: %s. You can find your API key at https://platform.openai.com/account/api-keys.",
				starred(cmp.Or(bearer, inHeader))),
			azure: refuse("401", "", "Access denied due to invalid subscription key or wrong API endpoint. "+
				"Make sure to provide a valid key for an active subscription and use a correct regional API endpoint for your resource."),
			closeStatus: 3000, azureStatus: http.StatusUnauthorized,
		}
	}
	if lacks(s.options.Models, model) {
		return &denial{
			openai: refuse("invalid_model", "", "Model %q is not supported in realtime mode.", model),
			azure: refuse("DeploymentNotFound", "", "The API deployment for this resource does not exist. "+
				"If you created the deployment within the last 5 minutes, please wait a moment and try again."),
			closeStatus: 4000, azureStatus: http.StatusNotFound,
		}
	}
	return nil
}

func lacks(known []string, name string) bool { return len(known) > 0 && !slices.Contains(known, name) }

// starred gives away a key's two ends, as the service does.
func starred(key string) string {
	const head, tail = 8, 4
	if len(key) <= head+tail {
		return key
	}
	return key[:head] + strings.Repeat("*", max(3, len(key)-head-tail)) + key[len(key)-tail:]
}

// RateLimit fails every reply of every session for so long, and tells each how
// long is left. Such a reply is recorded, but no script is asked for it.
func (s *Server) RateLimit(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limitedUntil = time.Now().Add(d)
}

// limitError is nil while there is no limit.
func (s *Server) limitError(model string) object {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := time.Until(s.limitedUntil)
	if left <= 0 {
		return nil
	}
	return object{"type": "tokens", "code": "rate_limit_exceeded", "message": fmt.Sprintf(
		"Rate limit reached for %s on tokens per min (TPM): Limit %d, Used %[2]d, Requested 1024. Please try again in %v.",
		model, tokenLimit, (left + time.Millisecond - 1).Truncate(time.Millisecond))}
}
