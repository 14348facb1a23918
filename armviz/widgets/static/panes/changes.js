// The Changes tab: what simplifying did, rule by rule.

import { div, html, layerLink, put, span } from "../dom.js";

/**
 * @typedef {{place: string, text: string, layer: string | null}} ChangeRow
 * @typedef {{rule: string, count: number, rows: ChangeRow[]}} RuleUses
 * @typedef {{headline: string, rules: RuleUses[]}} ChangesState
 */

export class Changes {
  element = div("armviz-changes");
  #kernel;

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /** @param {ChangesState | null} state */
  show(state) {
    const rules = state?.rules ?? [];
    put(this.element, state && div("", state.headline), ...rules.map((uses) => this.#rule(uses)));
  }

  /** @param {RuleUses} uses */
  #rule({ rule, count, rows }) {
    const lines = rows.map(({ place, text, layer }) =>
      div(
        "",
        layer === null ? span("armviz-muted", place) : layerLink(this.#kernel, layer, place),
        text,
      ),
    );
    return html(
      "details",
      "",
      { open: count <= 3 },
      html("summary", "", {}, html("b", "", {}, rule), ` × ${count}`),
      ...lines,
      count > rows.length && div("armviz-muted", `and ${count - rows.length} more`),
    );
  }
}
