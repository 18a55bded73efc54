// Small pieces that several views show.

import { html, setText } from "./dom.js";
import { errorText, valueText } from "./format.js";
import { presence } from "./presence.js";
import { Unreachable } from "./request.js";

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

/**
 * @param {string} label
 * @param {string[][]} options Each is a value and its text.
 * @param {string} chosen
 * @param {(value: string) => void} onChange
 */
export function choice(label, options, chosen, onChange) {
  const select = html("select", { "aria-label": label }, ...options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)));
  select.addEventListener("change", () => onChange(select.value));
  return select;
}

/** A place for an error, which takes no room while there is none. */
export class Problem {
  element = html("p", { class: "problem", role: "alert" });

  /**
   * @param {unknown} error
   * @param {string} [outcome] What it meant for the user, as a sentence.
   */
  show(error, outcome) {
    if (error instanceof DOMException && error.name === "AbortError") return;
    const text = [outcome, errorText(error)].filter(Boolean).join(" ");
    setText(this.element, text);
    if (error instanceof Unreachable) this.#outliveOutage(text, outcome);
  }

  /**
   * @param {string} text
   * @param {string} [outcome] It stays when the engine is back.
   */
  async #outliveOutage(text, outcome = "") {
    await presence.check();
    if (!presence.away) return;
    await presence.there();
    if (this.element.textContent === text) this.element.textContent = outcome;
  }

  clear() {
    this.element.textContent = "";
  }
}
