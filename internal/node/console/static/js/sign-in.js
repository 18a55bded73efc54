import { html } from "./dom.js";
import { Problem } from "./parts.js";
import { Refusal } from "./request.js";

/** The key is kept in session storage, so that it goes when the tab closes. */
const storageName = "callengine.key";

export function storedKey() {
  return sessionStorage.getItem(storageName);
}

export function signOut() {
  sessionStorage.removeItem(storageName);
  location.reload();
}

/** @type {Promise<void> | null} */
let asking = null;

/**
 * Asks until a key is accepted, and stores it. Callers share one dialog.
 * @param {(key: string) => Promise<unknown>} tryKey Rejects if the key is no good.
 */
export function askForKey(tryKey) {
  asking ??= showDialog(tryKey).finally(() => { asking = null; });
  return asking;
}

/**
 * @param {(key: string) => Promise<unknown>} tryKey
 * @returns {Promise<void>}
 */
function showDialog(tryKey) {
  const problem = new Problem();
  const input = html("input", { id: "api-key", type: "password", autocomplete: "current-password", required: true });
  const form = html("form", {},
    html("h2", { id: "sign-in-title" }, "Sign in"),
    html("p", { class: "muted" }, "Enter one of this engine's API keys. It is kept until you close the tab."),
    html("label", { for: "api-key" }, "API key"),
    input,
    problem.element,
    html("button", { class: "primary" }, "Sign in"));
  const dialog = html("dialog", { class: "panel sign-in", "aria-labelledby": "sign-in-title" }, form);
  // Nothing works without a key, so Escape does not dismiss the question.
  dialog.addEventListener("close", () => dialog.isConnected && dialog.showModal());
  document.body.append(dialog);
  dialog.showModal();

  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const key = input.value.trim();
      try {
        if (/[^ -~]/.test(key)) throw new Error("The key has a character that is not plain ASCII. Check what you pasted.");
        await tryKey(key);
      } catch (error) {
        problem.show(error instanceof Refusal && error.status === 401 ? "This engine has no such key." : error);
        input.select();
        return;
      }
      sessionStorage.setItem(storageName, key);
      dialog.remove();
      resolve();
    });
  });
}
