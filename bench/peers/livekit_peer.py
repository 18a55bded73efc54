"""LiveKit Agents: a tool returns the next Agent, whose own RealtimeModel has the new voice."""

import asyncio
import time

import aiohttp
from livekit import rtc
from livekit.agents import Agent, AgentSession, ChatContext, function_tool
from livekit.agents.voice import io
from livekit.plugins.openai.realtime import RealtimeModel
from openai.types.realtime.realtime_audio_input_turn_detection import ServerVad

import host
from dialogue import API_KEY, DESK, MODEL, PAUSE_MS, Role, other
from line import RATE, Line, Playout

TAIL_ITEMS = 4  # two turns


class Microphone(io.AudioInput):
    def __init__(self, line: Line) -> None:
        super().__init__(label="caller")
        self._frames = line.listen()

    async def __anext__(self) -> rtc.AudioFrame:
        pcm = await anext(self._frames)
        return rtc.AudioFrame(pcm, RATE, 1, len(pcm) // 2)


class Speaker(io.AudioOutput):
    def __init__(self, playout: Playout) -> None:
        super().__init__(label="caller", capabilities=io.AudioOutputCapabilities(pause=False), sample_rate=RATE)
        self._playout = playout
        self._seconds = 0.0  # of the segment under way
        self._interrupted = False
        self._finishing: asyncio.Task[None] | None = None

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        if self._finishing:
            await self._finishing
        await super().capture_frame(frame)
        if not self._seconds:
            self.on_playback_started(created_at=time.time())
        self._seconds += frame.duration
        self._playout.add(bytes(frame.data))

    def flush(self) -> None:
        super().flush()
        if self._seconds and not self._finishing:
            self._finishing = asyncio.create_task(self._finish())

    def clear_buffer(self) -> None:
        if self._seconds:
            self._interrupted = True
            self._playout.clear()

    async def _finish(self) -> None:
        await self._playout.drained.wait()
        self.on_playback_finished(playback_position=self._seconds, interrupted=self._interrupted)
        self._seconds, self._interrupted, self._finishing = 0.0, False, None


class BenchAgent(Agent):
    def __init__(self, role: Role, models: dict[Role, RealtimeModel], history: ChatContext) -> None:
        target = other(role)

        @function_tool(name=target.tool, description=f"Hand the caller to {target.name}.")
        async def hand_off(summary: str) -> Agent:
            tail = self.chat_ctx.copy(exclude_instructions=True, exclude_function_call=True)
            tail.items[:] = [m for m in tail.messages() if m.role != "system"][-TAIL_ITEMS:]
            tail.add_message(role="system", content=summary)
            return BenchAgent(target, models, tail)

        super().__init__(instructions=role.instructions, llm=models[role], tools=[hand_off], chat_ctx=history)

    async def on_enter(self) -> None:
        self.session.generate_reply(instructions="Greet the caller, and carry on from what they asked.")


async def converse(line: Line, model_url: str) -> None:
    async with aiohttp.ClientSession() as http:
        models = {
            role: RealtimeModel(
                model=MODEL,
                voice=role.voice,
                turn_detection=ServerVad(type="server_vad", silence_duration_ms=PAUSE_MS, create_response=True),
                base_url=model_url,
                api_key=API_KEY,
                http_session=http,
            )
            for role in (DESK, other(DESK))
        }
        # The model finds the turns. Preemptive generation does not apply to a realtime model.
        session: AgentSession[None] = AgentSession(vad=None, turn_handling={"turn_detection": "realtime_llm"})
        session.input.audio, session.output.audio = Microphone(line), Speaker(line.playout)
        await line.connected.wait()
        await session.start(BenchAgent(DESK, models, ChatContext.empty()), record=False)
        await line.closed.wait()
        await session.aclose()


async def answer(model_url: str, offer: str) -> tuple[str, host.Conversation]:
    line = Line()
    return await line.answer(offer), converse(line, model_url)


if __name__ == "__main__":
    host.run(answer)
