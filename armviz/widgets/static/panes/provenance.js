// The File tab, and its gist under the layer's name.

import { div, html, update } from "../dom.js";

/** @typedef {Record<string, [label: string, text: string, whole?: string][]>} Sections By heading. */

/** @param {Sections} sections */
export const factRows = (sections) =>
  Object.entries(sections).flatMap(([heading, rows]) => [
    rows.length > 0 && html("b", "", {}, heading),
    ...rows.flatMap(([label, text, whole]) => [
      div("armviz-muted", label),
      html("div", "", { title: whole || null }, text),
    ]),
  ]);

export class Provenance {
  element = div("armviz-facts");

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    const onclick = () => kernel.send("open_tab", { tab: "file" });
    this.brief = html("button", "armviz-brief", { onclick, title: "What the file says of it" });
  }

  /** @param {{brief: string, sections: Sections} | null} state Null if the graph has no file. */
  show(state) {
    update(this.brief, state?.brief || null);
    update(this.element, ...factRows(state?.sections ?? {}));
    this.element.classList.toggle("armviz-has-no-file", !state);
  }
}
