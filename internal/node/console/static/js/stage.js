import { html, icon, setText } from "./dom.js";
import { hueOf, initial } from "./parts.js";

/** Above this level someone is taken to be speaking. */
const speakingLevel = 0.25;
/** Speech has gaps between its words. */
const holdMs = 450;
/** For those who ask for less motion, a ring is only on or off. */
const still = matchMedia("(prefers-reduced-motion: reduce)");

/** One party's picture, with a ring that swells with their voice. */
class Face {
  #lastHeard = -Infinity;

  /** @param {string} kind */
  constructor(kind) {
    this.element = html("span", { class: `face ${kind}`, "aria-hidden": "true" });
  }

  /**
   * @param {number} level
   * @returns {boolean} Whether they are speaking.
   */
  hear(level) {
    if (level > speakingLevel) this.#lastHeard = performance.now();
    const speaking = performance.now() - this.#lastHeard < holdMs;
    this.element.style.setProperty("--level", (still.matches ? Number(speaking) / 2 : level).toFixed(2));
    return speaking;
  }
}

/** Shows who has the line and who is speaking. */
export class Stage {
  #caller = new Face("caller");
  #agent = new Face("agent");
  #name = html("h1", { dir: "auto" });
  #time = html("span", { class: "time" });
  #activity = html("span", { class: "activity" });
  /** Apart from the activity, which changes too often to be read out. */
  #status = html("span", { role: "status" });

  element = html("div", { class: "stage tinted" },
    html("div", { class: "faces" }, this.#agent.element, this.#caller.element),
    html("div", { class: "who" }, this.#name, html("p", { class: "muted" }, this.#status, this.#time, this.#activity)));

  constructor() {
    this.#caller.element.append(icon("person"));
  }

  /** @param {string} agent */
  setAgent(agent) {
    this.element.style.setProperty("--hue", String(hueOf(agent)));
    this.#agent.element.textContent = initial(agent);
    this.#name.textContent = agent;
  }

  /** @param {string} status */
  setStatus(status) {
    setText(this.#status, status);
  }

  /**
   * @param {number} callerLevel
   * @param {number} agentLevel
   * @param {string} time
   */
  hear(callerLevel, agentLevel, time) {
    const caller = this.#caller.hear(callerLevel);
    const agent = this.#agent.hear(agentLevel);
    this.element.dataset.speaking = agent ? "agent" : caller ? "caller" : "";
    setText(this.#time, ` · ${time}`);
    setText(this.#activity, ` · ${agent ? "speaking" : caller ? "you are speaking" : "listening"}`);
  }

  rest() {
    for (const face of [this.#caller, this.#agent]) face.element.style.removeProperty("--level");
    this.element.dataset.speaking = "";
    this.#time.textContent = this.#activity.textContent = "";
  }
}
