// Listening to a live call, taking it from its agent, and handing it back.

import { get, send } from "./api.js";
import { button, html, setText, singleClick } from "./dom.js";
import { openMicrophone } from "./line.js";
import { Link } from "./link.js";
import { Problem } from "./parts.js";
import { pause } from "./pause.js";
import { callPath } from "./request.js";

/** @import { Team } from "./types.js" */
/** @import { Watch } from "./watch.js" */
/** @typedef {"listen" | "take"} Route */

const connectMs = 15000;
const checkMs = 200;
/** After the link has found that no packets come. */
const patienceMs = 3000;

/** One connection of a supervisor's. Closing it is all that ends the listening, or hands the call back. */
class SupervisorsLine {
  speaker = html("audio", { autoplay: true });
  connected = false;
  #closed = new AbortController();

  get closed() {
    return this.#closed.signal.aborted;
  }

  close() {
    this.#closed.abort();
  }

  /**
   * Resolves when this end has closed the line, and rejects if anything else has.
   * @param {string} sessionId
   * @param {Route} route
   * @param {() => void} onConnected
   */
  async run(sessionId, route, onConnected) {
    const { signal } = this.#closed;
    const outgoing = route === "take" ? await openMicrophone() : new MediaStream();
    this.#onClose(() => outgoing.getTracks().forEach((track) => track.stop()));
    const link = new Link(outgoing, (await get("v1/ice-servers", signal)).ice_servers);
    this.#onClose(() => link.close());
    this.speaker.srcObject = new MediaStream([link.track]);
    const answer = await send(`${callPath(sessionId)}/${route}`, { method: "POST", json: { sdp: await link.offer() }, signal });
    await link.accept((await answer.json()).sdp, connectMs);
    this.connected = true;
    onConnected();
    for (let aliveAt = performance.now(); !this.closed; await pause(checkMs, signal)) {
      if (link.dismissed) throw new Error("The engine has closed your line.");
      if (await link.alive()) aliveAt = performance.now();
      else if (performance.now() - aliveAt > patienceMs) throw new Error("Your connection to the call was lost.");
    }
  }

  /** @param {() => void} release */
  #onClose(release) {
    if (this.closed) release();
    else this.#closed.signal.addEventListener("abort", release);
  }
}

/** The bar with Listen, Take and Hand back. */
export class Supervisor {
  /** @type {Partial<Record<Route, SupervisorsLine>>} */
  #lines = {};
  #status = html("p", { role: "status" });
  #listenButton = button({ id: "listen" }, singleClick(() => this.#toggle("listen")));
  #takeButton = button({ id: "take" }, singleClick(() => this.#toggle("take")));
  #problem = new Problem();
  #sessionId;
  #watch;
  /** @type {Team["agents"]} */
  #agents = [];

  element = html("div", { class: "supervisor", role: "group", "aria-label": "Supervisor", hidden: true },
    this.#status, html("div", { class: "controls" }, this.#listenButton, this.#takeButton), this.#problem.element);

  /**
   * @param {string} sessionId
   * @param {Watch} watch
   * @param {AbortSignal} signal Aborts when the view is left, which hands the call back.
   */
  constructor(sessionId, watch, signal) {
    this.#sessionId = sessionId;
    this.#watch = watch;
    signal.addEventListener("abort", () => this.#closeLines());
    addEventListener("pagehide", () => this.#closeLines(), { signal });
    addEventListener("beforeunload", (event) => this.#lines.take && event.preventDefault(), { signal });
  }

  /** @param {Team} team */
  setTeam(team) {
    this.#agents = team.agents;
    this.#show();
  }

  /** Follows a change in the call. */
  update() {
    if (this.#watch.record.ended) this.#closeLines();
    this.#show();
  }

  #closeLines() {
    for (const line of Object.values(this.#lines)) line.close();
    this.#lines = {};
  }

  /** @param {Route} route */
  async #toggle(route) {
    this.#problem.clear();
    if (this.#lines[route]) return this.#close(route);
    const line = this.#lines[route] = new SupervisorsLine();
    this.element.append(line.speaker);
    this.#show();
    try {
      await line.run(this.#sessionId, route, () => this.#show());
    } catch (error) {
      if (line.closed) return;
      this.#problem.show(error, route === "take" ? "You do not have the call." : "You are not listening.");
      this.#close(route);
    } finally {
      line.speaker.remove();
    }
  }

  /** @param {Route} route */
  #close(route) {
    this.#lines[route]?.close();
    delete this.#lines[route];
    this.#show();
  }

  #show() {
    const { listen, take } = this.#lines;
    const { record, live } = this.#watch;
    const stage = record.supervision?.action;
    const onAir = Boolean(take?.connected) && stage !== "wait";
    // The line that has taken the call has its own sound, without the supervisor's voice.
    if (listen) listen.speaker.muted = Boolean(take?.connected);
    this.element.hidden = !(live || listen || take) || record.written;
    this.element.classList.toggle("on-air", onAir);
    this.#listenButton.hidden = Boolean(take);
    this.#listenButton.textContent = listen ? "Stop listening" : "Listen";
    this.#takeButton.textContent = onAir ? "Hand back" : take ? "Cancel" : "Take call";
    this.#takeButton.className = onAir ? "primary" : "";
    setText(this.#status, this.#describe());
  }

  #describe() {
    const { listen, take } = this.#lines;
    const { agent, supervision } = this.#watch.record;
    if (take?.connected) {
      if (supervision?.action === "wait") return `You get the call when ${agent} has finished this step.`;
      return supervision?.action === "take" ? "You have the call. The caller hears you." : "Taking the call…";
    }
    if (take || (listen && !listen.connected)) return "Connecting…";
    if (this.#agents.some((one) => one.name === agent && one.private)) {
      return `${agent} is private, so ${listen ? "you hear silence" : "a listener hears silence"} and the call cannot be taken.`;
    }
    const taken = supervision?.action === "take" ? `${supervision.by ?? "A supervisor"} has the call. ` : "";
    return taken + (listen ? "You are listening. Nobody hears you." : "");
  }
}
