package audio

// dot needs a sample for each weight, and weights in fours. It uses SSE, which every amd64 has.
//
//go:noescape
func dot(weights, samples []float32) float32
