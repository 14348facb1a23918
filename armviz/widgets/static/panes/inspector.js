// The selected layer's heading, its shape arithmetic, and the tabs below them.

import { button, div, html, layerLink, once, prose, put, span, textBox, update } from "../dom.js";
import { groupLines } from "./group.js";

/**
 * @typedef {object} Part
 * @property {string} words
 * @property {string} number
 * @property {string | null} field
 * @property {number[]} index
 * @property {string | null} slot
 * @property {number | null} axis
 * @typedef {{label: string, result: string, general: string, parts: Part[]}} SizeFormula
 * @typedef {object} Errors The layer's part in a comparison.
 * @property {{layer: string, text: string} | null} owner The layer that it counts as, if another.
 * @property {[label: string, text: string][]} figures
 * @property {boolean} diverges
 * @property {string} note
 * @typedef {object} InspectorState
 * @property {string} layer
 * @property {string} title
 * @property {string} colour
 * @property {string} explanation
 * @property {string[]} facts
 * @property {{slot: string, sizes: string[]}[]} inputs
 * @property {string[]} outputs
 * @property {string} general The outputs' formulas, where named sizes are set.
 * @property {[inputs: string, outputs: string]} more What is left out of each.
 * @property {SizeFormula[]} formulas
 * @property {Errors | null} errors
 * @property {string} tab
 * @property {import("./connections.js").ConnectionsState | null} connections
 */

const TABS = {
  values: "Values",
  numbers: "Numbers",
  connections: "Connections",
  file: "File",
  table: "Table",
  changes: "Changes",
};

