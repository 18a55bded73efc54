package floor

import (
	"math"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sound/silero"
)

// Levels are RMS, of 16-bit samples.
const (
	// On a clean line, sound counts from about -47 dBFS and a voice from -56.
	quietestSound = 150
	quietestVoice = 50
	faintest      = 16   // of the later words of a caller who speaks softly
	loudestNoise  = 1000 // so that a raised voice is never taken for noise

	// Speech starts well above the line's noise, and may then sink a little.
	soundStarts, soundHolds = 3, 2
	voiceStarts, voiceHolds = 1.5, 1.2

	// The noise follows the quietest frames: speech has gaps, and noise has none.
	noiseRise = 1.007 // a frame, which is 3 dB a second
	noiseFall = 0.1   // of the difference, a frame; one lost packet hardly moves it
	// Without the model, a soft sound that is there as the call starts is the line's: up to -35 dBFS.
	settling, loudestHiss = 400 / ms, 600
	// Where the voice model hears no speech, it follows the level itself.
	noiseFollow = 0.05

	// Talk this far below the caller's own voice is somebody else's: 20 dB.
	distant = 0.1
	// A word has ended once it has sunk this far: 30 dB.
	faded = 0.03
	// The caller's level is forgotten by 0.25 dB a second, in case they have moved.
	callerFade = 0.9994

	// The voice model misses soft words, so a soft line is brought up towards this
	// level. Its loudest sound is forgotten by 2 dB a second, or by 13 on a clean line,
	// where a caller who trails off can be followed without bringing up noise.
	modelsLevel, mostGain, loudestFade, cleanFade = 3000, 32, 0.995, 0.97

	// How long it goes on before it rests.
	restsInSilence = 400 / ms

	// The voice model's probabilities.
	surelyVoice, stillVoice, noVoice = 0.5, 0.35, 0.1
)

// Hearing tells the caller's speech from the line's noise and the agent's echo.
type Hearing struct {
	format  audio.Format
	model   *silero.Model
	voice   *silero.Stream // nil to go by loudness
	echo    echo
	samples []int16

	noise    float64
	loudest  float64 // lately
	caller   float64 // the level of their speech; 0 until they have spoken
	peak     float64 // of the speech going on
	frames   int
	silent   int // frames in a row
	speaking int // frames for which a sound still counts as more of it
}

// NewHearing takes the voice model, or nil to take any sound for speech.
func NewHearing(format audio.Format, model *silero.Model) *Hearing {
	h := &Hearing{format: format, model: model, echo: echo{format: format}}
	if model != nil {
		h.voice = model.Stream(format)
	}
	return h
}

// Another makes one that judges as this one does, for another line.
func (h *Hearing) Another() *Hearing { return NewHearing(h.format, h.model) }

// Format is that of the frames.
func (h *Hearing) Format() audio.Format { return h.format }

// ByVoice reports whether it has the voice model.
func (h *Hearing) ByVoice() bool { return h.voice != nil }

// Played takes each frame that goes to the caller, or nil for silence.
func (h *Hearing) Played(frame []byte) { h.echo.played(frame) }

// Sound is what one frame of the caller's line holds.
type Sound int

// The voice model is late at the start of a word, and a word fades before it ends.
const (
	Quiet Sound = iota
	// Doubtful is loud enough but not yet a voice, or still a voice but too soft.
	Doubtful
	Speech
)

// Hear takes the caller's next frame. It is quicker to believe in speech when it is their turn.
func (h *Hearing) Hear(frame []byte, theirTurn bool) Sound {
	h.samples = h.format.Decode(h.samples[:0], frame)
	level, starts := levelOf(h.samples), h.speaking == 0
	loud, voiced, onlyNoise := false, false, false
	if h.frames++; h.voice == nil {
		if h.frames <= settling && level < loudestHiss {
			h.noise = max(h.noise, level)
		}
		loud = level > either(starts, soundStarts, soundHolds)*max(h.noise, quietestSound/soundStarts)
		voiced = loud
	} else {
		probability := h.probability(frame, level, theirTurn)
		least := either(h.caller == 0, quietestVoice, faintest)
		voiced, onlyNoise = probability >= either(starts && !theirTurn, surelyVoice, stillVoice), probability < noVoice
		loud = level > either(starts, max(voiceStarts*h.noise, least, distant*h.caller), max(voiceHolds*h.noise, faintest, faded*h.peak))
	}
	echoed := h.echo.explains(h.samples, loud && voiced)
	h.adapt(level, onlyNoise, loud && voiced && !echoed)
	switch {
	case echoed || !loud && !voiced:
		return Quiet
	case loud && voiced:
		return Speech
	}
	return Doubtful
}

// probability is the voice model's. While it waits for a silent caller the model rests,
// and then starts afresh: after a long silence it is slow to hear a short word.
// It never rests while the agent speaks: on waking it would miss first words, and take more noises for speech.
func (h *Hearing) probability(frame []byte, level float64, theirTurn bool) float64 {
	if h.silent++; level >= faintest {
		h.silent = 0
	}
	h.loudest = max(h.loudest*either(h.noise < faintest && theirTurn, cleanFade, loudestFade), level)
	if theirTurn && h.silent >= restsInSilence {
		h.voice.Forget()
		return 0
	}
	h.voice.SetGain(float32(min(max(modelsLevel/max(h.loudest, 1), 1), mostGain)))
	return float64(h.voice.Hear(frame))
}

func either(first bool, a, b float64) float64 {
	if first {
		return a
	}
	return b
}

func (h *Hearing) adapt(level float64, onlyNoise, speech bool) {
	switch {
	case level < h.noise:
		h.noise -= noiseFall * (h.noise - level)
	case onlyNoise:
		h.noise += noiseFollow * (min(level, 2*h.noise+quietestVoice) - h.noise)
	default:
		h.noise = max(h.noise, either(h.voice == nil, quietestSound/soundStarts, faintest/voiceStarts)) * noiseRise
	}
	h.noise, h.caller = min(h.noise, loudestNoise), h.caller*callerFade
	switch {
	case speech:
		h.speaking, h.peak = breath, max(h.peak, level)
		h.caller += 0.02 * (max(level, h.caller/2) - h.caller)
	case h.speaking > 0:
		h.speaking--
	default:
		h.peak = 0
	}
}

// levelOf leaves out the constant offset that some microphones add.
func levelOf(samples []int16) float64 {
	var sum, squares int64
	for _, s := range samples {
		sum += int64(s)
		squares += int64(s) * int64(s)
	}
	n := int64(max(1, len(samples)))
	return math.Sqrt(float64(squares*n-sum*sum)) / float64(n)
}
