// The card that answers "what did the next agent know?".

import { button, fill, html, icon } from "./dom.js";
import { count, milliseconds, policy } from "./format.js";
import { maskAlike } from "./masking.js";
import { agentName, hueOf, valueList } from "./parts.js";
import { speaker, words } from "./rows.js";
import { stageList } from "./stages.js";

/** @import { CallEvent, Finding, Handoff, Message } from "./types.js" */

/**
 * @typedef {object} Facts All that is known of one handoff.
 * @property {Handoff} handoff
 * @property {Message[]} crossed
 * @property {CallEvent[]} trace
 * @property {Finding[]} findings
 * @property {boolean} written It is in a text call.
 * @property {() => void} [listen] Plays it from the recording.
 */

/** @typedef {(seconds: number) => void} Jump Plays the call's recording from a moment. */

/** A handoff is played from this long before its silence, to take in the last words. */
const leadMs = 2000;

/**
 * The card from top to bottom. A section with nothing to show returns null.
 * @type {((facts: Facts) => Node | null)[]}
 */
const sections = [heading, explanation, summary, messages, insertedValues, passedValues, timing, stages];

export class HandoffCard {
  #handoff;
  #record;
  #listen;
  /** @type {Finding[]} */
  #findings = [];

  /**
   * @param {CallEvent} event It is written at the target's first sound.
   * @param {import("./record.js").CallRecord} record
   * @param {Jump} [jump]
   */
  constructor(event, record, jump) {
    const handoff = /** @type {Handoff} */ (event.payload);
    const fromMs = record.elapsedMs(event) - (handoff.silence_ms ?? 0) - leadMs;
    this.#listen = jump && (() => jump(Math.max(0, fromMs / 1000)));
    this.#handoff = handoff;
    this.#record = record;
    this.element = html("li", {
      "class": "handoff",
      "--from": hueOf(handoff.from_agent_name),
      "--to": hueOf(handoff.to_name),
    });
    this.#draw();
  }

