// Places a call and shows it live.

import { send } from "./api.js";
import { Composer } from "./composer.js";
import { button, fill, html, icon } from "./dom.js";
import { clock, ending, errorText } from "./format.js";
import { Graph } from "./graph.js";
import { Keypad } from "./keypad.js";
import { Line, openMicrophone } from "./line.js";
import { agentName, Problem } from "./parts.js";
import { callPath } from "./request.js";
import { Scroller } from "./scroller.js";
import { Sound } from "./sound.js";
import { Stage } from "./stage.js";
import { Watch } from "./watch.js";

/** @import { Team } from "./types.js" */

const meterMs = 60;

export class PhoneView {
  #stage = new Stage();
  #scroller = new Scroller();
  #problem = new Problem();
  #composer = new Composer((text) => this.#say(text));
  #keypad = new Keypad((key) => this.#press(key));
  #speaker = html("audio");
  #notice = html("p", { class: "caution", role: "status" });
  #details = html("div");
  #callButton = button({ id: "call" }, () => (this.#line ? this.#line.hangUp() : this.#call(true)));
  #typeButton = button({ id: "call-typing", class: "quiet" }, () => this.#call(false), "Call without a microphone");
  #muteButton = button({ id: "mute", class: "round", "aria-label": "Mute", title: "Mute" }, () => this.#toggleMute());

  /** @type {Line | null} */
  #line = null;
  /** @type {MediaStreamTrack | null} */
  #microphone = null;
  #watching = new AbortController();
  #team;
  #graph;

  /** @param {Team} team */
  constructor(team) {
    this.#team = team;
    this.#graph = new Graph(team);
    this.element = html("div", { class: "call-layout" },
      html("section", { class: "panel conversation", "aria-label": "Phone" },
        html("header", {}, this.#stage.element, html("div", { class: "controls" }, this.#typeButton, this.#keypad.toggle, this.#muteButton, this.#callButton)),
        team.scripted && scriptedNotice(team),
        this.#notice, this.#problem.element, this.#scroller.element, this.#keypad.element, this.#composer.element, this.#speaker),
      html("aside", { class: "panel" }, html("section", {}, html("h2", {}, "Team"), this.#graph.element), this.#details));
    fill(this.#scroller.content, welcome(team));
    this.#showAgent(team.entry);
    this.#show("idle", "Ready to take your call");
  }

  /**
   * @param {"idle" | "connecting" | "live"} state
   * @param {string} status
   */
  #show(state, status) {
    const idle = state === "idle";
    this.element.dataset.state = document.body.dataset.call = state;
    this.#stage.setStatus(status);
    this.#callButton.className = idle ? "go" : "stop";
    fill(this.#callButton, icon("phone"), idle ? "Call" : "Hang up");
    this.#typeButton.hidden = !idle;
    this.#muteButton.hidden = state !== "live" || !this.#microphone;
    this.#keypad.enable(state === "live");
    this.#composer.enable(state === "live");
    if (idle) this.#composer.suggest("");
  }

  /** @param {string} agent */
  #showAgent(agent) {
    this.#stage.setAgent(agent);
    this.#graph.highlight(agent);
  }

  /** @param {boolean} withMicrophone */
  async #call(withMicrophone) {
    this.#clear();
    const sound = new Sound();
    let meters = 0;
    const line = new Line(this.#speaker, send, (error) => {
      clearInterval(meters);
      sound.close();
      this.#line = null;
      this.#stage.rest();
      this.#notice.textContent = "";
      this.#show("idle", error ? "The call failed" : "Call ended");
      if (error) this.#problem.show(error);
    });
    this.#line = line;

    this.#show("connecting", "Waiting for the microphone…");
    const microphone = withMicrophone ? await this.#askForMicrophone(line) : null;
    if (line.closed) return microphone?.getTracks().forEach((track) => track.stop());
    this.#microphone = microphone?.getAudioTracks()[0] ?? null;
    this.#showMute();

    this.#show("connecting", "Connecting…");
    const outgoing = microphone ?? sound.silence();
    await line.dial(outgoing);
    if (line.closed) return;

    this.#show("live", "Live");
    if (!microphone) this.#composer.focus();
    const callerLevel = sound.meter(outgoing);
    let agentLevel = sound.meter(line.incoming);
    const start = performance.now();
    meters = setInterval(() => this.#stage.hear(callerLevel(), agentLevel(), clock(performance.now() - start)), meterMs);
    const watch = this.#watch(line);
    line.onRejoin = (rejoining) => {
      if (rejoining) return this.#show("connecting", "Reconnecting…");
      this.#show("live", "Live");
      agentLevel = sound.meter(line.incoming);
      watch.follow(); // its stream may hang on the node that was lost
    };
  }

  /** Takes the last call off the page. */
  #clear() {
    this.#watching.abort();
    this.#watching = new AbortController();
    this.#problem.clear();
    fill(this.#scroller.content);
    fill(this.#details);
    this.#showAgent(this.#team.entry);
  }

  /** @param {Line} line */
  async #askForMicrophone(line) {
    try {
      return await openMicrophone();
    } catch (error) {
      if (!line.closed) this.#notice.textContent = `${errorText(error)} You can still listen, and type your turns.`;
      return null;
    }
  }

  /** @param {Line} line */
  #watch(line) {
    const watch = new Watch(line.sessionId, this.#watching.signal, () => {
      const { agent, ended } = watch.record;
      if (agent) this.#showAgent(agent);
      if (ended) {
        line.hangUp();
        this.#stage.setStatus(ending(ended.payload.reason));
      } else if (this.#team.script && !line.closed) {
        this.#composer.suggest(dueLine(this.#team.script, watch.record));
      }
    });
    fill(this.#scroller.content, watch.timeline.element, watch.problem.element);
    fill(this.#details, watch.details);
    this.#scroller.following = true;
    watch.follow();
    return watch;
  }

  /** @param {string} text */
  async #say(text) {
    if (!this.#line) return false;
    this.#problem.clear();
    this.#scroller.following = true;
    try {
      await send(`${callPath(this.#line.sessionId)}/messages`, { method: "POST", json: { text } });
      return true;
    } catch (error) {
      this.#problem.show(`That was not sent. ${errorText(error)}`);
      return false;
    }
  }

  /** @param {string} key */
  #press(key) {
    try {
      this.#line?.press(key);
    } catch (error) {
      this.#problem.show(errorText(error));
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
 * @param {import("./types.js").ScriptLine[]} script
 * @param {import("./record.js").CallRecord} record
 */
function dueLine(script, record) {
  const visit = record.visit();
  if (visit.at(-1)?.role !== "assistant") return "";
  const lines = script.filter((line) => line.handoffs === record.handoffs);
  const turns = visit.filter((message) => message.role === "user").length;
  return (record.stuck ? lines.at(-1) : lines.find((line) => line.turns === turns))?.text ?? "";
}

/** @param {Team} team */
function scriptedNotice(team) {
  return html("p", { class: "scripted" },
    html("strong", {}, "Scripted model."),
    " It follows a script and understands nothing you say.",
    team.example && html("span", {}, " Start the engine with ", html("code", {}, "OPENAI_API_KEY"), " for a real one."));
}

/** @param {Team} team */
function welcome(team) {
  return html("div", { class: "welcome" },
    html("img", { src: "icon.svg", alt: "", width: 52, height: 52 }),
    html("h2", {}, "Call ", agentName(team.entry)),
    html("p", { class: "muted" }, "The conversation appears here as you talk. At each handoff, a card shows what the next agent was told."));
}
