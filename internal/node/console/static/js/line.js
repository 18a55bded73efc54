// The caller's end of a WebRTC call, for the console and the call button alike.

import { Link } from "./link.js";
import { pause } from "./pause.js";
import { callPath, Refusal } from "./request.js";

const connectMs = 15000;
const checkMs = 200;
/** A request can land on a node that hangs, so each try is short. By the end, the engine has ended the call. */
const rejoinMs = { request: 3500, connect: 5000, all: 20000 };

/** @type {Record<string, string>} */
const microphoneProblems = {
  NotAllowedError: "This page is not allowed to use the microphone.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone is in use by another program.",
};

/** Its words are fit to show to any caller. */
export class NoMicrophone extends Error {}

export async function openMicrophone() {
  if (!navigator.mediaDevices) throw new NoMicrophone("Browsers give the microphone only to pages on HTTPS or localhost.");
  try {
    return await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true, noiseSuppression: true } });
  } catch (cause) {
    const known = cause instanceof DOMException && microphoneProblems[cause.name];
    throw new NoMicrophone(known || "The microphone could not be opened.", { cause });
  }
}

/** One call, which rejoins by itself when its audio stops. It cannot be dialled again once it has closed. */
export class Line {
  /** The engine's name for the call, once it has answered. */
  sessionId = "";
  /** What the agents say. A rejoin replaces it. */
  incoming = new MediaStream();
  /**
   * Told when the audio stops, and when it is back.
   * @type {(rejoining: boolean) => void}
   */
  onRejoin = () => {};

  /** @type {Set<Link>} */
  #links = new Set();
  /** @type {RTCIceServer[]} */
  #iceServers = [];
  #outgoing = new MediaStream();
  #closed = new AbortController();
  #speaker;
  #send;

  /**
   * @param {HTMLAudioElement} speaker
   * @param {import("./request.js").Send} send
   * @param {(error?: Error) => void} onClose Called once, with an error if neither end hung up.
   */
  constructor(speaker, send, onClose) {
    this.#speaker = speaker;
    this.#send = send;
    const { signal } = this.#closed;
    signal.addEventListener("abort", () => onClose(signal.reason ?? undefined));
    // Leaving the page hangs up, so the browser asks first.
    addEventListener("beforeunload", (event) => event.preventDefault(), { signal });
    addEventListener("pagehide", () => this.hangUp(), { signal });
  }

  get closed() {
    return this.#closed.signal.aborted;
  }

  /**
   * Resolves when audio flows or the line has closed. Failures go to onClose.
   * @param {MediaStream} outgoing The line stops its tracks when it closes.
   */
  async dial(outgoing) {
    const release = () => outgoing.getTracks().forEach((track) => track.stop());
    if (this.closed) return release();
    this.#closed.signal.addEventListener("abort", release);
    this.#outgoing = outgoing;
    try {
      await this.#connect();
    } catch (error) {
      this.#close(error);
    }
  }

  /** @param {string} key */
  press(key) {
    const dtmf = [...this.#links][0]?.dtmf;
    if (!dtmf?.canInsertDTMF) throw new Error("This browser cannot send keys on this call.");
    // Inserting replaces the keys that are still waiting.
    dtmf.insertDTMF(dtmf.toneBuffer + key);
  }

  hangUp() {
    if (this.closed) return;
    this.#close(null);
    if (this.sessionId) this.#endAtEngine();
  }

  async #connect() {
    this.#iceServers = (await (await this.#send("v1/ice-servers")).json()).ice_servers;
    const link = this.#newLink();
    this.#play(link);
    const sdp = await link.offer();
    if (this.closed) return;
    // Never aborted: only the reply names the call that a hang-up has to end.
    const answer = await (await this.#send("v1/calls", { method: "POST", json: { sdp } })).json();
    this.sessionId = answer.session_id;
    if (this.closed) return this.#endAtEngine();
    await link.accept(answer.sdp, connectMs);
    this.#keepUp(link).catch((error) => this.#close(error));
  }

  #newLink() {
    this.#closed.signal.throwIfAborted();
    const link = new Link(this.#outgoing, this.#iceServers);
    this.#links.add(link);
    return link;
  }

  /** @param {Link} link */
  #play(link) {
    this.incoming = new MediaStream([link.track]);
    this.#speaker.autoplay = true;
    this.#speaker.srcObject = this.incoming;
  }

  /** @param {Link} [kept] */
  #closeLinks(kept) {
    for (const link of this.#links) {
      if (link !== kept && this.#links.delete(link)) link.close();
    }
  }

  /** @param {Link} link */
  async #keepUp(link) {
    while (!this.closed && !link.dismissed) {
      if (!(await link.alive()) && !link.dismissed && !this.closed) {
        this.onRejoin(true);
        link = await this.#rejoin(link);
        if (this.closed) return;
        // Not sooner: to a node that still has a link, closing it is hanging up.
        this.#closeLinks(link);
        this.#play(link);
        this.onRejoin(false);
      }
      await pause(checkMs, this.#closed.signal);
    }
    this.#close(null);
  }

  /**
   * Returns a link that works, which is the old one if that comes back first.
   * @param {Link} old
   */
  async #rejoin(old) {
    let cause;
    for (const end = performance.now() + rejoinMs.all; performance.now() < end; ) {
      const link = this.#newLink();
      try {
        const json = { sdp: await link.offer() };
        const signal = AbortSignal.any([this.#closed.signal, AbortSignal.timeout(rejoinMs.request)]);
        const answer = await (await this.#send(`${callPath(this.sessionId)}/rejoin`, { method: "POST", json, signal })).json();
        await link.accept(answer.sdp, rejoinMs.connect);
        return link;
      } catch (error) {
        cause = error;
        if (await old.alive()) return old;
        if (error instanceof Refusal && error.final) break;
      }
      await pause(checkMs, this.#closed.signal);
    }
    throw new Error("The connection to the call was lost.", { cause });
  }

  /** @param {unknown} error Null for a hang-up. */
  #close(error) {
    if (this.closed) return;
    this.#closeLinks();
    this.#speaker.srcObject = null;
    this.#closed.abort(error);
  }

  /** The packet that closes a line can be lost, and an open call costs money. */
  #endAtEngine() {
    this.#send(`${callPath(this.sessionId)}?as=caller`, { method: "DELETE", keepalive: true }).catch(() => {
      // The call has ended already, or will when the engine finds its line dead.
    });
  }
}
