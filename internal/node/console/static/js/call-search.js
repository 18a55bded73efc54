// Turns what was typed and chosen above the list of calls into a page of them.

import { get } from "./api.js";
import { ending } from "./format.js";
import { callPath, Refusal } from "./request.js";

/** @import { CallSummary } from "./types.js" */
/** @typedef {{calls: CallSummary[], next?: string | null}} Calls */
/** @typedef {Calls & {how?: string}} Page `how` says what a search was taken for. */

const pageSize = 25;
/** The engine matches whole values. A part of one is looked for here, in this many calls a page. */
const siftSize = 500;

/**
 * @param {URLSearchParams} query The list's address.
 * @param {string[]} agents The names that a search may be part of.
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
export async function findCalls(query, agents, signal) {
  const filters = filtersOf(query);
  /** @type {(more: Record<string, string>) => Promise<Calls>} */
  const list = (more) => get(`v1/calls?${new URLSearchParams({ limit: String(pageSize), ...filters, ...more })}`, signal);
  const search = query.get("search")?.trim();
  if (!search) return list({});

  for (const [filter, value, how] of readings(search, agents)) {
    const found = await list({ [filter]: value });
    if (found.calls.length || found.next) return { ...found, how };
  }
  const named = await get(callPath(search), signal).catch((error) => {
    if (!(error instanceof Refusal && error.final)) throw error;
  });
  if (named?.session_id === search) return { calls: [named], how: "by its ID" };
  const { calls, next } = await list({ limit: String(siftSize) });
  return { calls: calls.filter((call) => mentions(call, search)), next, how: next ? `in ${siftSize} calls. Older goes on searching` : "in all" };
}

/**
 * @param {URLSearchParams} query
 * @returns {Record<string, string>} The API's parameters.
 */
function filtersOf(query) {
  const filters = {
    status: query.get("status"),
    reason: query.get("reason"),
    team: query.get("team"),
    since: midnight(query.get("first"), 0),
    until: midnight(query.get("last"), 1),
    cursor: query.getAll("cursor").at(-1),
  };
  return Object.fromEntries(Object.entries(filters).flatMap(([name, value]) => (value ? [[name, value]] : [])));
}

/**
 * The start of a day, in the browser's time zone.
 * @param {string | null} date
 * @param {number} daysLater
 */
function midnight(date, daysLater) {
  const time = new Date(`${date}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return date && time.toJSON();
}

/**
 * What a search may mean, likeliest first: a filter, its value, and that in words.
 * @param {string} search
 * @param {string[]} agents
 */
function readings(search, agents) {
  const lower = search.toLowerCase();
  const like = agents.filter((name) => name.toLowerCase().includes(lower));
  const agent = like.find((name) => name.toLowerCase() === lower) ?? (like.length === 1 ? like[0] : search);
  return [
    ["agent", agent, `that passed through ${agent}`],
    ["from", search, `from ${search}`],
    ["contact", search, `with the contact ${search}`],
    ["call_id", search, "by the carrier's ID"],
  ];
}

/** @param {string} text A phone number loses the marks that people write in it. */
function plainNumber(text) {
  return /^[+(\d][\d\s().-]+$/.test(text) ? text.replace(/[^+\d]/g, "") : text;
}

/**
 * @param {CallSummary} call
 * @param {string} search
 */
function mentions(call, search) {
  const text = [call.session_id, call.agent, call.channel, call.from, call.to, call.reason, call.reason && ending(call.reason)]
    .join(" ").toLowerCase();
  return plainNumber(search).toLowerCase().split(/\s+/).every((word) => text.includes(word));
}
