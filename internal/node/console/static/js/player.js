// Plays a call's recording. An audio element cannot send the API key, and a key
// in its address would end up in logs, so the file is fetched whole, on request.

import { send } from "./api.js";
import { button, fill, html } from "./dom.js";
import { Problem } from "./parts.js";
import { callPath } from "./request.js";

/** A live call's recording is fetched again for a moment that is nearer than this to the end of what is here. */
const leastLeftSeconds = 5;

export class Player {
  #problem = new Problem();
  #audio = html("audio", { controls: true, "aria-label": "Recording" });
  #loaded = html("div");
  #loadButton = button({}, () => this.#start(0, true), "Play recording");
  #sessionId;
  #signal;

  element = html("section", { class: "player", "aria-label": "Recording" },
    html("h2", {}, "Recording"), this.#loaded, this.#loadButton, this.#problem.element);

  /**
   * @param {string} sessionId
   * @param {AbortSignal} signal Aborts when the view is left.
   */
  constructor(sessionId, signal) {
    this.#sessionId = sessionId;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#release());
  }

  /** @param {number} seconds From the start. */
  play(seconds) {
    this.#start(seconds, !(seconds + leastLeftSeconds < this.#audio.duration));
  }

  /**
   * @param {number} seconds
   * @param {boolean} load
   */
  async #start(seconds, load) {
    if (this.#loadButton.disabled) return;
    this.#loadButton.disabled = true;
    this.#problem.clear();
    try {
      if (load) await this.#load();
      this.#audio.currentTime = seconds;
      this.#audio.focus();
      // A browser that will not start by itself still shows its controls.
      this.#audio.play().catch(() => undefined);
    } catch (error) {
      this.#problem.show(error);
      this.element.scrollIntoView({ block: "nearest" });
    }
    this.#loadButton.disabled = false;
  }

  async #load() {
    const sound = await (await send(`${callPath(this.#sessionId)}/recording`, { signal: this.#signal })).blob();
    this.#release();
    this.#audio.src = URL.createObjectURL(sound);
    const save = html("a", { href: this.#audio.src, download: `${this.#sessionId}.wav` }, "Save");
    fill(this.#loaded, this.#audio, html("p", { class: "muted" }, "The caller is on the left. ", save));
    this.#loadButton.textContent = "Load again";
  }

  #release() {
    this.#audio.pause();
    URL.revokeObjectURL(this.#audio.src);
  }
}
