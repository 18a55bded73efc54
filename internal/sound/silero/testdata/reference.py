"""Writes what onnxruntime makes of a synthetic sound, for the Go tests to match.

    pip install numpy onnxruntime
    python reference.py silero_vad.onnx > reference.txt

The sound is the one that `synthetic` makes in silero_test.go.
"""

import math
import sys

import numpy as np
import onnxruntime

RATE = 8000
CHUNK = 256
OVERLAP = 32


def vowel(t: float) -> float:
    """A voice whose pitch and formants glide, in three syllables a second."""
    pitch = 130 + 25 * math.cos(2 * math.pi * t)
    phase = 2 * math.pi * 130 * t + 25 * math.sin(2 * math.pi * t)
    formants = (550 + 200 * math.sin(11 * t), 1500 + 500 * math.sin(7 * t), 2500)
    total = 0.0
    for k in range(1, 25):
        total += sum(1 / (1 + ((k * pitch - f) / 90) ** 2) for f in formants) * math.sin(k * phase) / k
    return total * math.sin(3 * math.pi * t) ** 2


def synthetic() -> list[int]:
    """Eight seconds: a voice, noise, digital silence, and the voice in noise."""
    samples = []
    seed = 1
    for i in range(8 * RATE):
        t = i / RATE
        seed = (seed * 1664525 + 1013904223) % 2**32
        noise = seed / 2**31 - 1
        voice_level, noise_level = ((12000, 30), (0, 2000), (0, 0), (4000, 300))[i // (2 * RATE)]
        samples.append(math.floor(voice_level * vowel(t) + noise_level * noise + 0.5))
    return samples


def probabilities(model: str, samples: list[int]) -> list[float]:
    session = onnxruntime.InferenceSession(model)
    sound = np.array([0] * OVERLAP + samples, dtype=np.float32) / 32768
    state = np.zeros((2, 1, 128), dtype=np.float32)
    found = []
    for start in range(0, len(samples) - CHUNK + 1, CHUNK):
        window = sound[None, start : start + OVERLAP + CHUNK]
        output, state = session.run(None, {"input": window, "state": state, "sr": np.array(RATE, dtype=np.int64)})
        found.append(float(output[0, 0]))
    return found


if __name__ == "__main__":
    for probability in probabilities(sys.argv[1], synthetic()):
        print(f"{probability:.7f}")
