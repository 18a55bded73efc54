// Shows any one call, live or ended.

import { send } from "./api.js";
import { button, fill, html, icon } from "./dom.js";
import { ending } from "./format.js";
import { Graph } from "./graph.js";
import { player } from "./player.js";
import { callPath, Refusal } from "./request.js";
import { Scroller } from "./scroller.js";
import { Stage } from "./stage.js";
import { Watch } from "./watch.js";

/**
 * @param {import("./types.js").Team} team
 * @param {string} sessionId
 * @param {AbortSignal} signal Aborts when the view is left.
 */
export async function callView(team, sessionId, signal) {
  const stage = new Stage();
  const graph = new Graph(team);
  const scroller = new Scroller();
  const endButton = button({ class: "stop" }, endCall, icon("phone"), "End call");
  const watch = new Watch(sessionId, signal, () => {
    const { agent, ended } = watch.record;
    stage.setAgent(agent);
    stage.setStatus(ended ? ending(ended.payload.reason) : "Live");
    graph.highlight(agent);
    endButton.hidden = Boolean(ended);
  });

  function endCall() {
    if (!confirm("End this call for the caller?")) return;
    send(callPath(sessionId), { method: "DELETE" }).catch((error) => watch.problem.show(error));
  }

  await watch.read().catch((cause) => {
    const missing = cause instanceof Refusal && cause.status === 404;
    throw missing ? new Error(`No call has the ID ${sessionId}. It may have expired, or been erased.`, { cause }) : cause;
  });
  if (!watch.record.ended) {
    scroller.following = true;
    watch.follow();
  }
  fill(scroller.content, watch.timeline.element);
  return html("div", { class: "call-layout" },
    html("section", { class: "panel conversation", "aria-label": "Conversation" },
      html("header", {}, stage.element, html("div", { class: "controls" }, endButton)),
      watch.problem.element, scroller.element),
    html("aside", { class: "panel" }, html("section", {}, html("h2", {}, "Team"), graph.element),
      team.recorded && player(sessionId, signal), watch.details));
}
