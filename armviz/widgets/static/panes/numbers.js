// The Numbers tab: a histogram and the main figures of each tensor around the layer.

import { div, html, layerLink, put, span, svg } from "../dom.js";

/**
 * @typedef {object} Summary
 * @property {string} caption
 * @property {string} layer
 * @property {string} label
 * @property {string} info
 * @property {string} reason Why there are no figures, or else empty.
 * @property {number[]} histogram
 * @property {[string, string]} ends
 * @property {[name: string, value: string][]} figures
 * @typedef {object} NumbersState
 * @property {Summary[]} tensors
 * @property {number} unlisted
 * @property {string | null} firstNan
 * @property {string | null} firstNanLabel
 */

export class Numbers {
  element = div("armviz-numbers");
  #kernel;

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /** @param {NumbersState | null} state */
  show(state) {
    if (!state) return put(this.element, div("armviz-muted", "Computing…"));
    const { firstNan } = state;
    put(
      this.element,
      firstNan !== null &&
        div(
          "armviz-cells",
          "The first NaN is made by",
          layerLink(this.#kernel, firstNan, state.firstNanLabel, "here"),
        ),
      ...state.tensors.map((summary) => this.#summary(summary)),
      state.unlisted > 0 && div("armviz-muted", `and ${state.unlisted} more tensors`),
    );
  }

  /** @param {Summary} summary */
  #summary({ caption, layer, label, info, reason, histogram, ends, figures }) {
    const heading = div(
      "armviz-cells",
      html("b", "", {}, caption),
      span("", info),
      layerLink(this.#kernel, layer, label, "here"),
    );
    if (reason) return div("armviz-summary", heading, div("armviz-muted", reason));
    // A square root keeps the tails visible beside the spike at zero that a ReLU makes.
    const tallest = Math.sqrt(Math.max(...histogram, 1));
    const bars = histogram.map((count, x) => {
      const height = Math.sqrt(count) / tallest;
      return svg(
        "rect",
        "",
        { x, y: 1 - height, width: 0.88, height },
        svg("title", "", {}, String(count)),
      );
    });
    const chart = svg(
      "svg",
      "",
      { viewBox: `0 0 ${bars.length || 1} 1`, preserveAspectRatio: "none" },
      ...bars,
    );
    return div(
      "armviz-summary",
      heading,
      div(
        "armviz-histogram",
        chart,
        div("armviz-muted", span("", ends[0]), span("", "√count"), span("", ends[1])),
      ),
      div(
        "armviz-figures",
        ...figures.map(([name, value]) => div("", span("armviz-muted", name), value)),
      ),
    );
  }
}
