// The one answer to "is the engine there?". Views read through keepReading, and never decide it themselves.

import { sentence } from "./format.js";
import { pause } from "./pause.js";
import { Refusal, request } from "./request.js";

/** Relative, so that the console also works under a proxy's path prefix. */
export const engine = new URL("..", import.meta.url);

const beatMs = 2000;
const patienceMs = 5000;

/** It dispatches "change" when the engine goes, comes back, or reports something else. */
class Presence extends EventTarget {
  /** What is wrong, in words. Empty while all is well. */
  trouble = "";
  #spell = new AbortController();
  /** @type {Promise<void> | null} */
  #checking = null;

  get away() {
    return this.#spell.signal.aborted;
  }

  /** Aborts when the engine goes away, so that no request hangs on one that has. */
  get signal() {
    return this.#spell.signal;
  }

  start() {
    setInterval(() => this.check(), beatMs);
    this.check();
  }

  /** Asks the engine now. Callers share one request. */
  check() {
    this.#checking ??= ask().then(({ away, trouble }) => {
      this.#checking = null;
      if (away === this.away && trouble === this.trouble) return;
      this.trouble = trouble;
      if (away) this.#spell.abort();
      else if (this.away) this.#spell = new AbortController();
      this.dispatchEvent(new Event("change"));
    });
    return this.#checking;
  }

  /** Resolves at once, or when the engine is back. */
  async there() {
    while (this.away) await new Promise((resolve) => this.addEventListener("change", resolve, { once: true }));
  }
}

export const presence = new Presence();

async function ask() {
  try {
    const health = await (await request(new URL("readyz", engine), { signal: AbortSignal.timeout(patienceMs) })).json().catch(() => null);
    /** @type {{detail: string}[]} */
    const problems = health?.problems ?? [];
    return { away: false, trouble: problems.map(({ detail }) => sentence(detail)).join(" ") };
  } catch (error) {
    if (!(error instanceof Refusal)) return { away: true, trouble: "The engine cannot be reached, so this page may be out of date. It will catch up by itself." };
    // Any other refusal is a proxy's, which keeps the route to itself.
    return { away: false, trouble: error.status === 503 ? `The engine takes no new calls. ${error.message}` : "" };
  }
}

/** How often a view that can change is read again. */
export const refreshMs = 3000;
const retryMs = 2000;

/**
 * Reads until that succeeds, and again after each pause if there is one. It sits out
 * an outage in silence. A refusal that would only be repeated is shown, and not retried.
 * @param {(signal: AbortSignal) => Promise<unknown>} read
 * @param {object} settings
 * @param {{show: (error: unknown) => void, clear: () => void}} settings.problem
 * @param {AbortSignal} [settings.signal] Stops it.
 * @param {number} [settings.everyMs]
 * @returns {Promise<void>} Resolves after the first try, however that went.
 */
export function keepReading(read, { problem, signal = new AbortController().signal, everyMs }) {
  /** @returns {Promise<number | undefined>} How long to wait for the next try, if there is to be one. */
  async function attempt() {
    const current = AbortSignal.any([signal, presence.signal]);
    try {
      await read(current);
      if (!current.aborted) problem.clear();
      return everyMs;
    } catch (error) {
      if (!current.aborted) await presence.check();
      if (current.aborted) return 0;
      problem.show(error);
      return error instanceof Refusal && error.final ? everyMs : retryMs;
    }
  }

  const first = attempt();
  first.then(async (waitMs) => {
    while (waitMs !== undefined && !signal.aborted) {
      await pause(waitMs, AbortSignal.any([signal, presence.signal]));
      await presence.there();
      if (!signal.aborted) waitMs = await attempt();
    }
  });
  return first.then(() => undefined);
}
