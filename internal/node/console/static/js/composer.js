import { button, fill, html, icon, singleClick } from "./dom.js";

/** The box for typing a turn, with the example's next line above it. */
export class Composer {
  #input = html("input", { id: "turn", "aria-label": "Type a turn", autocomplete: "off", dir: "auto" });
  #hint = html("div", { class: "hint", tabindex: -1, "aria-live": "polite" });
  #fields = html("fieldset", {}, this.#input, html("button", { class: "round primary", "aria-label": "Send" }, icon("send")));
  #suggested = "";
  #say;

  element = html("form", { class: "composer" }, this.#hint, this.#fields);

  /** @param {(text: string) => Promise<boolean>} say Resolves to false if the turn was not taken. */
  constructor(say) {
    this.#say = say;
    this.element.addEventListener("submit", async (event) => {
      event.preventDefault();
      const text = this.#input.value.trim();
      if (!text) return;
      this.#input.value = "";
      if (!(await say(text))) this.#input.value ||= text;
    });
  }

  /** @param {boolean} enabled */
  enable(enabled) {
    this.#fields.disabled = !enabled;
    this.#input.placeholder = enabled ? "Speak, or type here" : "Connecting…";
  }

  focus() {
    this.#input.focus();
  }

  /** @param {string} line Empty for none. */
  suggest(line) {
    if (line === this.#suggested) return;
    this.#suggested = line;
    const hadFocus = this.#hint.contains(document.activeElement);
    const suggestion = button({ id: "suggestion" }, singleClick(() => this.#say(line)), html("span", {}, "Say or click"), " ", html("q", {}, line));
    fill(this.#hint, line && suggestion);
    // Not the box, which would bring up a phone's keyboard.
    if (hadFocus) (line ? suggestion : this.#hint).focus();
  }
}
