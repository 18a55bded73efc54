// One call from the page, from the click to its end. All that belongs to it is here and
// goes with it, so nothing of one call, such as a draft or a late reply, can reach the next.

import { send } from "./api.js";
import { Composer } from "./composer.js";
import { button, fill, html, icon } from "./dom.js";
import { clock, errorText } from "./format.js";
import { Keypad } from "./keypad.js";
import { Line, openMicrophone } from "./line.js";
import { Problem } from "./parts.js";
import { callPath } from "./request.js";
import { Scroller } from "./scroller.js";
import { Sound } from "./sound.js";
import { Stage } from "./stage.js";
import { Watch } from "./watch.js";

/** @import { ScriptLine, Team } from "./types.js" */

const meterMs = 60;

export class PhoneCall {
  /** @type {"connecting" | "live" | "idle"} */
  state = "connecting";
  stage = new Stage();
  details = html("div");

  #scroller = new Scroller();
  #problem = new Problem();
  #notice = html("p", { class: "caution", role: "status" });
  #composer = new Composer((text) => this.#say(text));
  #keypad = new Keypad((key) => this.#press(key));
  #muteButton = button({ id: "mute", class: "round", "aria-label": "Mute", title: "Mute" }, () => this.#toggleMute());
  #sound = new Sound();
  #shown = new AbortController();
  #meters = 0;
  /** @type {MediaStreamTrack | undefined} */
  #microphone;
  #line;
  #script;
  #onChange;

  controls = [this.#keypad.toggle, this.#muteButton];
  body = [this.#notice, this.#problem.element, this.#scroller.element, this.#keypad.element, this.#composer.element];

  /**
   * Make it in a click, or the browser plays no sound.
   * @param {Team} team
   * @param {HTMLAudioElement} speaker
   * @param {() => void} onChange Called after the state or the agent has changed.
   */
  constructor(team, speaker, onChange) {
    this.agent = team.entry;
    this.#script = team.script;
    this.#onChange = onChange;
    this.#line = new Line(speaker, send, (error) => this.#closed(error));
    this.stage.setAgent(this.agent);
  }

  /** @param {boolean} withMicrophone */
  async dial(withMicrophone) {
    const line = this.#line;
    this.#show("connecting", "Waiting for the microphone…");
    const microphone = withMicrophone ? await this.#askForMicrophone() : null;
    if (line.closed) return microphone?.getTracks().forEach((track) => track.stop());
    this.#microphone = microphone?.getAudioTracks()[0];
    this.#showMute();

    this.#show("connecting", "Connecting…");
    const outgoing = microphone ?? this.#sound.silence();
    await line.dial(outgoing);
    if (line.closed) return;

    this.#show("live", "Live");
    if (!microphone) this.#composer.focus();
    const callerLevel = this.#sound.meter(outgoing);
    let agentLevel = this.#sound.meter(line.incoming);
    const start = performance.now();
    this.#meters = setInterval(() => this.stage.hear(callerLevel(), agentLevel(), clock(performance.now() - start)), meterMs);
    const watch = this.#watch();
    line.onRejoin = (rejoining) => {
      if (rejoining) return this.#show("connecting", "Reconnecting…");
      this.#show("live", "Live");
      agentLevel = this.#sound.meter(line.incoming);
      watch.follow(); // its stream may hang on the node that was lost
    };
  }

  hangUp() {
    this.#line.hangUp();
  }

  /** Ends all its work, when it is taken off the page. */
  remove() {
    this.hangUp();
    this.#shown.abort();
  }

  /** @param {Error} [error] */
  #closed(error) {
    clearInterval(this.#meters);
    this.#sound.close();
    this.stage.rest();
    this.#notice.textContent = "";
    this.#composer.element.remove();
    this.#show("idle", error ? "The call failed" : "Call ended");
    if (error) this.#problem.show(error);
  }

  /**
   * @param {PhoneCall["state"]} state
   * @param {string} status
   */
  #show(state, status) {
    this.state = state;
    this.stage.setStatus(status);
    this.#muteButton.hidden = state !== "live" || !this.#microphone;
    this.#keypad.enable(state === "live");
    this.#composer.enable(state === "live");
    this.#onChange();
  }

  async #askForMicrophone() {
    try {
      return await openMicrophone();
    } catch (error) {
      if (!this.#line.closed) this.#notice.textContent = `${errorText(error)} You can still listen, and type your turns.`;
      return null;
    }
  }

  #watch() {
    const watch = new Watch(this.#line.sessionId, this.#shown.signal, () => {
      const { agent, ended } = watch.record;
      if (agent && agent !== this.agent) {
        this.agent = agent;
        this.stage.setAgent(agent);
        this.#onChange();
      }
      if (ended) {
        this.hangUp();
        this.stage.setStatus(watch.status);
      } else if (this.#script) {
        this.#composer.suggest(dueLine(this.#script, watch.record));
      }
    });
    fill(this.#scroller.content, watch.timeline.element, watch.problem.element);
    fill(this.details, watch.details);
    this.#scroller.following = true;
    watch.follow();
    return watch;
  }

  /** @param {string} text */
  async #say(text) {
    this.#problem.clear();
    this.#scroller.following = true;
    try {
      await send(`${callPath(this.#line.sessionId)}/messages`, { method: "POST", json: { text } });
      return true;
    } catch (error) {
      this.#problem.show(error, "That was not sent.");
      return false;
    }
  }

  /** @param {string} key */
  #press(key) {
    try {
      this.#line.press(key);
    } catch (error) {
      this.#problem.show(error);
    }
  }

  #toggleMute() {
    if (this.#microphone) this.#microphone.enabled = !this.#microphone.enabled;
    this.#showMute();
  }

  #showMute() {
    const muted = this.#microphone?.enabled === false;
    this.#muteButton.setAttribute("aria-pressed", String(muted));
    fill(this.#muteButton, icon(muted ? "muted" : "mic"));
  }
}

/**
 * What the example's caller should say now, or nothing while the agent has the word.
 * @param {ScriptLine[]} script
 * @param {import("./record.js").CallRecord} record
 */
function dueLine(script, record) {
  const visit = record.visit();
  if (visit.at(-1)?.role !== "assistant") return "";
  const lines = script.filter((line) => line.handoffs === record.handoffs);
  const turns = visit.filter((message) => message.role === "user").length;
  return (record.stuck ? lines.at(-1) : lines.find((line) => line.turns === turns))?.text ?? "";
}
