// Draws agents and arrows. The page measures them, and the engine lays them out.

import { send } from "./api.js";
import { fill, html, svg } from "./dom.js";
import { hueOf, Problem } from "./parts.js";
import { keepReading } from "./presence.js";
import { TextBox } from "./text-box.js";

/**
 * @typedef {object} Arrow
 * @property {string} from
 * @property {string} to
 * @property {{text: string, kind?: string}[]} label
 * @property {string} [brief] Stands for the label where there is no room for it.
 * @property {string} [context] The policy, which picks the dashes.
 * @property {boolean} [returns]
 * @property {number} [weight] Its share of the most traffic.
 * @property {boolean} [unused]
 */
/** @typedef {{agents: string[], arrows: Arrow[]}} Drawing The first agent leads. */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{width: number, height: number}} Size */
/** @typedef {Size & {corner: Point, across: boolean, nodes: (Point & Size)[], edges: {points: Point[], label: Point}[]}} Layout */

/** A narrower graph has only brief labels. */
const roomForLabels = 640;
/** So few have full-sized boxes at any width. */
const fewAgents = 3;
/** A window that is being resized asks for a layout only at these steps. */
const widthStep = 20;

/** @type {Record<string, import("./text-box.js").TextStyle>} */
const styles = {
  node: { size: 13.5, weight: 600, wrapAt: 140, padding: [16, 11] },
  narrowNode: { size: 13, weight: 600, wrapAt: 90, padding: [7, 8] },
  label: { size: 12, weight: 500, wrapAt: 200, padding: [6, 3] },
};

export class Graph {
  #canvas = html("div", { class: "canvas", tabindex: 0, role: "img", "aria-label": "Graph of the team's agents and handoffs" });
  #problem = new Problem();
  element = html("div", { class: "graph" }, this.#problem.element, this.#canvas);

  /** @type {Drawing} */
  #drawing = { agents: [], arrows: [] };
  #drawn = "";
  #loading = new AbortController();
  #active = "";
  /** @type {Map<string, SVGElement>} */
  #nodes = new Map();

  constructor() {
    new ResizeObserver(() => {
      this.#update();
      this.#reveal();
    }).observe(this.element);
  }

  /** @param {Drawing} drawing */
  show({ agents, arrows }) {
    this.#drawing = { agents, arrows: arrows.filter(({ from, to }) => from !== to) };
    this.#update();
  }

  /** @param {string} agent */
  highlight(agent) {
    if (agent === this.#active) return;
    this.#active = agent;
    this.#reveal();
  }

  #update() {
    const width = Math.floor(this.element.clientWidth / widthStep) * widthStep;
    const wanted = JSON.stringify([width, this.#drawing]);
    if (!width || wanted === this.#drawn) return;
    this.#drawn = wanted;
    this.#loading.abort();
    this.#loading = new AbortController();
    const drawing = this.#drawing;
    if (!drawing.agents.length) return fill(this.#canvas);
    keepReading((signal) => this.#draw(drawing, width, signal), { problem: this.#problem, signal: this.#loading.signal });
  }

  /**
   * @param {Drawing} drawing
   * @param {number} width
   * @param {AbortSignal} signal
   */
  async #draw({ agents, arrows }, width, signal) {
    const roomy = width >= roomForLabels;
    const names = agents.map((text) => new TextBox([{ text }], roomy || agents.length <= fewAgents ? styles.node : styles.narrowNode));
    const labels = arrows.map(({ label, brief }) => (roomy ? label : brief ? [{ text: brief }] : []))
      .map((lines) => (lines.length ? new TextBox(lines, styles.label) : null));
    const json = {
      width,
      nodes: names.map(({ size }) => size),
      edges: arrows.map(({ from, to }, i) => ({ from: agents.indexOf(from), to: agents.indexOf(to), label: labels[i]?.size ?? { width: 0, height: 0 } })),
    };
    /** @type {Layout} */
    const layout = await (await send("v1/console/layout", { method: "POST", json, signal })).json();

    this.#nodes = new Map(agents.map((name, i) => [name, svg("g", { class: "node tinted", "--hue": hueOf(name) }, ...names[i].draw(layout.nodes[i]))]));
    fill(this.#canvas, svg("svg", { viewBox: `${layout.corner.x} ${layout.corner.y} ${layout.width} ${layout.height}`, "--width": `${layout.width}px` },
      ...arrows.map((arrow, i) => edge(arrow, layout.edges[i].points, layout.across)),
      ...labels.map((label, i) => label && svg("g", { class: "edge-label tinted", "--hue": hueOf(arrows[i].from) }, ...label.draw(layout.edges[i].label))),
      ...this.#nodes.values()));
    this.#reveal();
  }

  /** Marks the active agent, and scrolls the graph, but not the page, to it. */
  #reveal() {
    for (const [name, node] of this.#nodes) node.classList.toggle("active", name === this.#active);
    const node = this.#nodes.get(this.#active)?.getBoundingClientRect();
    if (!node) return;
    const frame = this.#canvas.getBoundingClientRect();
    this.#canvas.scrollBy((node.left + node.right - frame.left - frame.right) / 2, (node.top + node.bottom - frame.top - frame.bottom) / 2);
  }
}

/**
 * @param {Arrow} arrow
 * @param {Point[]} points They start and end on a straight stretch.
 * @param {boolean} across
 */
export function edge({ from, to, label, context, returns, weight = 0, unused }, points, across) {
  const curves = points.slice(1).map(({ x, y }, i) => {
    const last = points[i];
    const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
    return across ? `C${midX} ${last.y} ${midX} ${y} ${x} ${y}` : `C${last.x} ${midY} ${x} ${midY} ${x} ${y}`;
  });
  const head = (/** @type {Point[]} */ [before, tip], /** @type {string} */ kind) => svg("path", {
    class: kind,
    d: "M0 0-8 4v-8z",
    transform: `translate(${tip.x} ${tip.y}) rotate(${(Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI}) scale(1 ${1 + weight / 3})`,
  });
  return svg("g", { class: unused ? "edge tinted unused" : "edge tinted", "data-context": context, "--hue": from ? hueOf(from) : undefined, "--weight": weight },
    from && svg("title", {}, [`${from} to ${to}`, ...label.map(({ text }) => text)].join(", ")),
    svg("path", { class: "shaft", d: `M${points[0].x} ${points[0].y}${curves.join("")}` }),
    head(points.slice(-2), "head"),
    returns && head([points[1], points[0]], "head hollow"));
}
