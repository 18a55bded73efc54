// Shows a team's graph with the traffic on each edge, and the figures behind it.

import { get } from "./api.js";
import { fill, html } from "./dom.js";
import { count, milliseconds, money } from "./format.js";
import { Graph } from "./graph.js";
import { choice, Problem } from "./parts.js";
import { keepReading, presence } from "./presence.js";
import { teamDrawing } from "./team-drawing.js";

/** @import { CostRow, Stats, StatsRow, Team } from "./types.js" */

const periods = [["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];
/** Outlives the view. An empty version is all of them together. */
const query = { team: "", version: "", since: "24h" };

/** @param {AbortSignal} signal Aborts when the view is left. */
export function statsView(signal) {
  const problem = new Problem();
  const header = html("header", {}, html("h1", {}, "Stats"));
  const body = html("div", { class: "stats" }, html("p", { class: "muted", role: "status" }, "Counting…"));
  const graph = new Graph();
  let loading = new AbortController();

  /** @param {Partial<typeof query>} changes */
  function change(changes) {
    Object.assign(query, changes);
    loading.abort();
    loading = new AbortController();
    keepReading(async (current) => show(await read(current)), { problem, signal: AbortSignal.any([signal, loading.signal]) });
  }

  /** @param {Awaited<ReturnType<typeof read>>} figures */
  function show({ team, names, versions, edges, costs }) {
    const focused = document.activeElement?.ariaLabel;
    const stored = versions.flatMap((row) => (row.team_version ? [[row.team_version, row.team_version]] : []));
    fill(header, html("h1", {}, "Stats"),
      names.length > 1 && choice("Team", names.map((name) => [name, name]), query.team, (name) => change({ team: name, version: "" })),
      stored.length > 1 && choice("Version", [["", "All versions"], ...stored], query.version, (version) => change({ version })),
      choice("Period", periods, query.since, (since) => change({ since })));
    [...header.querySelectorAll("select")].find((select) => select.ariaLabel === focused)?.focus();
    graph.show(traffic(team, edges));
    fill(body,
      html("div", { class: "panel drawing" }, graph.element, html("p", { class: "muted" }, "A faint arrow was not taken in this period.")),
      edges.length ? handoffTable("Edge", edges, (row) => `${row.from} → ${row.to}`) : html("p", { class: "muted" }, "No handoffs in this period."),
      versions.length > 0 && handoffTable("Version", versions, (row) => `${row.team_version ?? "unknown"} · ${count(row.calls ?? 0, "call")}`),
      costs.length > 0 && costTable(costs));
  }

  // A count is too much work to repeat by the clock. One that is asked for in an outage is made after it.
  presence.addEventListener("change", () => presence.away && change({}), { signal });
  change({});
  return html("div", { class: "page" }, header, problem.element, body);
}

/** @param {AbortSignal} signal */
async function read(signal) {
  /** @type {[Team, Stats]} */
  const [first, byVersion] = await Promise.all([get("v1/team", signal), get(`v1/stats?since=${query.since}&by=team_version`, signal)]);
  const names = [...new Set([...first.teams.map(({ name }) => name), ...(byVersion.versions ?? []).map((row) => row.team)])];
  if (!names.includes(query.team)) query.team = first.name;
  const ofTeam = (/** @type {{team: string}} */ row) => row.team === query.team;
  const versions = (byVersion.versions ?? []).filter(ofTeam);
  if (versions.length < 2 || !versions.some((row) => row.team_version === query.version)) query.version = "";

  // Percentiles cannot be added up, so several versions together are counted anew.
  /** @type {Stats} */
  const stats = versions.length > 1 && !query.version ? await get(`v1/stats?since=${query.since}`, signal) : byVersion;
  const chosen = (/** @type {StatsRow | CostRow} */ row) => ofTeam(row) && (!query.version || row.team_version === query.version);
  const edges = stats.edges.filter(chosen);
  const served = first.teams.find(({ team_version: version }) => version === query.version) ?? first.teams.find(({ name }) => name === query.team);
  /** @type {Team | undefined} */
  const team = served && await get(`v1/team?team_version=${served.team_version}`, signal);
  return { team, names, versions, edges, costs: (stats.agents ?? []).filter(chosen) };
}

/**
 * One arrow for each pair of agents, whether the file joins them or only returns and operators have.
 * @param {Team | undefined} team The engine may no longer have it.
 * @param {StatsRow[]} rows
 * @returns {import("./graph.js").Drawing}
 */
function traffic(team, rows) {
  const { agents, arrows } = team ? teamDrawing(team) : { agents: [], arrows: [] };
  const pairs = new Map([...arrows, ...rows].map(({ from = "", to = "" }) => [JSON.stringify([from, to]), { from, to }]));
  const most = Math.max(1, ...rows.map((row) => row.handoffs));
  return {
    agents: [...new Set([...agents, ...[...pairs.values()].flatMap(({ from, to }) => [from, to])])],
    arrows: [...pairs.values()].map((pair) => {
      const row = rows.find(({ from, to }) => from === pair.from && to === pair.to);
      if (!row) return { ...pair, label: [], unused: true };
      const failed = Object.values(row.failures).reduce((sum, n) => sum + n, 0);
      const label = [
        { text: count(row.handoffs, "handoff") },
        ...(row.silence_median_ms === null ? [] : [{ text: `${milliseconds(row.silence_median_ms)} silence` }]),
        ...(failed ? [{ text: `${failed.toLocaleString()} failed`, kind: "failing" }] : []),
      ];
      return { ...pair, label, brief: row.handoffs.toLocaleString(), weight: row.handoffs / most };
    }),
  };
}

/**
 * @param {string} heading
 * @param {StatsRow[]} rows
 * @param {(row: StatsRow) => string} nameOf
 */
function handoffTable(heading, rows, nameOf) {
  const headings = [heading, "Handoffs", "Median silence", "p95", "Blank summaries", "Hung up in 10 s", "Back in 2 turns", "Failures"];
  return table(`Handoffs by ${heading.toLowerCase()}`, headings, rows.map((row) => {
    const share = (/** @type {number} */ n) => (n ? `${n.toLocaleString()} (${((100 * n) / row.handoffs).toFixed(1)}%)` : "0");
    const failures = Object.entries(row.failures).map(([reason, n]) => `${n.toLocaleString()} ${reason}`).join(", ");
    return [
      nameOf(row),
      row.handoffs.toLocaleString(),
      ...[row.silence_median_ms, row.silence_p95_ms].map((ms) => (ms === null ? "–" : milliseconds(ms))),
      ...[row.blank_summaries, row.hangups_within_10s, row.returns_within_2_turns].map(share),
      html("span", { class: failures ? "failing" : "muted" }, failures || "none"),
    ];
  }));
}

/** @param {CostRow[]} rows */
function costTable(rows) {
  return table("Cost by agent", ["Agent", "Calls", "Cost", "For each call"],
    rows.map(({ agent, calls, cost }) => [agent, calls.toLocaleString(), money(cost), money(cost / calls)]));
}

/**
 * @param {string} title
 * @param {string[]} headings
 * @param {(Node | string)[][]} rows
 */
function table(title, headings, rows) {
  return html("section", { "class": "panel figures", "tabindex": 0, "aria-label": title }, html("h2", {}, title), html("table", {},
    html("thead", {}, html("tr", {}, ...headings.map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, ...rows.map((cells) => html("tr", {}, ...cells.map((cell, i) => html("td", { "data-label": i > 0 && headings[i] }, cell)))))));
}
