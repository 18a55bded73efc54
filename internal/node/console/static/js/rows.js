// The transcript's rows, other than handoff cards.

import { html } from "./dom.js";
import { ending, milliseconds } from "./format.js";
import { agentName, hueOf } from "./parts.js";

/** @import { CallEvent, Message } from "./types.js" */

/** @param {Message} message */
export function speaker(message) {
  return message.role === "user" ? html("span", { class: "caller-name" }, "Caller") : agentName(message.agent);
}

/** @param {Message} message */
export function words(message) {
  if (message.private) return html("p", { class: "words absent" }, "Private: not recorded");
  if (message.untranscribed) return html("p", { class: "words absent" }, "Speech that was not transcribed");
  if (!message.text) return html("p", { class: "words absent" }, "No words were heard");
  return html("p", { class: "words", dir: "auto" }, message.text);
}

/**
 * @param {string} label
 * @param {string} [meaning]
 */
const tag = (label, meaning) => html("span", { class: "tag", title: meaning }, label);

/** @param {Message} message */
function wait({ wait_ms: total, timings_ms: parts }) {
  if (total == null) return false;
  const shares = parts && `: ${milliseconds(parts.turn)} to end the turn, ${milliseconds(parts.model)} for the model, ${milliseconds(parts.tools)} for tools`;
  return html("span", { class: "wait", title: `From the caller's last word${shares ?? ""}` }, `after ${milliseconds(total)}`);
}

/** @param {Message} message */
export function messageRow(message) {
  const side = message.role === "user" ? "from-caller" : "from-agent";
  return html("li", { class: `message tinted ${side}${message.backchannel ? " aside" : ""}`, "--hue": hueOf(message.agent) },
    html("div", { class: "byline" }, speaker(message), wait(message),
      message.by && tag(`typed by ${message.by}`),
      message.interrupted && tag("interrupted"),
      message.backchannel && tag("aside", "The agent went on, and no reply was asked for"),
      message.talked_over && tag("talked over", "The agent answered before the caller had finished")),
    words(message));
}

/** @type {Record<string, string>} */
const handoffFailures = {
  timeout: "the target was not ready in time",
  model_error: "the target's model failed",
  interrupted: "the caller interrupted",
  limit: "there were too many handoffs",
  condition: "its condition was false",
  busy: "another handoff was under way",
  hangup: "the call ended",
  node_lost: "its node was lost",
};

/** @type {Record<string, string>} */
const takeFailures = {
  private: "a private agent has it",
  transfer: "it is being transferred",
  ending: "it is being hung up",
  closed: "they gave up",
  lost: "their connection was lost",
};

/** @type {Record<string, (payload: CallEvent["payload"]) => (Node | string)[]>} */
const supervisions = {
  listen: () => ["A supervisor began to listen"],
  leave: () => ["A supervisor stopped listening"],
  wait: (p) => ["A supervisor asked to take the call from ", agentName(p.agent)],
  take: (p) => ["A supervisor took the call from ", agentName(p.agent), ". What they say is not transcribed"],
  hand_back: (p) => [p.reason === "lost" ? "The supervisor's connection was lost. Back to " : "Handed back to ", agentName(p.agent)],
  take_failed: (p) => [`A supervisor did not get the call: ${takeFailures[p.reason] ?? p.reason}`],
};

/** @type {Record<string, string>} */
const answerers = { person: "Picked up by a person", machine: "Picked up by a machine" };

/** These are reported as tools, under these names. */
const hooks = ["on_enter", "on_voicemail", "on_failure"];

/** @param {unknown} name */
const code = (name) => html("code", {}, String(name));

/** @type {Record<string, (payload: CallEvent["payload"]) => (Node | string)[]>} */
const notes = {
  "call.started": (p) => (p.direction === "outbound" ? [agentName(p.agent), " rings ", code(p.to)] : ["Call answered by ", agentName(p.agent)]),
  "call.answered": (p) => [answerers[p.by] ?? "Picked up in silence"],
  "call.ended": (p) => [ending(p.reason)],
  "call.resumed": (p) => ["Taken on by node ", code(p.node)],
  "call.supervised": (p) => supervisions[p.action]?.(p) ?? ["Supervisor: ", code(p.action)],
  "call.transfer": (p) => ["Transfer to ", code(p.to), ` (${p.mode}): ${p.outcome}`],
  "caller.quiet": (p) => [agentName(p.agent), ` was asked to check on the caller, who had been quiet for ${Math.round(p.quiet_ms / 1000)} s`],
  "tool.called": (p) => [
    ...(hooks.includes(p.name) ? [agentName(p.agent), " ran "] : ["Tool "]),
    code(p.name), ` · ${p.status} · ${milliseconds(p.duration_ms)}`, p.error ? ` · ${p.error}` : "",
  ],
  "userdata.updated": (p) => ["Userdata changed: ", code((p.keys ?? []).join(", "))],
  "fields.updated": (p) => [agentName(p.agent), " filled ", code(Object.keys(p.fields ?? {}).join(", "))],
  "dtmf": (p) => ["Keypad ", code(p.digits)],
  "model.error": (p) => [agentName(p.agent), ": model ", code(p.model), ` failed (${p.reason})`],
  "model.reconnected": (p) => [agentName(p.agent), " reconnected to ", code(p.model), ` (${p.reason})`],
  "memory_error": (p) => ["Could not write ", code(p.target), `: ${p.reason}`],
  "agent.handoff_failed": (p) => [
    "Handoff from ", agentName(p.from_agent_name), " to ", agentName(p.to_name),
    ` failed: ${handoffFailures[p.reason] ?? p.reason} (phase `, code(p.phase), ")",
  ],
};

const troubles = new Set(["agent.handoff_failed", "model.error", "memory_error"]);

/**
 * @param {CallEvent} event
 * @returns {HTMLElement | null} Null for an event that has no row.
 */
export function noteRow({ type, payload }) {
  if (!Object.hasOwn(notes, type)) return null;
  const trouble = troubles.has(type) || payload.status === "error";
  const apiKey = type !== "call.answered" && payload.by;
  return html("li", { class: trouble ? "note trouble" : "note", title: payload.detail }, ...notes[type](payload), apiKey && ` · by ${apiKey}`);
}
