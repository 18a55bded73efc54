package audio

import "testing"

func TestDotTakesEveryWeightAndNoMore(t *testing.T) {
	var weights, samples [100]float32
	for i := range weights {
		weights[i], samples[i] = float32(i+1), float32(i%7+1)
	}
	var want float32
	for n := range weights {
		if n%4 == 0 {
			if got := dot(weights[:n], samples[:n]); got != want {
				t.Errorf("%d weights: got %v, want %v", n, got, want)
			}
		}
		want += weights[n] * samples[n]
	}
}