export class Inspector {
  #kernel;
  #bodies;
  #layer = "";
  #kind = span("armviz-kind");
  #name = textBox("armviz-name", "Layer name", { title: "Rename" }, (name, box) =>
    this.#kernel.send("rename", { layer: this.#layer, name, box }),
  );
  #about = html("div", "armviz-about", { hidden: true });
  #inputs = span("");
  #output = span("armviz-output-shape");
  #general = span("armviz-general armviz-muted");
  #formulas = div("armviz-formulas");
  #errors = div("armviz-errors");
  shapes = div(
    "armviz-shapes",
    div("armviz-shape-line", this.#inputs, this.#output, this.#general),
    this.#formulas,
    this.#errors,
  );
  #remove = button(
    "armviz-link armviz-remove",
    "Delete",
    once(() => this.#kernel.send("remove", { layer: this.#layer })),
  );
  #toggle = span("");
  tabBar = div("armviz-tabs");

  /** @param {import("../dom.js").Kernel} kernel @param {Record<string, HTMLElement>} bodies By tab. */
  constructor(kernel, bodies) {
    this.#kernel = kernel;
    this.#bodies = bodies;
    this.#formulas.addEventListener("pointerover", (event) => lightTerm(event, true));
    this.#formulas.addEventListener("pointerout", (event) => lightTerm(event, false));
    const explain = () => void (this.#about.hidden = !this.#about.hidden);
    this.heading = div(
      "armviz-layer-heading",
      div(
        "",
        this.#kind,
        this.#name,
        button("armviz-link", "What is it?", explain),
        this.#remove,
        this.#toggle,
      ),
      this.#about,
    );
    const tabs = Object.entries(TABS).map(([tab, label]) =>
      html(
        "button",
        "",
        { role: "tab", "data-tab": tab, onclick: () => kernel.send("open_tab", { tab }) },
        label,
      ),
    );
    put(this.tabBar, ...tabs, span("armviz-spacer"));
    this.details = div("armviz-details", this.tabBar, ...Object.values(bodies));
  }

  /** @param {InspectorState | import("./group.js").GroupState | null} state */
  show(state) {
    for (const part of [this.heading, this.shapes, this.details]) part.hidden = !state;
    if (!state) return;
    const name = "group" in state ? state.name : state.layer;
    if (name !== this.#layer) this.#name.value = this.#name.defaultValue = this.#layer = name;
    update(this.#kind, state.title);
    this.#kind.style.background = state.colour;
    this.#name.disabled = this.#remove.hidden = "group" in state;
    this.details.classList.toggle("armviz-is-of-group", "group" in state);
    if ("group" in state) this.#showGroup(state);
    else this.#showLayer(state);
    this.#showTab(state.tab);
  }

  /** @param {import("./group.js").GroupState} state */
  #showGroup(state) {
    const [inputs, outputs] = state.shapes;
    const toggle = () => this.#kernel.send("open_group", { key: state.group, on: !state.isOpen });
    const label = state.isOpen ? "Close" : "Open";
    update(this.#toggle, state.group !== "" && button("armviz-link", label, once(toggle)));
    update(this.#about, state.explanation);
    update(this.#inputs, inputs, Boolean(inputs && outputs) && span("armviz-muted", " → "));
    update(this.#output, outputs);
    update(this.#errors, ...groupLines(this.#kernel, state));
    for (const part of [this.#general, this.#formulas]) update(part);
  }

  /** @param {InspectorState} state */
  #showLayer(state) {
    update(this.#toggle);
    update(
      this.#about,
      ...prose(state.explanation),
      ...state.facts.map((fact) => div("armviz-muted", fact)),
    );
    update(
      this.#inputs,
      ...state.inputs.flatMap(inputShape),
      state.inputs.length > 0 && span("armviz-muted", `${state.more[0]} → `),
    );
    update(this.#output, state.outputs.join(", ") + state.more[1]);
    update(this.#general, state.general && ` = ${state.general}`);
    update(this.#formulas, ...state.formulas.map(formulaLine));
    update(this.#errors, ...(state.errors ? this.#errorLines(state.errors) : []));
  }

  /** @param {string} chosen */
  #showTab(chosen) {
    if (chosen === this.details.dataset.tab) return;
    for (const [tab, body] of Object.entries(this.#bodies)) body.hidden = tab !== chosen;
    this.details.dataset.tab = chosen;
    for (const tab of this.tabBar.querySelectorAll("[data-tab]")) {
      tab.setAttribute("aria-selected", String(tab.getAttribute("data-tab") === chosen));
    }
  }

  /** @param {Errors} errors */
  #errorLines({ owner, figures, diverges, note }) {
    return [
      owner && span("", "Counts as ", layerLink(this.#kernel, owner.layer, owner.text)),
      ...figures.map(([label, text]) => span("", span("armviz-muted", `${label} `), text)),
      (diverges || note !== "") &&
        div(diverges ? "armviz-diverges" : "armviz-muted", note || "Diverges"),
      diverges &&
        button("armviz-link", "Save a reproducer", () => this.#kernel.download("save_reproducer")),
    ];
  }
}

/** @param {SizeFormula} formula */
function formulaLine({ label, result, general, parts }) {
  /** @param {Part} part @param {string} text */
  const term = ({ field, index, slot, axis }, text) =>
    field === null && axis === null
      ? text
      : html(
          "span",
          "armviz-term",
          { "data-reads": JSON.stringify([field, index, slot, axis]) },
          text,
        );
  /** @param {"words" | "number"} form */
  const side = (form) => [" = ", ...parts.map((part) => term(part, part[form]))];
  const named = parts.some((part) => part.words !== part.number);
  return div(
    "armviz-formula",
    html("b", "", {}, label),
    ...(named ? side("words") : []),
    ...(parts.length > 1 ? side("number") : []),
    " = ",
    html("b", "", {}, result),
    general ? ` = ${general}` : null,
  );
}

/** Pointing at a term lights the control or the input axis that it reads. @param {Event} event @param {boolean} on */
function lightTerm(event, on) {
  const term = /** @type {HTMLElement} */ (event.target);
  const root = term.closest(".armviz-explorer");
  root?.querySelector(".armviz-lit")?.classList.remove("armviz-lit");
  if (!on || !term.dataset.reads) return;
  const [field, index, slot, axis] = JSON.parse(term.dataset.reads);
  const control = field && root?.querySelector(`.armviz-field-${CSS.escape(field)}`);
  const entry = control?.querySelector([".armviz-entry", ...index].join("-"));
  const size = root?.querySelector(`[data-slot="${CSS.escape(slot ?? "")}"][data-axis="${axis}"]`);
  (entry ?? control ?? size)?.classList.add("armviz-lit");
}

/** @param {{slot: string, sizes: string[]}} input @param {number} position */
function inputShape({ slot, sizes }, position) {
  const parts = sizes.flatMap((size, axis) => [
    axis > 0 && "×",
    html("span", "", { "data-slot": slot, "data-axis": axis }, size),
  ]);
  return [position > 0 && ", ", ...parts];
}
