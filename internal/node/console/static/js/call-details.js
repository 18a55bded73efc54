// What stands beside a call's transcript: its outline, values and tokens.

import { html } from "./dom.js";
import { clock, dateTime } from "./format.js";
import { agentName, valueList } from "./parts.js";

/**
 * @param {string} sessionId
 * @param {import("./record.js").CallRecord} record
 * @param {import("./types.js").StoredCall | null} stored
 */
export function callDetails(sessionId, { started, ended, handoffs }, stored) {
  const { channel, from, to, contact, team, by } = started?.payload ?? {};
  const facts = {
    "Started": started && dateTime(started.time),
    "Started by": by,
    "Duration": ended && clock(ended.payload.duration_ms),
    "Channel": channel,
    "From": from,
    "To": to,
    "Contact": contact,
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
