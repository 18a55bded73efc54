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
}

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
  const response = await fetch(url, { ...init, headers }).catch((cause) => {
    init.signal?.throwIfAborted();
    throw new Error(`${url.host} cannot be reached.`, { cause });
  });
  if (response.ok) return response;
  // A proxy's error page is not a problem document.
  const problem = await response.json().catch(() => null);
  throw new Refusal(response.status, problem?.detail ?? `${url.host} answered with status ${response.status}.`);
}

/** @param {string} sessionId */
export function callPath(sessionId) {
  return `v1/calls/${encodeURIComponent(sessionId)}`;
}
