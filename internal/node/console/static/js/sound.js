/** Levels from this many decibels below full scale count as silence. */
const floorDb = 55;

/** The WebAudio side of one call. Make it in a click, or the browser keeps it suspended. */
export class Sound {
  #context = new AudioContext();

  /** Stands in for a microphone, so that the engine still hears a live line. */
  silence() {
    const destination = this.#context.createMediaStreamDestination();
    const source = new ConstantSourceNode(this.#context, { offset: 0 });
    source.connect(destination);
    source.start();
    return destination.stream;
  }

  /**
   * @param {MediaStream} stream
   * @returns {() => number} Reads the stream's present level, from 0 to 1.
   */
  meter(stream) {
    const analyser = new AnalyserNode(this.#context, { fftSize: 2048 });
    const source = this.#context.createMediaStreamSource(stream);
    source.connect(analyser);
    const samples = new Float32Array(analyser.fftSize);
    return () => {
      analyser.getFloatTimeDomainData(samples);
      const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
      return Math.max(0, 1 + (10 * Math.log10(power)) / floorDb);
    };
  }

  close() {
    this.#context.close();
  }
}
