import { button, html, icon } from "./dom.js";

const keys = [..."123456789*0#"];
/** @type {Record<string, string>} */
const spokenNames = { "*": "Star", "#": "Hash" };

/** A phone's keys, and the button that shows them. It never shows what was keyed, which may be a card number. */
export class Keypad {
  toggle = button({ id: "keypad", class: "round", "aria-label": "Keypad", title: "Keypad" }, () => this.#open(Boolean(this.element.hidden)), icon("keypad"));
  element = html("div", { class: "keypad", role: "group", "aria-label": "Keypad", tabindex: -1 });

  /** @param {(key: string) => void} press */
  constructor(press) {
    const buttons = keys.map((key) => button({ "data-key": key, "aria-label": spokenNames[key] }, () => press(key), key));
    this.element.append(...buttons);
    this.element.addEventListener("keydown", (event) => {
      if (event.key === "Escape") {
        this.#open(false);
        this.toggle.focus();
      }
      // Some layouts type # with AltGr, which Windows reports as Ctrl and Alt.
      const shortcut = event.metaKey || (event.ctrlKey && !event.altKey);
      const typed = buttons[keys.indexOf(event.key)];
      if (!typed || shortcut || event.repeat) return;
      event.preventDefault();
      typed.focus();
      typed.click();
    });
    this.enable(false);
  }

  /** @param {boolean} enabled */
  enable(enabled) {
    this.toggle.hidden = !enabled;
    this.#open(false);
  }

  /** @param {boolean} open */
  #open(open) {
    this.element.hidden = !open;
    this.toggle.setAttribute("aria-expanded", String(open));
    if (open) this.element.focus();
  }
}
