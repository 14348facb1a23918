// What the inspector says of a group, in place of a layer's fields and arithmetic.

import { div, layerLink, span } from "../dom.js";

/**
 * @typedef {{text: string, layers: [name: string, text: string][], more: number}} Difference
 * @typedef {object} GroupState
 * @property {string} group Its key.
 * @property {string} name
 * @property {string} title
 * @property {string} colour
 * @property {string} explanation
 * @property {[inputs: string, outputs: string]} shapes
 * @property {[label: string, text: string][]} figures
 * @property {Difference[]} differences
 * @property {boolean} isOpen
 * @property {string} tab
 */

/** @param {import("../dom.js").Kernel} kernel @param {GroupState} state */
export function groupLines(kernel, { figures, differences }) {
  return [
    div(
      "armviz-group-figures",
      ...figures.flatMap(([label, text]) => [span("armviz-muted", label), span("", text)]),
    ),
    ...differences.map(({ text, layers, more }) =>
      div(
        "armviz-difference",
        text,
        ...layers.map(([layer, label]) => layerLink(kernel, layer, label, "here")),
        more > 0 && ` and ${more} more`,
      ),
    ),
  ];
}
