// The Table tab: the numbers that the graph is coloured by.

import { button, div, html, layerLink, put, span } from "../dom.js";

/**
 * @typedef {{layer: string, label: string, kind: string, value: number, text: string, others: string[], fault: string | null, colour: string}} Measure
 * @typedef {object} OverlayState
 * @property {string} name
 * @property {string[]} others The headings of more columns.
 * @property {Measure[]} rows In the graph's order.
 * @property {[card: number, {colour: string, text: string}][]} cards
 * @property {[string, string]} ends
 * @property {string[]} colours
 * @property {string} remark
 * @property {string | null} first The layer that the remark points to.
 * @property {string | null} firstLabel
 * @property {string[]} caveats Which layers were left out, and why.
 */

const MOST_TABLE_ROWS = 300;

export class MeasureTable {
  element = div("armviz-table");
  #kernel;
  /** @type {"order" | "kind" | "value"} */
  #key = "value";
  #direction = -1;

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /** @param {OverlayState | null} state */
  show(state) {
    if (!state) {
      return put(
        this.element,
        div("armviz-muted", "Choose a measure under Colour by to rank the layers."),
      );
    }
    const key = this.#key;
    const rows = state.rows
      .map((row, order) => ({ ...row, order }))
      .sort((a, b) => this.#direction * (Number(a[key] > b[key]) - Number(a[key] < b[key])));
    /** @param {"order" | "kind" | "value"} column @param {string} label */
    const heading = (column, label) => {
      const arrow = column !== key ? "" : this.#direction > 0 ? " ▲" : " ▼";
      const sort = () => {
        this.#direction = column === key ? -this.#direction : column === "value" ? -1 : 1;
        this.#key = column;
        this.show(state);
      };
      return html("th", "", {}, button("", label + arrow, sort));
    };
    put(
      this.element,
      div(
        "armviz-cells",
        state.remark,
        state.first !== null && layerLink(this.#kernel, state.first, state.firstLabel),
      ),
      ...state.caveats.map((caveat) => div("armviz-muted", caveat)),
      rows.length > 0 &&
        html(
          "table",
          "",
          {},
          html(
            "tr",
            "",
            {},
            heading("order", "Layer"),
            state.others.length === 0 && heading("kind", "Type"),
            ...state.others.map((label) => html("th", "armviz-other", {}, label)),
            heading("value", state.name),
          ),
          ...rows.slice(0, MOST_TABLE_ROWS).map((row) => this.#row(row)),
        ),
      rows.length > MOST_TABLE_ROWS &&
        div("armviz-muted", `and ${rows.length - MOST_TABLE_ROWS} more`),
    );
  }

  /** @param {Measure} measure */
  #row({ layer, label, kind, text, others, fault, colour }) {
    const swatch = span("armviz-swatch");
    swatch.style.background = colour;
    const mark = fault !== null && html("span", "armviz-diverges", { title: fault || "Diverges" });
    return html(
      "tr",
      "",
      {},
      html("td", "", {}, mark, layerLink(this.#kernel, layer, label)),
      others.length === 0 && html("td", "", {}, kind),
      ...others.map((figure) => html("td", "armviz-other", {}, figure)),
      html("td", "", {}, text, swatch),
    );
  }
}
