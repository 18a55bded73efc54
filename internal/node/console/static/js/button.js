// The call button that embed.js puts on other sites.

import { button, fill, html, icon, singleClick } from "./dom.js";
import { Line, NoMicrophone, openMicrophone } from "./line.js";
import { Refusal, request } from "./request.js";

const styles = `
  :host { display: inline-flex; flex-wrap: wrap; align-items: center; gap: .75em }
  button { display: inline-flex; align-items: center; gap: .5em; padding: .7em 1.2em; border: 0; border-radius: 2em;
    background: #0d7d4d; color: #fff; font: inherit; font-weight: 600; cursor: pointer }
  :host(:not([data-state=idle])) button { background: #c62f3b }
  :host(:not([data-state=idle])) svg { rotate: 135deg }
  svg { width: 1.15em; height: 1.15em; fill: currentColor }
  span { font-size: .9em }`;

/**
 * @param {object} settings
 * @param {URL} settings.engine
 * @param {string} settings.ticketUrl Answers a POST with {"ticket"}.
 * @param {string} settings.label
 */
export function callButton({ engine, ticketUrl, label }) {
  const host = html("span", { class: "callengine-button" });
  const speaker = html("audio");
  const status = html("span", { part: "status", role: "status" });
  const toggle = button({ part: "button" }, singleClick(() => (current ? current.hangUp() : call())));
  /** @type {Line | null} */
  let current = null;

  /**
   * @param {"idle" | "connecting" | "live"} state
   * @param {string} text
   */
  function show(state, text) {
    host.dataset.state = state;
    fill(toggle, icon("phone"), state === "idle" ? label : "Hang up");
    status.textContent = text;
  }

  async function call() {
    let token = "";
    let connected = false;
    const line = new Line(speaker, async (path, options) => {
      // A ticket is short-lived, so it is fetched after the microphone prompt.
      token ||= await fetchTicket(new URL(ticketUrl, document.baseURI));
      return request(new URL(path, engine), { ...options, token });
    }, (error) => {
      current = null;
      show("idle", error ? apology(error, connected) : "Call ended");
    });
    line.onRejoin = (rejoining) => (rejoining ? show("connecting", "Reconnecting…") : show("live", "Connected"));
    current = line;
    show("connecting", "Connecting…");
    try {
      await line.dial(await openMicrophone());
      connected = !line.closed;
      if (connected) show("live", "Connected");
    } catch (error) {
      if (line.closed) return;
      line.hangUp();
      show("idle", apology(error, false));
    }
  }

  // A constructed sheet needs no exception in the site's content security policy.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(styles);
  const root = host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [sheet];
  root.append(toggle, status, speaker);
  show("idle", "");
  return host;
}

/**
 * What a caller is told. The cause is for the site's developer, and goes to the browser's log.
 * @param {unknown} error
 * @param {boolean} connected
 */
function apology(error, connected) {
  console.warn("callengine:", error);
  if (error instanceof NoMicrophone) return error.message;
  if (connected) return "The call was cut off. Please call again.";
  if (error instanceof Refusal && [429, 503].includes(error.status)) return "All lines are busy. Please try again in a moment.";
  return "The call could not be placed. Please try again later.";
}

/**
 * @param {URL} url
 * @returns {Promise<string>}
 */
async function fetchTicket(url) {
  const response = await request(url, { method: "POST" });
  const reply = await response.json().catch(() => null);
  if (typeof reply?.ticket !== "string") throw new Error(`${url.pathname} did not answer with a ticket.`);
  return reply.ticket;
}