  /**
   * Messages and trace events can arrive after the handoff that they belong to.
   * @param {CallEvent} event
   */
  notice({ type, payload }) {
    const mayHaveCrossed = type === "message" && payload.position <= (this.#handoff.last_position ?? -1);
    if (mayHaveCrossed || payload.handoff_id === this.#handoff.handoff_id) this.#draw();
  }

  /** @param {Map<string, Finding[]>} findings By handoff. */
  explain(findings) {
    const own = findings.get(this.#handoff.handoff_id) ?? [];
    if (JSON.stringify(own) === JSON.stringify(this.#findings)) return;
    this.#findings = own;
    this.#draw();
  }

  #draw() {
    const handoff = this.#handoff;
    const trace = this.#record.trace(handoff.handoff_id);
    const crossed = this.#record.crossed(handoff);
    const facts = maskAlike({ handoff, crossed, trace, findings: this.#findings, written: this.#record.written, listen: this.#listen });
    const folds = () => [...this.element.querySelectorAll("details")];
    const wasOpen = new Map(folds().map((fold) => [fold.className, fold.open]));
    fill(this.element, ...sections.map((section) => section(facts)));
    for (const fold of folds()) fold.open = wasOpen.get(fold.className) ?? fold.open;
  }
}

/** @type {Record<string, string>} */
const routes = { operation: "by an operation", api: "through the API", return: "return", transfer: "after a transfer" };

/** @param {Facts} facts */
function heading({ handoff, listen }) {
  return html("header", {},
    html("h2", {},
      html("span", { class: "unseen" }, "Handoff from "), agentName(handoff.from_agent_name),
      icon("arrow"), html("span", { class: "unseen" }, " to "), agentName(handoff.to_name)),
    routes[handoff.via] && html("span", { class: "tag" }, routes[handoff.via]),
    handoff.by && html("span", { class: "tag" }, `by ${handoff.by}`),
    handoff.resumed && html("span", { class: "tag" }, "resumed"),
    html("span", { class: "tag policy", title: "Context policy" }, policy(handoff)),
    listen && button({ class: "listen" }, listen, icon("play"), "Play from here"));
}

/** @param {Facts} facts */
function explanation({ findings }) {
  if (!findings.length) return null;
  return html("ul", { "class": "findings", "aria-label": "Findings" }, ...findings.map(({ severity, stage, text, file, line, edit }) =>
    html("li", { class: severity === "problem" ? "caution" : "remark" },
      html("p", {}, html("strong", {}, `${severity === "problem" ? "Problem" : "Note"} at stage ${stage}. `), ...withCode(text)),
      edit ? html("p", {}, ...(line ? [html("code", {}, `${file}:${line}`), " "] : []), ...withCode(edit)) : null)));
}

/** @param {string} text In which `backticks` mark code. */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html("code", {}, part) : part));
}

/** @param {Facts} facts */
function summary({ handoff }) {
  if (!handoff.summary) return null;
  const author = { agent: handoff.from_agent_name, team: "the team's author", operator: "an operator" }[handoff.summary_author ?? "agent"];
  return html("section", { class: "summary" },
    html("h3", {}, "Summary by ", html("bdi", {}, author)),
    html("blockquote", { dir: "auto" }, handoff.summary));
}

/** More messages than this start folded away. */
const shortHistory = 6;

/** @param {Facts} facts */
function messages({ handoff, crossed }) {
  if (!crossed.length) {
    const text = handoff.history_items ? `${count(handoff.history_items, "message")} crossed` : "No messages crossed";
    return html("section", {}, html("h3", {}, text));
  }
  return html("details", { class: "crossed", open: crossed.length <= shortHistory },
    html("summary", {}, `${count(crossed.length, "message")} crossed`),
    html("ol", {}, ...crossed.map((message) => html("li", {}, speaker(message), words(message)))));
}

/** @param {Facts} facts */
function insertedValues({ handoff }) {
  return valueSection("Put into its instructions", handoff.inserted ?? {});
}

/** @param {Facts} facts */
function passedValues({ trace }) {
  const payload = (/** @type {string} */ type) => trace.find((event) => event.type === type)?.payload;
  const seeded = payload("handoff_context_seed")?.seededFields ?? [];
  const section = valueSection("Passed", payload("handoff")?.context ?? {});
  if (!seeded.length) return section;
  return html("div", {}, section, html("p", { class: "muted" }, "Fields filled: ", html("code", {}, seeded.join(", "))));
}

/**
 * @param {string} title
 * @param {Record<string, unknown>} values
 */
function valueSection(title, values) {
  return Object.keys(values).length ? html("section", {}, html("h3", {}, title), valueList(values)) : null;
}

const phases = [["arguments", "Arguments"], ["connect", "Connect"], ["seed", "Seed"], ["first_audio", "First audio"]];

/** @param {Facts} facts */
function timing({ handoff, written }) {
  if (written) return null;
  const measured = phases.map(([key, label]) => ({ key, label, ms: handoff.timings_ms?.[key] ?? null }));
  const silence = handoff.silence_ms;
  return html("section", { class: "timing" },
    html("p", { class: "silence" },
      html("strong", {}, silence == null ? "–" : milliseconds(silence)), " ",
      html("span", {}, silence == null ? "silence not measured" : "of silence")),
    html("div", { class: "phases" },
      html("div", { class: "phase-bar", "aria-hidden": "true" },
        ...measured.map(({ key, ms }) => (ms ? html("span", { class: `phase-${key}`, "--ms": ms }) : null))),
      html("dl", {}, ...measured.map(({ key, label, ms }) =>
        html("div", { class: `phase-${key}` }, html("dt", {}, label), html("dd", {}, ms === null ? "–" : milliseconds(ms)))))));
}

/** @param {Facts} facts */
function stages({ trace }) {
  return html("details", { class: "stages" }, html("summary", {}, "The seven stages"), stageList(trace));
}
