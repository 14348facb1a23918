// Above the selection's name: the groups around it, and the round of each loop among those.

import { button, div, groupLink, span, textBox, update } from "../dom.js";

/**
 * @typedef {{loop: string[], text: string, round: number, count: number | null}} LoopState
 * @typedef {{groups: {key: string, text: string}[], loops: LoopState[]}} PlaceState
 */

export class Place {
  element = div("armviz-place");
  #kernel;

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /** @param {PlaceState | null} state */
  show(state) {
    const { groups = [], loops = [] } = state ?? {};
    const links = groups.flatMap(({ key, text }) => [groupLink(this.#kernel, key, text), "›"]);
    this.element.hidden = !groups.length && !loops.length;
    update(this.element, div("armviz-way", ...links), ...loops.map((loop) => this.#round(loop)));
  }

  /** @param {LoopState} state */
  #round({ loop, text, round, count }) {
    /** @param {string | number} chosen @param {string} [box] */
    const choose = (chosen, box) =>
      this.#kernel.send("choose_round", { loop, text: String(chosen), box });
    /** @param {string} label @param {number} by @param {string} title */
    const step = (label, by, title) => {
      const isPast = round + by < 0 || (by > 0 && count !== null && round + by >= count);
      const stepper = button("armviz-icon", label, () => isPast || choose(round + by), title);
      stepper.ariaDisabled = String(isPast);
      return stepper;
    };
    return div(
      "armviz-round",
      span("armviz-muted", "round"),
      step("‹", -1, "Previous round"),
      textBox("", `Round of ${text}`, { value: round, title: `Round of ${text}` }, choose),
      step("›", 1, "Next round"),
      count !== null && span("armviz-muted", count ? `of 0 to ${count - 1}` : "never runs"),
    );
  }
}
