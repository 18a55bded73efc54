//go:build !amd64 && !arm64

package silero

var vectors = false

func accumulate(sums *[block]float32, rows [][block]float32, in []float32) {
	accumulatePlain(sums, rows, in)
}
