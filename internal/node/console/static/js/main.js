// Shows the view that the URL's hash names, and whether the engine is there.

import { get } from "./api.js";
import { callView } from "./call-view.js";
import { fill, html } from "./dom.js";
import { listView } from "./list-view.js";
import { hueOf, Problem } from "./parts.js";
import { PhoneView } from "./phone-view.js";
import { keepReading, presence, refreshMs } from "./presence.js";
import { signOut, storedKey } from "./sign-in.js";
import { statsView } from "./stats-view.js";
import { teamView } from "./team-view.js";

/** @import { Team } from "./types.js" */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const problem = new Problem();
const other = html("div");
/** How far each address was scrolled when it was left. */
const places = new Map();

/** @type {Team} */
let team;
/**
 * It is only ever hidden, so that a call goes on while other views are open.
 * @type {PhoneView | undefined}
 */
let phone;
let visit = new AbortController();

/** @param {AbortSignal} signal */
async function readTeam(signal) {
  const before = JSON.stringify(team);
  team = await get("v1/team", signal).finally(() => { byId("sign-out").hidden = !storedKey(); });
  if (JSON.stringify(team) === before) return;
  // Colours follow the team's order, and not the order in which a call meets its agents.
  for (const agent of team.agents) hueOf(agent.name);
  byId("scripted").hidden = !team.scripted;
  if (phone) return phone.setTeam(team);
  phone = new PhoneView(team);
  main.append(phone.element, other);
  route();
}

async function route() {
  if (!phone) return;
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const address = URL.parse(location.hash.slice(1), location.origin);
  const [, name, id] = address?.pathname.split("/") ?? [];
  const section = ["calls", "team", "stats"].includes(name) ? name : "";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${section}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · callengine`;
  }
  phone.element.hidden = section !== "";
  fill(other);
  if (!address || !section) return;
  const view = await open(section, id, address.searchParams, signal);
  if (signal.aborted) return;
  fill(other, view);
  scrollTo(0, places.get(location.href) ?? 0);
}

/**
 * @param {string} section
 * @param {string | undefined} id
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal Aborts when the view is left.
 */
function open(section, id, query, signal) {
  if (section === "team") return teamView(query, signal);
  if (section === "stats") return statsView(signal);
  return id ? callView(unescaped(id), signal) : listView(team, query, signal);
}

/** @param {string} text From the address bar, where anything can be typed. */
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

history.scrollRestoration = "manual";
addEventListener("hashchange", ({ oldURL }) => {
  places.set(oldURL, scrollY);
  route();
  main.focus({ preventScroll: true });
});
byId("sign-out").addEventListener("click", () => {
  phone?.hangUp();
  signOut();
});
presence.addEventListener("change", () => {
  byId("trouble").textContent = presence.trouble;
  document.body.classList.toggle("away", presence.away);
});

new ResizeObserver(() => document.body.style.setProperty("--banner", `${byId("trouble").offsetHeight}px`)).observe(byId("trouble"));

fill(main, problem.element);
presence.start();
keepReading(readTeam, { problem, everyMs: refreshMs });
