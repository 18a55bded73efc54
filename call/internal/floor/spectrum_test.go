package floor

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"
)

func TestASpectrumIsTheFourierTransformsByItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var sound [window]float32
	for i := range sound {
		sound[i] = random.Float32() - 0.5
	}
	got, power := spectrumOf(&sound), 0.0
	for bin := range got {
		var sum complex128
		for i, sample := range sound {
			turn := 2 * math.Pi * float64(i) / window
			sum += cmplx.Rect(float64(sample)*(1-math.Cos(turn)), -turn*float64(firstBin+bin))
		}
		want := cmplx.Abs(sum)
		if power += want * want; math.Abs(float64(got[bin])-want) > 1e-4 {
			t.Errorf("bin %d is %v, want %v", bin, got[bin], want)
		}
	}
	if got := float64(dot(&got, &got)); math.Abs(got/power-1) > 1e-5 {
		t.Errorf("its power is %v, want %v", got, power)
	}
}
