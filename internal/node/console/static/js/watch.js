import { get } from "./api.js";
import { callDetails } from "./call-details.js";
import { fill, html } from "./dom.js";
import { EventStream } from "./event-stream.js";
import { ending } from "./format.js";
import { Problem } from "./parts.js";
import { keepReading, presence } from "./presence.js";
import { CallRecord } from "./record.js";
import { callPath, Refusal } from "./request.js";
import { Timeline } from "./timeline.js";

/** @import { CallEvent, StoredCall } from "./types.js" */

/** Events do not carry userdata or fields, so those are read again after these. */
const changesValues = new Set(["userdata.updated", "tool.called", "agent.handoff", "call.ended"]);
const reopenMs = 500;

/** Keeps one call's transcript and details up to date, and knows whether the call is live. */
export class Watch {
  record = new CallRecord();
  details = html("div", { class: "details" });
  problem = new Problem();
  /** The engine has no such call, though it may have had. */
  gone = false;

  /** @type {StoredCall | null} */
  #stored = null;
  #reading = false;
  #stale = false;
  #following = new AbortController();
  #sessionId;
  #stream;
  #signal;
  #onChange;

  /**
   * @param {string} sessionId
   * @param {AbortSignal} signal Stops the watch.
   * @param {() => void} onChange Called after the record or the status has changed.
   * @param {import("./handoff-card.js").Jump} [jump]
   */
  constructor(sessionId, signal, onChange, jump) {
    this.timeline = new Timeline(this.record, jump);
    this.#sessionId = sessionId;
    this.#stream = new EventStream(sessionId);
    this.#signal = signal;
    this.#onChange = onChange;
    presence.addEventListener("change", onChange, { signal });
  }

  /** Whether the call is known to be going on. */
  get live() {
    return !this.record.ended && !this.gone && !presence.away;
  }

  get status() {
    if (this.record.ended) return ending(this.record.ended.payload.reason);
    if (this.gone) return "No longer stored";
    if (!this.live) return "Was live";
    return this.record.ringing ? "Ringing" : "Live";
  }

  /** Reads what is stored of the call. */
  async read() {
    /** @type {StoredCall} */
    const stored = await get(callPath(this.#sessionId), this.#signal);
    this.#stored = stored;
    for (const event of stored.events) this.#add(event);
    this.#changed();
    if (this.record.handoffs) this.timeline.explain(await get(`${callPath(this.#sessionId)}/explanation`, this.#signal));
  }

  /** Follows the call to its end, on a new stream each time that it is called. */
  follow() {
    this.#following.abort();
    if (this.record.ended) return;
    this.#following = new AbortController();
    const signal = AbortSignal.any([this.#signal, this.#following.signal]);
    keepReading(async (current) => {
      const events = await this.#stream.open(current);
      this.problem.clear();
      for await (const event of events) {
        if (!this.#add(event)) continue;
        this.#changed();
        if (changesValues.has(event.type) || !this.#stored) this.#readAgain();
      }
    }, { problem: this.#failures, signal, everyMs: reopenMs });
  }

  #failures = {
    clear: () => this.problem.clear(),
    show: (/** @type {unknown} */ error) => {
      if (error instanceof Refusal && error.final) this.#following.abort();
      this.gone = error instanceof Refusal && error.status === 404;
      this.problem.show(this.gone ? "The engine no longer has this call. It was erased, or Redis has lost it." : error);
      this.#onChange();
    },
  };

  /** @param {CallEvent} event */
  #add(event) {
    if (!this.record.add(event)) return false;
    this.timeline.add(event);
    if (this.record.ended) this.#following.abort();
    return true;
  }

  /** A burst of events costs two reads at most. */
  #readAgain() {
    this.#stale = true;
    if (this.#reading) return;
    this.#reading = true;
    keepReading(async () => {
      do {
        this.#stale = false;
        await this.read();
      } while (this.#stale);
      this.#reading = false;
    }, { problem: this.#failures, signal: this.#signal });
  }

  #changed() {
    fill(this.details, ...callDetails(this.#sessionId, this.record, this.#stored));
    this.#onChange();
  }
}
