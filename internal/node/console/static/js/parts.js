// Small pieces that several views show.

import { html } from "./dom.js";
import { errorText, valueText } from "./format.js";

/** OKLCH hues, in an order that keeps neighbours far apart. */
const palette = [258, 52, 160, 325, 205, 15, 295, 115];
/** @type {Map<string, number>} */
const hues = new Map();

/**
 * An agent keeps the hue that it is given when first asked for.
 * @param {string} agent
 */
export function hueOf(agent) {
  const hue = hues.get(agent) ?? palette[hues.size % palette.length];
  hues.set(agent, hue);
  return hue;
}

/** @param {string} agent */
export function agentName(agent) {
  return html("bdi", { class: "agent-name tinted", "--hue": hueOf(agent) }, agent);
}

/** @param {string} agent */
export function initial(agent) {
  return [...agent][0]?.toUpperCase() ?? "";
}

/** @param {Record<string, unknown>} values */
export function valueList(values) {
  return html("dl", { class: "values" }, ...Object.entries(values).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", { dir: "auto" }, valueText(value)))));
}

/** A place for an error, which takes no room while there is none. */
export class Problem {
  element = html("p", { class: "problem", role: "alert" });

  /** @param {unknown} error */
  show(error) {
    const cancelled = error instanceof DOMException && error.name === "AbortError";
    if (!cancelled) this.element.textContent = errorText(error);
  }

  clear() {
    this.element.textContent = "";
  }
}
