package access

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/callengine/callengine/llm"
)

// longestWait keeps a wild figure within what a Duration can be added to.
const longestWait = 24 * time.Hour

var (
	// OpenAI and Groq write "try again in 1m5.2s", and Google "retry in 5.2s".
	compactWait = regexp.MustCompile(`(?i)(?:try again|retry) (?:in|after) ((?:[\d.]+(?:ms|h|m|s))+)\b`)
	// Azure writes "retry after 6 seconds".
	wordyWait = regexp.MustCompile(`(?i)(?:try again|retry) (?:in|after) ([\d.]+) (millisecond|second|minute)`)
	units     = map[string]time.Duration{"millisecond": time.Millisecond, "second": time.Second, "minute": time.Minute}
)

// Busy marks err as a refusal for now. The wait is that of the response's
// headers, which may be nil, or else the one in err's words.
func Busy(err error, header http.Header) *llm.BusyError {
	return &llm.BusyError{Wait: min(max(waitOf(header, err.Error()), 0), longestWait), Err: err}
}

func waitOf(header http.Header, message string) time.Duration {
	if wait := times(header.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	if wait := times(header.Get("Retry-After"), time.Second); wait > 0 {
		return wait
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	if found := compactWait.FindStringSubmatch(message); found != nil {
		wait, _ := time.ParseDuration(strings.ToLower(found[1])) // 0 says that it is not known
		return wait
	}
	if found := wordyWait.FindStringSubmatch(message); found != nil {
		return times(found[1], units[strings.ToLower(found[2])])
	}
	return 0
}

func times(number string, unit time.Duration) time.Duration {
	if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(longestWait)))
	}
	return 0
}
