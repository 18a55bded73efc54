import { sentence } from "./format.js";

/** A reply whose status is not a success. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether asking again would get the same answer. */
  get final() {
    return this.status < 500 && this.status !== 429;
  }
}

/** No reply came, or only a proxy's. */
export class Unreachable extends Error {}

const gatewayStatuses = [502, 503, 504];

/** @typedef {RequestInit & {token?: string | null, json?: unknown}} Options */
/** @typedef {(path: string, options?: Options) => Promise<Response>} Send Makes a request of the engine. */

/**
 * Fetches, and throws an error fit to show unless the reply is a success.
 * @param {URL} url
 * @param {Options} [options]
 */
export async function request(url, { token, json, ...init } = {}) {
  const headers = new Headers(init.headers);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (json !== undefined) {
    headers.set("Content-Type", "application/json");
    init.body = JSON.stringify(json);
  }
  const unreachable = `${url.host} cannot be reached.`;
  const response = await fetch(url, { ...init, headers }).catch((cause) => {
    init.signal?.throwIfAborted();
    throw new Unreachable(unreachable, { cause });
  });
  if (response.ok) return response;
  // A proxy's error page is not a problem document.
  const detail = (await response.json().catch(() => null))?.detail;
  if (typeof detail === "string") throw new Refusal(response.status, sentence(detail));
  if (gatewayStatuses.includes(response.status)) throw new Unreachable(unreachable);
  throw new Refusal(response.status, `${url.host} answered with status ${response.status}.`);
}

/** @param {string} sessionId */
export function callPath(sessionId) {
  return `v1/calls/${encodeURIComponent(sessionId)}`;
}

/**
 * Reads JSON. A number that JavaScript would round stays as it is written, for JSON.stringify to give back.
 * @param {string} text
 * @returns {any}
 */
export function parseExactly(text) {
  const { rawJSON } = /** @type {{rawJSON?: (source: string) => unknown}} */ (JSON);
  return JSON.parse(text, (_, value, /** @type {{source?: string}} */ { source } = {}) =>
    (rawJSON && source && typeof value === "number" && source !== String(value) ? rawJSON(source) : value));
}
