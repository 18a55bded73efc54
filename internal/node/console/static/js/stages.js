// A handoff's trace, sorted into its seven stages.

import { html } from "./dom.js";
import { valueList } from "./parts.js";

/** @import { CallEvent } from "./types.js" */

/**
 * For each stage, the events that belong to it and the keys of their payloads to show.
 * @type {{name: string, otherwise: string, events: Record<string, string[]>}[]}
 */
const stages = [
  { name: "Route", otherwise: "Not traced", events: {
    handoff_condition_check: ["to", "condition", "result"],
    handoff: ["from", "to", "returnExpected", "reasonCode"],
  } },
  { name: "Context sent", otherwise: "No values were passed", events: {
    handoff: ["context", "contextSources", "skipped", "grants"],
    a2a_invocation_envelope: ["contextKeys"],
  } },
  { name: "Context accepted", otherwise: "Not traced", events: {
    handoff_context_seed: ["seededFields", "remainingWaitingFields", "unseeded", "reasonCode"],
  } },
  { name: "Assignments", otherwise: "No values were set", events: {
    handoff_context_set_applied: ["fields"],
    handoff_context_pass_resolved: ["fields"],
  } },
  { name: "Filtering", otherwise: "Nothing was dropped", events: {
    decision: ["reasonCode", "keys"],
    handoff_context_validation_rejected: ["fields", "errors"],
  } },
  { name: "History", otherwise: "Not traced", events: {
    "agent.handoff": ["context", "recent_turns", "tail_items", "history_items"],
    "thread_resume": ["preservedHistoryLength", "preservedDataKeys"],
  } },
  { name: "Return", otherwise: "No values came back", events: {
    handoff_return_handler: ["mappedFields", "setFields", "clearedFields", "preservedMappedFields"],
    memory_error: ["target", "reason"],
  } },
];

/** @param {CallEvent[]} trace */
export function stageList(trace) {
  return html("ol", {}, ...stages.map(({ name, otherwise, events }) => {
    const steps = trace.flatMap(({ type, payload }) => {
      const shown = (events[type] ?? []).filter((key) => !isEmpty(payload[key]));
      if (!shown.length) return [];
      return [html("code", {}, type), valueList(Object.fromEntries(shown.map((key) => [key, payload[key]])))];
    });
    return html("li", { class: steps.length ? "taken" : undefined },
      html("h4", {}, name),
      html("div", {}, ...steps, !steps.length && html("span", { class: "muted" }, otherwise)));
  }));
}

/** @param {unknown} value */
function isEmpty(value) {
  return value == null || (typeof value === "object" && Object.keys(value).length === 0);
}
