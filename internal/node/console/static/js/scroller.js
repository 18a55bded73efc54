import { html } from "./dom.js";

/** Within this many pixels of the end, the reader counts as following along. */
const slack = 48;

/** A transcript's scrolling frame. It keeps to the end until the reader scrolls back. */
export class Scroller {
  content = html("div");
  element = html("div", { class: "scroller", role: "log", "aria-label": "Transcript", tabindex: 0 }, this.content);
  following = false;

  constructor() {
    const frame = this.element;
    let lastTop = 0;
    frame.addEventListener("scroll", () => {
      if (frame.scrollHeight - frame.scrollTop - frame.clientHeight < slack) this.following = true;
      else if (frame.scrollTop < lastTop) this.following = false;
      lastTop = frame.scrollTop;
    });
    // Opening a fold is reading: it must not be scrolled out of sight.
    frame.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary")) this.following = false;
    });
    const observer = new ResizeObserver(() => {
      if (this.following) frame.scrollTop = frame.scrollHeight;
    });
    observer.observe(this.content);
    observer.observe(frame);
  }
}
