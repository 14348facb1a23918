// The Connections tab: where each input comes from, where each output goes, and what is declared.

import { checkbox, div, dropdown, html, layerLink, span, textBox, update } from "../dom.js";

/**
 * @typedef {{layer: string, index: number, text: string}} Source
 * @typedef {{shape: string, dtype: string, quantized: boolean, scale: string, offset: string}} Declaration
 * @typedef {object} OutputState
 * @property {string} info
 * @property {Source[]} consumers
 * @property {boolean} isOutput
 * @property {boolean} declarable
 * @property {Declaration | null} declared
 * @property {boolean} fromFile
 * @typedef {object} ConnectionsState
 * @property {{slot: string, source: Source | null, info: string}[]} inputs
 * @property {Source[]} sources
 * @property {OutputState[]} outputs
 * @property {string[]} types
 */

export class Connections {
  element = div("armviz-connections");
  #kernel;

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /** @param {string} layer @param {ConnectionsState} state */
  show(layer, state) {
    update(
      this.element,
      ...state.inputs.flatMap((input) => this.#input(layer, input, state.sources)),
      ...state.outputs.flatMap((output, index) => this.#output(layer, index, output, state)),
    );
  }

  /** @param {string} layer @param {ConnectionsState["inputs"][0]} input @param {Source[]} nearby */
  #input(layer, { slot, source, info }, nearby) {
    /** @param {Source} each */
    const keyOf = (each) => `${each.index}:${each.layer}`;
    const isListed = !source || nearby.some((each) => keyOf(each) === keyOf(source));
    const sources = isListed ? nearby : [source, ...nearby];
    /** @type {[string, string][]} */
    const options = sources.map((each) => [keyOf(each), each.text]);
    const picker = dropdown(
      `Source of ${slot}`,
      [["", "not connected"], ...options],
      source ? keyOf(source) : "",
      (key) => {
        const chosen = sources.find((each) => keyOf(each) === key) ?? null;
        this.#kernel.send("connect", { layer, slot, source: chosen });
      },
    );
    const jump = source && layerLink(this.#kernel, source.layer, "go to", "here");
    return [span("armviz-producer", slot), div("armviz-cells", picker, jump, span("", info))];
  }

  /** @param {string} layer @param {number} index @param {OutputState} output @param {ConnectionsState} state */
  #output(layer, index, output, state) {
    const kernel = this.#kernel;
    const { declared } = output;
    const label = declared && output.fromFile ? "declared by the file" : "declared";
    return [
      span("armviz-consumer", state.outputs.length > 1 ? `output ${index}` : "output"),
      div(
        "",
        div(
          "armviz-cells",
          span("", output.info),
          checkbox("graph output", output.isOutput, (on) =>
            kernel.send("mark_output", { layer, index, on }),
          ),
          output.declarable &&
            checkbox(label, Boolean(declared), (on) => kernel.send("pin", { layer, index, on })),
        ),
        output.declarable && declared && this.#declaration(layer, index, declared, state.types),
        output.consumers.length > 0 &&
          div(
            "armviz-cells",
            span("armviz-muted", "feeds"),
            ...output.consumers.map(({ layer, text }) => layerLink(kernel, layer, text, "here")),
          ),
      ),
    ];
  }

  /** @param {string} layer @param {number} index @param {Declaration} declared @param {string[]} types */
  #declaration(layer, index, { quantized, ...texts }, types) {
    /** @param {object} change */
    const declare = (change) => this.#kernel.send("declare", { layer, index, ...change });
    /** @param {"shape" | "scale" | "offset"} key @param {string} placeholder */
    const box = (key, placeholder = "") => {
      const input = textBox(
        `armviz-${key}-box`,
        `Declared ${key} of output ${index}`,
        { value: texts[key], placeholder },
        (text, box) => declare({ [key]: text, box }),
      );
      return html("label", "", {}, span("armviz-muted", key), input);
    };
    return div(
      "armviz-cells",
      box("shape", "inferred"),
      dropdown(`Declared type of output ${index}`, types, texts.dtype, (dtype) =>
        declare({ dtype }),
      ),
      quantized && box("scale"),
      quantized && box("offset"),
    );
  }
}
