// The phone: a frame for the latest call, and the buttons that start and end one.

import { button, fill, html, icon, singleClick } from "./dom.js";
import { Graph } from "./graph.js";
import { agentName } from "./parts.js";
import { PhoneCall } from "./phone-call.js";
import { Stage } from "./stage.js";
import { teamDrawing } from "./team-drawing.js";

/** @import { Team } from "./types.js" */

export class PhoneView {
  #graph = new Graph();
  #speaker = html("audio");
  #stage = html("div", { class: "slot" });
  #controls = html("div", { class: "slot" });
  #scripted = html("div", { class: "slot" });
  #body = html("div", { class: "slot" });
  #details = html("div");
  #callButton = button({ id: "call" }, singleClick(() => (this.#busy ? this.hangUp() : this.#dial(true))));
  #typeButton = button({ id: "call-typing", class: "quiet" }, singleClick(() => this.#dial(false)), "Call without a microphone");

  /** @type {PhoneCall | null} */
  #call = null;
  #team;

  element = html("div", { class: "call-layout" },
    html("section", { class: "panel conversation", "aria-label": "Phone" },
      html("header", {}, this.#stage, html("div", { class: "controls" }, this.#typeButton, this.#controls, this.#callButton)),
      this.#scripted, this.#body, this.#speaker),
    html("aside", { class: "panel" }, html("section", {}, html("h2", {}, "Team"), this.#graph.element), this.#details));

  /** @param {Team} team */
  constructor(team) {
    this.#team = team;
    this.setTeam(team);
  }

  /** @param {Team} team The one that the next call gets. A call on the page keeps its own. */
  setTeam(team) {
    this.#team = team;
    if (this.#call) return;
    const stage = new Stage();
    stage.setAgent(team.entry);
    stage.setStatus("Ready to take your call");
    fill(this.#stage, stage.element);
    fill(this.#body, welcome(team));
    this.#showTeam();
    this.#showState();
  }

  hangUp() {
    this.#call?.hangUp();
  }

  get #busy() {
    return Boolean(this.#call && this.#call.state !== "idle");
  }

  /** @param {boolean} withMicrophone */
  #dial(withMicrophone) {
    this.#call?.remove();
    const call = new PhoneCall(this.#team, this.#speaker, () => this.#showState());
    this.#call = call;
    fill(this.#stage, call.stage.element);
    fill(this.#controls, ...call.controls);
    fill(this.#body, ...call.body);
    fill(this.#details, call.details);
    this.#showTeam();
    call.dial(withMicrophone);
  }

  #showTeam() {
    fill(this.#scripted, this.#team.scripted && scriptedNotice(this.#team));
    this.#graph.show(teamDrawing(this.#team));
  }

  #showState() {
    this.element.dataset.state = document.body.dataset.call = this.#call?.state ?? "idle";
    this.#callButton.className = this.#busy ? "stop" : "go";
    fill(this.#callButton, icon("phone"), this.#busy ? "Hang up" : "Call");
    this.#typeButton.hidden = this.#busy;
    this.#graph.highlight(this.#call?.agent ?? this.#team.entry);
  }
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
