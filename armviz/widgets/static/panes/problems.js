// The list of problems. The open one shows its operands, its cause and its fixes.

import { div, html, layerLink, once, span, update } from "../dom.js";

/**
 * @typedef {{name: string, within: string[], text: string, sizes: string[] | null, labels: string[], clashing: number[]}} Operand
 * @typedef {object} ProblemsState
 * @property {{position: number, error: boolean, code: string, message: string}[]} items
 * @property {number} unlisted
 * @property {number} open
 * @property {string[]} caveats What could not be checked.
 * @property {string[]} sentences
 * @property {Operand[]} operands
 * @property {[layer: string, text: string, within: string[]][]} roots Where the cause starts.
 * @property {{title: string, changesResults: boolean}[] | null} fixes Null while they are sought.
 */

export class Problems {
  element = html("div", "armviz-problems", { role: "list", "aria-live": "polite" });
  #kernel;
  #open = -1;

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /** @param {ProblemsState} state */
  show(state) {
    const rows = state.items.map(({ position, error, code, message }) => {
      const open = once(() => this.#kernel.send("open_problem", { position }));
      const icon = span(error ? "armviz-error-icon" : "armviz-warning-icon", error ? "✖" : "▲");
      return html(
        "div",
        `armviz-problem ${position === state.open ? "armviz-is-open" : ""}`,
        { role: "listitem", onclick: open },
        div(
          "",
          html(
            "button",
            "armviz-message",
            {},
            icon,
            span("", message, " ", span("armviz-code", code)),
          ),
          position === state.open && this.#advice(state),
        ),
        position === state.open && operandTable(this.#kernel, state.operands),
      );
    });
    // While the fixes are sought anew, the list keeps its height, or it would shake during a drag.
    const keepsHeight = rows.length > 0 && !state.fixes && this.element.hasChildNodes();
    this.element.style.minHeight = keepsHeight ? `${this.element.offsetHeight}px` : "";
    update(
      this.element,
      ...rows,
      state.unlisted > 0 && div("armviz-muted", `and ${state.unlisted} more`),
      ...state.caveats.map((line) => div("armviz-muted", line)),
    );
    const opened = this.element.querySelector(".armviz-is-open");
    if (opened instanceof HTMLElement && state.open !== this.#open)
      this.element.scrollTop = opened.offsetTop - 24;
    this.#open = state.open;
  }

  /** @param {ProblemsState} state */
  #advice({ sentences, roots, fixes, open }) {
    const buttons = (fixes ?? []).map(({ title, changesResults }) => {
      const onclick = once(() => this.#kernel.send("apply_fix", { title }));
      return html(
        "button",
        "armviz-fix",
        { onclick },
        title,
        changesResults && span("armviz-muted", "changes results"),
      );
    });
    const links = roots.map(([layer, text, within]) =>
      layerLink(this.#kernel, layer, `Go to ${text}`, within),
    );
    const waiting = !fixes && span("armviz-muted", "Looking for fixes…");
    const reproducer = html(
      "button",
      "armviz-link armviz-reproduce",
      {
        title: "The smallest model that shows this, with its input data, for a bug report",
        onclick: once(() => this.#kernel.download("save_reproducer", { position: open })),
      },
      "Save a reproducer",
    );
    return div(
      "armviz-advice",
      html("div", "armviz-cause", { title: sentences.join("\n") }, sentences.join(" ")),
      div("armviz-fixes", waiting, ...buttons, ...links, reproducer),
    );
  }
}

/**
 * Shapes one above the other, aligned at their last axis as broadcasting aligns them.
 * @param {import("../dom.js").Kernel} kernel @param {Operand[]} operands
 */
function operandTable(kernel, operands) {
  const rank = Math.max(0, ...operands.map((operand) => operand.sizes?.length ?? 0));
  if (!rank) return null;
  const rows = operands.map(({ name, within, text, sizes, labels, clashing }) => {
    const cells = (sizes ?? []).map((size, axis) =>
      html(
        "td",
        clashing.includes(axis) ? "armviz-size armviz-clash" : "armviz-size",
        {},
        html("small", "", {}, labels[axis] ?? ""),
        size,
      ),
    );
    const link = layerLink(kernel, name, text, within);
    const gap = rank > cells.length && html("td", "", { colspan: rank - cells.length });
    return html("tr", "", {}, html("th", "", {}, link), gap, ...cells);
  });
  return html("table", "armviz-operands", {}, ...rows);
}
