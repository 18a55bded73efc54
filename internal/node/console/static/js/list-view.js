// Lists live and past calls. The search and the page are in the address, so Back, a reload and a link keep them.

import { findCalls } from "./call-search.js";
import { button, fill, html, setText } from "./dom.js";
import { clock, dateTime, ending, endings, lineKind } from "./format.js";
import { agentName, choice, Problem } from "./parts.js";
import { pause } from "./pause.js";
import { keepReading, presence, refreshMs } from "./presence.js";

/** @import { Page } from "./call-search.js" */
/** @import { CallSummary, Team } from "./types.js" */

const typingMs = 300;
const columns = ["Started", "Status", "Agent", "Line", "Handoffs", "Duration"];

/**
 * @param {Team} team
 * @param {URLSearchParams} query It has a cursor for each page before this one.
 * @param {AbortSignal} signal Aborts when the view is left.
 */
export async function listView(team, query, signal) {
  const problem = new Problem();
  const rows = html("tbody");
  const note = html("p", { class: "muted", role: "status" });
  const newer = button({ id: "newer", disabled: true }, () => turnTo(query.getAll("cursor").slice(0, -1)), "Newer");
  const older = button({ id: "older", disabled: true }, () => turnTo([...query.getAll("cursor"), page.next ?? ""]), "Older");
  /** @type {Page} */
  let page = { calls: [] };
  let loading = new AbortController();

  /**
   * @param {string[]} cursors
   * @param {number} [delayMs]
   */
  async function turnTo(cursors, delayMs = 0) {
    query.delete("cursor");
    for (const cursor of cursors) query.append("cursor", cursor);
    history.replaceState(null, "", query.size ? `#/calls?${query}` : "#/calls");
    newer.disabled = older.disabled = true;
    scrollTo(0, 0);
    loading.abort();
    loading = new AbortController();
    const current = AbortSignal.any([signal, loading.signal]);
    await pause(delayMs, current);
    await keepReading(read, { problem, signal: current, everyMs: refreshMs });
  }

  /** @param {AbortSignal} current */
  async function read(current) {
    page = await findCalls(query, team.agents.map(({ name }) => name), current);
    newer.disabled = !query.has("cursor");
    older.disabled = !page.next;
    setText(note, pageNote(page, query));
    showRows();
  }

  function showRows() {
    const fresh = html("tbody", {}, ...page.calls.map(row));
    // Replacing a row loses a click that has begun on it, and any selected text.
    if (fresh.isEqualNode(rows)) return;
    const focused = rows.querySelector("a:focus")?.getAttribute("href");
    fill(rows, ...fresh.children);
    [...rows.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }

  const { statuses, filters } = controls(team, query, (name, value) => {
    if (value) query.set(name, value);
    else query.delete(name);
    turnTo([], typingMs);
  });
  presence.addEventListener("change", showRows, { signal });
  await turnTo(query.getAll("cursor"));
  return html("div", { class: "page" }, html("header", {}, html("h1", {}, "Calls"), statuses), filters, problem.element,
    html("div", { class: "panel calls" },
      html("table", {}, html("thead", {}, html("tr", {}, ...columns.map((name) => html("th", { scope: "col" }, name)))), rows),
      html("footer", {}, note, newer, older)));
}

/**
 * @param {Team} team
 * @param {URLSearchParams} query
 * @param {(name: string, value: string) => void} set
 */
function controls(team, query, set) {
  const given = (/** @type {string} */ name) => query.get(name) ?? "";
  const input = (/** @type {string} */ name, /** @type {import("./dom.js").Attributes} */ attributes) => {
    const element = html("input", { name, value: given(name), ...attributes });
    element.addEventListener("input", () => set(name, element.value));
    return element;
  };
  const teams = [...new Set(team.teams.map(({ name }) => name))];
  return {
    statuses: html("div", { class: "segments", role: "radiogroup", "aria-label": "Status" },
      ...[["", "All"], ["active", "Live"], ["ended", "Ended"]].map(([value, label]) =>
        html("label", {}, input("status", { type: "radio", value, class: "unseen", checked: value === given("status") }), label))),
    filters: html("div", { class: "filters", role: "search" },
      input("search", { "type": "search", "aria-label": "Search calls", "placeholder": "Number, contact, agent or ID", "maxlength": 128 }),
      html("label", {}, "Since", input("first", { type: "date", max: "9998-12-31" })),
      html("label", {}, "Until", input("last", { type: "date", max: "9998-12-31" })),
      choice("Ending", [["", "Any ending"], ...Object.entries(endings)], given("reason"), (reason) => set("reason", reason)),
      teams.length > 1 && choice("Team", [["", "Any team"], ...teams.map((name) => [name, name])], given("team"), (name) => set("team", name))),
  };
}

/**
 * @param {Page} page
 * @param {URLSearchParams} query
 */
function pageNote({ calls, next, how }, query) {
  const number = `Page ${query.getAll("cursor").length + 1}`;
  if (how) return `${next || query.has("cursor") ? `${number}: ` : ""}${calls.length} found ${how}.`;
  if (calls.length) return number;
  if (next) return "None yet. Older goes on searching.";
  return query.size ? "No call matches." : "No calls yet.";
}

/** @param {CallSummary} call */
function row(call) {
  const live = call.status === "active";
  return html("tr", {},
    html("td", {},
      html("a", { href: `#/calls/${encodeURIComponent(call.session_id)}` }, dateTime(call.started_at)),
      html("code", {}, call.session_id)),
    html("td", {}, live && !presence.away ? html("span", { class: "tag live" }, "Live") : html("span", { class: "muted" }, live ? "Was live" : ending(call.reason))),
    html("td", {}, agentName(call.agent)),
    html("td", {}, lineKind(call), html("code", {}, call.to ? `${call.from} → ${call.to}`.trim() : call.from)),
    html("td", { "data-label": "Handoffs" }, String(call.handoffs)),
    html("td", { "data-label": "Duration" }, live ? "–" : clock(call.duration_ms ?? 0)));
}
