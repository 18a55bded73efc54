"""The two agents, as internal/command/bench/dialogue.go has them."""

from dataclasses import dataclass

MODEL = "gpt-realtime-2.1"
TRANSCRIBER = "gpt-transcribe"
API_KEY = "scripted"  # the clients insist on one
PAUSE_MS = 500  # the engine's default `turns.pause`
SUMMARY_PROMPT = "What the caller wants, what has been done and what is open."


@dataclass(frozen=True)
class Role:
    name: str
    voice: str
    instructions: str
    tool: str  # hands off to this role


DESK = Role("Desk", "marin", "You are the front desk of the benchmark.", "handoff_to_desk")
BILLING = Role("Billing", "cedar", "You are the billing agent of the benchmark.", "handoff_to_billing")


def other(role: Role) -> Role:
    return BILLING if role is DESK else DESK
