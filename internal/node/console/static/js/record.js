/** @import { CallEvent, Message } from "./types.js" */

/** What a call's events add up to. */
export class CallRecord {
  /** The agent that has the line. */
  agent = "";
  handoffs = 0;
  /** Whether a handoff has failed since the agent took the line. */
  stuck = false;
  /** Whether it is an outgoing call, and who has picked up is not known yet. */
  ringing = false;
  /** @type {CallEvent | null} */
  started = null;
  /** @type {CallEvent | null} */
  ended = null;
  /**
   * The latest step of a supervisor's taking the call.
   * @type {CallEvent["payload"] | null}
   */
  supervision = null;

  #lastSeq = 0;
  #visitStart = 0;
  /** @type {Map<number, Message>} */
  #messages = new Map();
  /** @type {Map<string, CallEvent[]>} */
  #traces = new Map();

  /**
   * @param {CallEvent} event
   * @returns {boolean} False if the event was seen before.
   */
  add(event) {
    if (event.seq <= this.#lastSeq) return false;
    this.#lastSeq = event.seq;
    const { payload } = event;
    if (payload.handoff_id) this.#traces.set(payload.handoff_id, [...this.trace(payload.handoff_id), event]);
    switch (event.type) {
      case "call.started":
        this.started = event;
        this.agent = payload.agent;
        this.ringing = payload.direction === "outbound";
        break;
      case "call.answered":
        this.ringing = false;
        break;
      case "call.ended":
        this.ended = event;
        break;
      case "agent.handoff":
        this.agent = payload.to_name;
        this.handoffs++;
        this.stuck = false;
        this.#visitStart = payload.position;
        break;
      case "agent.handoff_failed":
        this.stuck = true;
        break;
      case "call.supervised":
        if (payload.action !== "listen" && payload.action !== "leave") this.supervision = payload;
        break;
      case "call.resumed":
        this.supervision = null;
        break;
      case "message":
        // A backchannel is no turn, and crosses to no agent.
        if (!payload.backchannel) this.#messages.set(payload.position, /** @type {Message} */ (payload));
    }
    return true;
  }

  /** Whether it is a text call, which has no sound. */
  get written() {
    return this.started?.payload.channel === "text";
  }

  /** @param {CallEvent} event */
  elapsedMs(event) {
    return Date.parse(event.time) - Date.parse((this.started ?? event).time);
  }

  /** The messages since the agent took the line, in order. */
  visit() {
    return [...this.#messages.values()].filter(({ position }) => position >= this.#visitStart)
      .sort((a, b) => a.position - b.position);
  }

  /**
   * Every event of one handoff.
   * @param {string} handoffId
   */
  trace(handoffId) {
    return this.#traces.get(handoffId) ?? [];
  }

  /**
   * The messages that a handoff gave its target, as far as they have settled.
   * @param {import("./types.js").Handoff} handoff
   */
  crossed({ first_position: first, last_position: last }) {
    if (first == null || last == null) return [];
    return Array.from({ length: last - first + 1 }, (_, i) => this.#messages.get(first + i) ?? [])
      .flat().filter((message) => !message.private);
  }
}
