// One peer connection. A call has a new one each time that it is rejoined.

/** The engine learns of addresses that are found later from their packets. */
const gatheringMs = 1000;
/** The engine sends a packet every 20 ms, silence too. The browser would take 5 to 30 s to notice. */
const deadAfterMs = 1500;

export class Link {
  #peer;
  #receiver;
  #closed = new AbortController();
  #packets = 0;
  #heardAt = performance.now();

  /**
   * @param {MediaStream} outgoing With no track, the link only listens.
   * @param {RTCIceServer[]} iceServers
   */
  constructor(outgoing, iceServers) {
    this.#peer = new RTCPeerConnection({ iceServers });
    const [track] = outgoing.getAudioTracks();
    this.#receiver = this.#peer.addTransceiver(track ?? "audio", { direction: track ? "sendrecv" : "recvonly" }).receiver;
    /** What the agents say. */
    this.track = this.#receiver.track;
  }

  async offer() {
    const peer = this.#peer;
    await peer.setLocalDescription();
    await this.#until("icegatheringstatechange", () => peer.iceGatheringState === "complete", gatheringMs);
    return peer.localDescription?.sdp;
  }

  /**
   * Resolves when audio flows, and throws an error fit to show if it does not in time.
   * @param {string} sdp
   * @param {number} ms
   */
  async accept(sdp, ms) {
    const peer = this.#peer;
    await peer.setRemoteDescription({ type: "answer", sdp });
    await this.#until("connectionstatechange", () => ["connected", "failed"].includes(peer.connectionState), ms);
    if (peer.connectionState !== "connected") {
      const cause = peer.localDescription?.sdp.includes("a=candidate")
        ? "A firewall may be blocking UDP to the engine."
        : "The browser found no network, and it needs one even to call this machine.";
      throw new Error(`The call's audio could not connect. ${cause}`);
    }
    this.#heardAt = performance.now();
  }

  get dtmf() {
    return this.#peer.getSenders()[0]?.dtmf;
  }

  /** The engine's goodbye closes DTLS, which the connection's own state does not show. */
  get dismissed() {
    return this.#receiver.transport?.state === "closed";
  }

  /** Whether packets have come lately. */
  async alive() {
    const asked = performance.now();
    const stats = await this.#receiver.getStats().catch(() => null);
    stats?.forEach((report) => {
      if (report.type !== "inbound-rtp" || report.packetsReceived === this.#packets) return;
      this.#packets = report.packetsReceived;
      this.#heardAt = asked;
    });
    return !this.dismissed && asked - this.#heardAt < deadAfterMs;
  }

  close() {
    this.#peer.close();
    this.#closed.abort();
  }

  /**
   * Waits until a condition holds, the time is up or the link closes.
   * @param {keyof RTCPeerConnectionEventMap} change
   * @param {() => boolean} holds
   * @param {number} ms
   */
  #until(change, holds, ms) {
    const { signal } = this.#closed;
    return new Promise((resolve) => {
      const check = () => (holds() || signal.aborted) && resolve(undefined);
      this.#peer.addEventListener(change, check);
      signal.addEventListener("abort", check);
      setTimeout(resolve, ms);
      check();
    });
  }
}
