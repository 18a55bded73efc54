// Shows the team as a graph, and the same in words.

import { html, icon } from "./dom.js";
import { policy } from "./format.js";
import { Graph } from "./graph.js";
import { agentName, hueOf, initial, valueList } from "./parts.js";

/** @import { Agent, Edge, Team } from "./types.js" */

/** @param {Team} team */
export function teamView(team) {
  // On a phone there is no room for labels, and the cards below say the same.
  const graph = new Graph(team, matchMedia("(max-width: 700px)").matches ? "compact" : "labelled");
  graph.highlight(team.entry);
  return html("div", { class: "page" },
    html("header", {}, html("h1", {}, "Team")),
    html("div", { class: "panel" }, graph.element),
    html("ul", { class: "agents" }, ...team.agents.map((agent) => agentCard(agent, agent.name === team.entry))));
}

/**
 * @param {Agent} agent
 * @param {boolean} isEntry
 */
function agentCard(agent, isEntry) {
  const facts = { Model: agent.model, Provider: agent.provider, Voice: agent.voice || "default", Tools: agent.tools?.join(", ") || "none" };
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
  const tags = [edge.via === "operation" && "by an operation", edge.via === "transfer" && "after a person", edge.auto && "auto", edge.return && "returns"];
  return html("li", {}, icon("arrow"), agentName(edge.to),
    ...tags.map((tag) => tag && html("span", { class: "tag" }, tag)),
    html("span", { class: "tag policy" }, policy(edge)));
}
