// What stands beside a call's transcript: its outline, values, tokens and cost.

import { html } from "./dom.js";
import { clock, dateTime, lineKind, money } from "./format.js";
import { agentName, valueList } from "./parts.js";

/**
 * @param {string} sessionId
 * @param {import("./record.js").CallRecord} record
 * @param {import("./types.js").StoredCall | null} stored
 */
export function callDetails(sessionId, { started, ended, handoffs }, stored) {
  const { from, to, contact, team, by } = started?.payload ?? {};
  const facts = {
    "Started": started && dateTime(started.time),
    "Started by": by,
    "Duration": ended && clock(ended.payload.duration_ms),
    "Channel": lineKind(started?.payload ?? {}),
    "From": from,
    "To": to,
    "Contact": contact !== to && contact,
    "Team": team,
    "Handoffs": String(handoffs),
  };
  return [
    section("Call",
      html("a", { class: "session", href: `#/calls/${encodeURIComponent(sessionId)}` }, sessionId),
      html("div", { class: "facts" }, valueList(Object.fromEntries(Object.entries(facts).filter(([, value]) => value))))),
    section("Userdata", valuesOrNone(stored?.userdata)),
    section("Fields", valuesOrNone(stored?.fields)),
    section("Tokens", ended ? usage(ended.payload.usage ?? {}) : html("p", { class: "muted" }, "Counted when the call ends")),
    ended?.payload.cost && section("Cost", cost(ended.payload.cost)),
  ];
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

/** @param {Record<string, number>} byAgent */
function cost(byAgent) {
  const row = (/** @type {Node | string} */ name, /** @type {number} */ amount) =>
    html("tr", {}, html("th", { scope: "row" }, name), html("td", {}, money(amount)));
  const agents = Object.entries(byAgent);
  return html("table", { class: "usage" }, ...agents.map(([agent, amount]) => row(agentName(agent), amount)),
    agents.length > 1 && row("Total", agents.reduce((sum, [, amount]) => sum + amount, 0)));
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
