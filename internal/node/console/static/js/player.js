// Plays a call's recording. An audio element cannot send the API key, and a key
// in its address would end up in logs, so the file is fetched whole, on request.

import { send } from "./api.js";
import { button, fill, html } from "./dom.js";
import { Problem } from "./parts.js";
import { callPath } from "./request.js";

/**
 * @param {string} sessionId
 * @param {AbortSignal} signal Aborts when the view is left.
 */
export function player(sessionId, signal) {
  const problem = new Problem();
  const audio = html("audio", { controls: true, "aria-label": "Recording" });
  const save = html("a", { download: `${sessionId}.wav` }, "Save");
  const loaded = html("div");
  const loadButton = button({}, load, "Play recording");
  signal.addEventListener("abort", release);

  function release() {
    audio.pause();
    URL.revokeObjectURL(audio.src);
  }

  async function load() {
    loadButton.disabled = true;
    problem.clear();
    try {
      const sound = await (await send(`${callPath(sessionId)}/recording`, { signal })).blob();
      release();
      audio.src = save.href = URL.createObjectURL(sound);
      fill(loaded, audio, html("p", { class: "muted" }, "The caller is on the left. ", save));
      loadButton.textContent = "Load again";
      audio.focus();
      // A browser that will not start by itself still shows its controls.
      audio.play().catch(() => undefined);
    } catch (error) {
      problem.show(error);
    }
    loadButton.disabled = false;
  }

  return html("section", { class: "player", "aria-label": "Recording" }, html("h2", {}, "Recording"), loaded, loadButton, problem.element);
}
