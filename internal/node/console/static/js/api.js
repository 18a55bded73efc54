// The console's way to the engine: requests carry the API key, and wait for
// sign-in when it is missing or wrong.

import { engine } from "./presence.js";
import { parseExactly, Refusal, request } from "./request.js";
import { askForKey, storedKey } from "./sign-in.js";

/** @type {import("./request.js").Send} */
export async function send(path, options = {}) {
  for (;;) {
    const token = storedKey();
    try {
      return await request(new URL(path, engine), { ...options, token });
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 401)) throw error;
      // Another request may have signed in since this one left.
      if (token === storedKey()) await askForKey((key) => request(new URL("v1/team", engine), { token: key }));
    }
  }
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function get(path, signal) {
  return parseExactly(await (await send(path, { signal })).text());
}
