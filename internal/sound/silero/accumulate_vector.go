//go:build amd64 || arm64

package silero

func accumulate(sums *[block]float32, rows [][block]float32, in []float32) {
	if vectors {
		accumulateVectors(sums, rows, in)
	} else {
		accumulatePlain(sums, rows, in)
	}
}

// accumulateVectors is [accumulatePlain] in assembly. It needs a row for each input.
//
//go:noescape
func accumulateVectors(sums *[block]float32, rows [][block]float32, in []float32)
