"""Render the example's clips and the stored phrases. See README.md."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

HERE = Path(__file__).parent
STORED = HERE.parent.parent / "sound" / "stored"

FRAME = 480  # samples in 20 ms
LOUD_RMS = 300  # the level that the engine takes for sound
# Quiet frames kept beside sound. Twice this is the longest pause, well short
# of the 25 that end a caller's turn.
MARGIN = 6


@dataclass(frozen=True)
class Speaker:
    """A Piper voice, with its pitch and pace multiplied."""

    model: str
    pitch: float = 1.0
    pace: float = 1.0


AGENTS = {
    "marin": Speaker("en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "cedar": Speaker("en/en_US/john/medium/en_US-john-medium.onnx"),
    "coral": Speaker("en/en_GB/cori/high/en_GB-cori-high.onnx"),
}
# Lowered until it sounds like a fourth person.
CALLER = Speaker(AGENTS["coral"].model, pitch=0.82, pace=0.87)


@cache
def load(model: str) -> PiperVoice:
    """Fetch a voice, or take it from the Hugging Face cache."""
    weights = hf_hub_download("rhasspy/piper-voices", model)
    config = hf_hub_download("rhasspy/piper-voices", model + ".json")
    return PiperVoice.load(weights, config)


def pipe(command: list[str], data: bytes) -> bytes:
    """Return what a command makes of data."""
    return subprocess.run(
        command, input=data, stdout=subprocess.PIPE, check=True
    ).stdout


def raw(rate: int) -> list[str]:
    """Return sox's arguments for mono 16-bit PCM on a pipe."""
    return ["-t", "raw", "-r", str(rate), "-e", "signed", "-b", "16", "-c", "1", "-"]


def speak(speaker: Speaker, text: str) -> bytes:
    """Return text as PCM at 24 kHz, with no silence at either end."""
    voice = load(speaker.model)
    # Playing slower lowers the pitch, so the voice speaks that much faster.
    config = SynthesisConfig(length_scale=speaker.pitch / speaker.pace, volume=0.6)
    rate = round(voice.config.sample_rate * speaker.pitch)
    gap = bytes(2 * (rate // 4))
    sound = gap.join(
        chunk.audio_int16_bytes for chunk in voice.synthesize(text, config)
    )
    return trim(pipe(["sox", "-D", *raw(rate), *raw(24000)], gap + sound + gap))


def trim(pcm: bytes) -> bytes:
    """Cut the quiet from both ends, and shorten long pauses."""
    frames = np.frombuffer(pcm[: len(pcm) - len(pcm) % (2 * FRAME)], "<i2").reshape(
        -1, FRAME
    )
    loud = np.flatnonzero(np.mean(frames.astype(float) ** 2, axis=1) > LOUD_RMS**2)
    # A lone loud frame is a click.
    loud = loud[np.isin(loud - 1, loud) | np.isin(loud + 1, loud)]
    # A frame or two more at each end keeps soft consonants.
    kept = [
        i for i in range(loud[0] - 2, loud[-1] + 4) if np.abs(loud - i).min() <= MARGIN
    ]
    return bytes(frames[kept].tobytes())


def render_stored() -> None:
    """Write the stored phrases as µ-law, which the engine reads with no codec."""
    source = (STORED / "stored.go").read_text("utf-8")
    for name, text in re.findall(r'file: "(.*)", Text: "(.*)"', source):
        output = ["-r", "16000", "-e", "mu-law", str(STORED / name)]
        pipe(["sox", "-D", *raw(24000), *output], speak(AGENTS["marin"], text))


def render_conversation() -> None:
    """Write each line of conversation.yaml as Ogg Opus."""
    clips: dict[str, tuple[Speaker, str]] = {}
    for visit in yaml.safe_load((HERE / "conversation.yaml").read_text("utf-8")):
        said = [
            visit["opening"],
            visit.get("stuck"),
            *(turn["answer"] for turn in visit["turns"]),
        ]
        clips |= {
            line["clip"]: (AGENTS[visit["voice"]], line["text"])
            for line in said
            if line
        }
        clips |= {
            turn["caller"]["clip"]: (CALLER, turn["caller"]["text"])
            for turn in visit["turns"]
        }
    encode = [
        "opusenc",
        "--quiet",
        "--bitrate=32",
        "--padding=0",
        "--raw",
        "--raw-rate=24000",
        "--raw-chan=1",
        "-",
    ]
    for name, (speaker, text) in clips.items():
        pipe([*encode, str(HERE / "clips" / f"{name}.opus")], speak(speaker, text))


if __name__ == "__main__":
    render_stored()
    render_conversation()
