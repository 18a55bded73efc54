import { html } from "./dom.js";
import { HandoffCard } from "./handoff-card.js";
import { messageRow, noteRow } from "./rows.js";

/** @import { CallEvent, Message } from "./types.js" */

/** A call's transcript, with its handoffs and notes in their places. */
export class Timeline {
  element = html("ol", { class: "timeline" });

  /** @type {WeakMap<Element, number>} */
  #places = new WeakMap();
  /** @type {HandoffCard[]} */
  #cards = [];
  #record;
  #jump;

  /**
   * @param {import("./record.js").CallRecord} record
   * @param {import("./handoff-card.js").Jump} [jump]
   */
  constructor(record, jump) {
    this.#record = record;
    this.#jump = jump;
  }

  /** @param {CallEvent} event One that the record has already. */
  add(event) {
    for (const card of this.#cards) card.notice(event);
    if (event.type === "message") {
      const message = /** @type {Message} */ (event.payload);
      this.#insert(messageRow(message), message.position);
    } else if (event.type === "agent.handoff") {
      const card = new HandoffCard(event, this.#record, this.#jump);
      this.#cards.push(card);
      this.#insert(card.element, event.payload.position - 0.5);
    } else {
      // A note with no position of its own follows all that is known so far.
      const { position } = event.payload;
      const row = noteRow(event);
      if (row) this.#insert(row, position ? position - 0.5 : this.#placeOf(this.element.lastElementChild));
    }
  }

  /** @param {import("./types.js").Explanation} explanation */
  explain({ handoffs }) {
    const findings = new Map(handoffs.map((account) => [account.handoff_id, account.findings]));
    for (const card of this.#cards) card.explain(findings);
  }

  /** @param {Element | null} row */
  #placeOf(row) {
    return (row && this.#places.get(row)) ?? -Infinity;
  }

  /**
   * Messages settle out of order, but nearly always belong near the end.
   * @param {Element} row
   * @param {number} place
   */
  #insert(row, place) {
    this.#places.set(row, place);
    let before = this.element.lastElementChild;
    while (before && this.#placeOf(before) > place) before = before.previousElementSibling;
    if (before) before.after(row);
    else this.element.prepend(row);
  }
}
