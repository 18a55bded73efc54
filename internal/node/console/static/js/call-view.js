// Shows any one call, live or ended.

import { get, send } from "./api.js";
import { button, fill, html, icon, singleClick } from "./dom.js";
import { Graph } from "./graph.js";
import { Problem } from "./parts.js";
import { Player } from "./player.js";
import { keepReading } from "./presence.js";
import { callPath, Refusal } from "./request.js";
import { Scroller } from "./scroller.js";
import { Stage } from "./stage.js";
import { Supervisor } from "./supervisor.js";
import { teamDrawing } from "./team-drawing.js";
import { Watch } from "./watch.js";

/** @import { Team } from "./types.js" */

/**
 * @param {string} sessionId
 * @param {AbortSignal} signal Aborts when the view is left.
 */
export async function callView(sessionId, signal) {
  const stage = new Stage();
  const graph = new Graph();
  const scroller = new Scroller();
  const player = new Player(sessionId, signal);
  const problem = new Problem();
  const endButton = button({ class: "stop" }, singleClick(endCall), icon("phone"), "End call");
  const watch = new Watch(sessionId, signal, () => {
    stage.setAgent(watch.record.agent);
    stage.setStatus(watch.status);
    graph.highlight(watch.record.agent);
    endButton.hidden = !watch.live;
    supervisor.update();
  }, (seconds) => player.play(seconds));
  const supervisor = new Supervisor(sessionId, watch, signal);

  function endCall() {
    if (!confirm("End this call for the caller?")) return;
    send(callPath(sessionId), { method: "DELETE" }).catch((error) => watch.problem.show(error, "The call was not ended."));
  }

  const view = html("div", { class: "page" }, problem.element);
  await keepReading(async (current) => {
    await watch.read().catch((error) => {
      throw missing(error) ? new Refusal(404, `No call has the ID ${sessionId}. It may have expired, or been erased.`) : error;
    });
    const team = await teamOf(watch.record.started?.payload ?? {}, current);
    graph.show(teamDrawing(team));
    supervisor.setTeam(team);
    scroller.following = watch.live;
    watch.follow();
    fill(scroller.content, watch.timeline.element);
    const recorded = team.recorded && !watch.record.written;
    fill(view, html("div", { class: recorded ? "call-layout recorded" : "call-layout" },
      html("section", { class: "panel conversation", "aria-label": "Conversation" },
        html("header", {}, stage.element, html("div", { class: "controls" }, endButton)),
        watch.problem.element, scroller.element, supervisor.element),
      html("aside", { class: "panel" }, html("section", {}, html("h2", {}, "Team"), graph.element),
        recorded && player.element, watch.details)));
  }, { problem, signal });
  return view;
}

/** @param {unknown} error */
const missing = (error) => error instanceof Refusal && error.status === 404;

/**
 * The version that a call had, or the nearest that the engine still has.
 * @param {{team?: string, team_version?: string}} started
 * @param {AbortSignal} signal
 * @returns {Promise<Team>}
 */
async function teamOf({ team, team_version: version }, signal) {
  /** @type {Team} */
  const first = await get("v1/team", signal);
  const nearest = first.teams.find((other) => other.team_version === version) ?? first.teams.find(({ name }) => name === team);
  return nearest && nearest.team_version !== first.team_version ? get(`v1/team?team_version=${nearest.team_version}`, signal) : first;
}
