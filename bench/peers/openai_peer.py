"""The OpenAI Agents SDK: a handoff updates the one session, so the voice stays."""

import asyncio
from typing import Any

from agents import RunContextWrapper, set_tracing_disabled
from agents.realtime import (
    RealtimeAgent,
    RealtimeRunner,
    RealtimeSession,
    RealtimeSessionModelSettings,
    realtime_handoff,
)
from agents.realtime.model_inputs import RealtimeModelSendRawMessage
from pydantic import BaseModel, Field

import host
from dialogue import API_KEY, BILLING, DESK, MODEL, PAUSE_MS, SUMMARY_PROMPT, other
from line import Line


class Briefing(BaseModel):
    summary: str = Field(description=SUMMARY_PROMPT)


def accept_briefing(_context: RunContextWrapper[Any], _briefing: Briefing) -> None:
    """The target reads the summary in the tool call, which stays in the conversation."""


def front_desk() -> RealtimeAgent[None]:
    agents = {role: RealtimeAgent[None](name=role.name, instructions=role.instructions) for role in (DESK, BILLING)}
    for role, agent in agents.items():
        target = other(role)
        agent.handoffs.append(
            realtime_handoff(
                agents[target], on_handoff=accept_briefing, input_type=Briefing, tool_name_override=target.tool
            )
        )
    return agents[DESK]


async def play(session: RealtimeSession, line: Line) -> None:
    async for event in session:
        if event.type == "audio":
            line.playout.add(event.audio.data)
        elif event.type == "audio_interrupted":
            line.playout.clear()


async def converse(line: Line, model_url: str) -> None:
    settings: RealtimeSessionModelSettings = {
        "model_name": MODEL,
        "voice": DESK.voice,
        "turn_detection": {"type": "server_vad", "silence_duration_ms": PAUSE_MS, "interrupt_response": True},
    }
    runner = RealtimeRunner(front_desk(), config={"tracing_disabled": True, "model_settings": settings})
    await line.connected.wait()
    async with await runner.run(model_config={"url": f"{model_url}?model={MODEL}", "api_key": API_KEY}) as session:
        playing = asyncio.create_task(play(session, line))
        await session.model.send_event(RealtimeModelSendRawMessage({"type": "response.create"}))
        async for pcm in line.listen():
            await session.send_audio(pcm)
        playing.cancel()


async def answer(model_url: str, offer: str) -> tuple[str, host.Conversation]:
    line = Line()
    return await line.answer(offer), converse(line, model_url)


if __name__ == "__main__":
    set_tracing_disabled(True)
    host.run(answer)
