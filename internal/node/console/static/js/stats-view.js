// Shows a team's graph with the traffic on each edge, and the figures behind it.

import { get } from "./api.js";
import { fill, html } from "./dom.js";
import { count, milliseconds } from "./format.js";
import { Graph } from "./graph.js";
import { Problem } from "./parts.js";

/** @import { Agent, CostRow, Edge, Stats, StatsRow, Team } from "./types.js" */

const periods = [["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];
/** Outlives the view. An empty version is all of them together. */
const query = { team: "", version: "", since: "24h" };

/** @param {AbortSignal} signal Aborts when the view is left. */
export function statsView(signal) {
  const problem = new Problem();
  const header = html("header", {}, html("h1", {}, "Stats"));
  const body = html("div", { class: "stats" }, html("p", { class: "muted", role: "status" }, "Counting…"));
  let loading = new AbortController();

  /** @param {Partial<typeof query>} changes */
  async function change(changes) {
    Object.assign(query, changes);
    loading.abort();
    loading = new AbortController();
    const current = AbortSignal.any([signal, loading.signal]);
    try {
      show(await read(current));
      problem.clear();
    } catch (error) {
      if (!current.aborted) problem.show(error);
    }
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
    fill(body,
      html("div", { class: "panel" }, trafficGraph(team, edges)),
      edges.length ? table("Edge", edges, (row) => `${row.from} → ${row.to}`) : html("p", { class: "muted" }, "No handoffs in this period."),
      versions.length > 0 && table("Version", versions, (row) => `${row.team_version ?? "unknown"} · ${count(row.calls ?? 0, "call")}`),
      costs.length > 0 && costTable(costs));
  }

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
  /** @type {Team} */
  const team = served ? await get(`v1/team?team_version=${served.team_version}`, signal) : { ...first, agents: [] };
  return { team, names, versions, edges, costs: (stats.agents ?? []).filter(chosen) };
}

/**
 * @param {string} label
 * @param {string[][]} options Each is a value and its text.
 * @param {string} chosen
 * @param {(value: string) => void} onChange
 */
function choice(label, options, chosen, onChange) {
  const select = html("select", { "aria-label": label }, ...options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)));
  select.addEventListener("change", () => onChange(select.value));
  return select;
}

/**
 * Draws one arrow for each pair of agents, whether the file joins them or only returns and operators have.
 * @param {Team} team
 * @param {StatsRow[]} rows
 */
function trafficGraph(team, rows) {
  const names = new Set([...team.agents.map(({ name }) => name), ...rows.flatMap(({ from = "", to = "" }) => [from, to])]);
  if (!names.size) return undefined;
  const agents = [...names].map((name) => {
    const agent = team.agents.find((other) => other.name === name);
    const targets = new Set([...(agent?.handoffs ?? []).map(({ to }) => to), ...rows.filter(({ from }) => from === name).map(({ to }) => to)]);
    return /** @type {Agent} */ ({ ...agent, name, handoffs: [...targets].map((to) => /** @type {Edge} */ ({ to })) });
  });
  const most = Math.max(1, ...rows.map((row) => row.handoffs));
  return new Graph({ ...team, agents }, matchMedia("(max-width: 700px)").matches ? "compact" : "labelled", (source, edge) => {
    const row = rows.find(({ from, to }) => from === source.name && to === edge.to);
    if (!row) return { lines: ["unused"] };
    const failed = Object.values(row.failures).reduce((sum, n) => sum + n, 0);
    const silence = row.silence_median_ms === null ? [] : [`${milliseconds(row.silence_median_ms)} silence`];
    return { lines: [count(row.handoffs, "handoff"), ...silence], warning: failed ? `${failed.toLocaleString()} failed` : "", weight: row.handoffs / most };
  }).element;
}

/**
 * @param {string} heading
 * @param {StatsRow[]} rows
 * @param {(row: StatsRow) => string} nameOf
 */
function table(heading, rows, nameOf) {
  const headings = [heading, "Handoffs", "Median silence", "p95", "Blank summaries", "Hung up in 10 s", "Back in 2 turns", "Failures"];
  return html("div", { class: "panel figures", tabindex: 0, role: "region", "aria-label": `By ${heading.toLowerCase()}` }, html("table", {},
    html("thead", {}, html("tr", {}, ...headings.map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, ...rows.map((row) => {
      const share = (/** @type {number} */ n) => (n ? `${n.toLocaleString()} (${((100 * n) / row.handoffs).toFixed(1)}%)` : "0");
      const failures = Object.entries(row.failures).map(([reason, n]) => `${n.toLocaleString()} ${reason}`).join(", ");
      const cells = [nameOf(row), row.handoffs.toLocaleString(), ...[row.silence_median_ms, row.silence_p95_ms].map((ms) => (ms === null ? "–" : milliseconds(ms))),
        ...[row.blank_summaries, row.hangups_within_10s, row.returns_within_2_turns].map(share)];
      return html("tr", {}, ...cells.map((text) => html("td", {}, text)), html("td", { class: failures ? "failing" : "muted" }, failures || "none"));
    }))));
}

/** @param {CostRow[]} rows */
function costTable(rows) {
  return html("div", { class: "panel figures", tabindex: 0, role: "region", "aria-label": "Cost by agent" }, html("table", {},
    html("thead", {}, html("tr", {}, ...["Agent", "Calls", "Cost", "For each call"].map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, ...rows.map(({ agent, calls, cost }) =>
      html("tr", {}, ...[agent, calls.toLocaleString(), cost.toFixed(4), (cost / calls).toFixed(4)].map((text) => html("td", {}, text)))))));
}
