/** @param {number} ms */
export function clock(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const twoDigits = (/** @type {number} */ n) => String(Math.floor(n) % 60).padStart(2, "0");
  return seconds < 3600
    ? `${Math.floor(seconds / 60)}:${twoDigits(seconds)}`
    : `${Math.floor(seconds / 3600)}:${twoDigits(seconds / 60)}:${twoDigits(seconds)}`;
}

/** @param {number} ms */
export function milliseconds(ms) {
  return `${Math.round(ms).toLocaleString()} ms`;
}

/** @param {number} amount In the currency of the team's prices, which the engine does not know. */
export function money(amount) {
  return amount.toFixed(4);
}

/** @param {{channel?: string, direction?: string}} call */
export function lineKind({ channel = "", direction }) {
  return direction === "outbound" ? `${channel}, outgoing` : channel;
}

/** @param {string} time */
export function dateTime(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/**
 * @param {number} n
 * @param {string} noun
 */
export function count(n, noun) {
  return `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {unknown} value */
export function valueText(value) {
  return typeof value === "string" && value !== "" ? value : JSON.stringify(value ?? null);
}

/** @param {{context: string, recent_turns?: number | null}} edge */
export function policy({ context, recent_turns: turns }) {
  return turns ? `${context} + ${count(turns, "turn")}` : context;
}

/** @type {Record<string, string>} */
export const endings = {
  caller_hangup: "The caller hung up",
  agent_hangup: "The agent hung up",
  api: "Ended through the API",
  transferred: "Transferred",
  busy: "The line was busy",
  declined: "The call was declined",
  no_answer: "Nobody answered",
  failed: "The number could not be rung",
  voicemail: "A machine answered",
  idle: "Nobody spoke for too long",
  max_duration: "Reached the time limit",
  connection_lost: "The connection was lost",
  model_error: "No model answered",
  shutdown: "The engine shut down",
  node_lost: "Its node was lost",
  internal: "An internal error",
};

/** @param {string | null} reason Of a call.ended event. */
export function ending(reason) {
  return endings[reason ?? ""] ?? (reason || "Ended");
}

/** @param {string} text As the engine writes its reasons, with no capital or full stop. */
export function sentence(text) {
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()).replace(/[^.?]$/, "$&.");
}

/** @param {unknown} error */
export function errorText(error) {
  return error instanceof Error ? error.message : String(error);
}
