// Shows the view that the URL's hash names.

import { get } from "./api.js";
import { callView } from "./call-view.js";
import { button, html } from "./dom.js";
import { errorText } from "./format.js";
import { listView } from "./list-view.js";
import { hueOf } from "./parts.js";
import { PhoneView } from "./phone-view.js";
import { signOut, storedKey } from "./sign-in.js";
import { statsView } from "./stats-view.js";
import { teamView } from "./team-view.js";

/** @import { Team } from "./types.js" */

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const scriptedTag = /** @type {HTMLElement} */ (document.getElementById("scripted"));
const signOutButton = /** @type {HTMLElement} */ (document.getElementById("sign-out"));

/** @param {unknown} error */
function failure(error) {
  return html("div", { class: "page" },
    html("p", { class: "problem", role: "alert" }, errorText(error)),
    html("p", {}, button({}, () => location.reload(), "Try again")));
}

/** @param {Team} team */
function start(team) {
  // Colours follow the team's order, and not the order in which a call meets its agents.
  for (const agent of team.agents) hueOf(agent.name);
  scriptedTag.hidden = !team.scripted;
  signOutButton.hidden = !storedKey();
  signOutButton.addEventListener("click", signOut);

  // The phone is only ever hidden, so that a call goes on while other views are open.
  const phone = new PhoneView(team).element;
  const other = html("div");
  main.replaceChildren(phone, other);
  let visit = new AbortController();

  async function route() {
    visit.abort();
    visit = new AbortController();
    const { signal } = visit;
    const [, name, id] = location.hash.split("/");
    const section = name === "calls" || name === "team" || name === "stats" ? name : "";
    for (const link of document.querySelectorAll("nav a")) {
      link.ariaCurrent = link.getAttribute("href") === `#/${section}` ? "page" : null;
      if (link.ariaCurrent) document.title = `${link.textContent} · callengine`;
    }
    phone.hidden = section !== "";
    other.replaceChildren();
    if (!section) return;
    const view = await open(section, id, signal).catch(failure);
    if (!signal.aborted) other.replaceChildren(view);
  }

  /**
   * @param {"calls" | "team" | "stats"} section
   * @param {string | undefined} id
   * @param {AbortSignal} signal
   */
  async function open(section, id, signal) {
    // Read again, since the engine can reload its team.
    if (section === "team") return teamView(await get("v1/team", signal));
    if (section === "stats") return statsView(signal);
    return id ? callView(team, decodeURIComponent(id), signal) : listView(signal);
  }

  addEventListener("hashchange", () => {
    route();
    main.focus({ preventScroll: true });
  });
  route();
}

get("v1/team").then(start).catch((error) => main.replaceChildren(failure(error)));
