// What a team's graph says, and its legend.

import { html, svg } from "./dom.js";
import { policy } from "./format.js";
import { edge } from "./graph.js";

/** @import { Edge, Team } from "./types.js" */

/**
 * @param {Team} team
 * @returns {import("./graph.js").Drawing}
 */
export function teamDrawing({ entry, agents }) {
  return {
    agents: [...new Set([entry, ...agents.map(({ name }) => name)])],
    arrows: agents.flatMap(({ name, handoffs }) => (handoffs ?? []).map((handoff) => ({
      from: name,
      to: handoff.to,
      context: handoff.context,
      returns: handoff.return,
      label: [{ text: [policy(handoff), ...traits(handoff)].join(" · ") }, ...(handoff.when ? [{ text: `if ${handoff.when}`, kind: "condition" }] : [])],
    }))),
  };
}

/**
 * How an edge is taken, and whether the caller comes back.
 * @param {Edge} handoff
 */
export function traits({ via, auto, digit, return: returns }) {
  return [via === "operation" && "operation", via === "transfer" && "after a person", auto && "auto", digit && `key ${digit}`, returns && "returns"]
    .flatMap((trait) => trait || []);
}

export function legend() {
  const sample = (/** @type {string} */ context, returns = false) => svg("svg", { viewBox: "0 0 44 12", "aria-hidden": "true" },
    edge({ from: "", to: "", label: [], context, returns }, [{ x: 1, y: 6 }, { x: 43, y: 6 }], true));
  const term = (/** @type {string} */ text) => html("b", {}, text);
  const entries = [
    [sample("transcript"), "The whole transcript crosses"],
    [sample("summary"), "A summary crosses"],
    [sample("none"), "Only recent turns cross, if any"],
    [sample("transcript", true), "The caller returns afterwards"],
    [term("if"), "Open only while this holds"],
    [term("auto"), "Taken as soon as it is open"],
    [term("key"), "Taken by that key of the phone"],
    [term("operation"), "Taken by a tool, or on entry"],
  ];
  return html("ul", { class: "legend", "aria-label": "Legend" }, ...entries.map((entry) => html("li", {}, ...entry)));
}
