// Reads a call's events. EventSource cannot send a key, so this reads the stream with fetch.

import { send } from "./api.js";
import { parseExactly } from "./request.js";

/** A call's stream, which goes on from where it was each time that it is opened. */
export class EventStream {
  #path;
  #lastId = "";

  /** @param {string} sessionId */
  constructor(sessionId) {
    this.#path = `v1/events?${new URLSearchParams({ session_id: sessionId })}`;
  }

  /**
   * Resolves when the stream is open, to its events until it ends or breaks. One may come twice.
   * @param {AbortSignal} signal
   */
  async open(signal) {
    return this.#events(await send(this.#path, { signal, headers: this.#lastId ? { "Last-Event-ID": this.#lastId } : {} }));
  }

  /**
   * @param {Response} response
   * @returns {AsyncGenerator<import("./types.js").CallEvent>}
   */
  async *#events(response) {
    for await (const { id, name, data } of serverSentEvents(response)) {
      this.#lastId = id || this.#lastId;
      // Named events are about the stream, and not the call.
      if (data && !name) yield parseExactly(data);
    }
  }
}

/** @param {Response} response From the engine, which writes each event's data on one line. */
async function* serverSentEvents(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  // A break is only an end. If something is wrong, opening the stream again says what.
  const next = () => reader.read().then(({ value }) => value, () => undefined);
  let unfinished = "";
  for (let chunk = await next(); chunk !== undefined; chunk = await next()) {
    const blocks = (unfinished + chunk).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const block of blocks) {
      const lines = block.split("\n");
      const field = (/** @type {string} */ name) =>
        lines.find((line) => line.startsWith(`${name}:`))?.slice(name.length + 1).trim();
      yield { id: field("id"), name: field("event"), data: field("data") };
    }
  }
}
