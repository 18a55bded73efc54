"""Pipecat over its own SmallWebRTC transport.

Each agent is a Realtime service with its own voice, connected from the start of
the call, and an LLMSwitcher chooses between them. With the argument "solo" there
is one service and no switcher, which is the least that a call can cost.
"""

import sys
from typing import Any

from loguru import logger
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.frames.frames import (
    FunctionCallResultProperties,
    LLMMessagesAppendFrame,
    LLMRunFrame,
    ManuallySwitchServiceFrame,
)
from pipecat.pipeline.llm_switcher import LLMSwitcher
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.llm_service import FunctionCallParams, LLMService
from pipecat.services.openai.realtime import events
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.transports.base_transport import TransportParams
from pipecat.transports.smallwebrtc.connection import SmallWebRTCConnection
from pipecat.transports.smallwebrtc.transport import SmallWebRTCTransport
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies
from pipecat.workers.runner import WorkerRunner

import host
from dialogue import API_KEY, BILLING, DESK, MODEL, PAUSE_MS, SUMMARY_PROMPT, TRANSCRIBER, Role, other

RATE = 24000
TAIL_MESSAGES = 4  # two turns
SOLO = sys.argv[1:] == ["solo"]


def service(role: Role, model_url: str) -> OpenAIRealtimeLLMService:
    target = other(role)
    tool = FunctionSchema(
        target.tool,
        f"Hand the caller to {target.name}.",
        properties={"summary": {"type": "string", "description": SUMMARY_PROMPT}},
        required=["summary"],
    )
    audio = events.AudioConfiguration(
        input=events.AudioInput(
            transcription=events.InputAudioTranscription(model=TRANSCRIBER),
            turn_detection=events.TurnDetection(silence_duration_ms=PAUSE_MS),
        ),
        output=events.AudioOutput(voice=role.voice),
    )
    settings = OpenAIRealtimeLLMService.Settings(
        model=MODEL,
        system_instruction=role.instructions,
        session_properties=events.SessionProperties(audio=audio, tools=ToolsSchema([tool])),
    )
    return OpenAIRealtimeLLMService(api_key=API_KEY, base_url=model_url, settings=settings)


def was_said(message: object) -> bool:
    return isinstance(message, dict) and message["role"] in ("user", "assistant") and bool(message.get("content"))


async def converse(connection: SmallWebRTCConnection, model_url: str) -> None:
    transport = SmallWebRTCTransport(connection, TransportParams(audio_in_enabled=True, audio_out_enabled=True))
    services = {role: service(role, model_url) for role in ([DESK] if SOLO else [DESK, BILLING])}
    choices: list[LLMService[Any]] = list(services.values())
    model = services[DESK] if SOLO else LLMSwitcher(choices)
    context = LLMContext()
    # The model finds the turns. Left unsaid, each call would first load a local turn model.
    turns = LLMUserAggregatorParams(user_turn_strategies=ExternalUserTurnStrategies())
    aggregators = LLMContextAggregatorPair(context, user_params=turns)
    worker = PipelineWorker(
        Pipeline([transport.input(), aggregators.user(), model, transport.output(), aggregators.assistant()]),
        params=PipelineParams(audio_in_sample_rate=RATE, audio_out_sample_rate=RATE),
        enable_rtvi=False,  # the callers have no data channel
    )

    async def hand_off(call: FunctionCallParams) -> None:
        target = services[BILLING if call.function_name == BILLING.tool else DESK]

        async def switch() -> None:
            context.set_messages([m for m in context.messages if was_said(m)][-TAIL_MESSAGES:])
            await model.process_frame(ManuallySwitchServiceFrame(service=target), FrameDirection.DOWNSTREAM)
            summary = LLMMessagesAppendFrame([{"role": "user", "content": call.arguments["summary"]}], run_llm=True)
            await target.queue_frame(summary)

        properties = FunctionCallResultProperties(run_llm=False, on_context_updated=switch)
        await call.result_callback({"status": "handed off"}, properties=properties)

    for role, llm in services.items():
        llm.register_function(other(role).tool, hand_off)

    async def greet(*_: object) -> None:
        await worker.queue_frame(LLMRunFrame())

    async def end(*_: object) -> None:
        await worker.cancel()

    transport.add_event_handler("on_client_connected", greet)
    transport.add_event_handler("on_client_disconnected", end)
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


async def answer(model_url: str, offer: str) -> tuple[str, host.Conversation]:
    connection = SmallWebRTCConnection()
    await connection.initialize(offer, "offer")
    return connection.pc.localDescription.sdp, converse(connection, model_url)


if __name__ == "__main__":
    logger.remove()
    logger.add(sys.stderr, level="WARNING")  # its default, DEBUG, costs time
    host.run(answer)
