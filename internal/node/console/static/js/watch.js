import { get } from "./api.js";
import { fill, html } from "./dom.js";
import { follow } from "./follow.js";
import { clock, dateTime, errorText } from "./format.js";
import { agentName, Problem, valueList } from "./parts.js";
import { CallRecord } from "./record.js";
import { callPath } from "./request.js";
import { Timeline } from "./timeline.js";

/** @import { CallEvent, StoredCall } from "./types.js" */

/** Events do not carry userdata or fields, so those are read again after these. */
const changesValues = new Set(["userdata.updated", "tool.called", "agent.handoff", "call.ended"]);

/** Keeps one call's transcript and details up to date, live or ended. */
export class Watch {
  record = new CallRecord();
  timeline = new Timeline(this.record);
  details = html("div", { class: "details" });
  problem = new Problem();

  /** @type {StoredCall | null} */
  #stored = null;
  #reading = false;
  #stale = false;
  #finished = new AbortController();
  #following = new AbortController();
  #sessionId;
  #signal;
  #onChange;

  /**
   * @param {string} sessionId
   * @param {AbortSignal} signal Stops the watch.
   * @param {() => void} onChange Called after the record has changed.
   */
  constructor(sessionId, signal, onChange) {
    this.#sessionId = sessionId;
    this.#signal = signal;
    this.#onChange = onChange;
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
    this.#following = new AbortController();
    follow(this.#sessionId, {
      onEvent: (event) => {
        if (!this.#add(event)) return;
        this.#changed();
        if (changesValues.has(event.type) || !this.#stored) this.#readAgain();
      },
      onOpen: () => this.problem.clear(),
      onBreak: (error) => this.problem.show(`The transcript has stopped; trying again. ${errorText(error)}`),
    }, AbortSignal.any([this.#signal, this.#finished.signal, this.#following.signal]));
  }

  /** @param {CallEvent} event */
  #add(event) {
    if (!this.record.add(event)) return false;
    this.timeline.add(event);
    if (this.record.ended) this.#finished.abort();
    return true;
  }

  /** A burst of events costs two reads at most. */
  async #readAgain() {
    this.#stale = true;
    if (this.#reading) return;
    this.#reading = true;
    while (this.#stale) {
      this.#stale = false;
      await this.read().then(() => this.problem.clear(), (error) => this.problem.show(error));
    }
    this.#reading = false;
  }

  #changed() {
    const { started, ended, handoffs } = this.record;
    const { channel, from, to } = started?.payload ?? {};
    const facts = {
      Started: started && dateTime(started.time),
      Duration: ended && clock(ended.payload.duration_ms),
      Channel: channel,
      From: from,
      To: to,
      Handoffs: String(handoffs),
    };
    fill(this.details,
      section("Call",
        html("a", { class: "session", href: `#/calls/${encodeURIComponent(this.#sessionId)}` }, this.#sessionId),
        html("div", { class: "facts" }, valueList(Object.fromEntries(Object.entries(facts).filter(([, value]) => value))))),
      section("Userdata", valuesOrNone(this.#stored?.userdata)),
      section("Fields", valuesOrNone(this.#stored?.fields)),
      section("Tokens", ended ? usage(ended.payload.usage ?? {}) : html("p", { class: "muted" }, "Counted when the call ends")));
    this.#onChange();
  }
}

/**
 * @param {string} title
 * @param {...Node} content
 */
function section(title, ...content) {
  return html("section", { "aria-label": title }, html("h2", {}, title), ...content);
}

/** @param {Record<string, unknown> | null | undefined} values */
function valuesOrNone(values) {
  return values && Object.keys(values).length ? valueList(values) : html("p", { class: "muted" }, "None");
}

const tokenColumns = [["input_tokens", "In"], ["cached_tokens", "Cached"], ["output_tokens", "Out"]];

/** @param {Record<string, Record<string, number>>} byAgent */
function usage(byAgent) {
  const agents = Object.entries(byAgent);
  if (!agents.length) return valuesOrNone(null);
  return html("table", { class: "usage" },
    html("tr", {}, html("th", { scope: "col" }, "Agent"), ...tokenColumns.map(([, label]) => html("th", { scope: "col" }, label))),
    ...agents.map(([agent, tokens]) => html("tr", {},
      html("th", { scope: "row" }, agentName(agent)),
      ...tokenColumns.map(([key]) => html("td", {}, (tokens[key] ?? 0).toLocaleString())))));
}
