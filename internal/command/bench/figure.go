package bench

import (
	"math"
	"slices"
	"strconv"
	"time"
)

// Figure is a measurement. One that is not finite is null in JSON.
type Figure float64

var (
	unmeasured = Figure(math.NaN())
	never      = Figure(math.Inf(1)) // the time that a failed handoff takes
)

func milliseconds(d time.Duration) Figure { return Figure(d.Seconds() * 1000) }

func percent(part, whole int) Figure { return 100 * Figure(part) / Figure(whole) }

// Finite is false for what failed or was not measured.
func (f Figure) Finite() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

// Format gives the figure with so many decimals and a unit.
func (f Figure) Format(decimals int, unit string) string {
	switch {
	case f == never:
		return "failed"
	case !f.Finite():
		return "-"
	}
	return strconv.FormatFloat(float64(f), 'f', decimals, 64) + unit
}

// MarshalJSON rounds to three decimals.
func (f Figure) MarshalJSON() ([]byte, error) {
	if !f.Finite() {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, math.Round(float64(f)*1000)/1000, 'f', -1, 64), nil
}

// UnmarshalJSON reads null as not measured.
func (f *Figure) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*f = unmeasured
		return nil
	}
	value, err := strconv.ParseFloat(string(data), 64)
	*f = Figure(value)
	return err
}

// Distribution is of times in milliseconds. Failures are in it, as the slowest.
type Distribution struct {
	P50     Figure   `json:"p50"`
	P95     Figure   `json:"p95"`
	P99     Figure   `json:"p99"`
	Max     Figure   `json:"max"`
	Samples []Figure `json:"samples"` // in rising order
}

// distribute takes percentiles by nearest rank, so each is a time that a caller met.
func distribute(samples []Figure) Distribution {
	slices.Sort(samples)
	rank := func(percent int) Figure {
		if len(samples) == 0 {
			return unmeasured
		}
		return samples[(len(samples)*percent+99)/100-1]
	}
	return Distribution{rank(50), rank(95), rank(99), rank(100), append([]Figure{}, samples...)}
}
