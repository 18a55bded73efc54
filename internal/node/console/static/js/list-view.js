// Lists live and past calls.

import { get } from "./api.js";
import { pause } from "./pause.js";
import { button, fill, html } from "./dom.js";
import { clock, count, dateTime, ending } from "./format.js";
import { agentName, Problem } from "./parts.js";
import { callPath } from "./request.js";

/** @import { CallSummary } from "./types.js" */
/** @typedef {{calls: CallSummary[], next: string, searched: number}} Page */

const pageSize = 25;
/** The API has no search, so one page of a search reads up to this many calls and sifts them here. */
const searchDepth = 1000;
const searchBatch = 100;
const typingMs = 250;
const refreshMs = 5000;

/** Outlives the view, so that coming back from a call finds the list as it was left. */
const query = { status: "", search: "", cursors: /** @type {string[]} */ ([]) };

/** @param {AbortSignal} signal Aborts when the view is left. */
export function listView(signal) {
  const problem = new Problem();
  const rows = html("tbody");
  const note = html("p", { class: "muted", role: "status" });
  const search = html("input", {
    type: "search", value: query.search, "aria-label": "Search calls", placeholder: "Search by ID, agent or number",
  });
  const newer = button({ disabled: true }, () => change({ cursors: query.cursors.slice(0, -1) }), "Newer");
  const older = button({ disabled: true }, () => change({ cursors: [...query.cursors, next] }), "Older");
  let next = "";
  let shown = "";
  let loading = new AbortController();

  /**
   * @param {Partial<typeof query>} changes
   * @param {number} [delayMs]
   */
  async function change(changes, delayMs = 0) {
    Object.assign(query, changes);
    loading.abort();
    loading = new AbortController();
    const current = AbortSignal.any([signal, loading.signal]);
    await pause(delayMs, current);
    while (!current.aborted) {
      await readPage(current).then(show, (error) => problem.show(error));
      if (query.search) return;
      await pause(refreshMs, current);
    }
  }

  /** @param {Page} page */
  function show(page) {
    problem.clear();
    next = page.next;
    newer.disabled = !query.cursors.length;
    older.disabled = !next;
    const text = pageNote(page);
    if (note.textContent !== text) note.textContent = text;
    const state = JSON.stringify(page.calls);
    if (state === shown) return;
    shown = state;
    const focused = rows.querySelector("a:focus")?.getAttribute("href");
    fill(rows, ...page.calls.map(row));
    [...rows.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
  }

  search.addEventListener("input", () => change({ search: search.value.trim(), cursors: [] }, typingMs));
  const filters = [["", "All"], ["active", "Live"], ["ended", "Ended"]].map(([status, label]) => {
    const radio = html("input", { type: "radio", name: "status", value: status, class: "unseen", checked: status === query.status });
    radio.addEventListener("change", () => change({ status, cursors: [] }));
    return html("label", {}, radio, label);
  });
  change({});

  const columns = ["Started", "Status", "Agent", "Line", "Handoffs", "Duration"];
  return html("div", { class: "page" },
    html("header", {}, html("h1", {}, "Calls"),
      html("div", { class: "segments", role: "radiogroup", "aria-label": "Status" }, ...filters), search),
    problem.element,
    html("div", { class: "panel calls" },
      html("table", {}, html("thead", {}, html("tr", {}, ...columns.map((name) => html("th", { scope: "col" }, name)))), rows),
      html("footer", {}, note, newer, older)));
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
async function readPage(signal) {
  const { status, search, cursors } = query;
  /** @type {Page} */
  const page = { calls: [], next: cursors.at(-1) ?? "", searched: 0 };
  do {
    const parameters = new URLSearchParams({ limit: String(search ? searchBatch : pageSize) });
    if (status) parameters.set("status", status);
    if (page.next) parameters.set("cursor", page.next);
    /** @type {{calls: CallSummary[], next?: string | null}} */
    const reply = await get(`v1/calls?${parameters}`, signal);
    page.calls.push(...reply.calls.filter((call) => matches(call, search)));
    page.searched += reply.calls.length;
    page.next = reply.next ?? "";
  } while (search && page.next && page.calls.length < pageSize && page.searched < searchDepth);

  if (search && page.next && !page.calls.length) {
    // A whole ID finds its call however old it is.
    const call = await get(callPath(search), signal).catch(() => signal.throwIfAborted());
    if (call?.session_id === search) page.calls.push(call);
  }
  return page;
}

/**
 * @param {CallSummary} call
 * @param {string} search
 */
function matches(call, search) {
  const text = [call.session_id, call.agent, call.channel, call.from, call.to, call.reason, call.reason && ending(call.reason)]
    .join(" ").toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/** @param {Page} page */
function pageNote({ calls, next, searched }) {
  if (query.search) return `${calls.length} found in ${count(searched, "call")}.${next ? " Older goes on searching." : ""}`;
  if (calls.length) return `Page ${query.cursors.length + 1}`;
  return query.status === "active" ? "No call is live." : "No calls yet.";
}

/** @param {CallSummary} call */
function row(call) {
  const live = call.status === "active";
  return html("tr", {},
    html("td", {},
      html("a", { href: `#/calls/${encodeURIComponent(call.session_id)}` }, dateTime(call.started_at)),
      html("code", {}, call.session_id)),
    html("td", {}, html("span", { class: live ? "tag live" : "muted" }, live ? "Live" : ending(call.reason))),
    html("td", {}, agentName(call.agent)),
    html("td", {}, call.channel, call.from && html("code", {}, [call.from, call.to].filter(Boolean).join(" → "))),
    html("td", { "data-label": "Handoffs" }, String(call.handoffs)),
    html("td", { "data-label": "Duration" }, live ? "–" : clock(call.duration_ms ?? 0)));
}
