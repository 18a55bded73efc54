// Shows the team as a graph, and the same in words.

import { get } from "./api.js";
import { fill, html, icon } from "./dom.js";
import { policy } from "./format.js";
import { Graph } from "./graph.js";
import { agentName, choice, hueOf, initial, Problem, valueList } from "./parts.js";
import { keepReading, refreshMs } from "./presence.js";
import { legend, teamDrawing, traits } from "./team-drawing.js";

/** @import { Agent, Edge, Team } from "./types.js" */

/**
 * @param {URLSearchParams} query Its `file` is a place among the engine's team files, which outlasts a reload of them.
 * @param {AbortSignal} signal Aborts when the view is left.
 */
export async function teamView(query, signal) {
  const problem = new Problem();
  const graph = new Graph();
  const header = html("header", {}, html("h1", {}, "Team"));
  const cards = html("ul", { class: "agents" });
  const file = query.get("file") ?? "0";
  let shown = "";

  await keepReading(async (current) => {
    /** @type {Team} */
    let team = await get("v1/team", current);
    const version = team.teams[Number(file)]?.team_version ?? team.team_version;
    if (version !== team.team_version) team = await get(`v1/team?team_version=${version}`, current);
    if (JSON.stringify(team) === shown) return;
    shown = JSON.stringify(team);
    const files = team.teams.map((other, i) => [String(i), `${other.name} · ${other.team_version}`]);
    fill(header, html("h1", {}, "Team"), files.length > 1 && choice("Team", files, file, (chosen) => location.assign(`#/team?file=${chosen}`)));
    graph.show(teamDrawing(team));
    graph.highlight(team.entry);
    fill(cards, ...team.agents.map((agent) => agentCard(agent, agent.name === team.entry)));
  }, { problem, signal, everyMs: refreshMs });
  return html("div", { class: "page" }, header, problem.element, html("div", { class: "panel drawing" }, graph.element, legend()), cards);
}

/**
 * @param {Agent} agent
 * @param {boolean} isEntry
 */
function agentCard(agent, isEntry) {
  const own = agent.tools.filter((tool) => !agent.mcp_tools?.includes(tool));
  const facts = {
    Model: agent.model,
    Provider: agent.provider,
    Voice: agent.voice || "default",
    Tools: own.join(", ") || "none",
    ...(agent.mcp_tools && { "MCP tools": agent.mcp_tools.join(", ") }),
  };
  return html("li", { class: "panel tinted", "--hue": hueOf(agent.name) },
    html("header", {},
      html("span", { class: "face agent", "aria-hidden": "true" }, initial(agent.name)),
      html("h2", { dir: "auto" }, agent.name),
      isEntry && html("span", { class: "tag" }, "answers first"),
      agent.private && html("span", { class: "tag" }, "private")),
    html("div", { class: "facts" }, valueList(facts)),
    html("ul", { class: "edges", "aria-label": "Hands off to" }, ...(agent.handoffs ?? []).map(edgeRow)));
}

/** @param {Edge} edge */
function edgeRow(edge) {
  return html("li", {}, icon("arrow"), agentName(edge.to),
    html("span", { class: "traits" },
      ...traits(edge).map((trait) => html("span", { class: "tag" }, trait)),
      html("span", { class: "tag policy" }, policy(edge))),
    edge.when && html("code", {}, `if ${edge.when}`));
}
