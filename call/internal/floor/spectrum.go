package floor

import (
	"math"
	"math/bits"
)

// spectrum is the magnitudes of a Hann window's Fourier transform, from firstBin on.
type spectrum [bins]float32

var silentSpectrum spectrum

// narrow brings a frame down to 8 kHz. Both sides are averaged alike, so that is filter enough.
func narrow(into []float32, samples []int16) {
	step := len(samples) / frameSamples
	share := 1 / float32(max(step, 1))
	for i := range into {
		sum := 0
		for _, s := range samples[i*step:][:step] {
			sum += int(s)
		}
		into[i] = float32(sum) * share
	}
}

// dot keeps four sums, so that each addition need not wait for the one before.
func dot(a, b *spectrum) float32 {
	var s0, s1, s2, s3 float32
	for i := 0; i <= bins-4; i += 4 {
		s0, s1, s2, s3 = s0+a[i]*b[i], s1+a[i+1]*b[i+1], s2+a[i+2]*b[i+2], s3+a[i+3]*b[i+3]
	}
	return s0 + s1 + s2 + s3
}

// point is a complex number. Go would multiply a complex64 in double precision.
type point struct{ re, im float32 }

func (p point) times(q point) point { return point{p.re*q.re - p.im*q.im, p.re*q.im + p.im*q.re} }

var unitRoots = func() (roots [window]point) {
	for i := range roots {
		sin, cos := math.Sincos(-2 * math.Pi * float64(i) / window)
		roots[i] = point{float32(cos), float32(sin)}
	}
	return roots
}()

// spectrumOf transforms the even and the odd samples at once, as the two parts of
// half as many points, and then tells them apart.
func spectrumOf(sound *[window]float32) (s spectrum) {
	const points = window / 2
	var x [points]point
	for i := 0; i < window; i += 2 {
		x[bits.Reverse8(uint8(i))] = point{sound[i] * (1 - unitRoots[i].re), sound[i+1] * (1 - unitRoots[i+1].re)}
	}
	for half, stride := 1, points; half < points; half, stride = 2*half, stride/2 {
		for i := range half {
			root := unitRoots[i*stride]
			for at := i; at < points; at += 2 * half {
				a, b := x[at], x[at+half].times(root)
				x[at], x[at+half] = point{a.re + b.re, a.im + b.im}, point{a.re - b.re, a.im - b.im}
			}
		}
	}
	for bin := range s {
		k := firstBin + bin
		a, b := x[k], x[points-k]
		odd := point{a.im + b.im, b.re - a.re}.times(unitRoots[k])
		re, im := a.re+b.re+odd.re, a.im-b.im+odd.im
		s[bin] = float32(math.Sqrt(float64(re*re+im*im))) / 2
	}
	return s
}
