package aftercall

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/callengine/callengine/internal/webhook"
)

const (
	longestWait   = 10 * time.Minute // between two attempts
	longestTrying = 24 * time.Hour
)

// tries counts the attempts at some work.
type tries struct {
	Since    time.Time `json:"since"`
	Attempts int       `json:"attempts"`
}

// count notes an attempt, and reports whether what fails in it is given up.
func (t *tries) count(c Config) (last bool) {
	if t.Attempts++; t.Attempts == 1 {
		t.Since = time.Now()
	}
	return time.Since(t.Since) >= c.patience
}

// backoff doubles, and is spread so that a service that comes back is not met by all calls at once.
func (t *tries) backoff(c Config) time.Duration {
	wait := min(c.firstWait<<min(t.Attempts-1, 20), longestWait)
	wait -= rand.N(wait / 4)
	return max(min(wait, c.patience-time.Since(t.Since)), time.Millisecond)
}

// failureOf is nil for a request that succeeded. Otherwise it says whether the request could succeed later.
func failureOf(response webhook.Response, err error) (retry bool, _ error) {
	if err != nil || response.Status/100 == 2 {
		return err != nil, err
	}
	return mayPass(response.Status), fmt.Errorf("the service answered with the status %d", response.Status)
}

// mayPass reports whether a request that got this status could succeed later.
// A refused key counts: someone can mend it, and the record should not be lost.
func mayPass(status int) bool {
	return status >= http.StatusInternalServerError || slices.Contains([]int{
		http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests,
	}, status)
}
