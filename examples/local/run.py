"""Run the example team on open models: Whisper, an instruction model and Piper."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import torch
import yaml

import routing
import server
from chat import Chat
from speech import VOICES, Whisper, speak

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE_TEAM = ROOT / "internal" / "sim" / "example" / "team.yaml"

# The best of each that answers in about the time of a pause on that hardware.
GPU_MODELS = ("openai/whisper-large-v3-turbo", "Qwen/Qwen3-4B-Instruct-2507")
CPU_MODELS = ("openai/whisper-base", "HuggingFaceTB/SmolLM2-1.7B-Instruct")

COMMANDS = """commands:
  serve [FLAG...]   callengine serve, with its web console (the default)
  call [FLAG...]    callengine call, such as: call --play question.wav
  check [FLAG...]   callengine check, which tries the models before a call does
  test, replay      those commands of callengine, such as: test --live FILE
  routing           count how many of 20 spoken requests the models route rightly
  routing-calls     the same, with a whole WebRTC call for each
  models            serve the models alone, for a team of your own"""


def options(device: str) -> argparse.Namespace:
    """Read the command line."""
    stt, llm = CPU_MODELS if device == "cpu" else GPU_MODELS
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    hub = "a model's name on Hugging Face, or a folder (default: %(default)s)"
    parser.add_argument("--stt", default=stt, help=hub)
    parser.add_argument("--llm", default=llm, help=hub)
    parser.add_argument("--port", type=int, default=8000, help="of the models' routes")
    commands = ["serve", "call", "check", "test", "replay"]
    commands += ["routing", "routing-calls", "models"]
    parser.add_argument("command", nargs="?", default="serve", choices=commands)
    parser.add_argument("flags", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser.parse_args()


def find_engine(folder: Path) -> str:
    """Return the installed callengine, or else build this checkout's."""
    if installed := shutil.which("callengine"):
        return installed
    if not shutil.which("go"):
        sys.exit("Neither callengine nor go is on the PATH: install one of them.")
    built = str(folder / "callengine")
    subprocess.run(
        ["go", "build", "-o", built, "./cmd/callengine"], cwd=ROOT, check=True
    )
    return built


def example_team() -> dict[str, Any]:
    """Read the team that is built into callengine."""
    return dict(yaml.safe_load(EXAMPLE_TEAM.read_text(encoding="utf-8")))


def local_team(url: str, stt: str, llm: str) -> dict[str, Any]:
    """Return the example team, with its model replaced by the local ones."""
    team = example_team()
    team["models"]["main"] = {
        "provider": "cascade",
        "stt": {"url": url, "model": stt},
        "llm": {"url": url, "model": llm},
        "tts": {"url": url, "model": "piper"},
    }
    team["limits"] = {"handoff_timeout": "30s"}  # a CPU may need it
    return team


def main(folder: Path) -> int:
    """Start the models, then run the command."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device = accelerator.type if accelerator else "cpu"
    args = options(device)
    engine = "" if args.command in ("models", "routing") else find_engine(folder)

    print(f"Loading {args.stt}, {args.llm} and Piper on {device}", file=sys.stderr)
    whisper, chat = Whisper(args.stt, device), Chat(args.llm, device)
    if args.command == "routing":
        desk = example_team()["agents"][0]
        return routing.measure(routing.by_choice(whisper, chat, desk), folder)
    # The first use of a model is slow, and a caller should not wait for it.
    for voice in VOICES:
        speak("Hello.", voice)
    chat.warm_up()
    try:
        url = server.start(whisper, chat, args.port)
    except OSError as error:
        sys.exit(
            f"Cannot listen on port {args.port}; pick another with --port: {error}"
        )
    print(f"The models are at {url}", file=sys.stderr)

    team = folder / "team.yaml"
    team.write_text(
        yaml.safe_dump(local_team(url, args.stt, args.llm)), encoding="utf-8"
    )
    os.environ["CALLENGINE_TEAM"] = str(team)
    if args.command == "models":
        threading.Event().wait()
    if args.command == "routing-calls":
        return routing.measure(routing.by_call(whisper, engine), folder)
    with subprocess.Popen([engine, args.command, *args.flags]) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:  # the engine has it too, and lets its calls finish
            return process.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        try:
            sys.exit(main(Path(scratch)))
        except KeyboardInterrupt:
            sys.exit(130)
