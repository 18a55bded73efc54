// Text in a drawing, which has to be broken into lines and measured before it can be placed.

import { svg } from "./dom.js";

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/** @typedef {{size: number, weight: number, wrapAt: number, padding: [number, number]}} TextStyle In pixels. */

export class TextBox {
  /** @type {{text: string, kind?: string}[]} */
  #lines = [];
  #style;

  /**
   * @param {{text: string, kind?: string}[]} paragraphs A kind is a CSS class.
   * @param {TextStyle} style
   */
  constructor(paragraphs, style) {
    this.#style = style;
    ruler.font = `${style.weight} ${style.size}px ${getComputedStyle(document.body).fontFamily}`;
    const widthOf = (/** @type {string} */ text) => ruler.measureText(text).width;
    for (const { text, kind } of paragraphs) {
      const [first, ...words] = text.split(/(?=\s)/);
      let line = { text: first ?? "", kind };
      this.#lines.push(line);
      for (const word of words) {
        if (widthOf(line.text + word) <= style.wrapAt) line.text += word;
        else this.#lines.push(line = { text: word, kind });
      }
    }
    this.size = {
      width: Math.ceil(Math.max(...this.#lines.map(({ text }) => widthOf(text.trim())))) + 2 * style.padding[0],
      height: this.#lines.length * this.#lineHeight + 2 * style.padding[1],
    };
  }

  get #lineHeight() {
    return Math.round(this.#style.size * 1.25);
  }

  /** @param {{x: number, y: number, width?: number, height?: number}} place Its centre, and its size if that has grown. */
  draw({ x, y, width = this.size.width, height = this.size.height }) {
    const top = y - ((this.#lines.length - 1) * this.#lineHeight) / 2;
    return [
      svg("rect", { x: x - width / 2, y: y - height / 2, width, height }),
      ...this.#lines.map(({ text, kind }, i) =>
        svg("text", { x, "y": top + i * this.#lineHeight, "class": kind, "font-size": this.#style.size, "font-weight": this.#style.weight }, text)),
    ];
  }
}
