// What Python says when it cannot do what was asked.

import { button, html } from "./dom.js";

export class Notice {
  /** @type {HTMLElement} */
  element = html("div", "armviz-notice", {
    role: "alert",
    hidden: true,
    onclick: () => (this.element.hidden = true),
  });

  #offer;

  /** @param {() => void} port */
  constructor(port) {
    this.#offer = button("armviz-fix", "Port to Arm NN's layers", port);
  }

  /**
   * @param {{text: string, beside: string | null, offersPort: boolean} | null} state
   * `beside` is the label of a box.
   */
  show(state) {
    const { element } = this;
    Object.assign(element, { textContent: state?.text, hidden: !state });
    if (state?.offersPort) element.prepend(this.#offer);
    element.removeAttribute("style");
    const root = element.closest(".armviz-explorer");
    const box = state?.beside && root?.querySelector(`[aria-label="${CSS.escape(state.beside)}"]`);
    if (!root || !(box instanceof HTMLInputElement) || !box.checkVisibility()) return;
    box.value = box.defaultValue;
    const [frame, at] = [root.getBoundingClientRect(), box.getBoundingClientRect()];
    const left = Math.min(at.left, frame.right - element.offsetWidth - 12) - frame.left;
    element.style.inset = `${at.bottom - frame.top + 4}px auto auto ${left}px`;
  }
}
