// Package duration reads a length of time as people type it.
package duration

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Parse is [time.ParseDuration], and takes whole days too.
func Parse(text string) (time.Duration, error) {
	spelt := strings.TrimSpace(text)
	if count, inDays := strings.CutSuffix(spelt, "d"); inDays {
		if days, err := strconv.ParseInt(count, 10, 32); err == nil {
			spelt = fmt.Sprintf("%dh", 24*days)
		}
	}
	length, err := time.ParseDuration(spelt)
	if err != nil {
		return 0, fmt.Errorf("%q is not a length of time, such as 90s, 5m, 12h or 30d", text)
	}
	return length, nil
}
