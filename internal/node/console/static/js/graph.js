// Draws a team: the entry agent on top, and each row one handoff further from it.

import { html, svg } from "./dom.js";
import { policy } from "./format.js";
import { hueOf } from "./parts.js";

/** @import { Agent, Edge, Team } from "./types.js" */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{lines: string[], warning?: string, weight?: number}} Caption What an edge says, and its share of the most traffic. */

const box = { width: 124, height: 40 };
const longestName = 15;
const lineHeight = 15;
const perRow = 5;
/** Distances between boxes' centres, and the room around them all. */
const spacings = { compact: { x: 144, y: 104, margin: 6 }, labelled: { x: 400, y: 170, margin: 24 } };

export class Graph {
  /** @type {Map<string, SVGElement>} */
  #nodes = new Map();

  /**
   * @param {Team} team
   * @param {keyof typeof spacings} [style]
   * @param {(source: Agent, edge: Edge) => Caption} [describe]
   */
  constructor(team, style = "compact", describe = (_, edge) => ({ lines: [policy(edge)] })) {
    const spacing = spacings[style];
    const centres = layOut(team, spacing);
    const extent = [...centres.values()].flatMap(({ x, y }) => [
      { x: x - box.width / 2, y: y - box.height / 2 }, { x: x + box.width / 2, y: y + box.height / 2 }]);
    const arrows = [];
    const labels = [];
    for (const agent of team.agents) {
      const from = /** @type {Point} */ (centres.get(agent.name));
      this.#nodes.set(agent.name, node(agent, from));
      /** @type {Map<string, number>} */
      const drawn = new Map();
      for (const edge of agent.handoffs ?? []) {
        const to = centres.get(edge.to);
        if (!to || to === from) continue;
        const earlier = drawn.get(edge.to) ?? 0;
        drawn.set(edge.to, earlier + 1);
        const curve = bend(from, to, spacing, earlier);
        const caption = describe(agent, edge);
        arrows.push(arrow(agent, edge, curve, caption));
        extent.push(along(curve, 0.5));
        if (style === "labelled") labels.push(label(agent, curve, caption));
      }
    }
    const [xs, ys] = [extent.map(({ x }) => x), extent.map(({ y }) => y)];
    const [left, top] = [Math.min(...xs) - spacing.margin, Math.min(...ys) - spacing.margin];
    const [width, height] = [Math.max(...xs) + spacing.margin - left, Math.max(...ys) + spacing.margin - top];
    const description = "Graph of the team's agents and handoffs";
    this.element = html("div", { class: `graph ${style}` },
      svg("svg", { viewBox: `${left} ${top} ${width} ${height}`, "--width": `${width}px`, role: "img", "aria-label": description },
        svg("g", {}, ...arrows), ...this.#nodes.values(), svg("g", {}, ...labels)));
  }

  /** @param {string} agent */
  highlight(agent) {
    for (const [name, element] of this.#nodes) element.classList.toggle("active", name === agent);
  }
}

/**
 * @param {Team} team
 * @param {Point} spacing
 */
function layOut(team, spacing) {
  const waiting = new Map(team.agents.map((agent) => [agent.name, agent]));
  const take = (/** @type {string} */ name) => {
    const agent = waiting.get(name);
    return agent && waiting.delete(name) ? [agent] : [];
  };
  /** @type {Map<string, Point>} */
  const centres = new Map();
  let y = 0;
  for (let level = take(team.entry); level.length || waiting.size;) {
    // Agents that no edge leads to start a tree of their own.
    if (!level.length) level = take([...waiting.keys()][0]);
    for (let first = 0; first < level.length; first += perRow, y += spacing.y) {
      const row = level.slice(first, first + perRow);
      row.forEach(({ name }, i) => centres.set(name, { x: (i - (row.length - 1) / 2) * spacing.x, y }));
    }
    level = level.flatMap((agent) => agent.handoffs ?? []).flatMap((edge) => take(edge.to));
  }
  return centres;
}

/**
 * A quadratic curve that bows to its own right, and so parts from the way back.
 * @param {Point} from
 * @param {Point} to
 * @param {Point} spacing
 * @param {number} earlier How many edges already join the same two agents.
 * @returns {Point[]} Its start, control point and end.
 */
function bend(from, to, spacing, earlier) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  let bow = spacing.y / 4;
  if (dy === 0) bow = Math.abs(dx) > spacing.x ? spacing.y * 0.7 : spacing.y / 3;
  else if (Math.abs(dy) > spacing.y) bow = box.width * 1.5;
  bow += earlier * box.height;
  return [from, { x: from.x + dx / 2 - (dy / length) * bow, y: from.y + dy / 2 + (dx / length) * bow }, to];
}

/**
 * @param {Point[]} curve
 * @param {number} t
 */
function along([start, control, end], t) {
  const mix = (/** @type {"x" | "y"} */ axis) => (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * control[axis] + t ** 2 * end[axis];
  return { x: mix("x"), y: mix("y") };
}

/**
 * @param {Agent} source
 * @param {Edge} edge
 * @param {Point[]} curve
 * @param {Caption} caption
 */
function arrow(source, edge, curve, { lines, warning, weight = 0 }) {
  const steps = 96;
  const clearOf = (/** @type {Point} */ centre, /** @type {Point} */ { x, y }) =>
    Math.abs(x - centre.x) > box.width / 2 + 3 || Math.abs(y - centre.y) > box.height / 2 + 3;
  const points = Array.from({ length: steps }, (_, i) => along(curve, i / steps))
    .filter((point) => clearOf(curve[0], point) && clearOf(curve[2], point));
  const [before, tip] = points.slice(-2);
  const degrees = (Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI;
  return svg("g", { class: "edge tinted", "data-context": edge.context, "--hue": hueOf(source.name), "--weight": weight },
    svg("title", {}, `${source.name} to ${edge.to}: ${[...lines, warning].filter(Boolean).join(", ")}`),
    svg("polyline", { points: points.map(({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ") }),
    svg("path", { d: "M1 0-7 4v-8z", transform: `translate(${tip.x} ${tip.y}) rotate(${degrees}) scale(${1 + weight})` }));
}

/**
 * Puts an edge's caption on the outside of its bow, clear of the way back.
 * @param {Agent} source
 * @param {Point[]} curve
 * @param {Caption} caption
 */
function label(source, curve, { lines, warning }) {
  const [from, , to] = curve;
  const [right, down] = [Math.sign(from.y - to.y), Math.sign(to.x - from.x)];
  const { x, y } = along(curve, 0.5);
  const all = warning ? [...lines, warning] : lines;
  const top = y + 9 * down + ((all.length - 1) * lineHeight * (down - 1)) / 2;
  return svg("text", {
    "class": "edge-label tinted",
    "--hue": hueOf(source.name),
    "text-anchor": ["end", "middle", "start"][right + 1],
  }, ...all.map((line, i) => svg("tspan", { x: x + 7 * right, y: top + i * lineHeight, class: i === lines.length && "failing" }, line)));
}

/**
 * @param {Agent} agent
 * @param {Point} centre
 */
function node({ name }, { x, y }) {
  const letters = [...name];
  return svg("g", { class: "node tinted", "--hue": hueOf(name) },
    svg("title", {}, name),
    svg("rect", { x: x - box.width / 2, y: y - box.height / 2, ...box, rx: 12 }),
    svg("text", { x, y }, letters.length > longestName ? `${letters.slice(0, longestName - 1).join("")}…` : name));
}
