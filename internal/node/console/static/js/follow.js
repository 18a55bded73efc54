// Follows a call's events. EventSource cannot send a key, so this reads the
// stream with fetch.

import { send } from "./api.js";
import { pause } from "./pause.js";

const retryMs = { first: 500, longest: 8000 };

/**
 * @typedef {object} Follower
 * @property {(event: import("./types.js").CallEvent) => void} onEvent May be given an event twice.
 * @property {() => void} onOpen
 * @property {(error: unknown) => void} onBreak The stream is opened again afterwards.
 */

/**
 * Replays a call from its start and follows it, until the signal aborts.
 * @param {string} sessionId
 * @param {Follower} follower
 * @param {AbortSignal} signal
 */
export async function follow(sessionId, follower, signal) {
  const path = `v1/events?${new URLSearchParams({ session_id: sessionId })}`;
  let lastId = "";
  let waitMs = retryMs.first;
  while (!signal.aborted) {
    try {
      const response = await send(path, { signal, headers: lastId ? { "Last-Event-ID": lastId } : {} });
      follower.onOpen();
      waitMs = retryMs.first;
      for await (const { id, name, data } of serverSentEvents(response)) {
        lastId = id || lastId;
        // Named events are about the stream, and not the call.
        if (data && !name) follower.onEvent(JSON.parse(data));
      }
    } catch (error) {
      if (!signal.aborted) follower.onBreak(error);
    }
    await pause(waitMs, signal);
    waitMs = Math.min(2 * waitMs, retryMs.longest);
  }
}

/** @param {Response} response From the engine, which writes each event's data on one line. */
async function* serverSentEvents(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (unfinished + chunk.value).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const block of blocks) {
      const lines = block.split("\n");
      const field = (/** @type {string} */ name) =>
        lines.find((line) => line.startsWith(`${name}:`))?.slice(name.length + 1).trim();
      yield { id: field("id"), name: field("event"), data: field("data") };
    }
  }
}
