"""Makes a peer look like the engine to the benchmark: see PeerConfig in internal/command/bench."""

import asyncio
import json
import os
import sys
import traceback
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import aioice.ice
from aiohttp import web
from prometheus_client import generate_latest

LOOPBACK = "127.0.0.1"

Conversation = Coroutine[Any, Any, None]
# Takes the model's URL and an offer. Gives the answer, and the rest of the call.
Answerer = Callable[[str, str], Awaitable[tuple[str, Conversation]]]


def refuse_other_hosts(event: str, args: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host != LOOPBACK:
        raise PermissionError(f"the benchmark stays on loopback, and {host} is not on it")


def loopback_only(use_ipv4: bool, use_ipv6: bool) -> list[str]:
    return [LOOPBACK]


def run(answer: Answerer) -> None:
    sys.addaudithook(refuse_other_hosts)
    aioice.ice.get_host_addresses = loopback_only  # it has no setting for this
    asyncio.run(serve(answer, json.loads(sys.stdin.readline())["model_url"]))


async def serve(answer: Answerer, model_url: str) -> None:
    calls: set[asyncio.Task[None]] = set()

    def end_call(call: asyncio.Task[None]) -> None:
        calls.discard(call)
        if not call.cancelled() and (error := call.exception()):
            # A fault of this set-up must not pass for a slow peer.
            traceback.print_exception(error)
            os._exit(1)

    async def place_call(request: web.Request) -> web.Response:
        sdp, conversation = await answer(model_url, (await request.json())["sdp"])
        call = asyncio.create_task(conversation)
        calls.add(call)
        call.add_done_callback(end_call)
        return web.json_response({"session_id": str(uuid.uuid4()), "sdp": sdp}, status=201)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest())

    app = web.Application()
    app.add_routes([web.post("/v1/calls", place_call), web.get("/metrics", metrics)])
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0).start()
    print(json.dumps({"address": f"{LOOPBACK}:{runner.addresses[0][1]}"}), flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)  # the frameworks' threads would keep the process alive
