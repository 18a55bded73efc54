// The engine masks each event by itself. A value that is passed to or from a private agent is masked
// in the event of that agent's side and not in the other, and a card puts both events together.

import { valueText } from "./format.js";

/** @import { Facts } from "./handoff-card.js" */

const masked = "[masked]";

/**
 * Masks everywhere in a card's facts what is masked anywhere in them.
 * @param {Facts} facts
 * @returns {Facts}
 */
export function maskAlike(facts) {
  const { handoff, crossed, trace, findings } = facts;
  const passed = trace.find(({ type }) => type === "handoff")?.payload.context;
  const nameOf = (/** @type {string} */ place) => place.replace(/^(fields|userdata)\./, "");
  const values = [passed, handoff.inserted].flatMap((some) => Object.entries(some ?? {}));
  const hidden = new Set(values.filter(([, value]) => value === masked).map(([place]) => nameOf(place)));
  const exposed = values.filter(([place, value]) => hidden.has(nameOf(place)) && value !== masked && value !== null);
  if (!exposed.length) return facts;

  const texts = exposed.flatMap(([, value]) => textsIn(value)).sort((a, b) => b.length - a.length);
  const anyText = new RegExp(texts.map(asWord).join("|") || "(?!)", "giu");
  const inText = (/** @type {string} */ text) => text.replace(anyText, masked);
  const inValues = (/** @type {Record<string, unknown> | null} */ some) => Object.fromEntries(Object.entries(some ?? {}).map(([place, value]) =>
    [place, hidden.has(nameOf(place)) || inText(valueText(value)) !== valueText(value) ? masked : value]));
  return {
    ...facts,
    handoff: { ...handoff, summary: handoff.summary && inText(handoff.summary), inserted: inValues(handoff.inserted) },
    crossed: crossed.map((message) => ({ ...message, text: inText(message.text ?? "") })),
    trace: trace.map((event) => (event.type === "handoff" ? { ...event, payload: { ...event.payload, context: inValues(passed) } } : event)),
    findings: findings.map((finding) => ({ ...finding, text: inText(finding.text) })),
  };
}

/**
 * @param {unknown} value
 * @returns {string[]}
 */
function textsIn(value) {
  if (value === null || value === "" || typeof value === "boolean") return [];
  return typeof value === "object" ? Object.values(value).flatMap(textsIn) : [String(value)];
}

/** @param {string} text It matches where it is not part of a longer number or Latin word. */
function asWord(text) {
  const inWord = "[\\p{Script=Latin}\\p{N}]";
  return `(?<!${inWord})${text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")}(?!${inWord})`;
}
