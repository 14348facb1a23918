// The named sizes: a slider and a box for each, with its conditions beside them.

import { button, div, html, put, span, textBox, update } from "../dom.js";

/**
 * @typedef {{text: string, layer: string, label: string, holds: boolean | null}} SizeCondition
 * @typedef {object} NamedSize
 * @property {string} name
 * @property {string} label
 * @property {string} text The size; empty while it is free.
 * @property {number | null} guessed The size that values are shown at while it is free.
 * @property {number} end
 * @property {SizeCondition[]} conditions
 * @typedef {object} SizesState
 * @property {NamedSize[]} rows
 * @property {string} caveat
 * @property {boolean} isLive Whether the graph is small enough to edit at each step of a drag.
 * @property {boolean} isPreview
 */

export class Sizes {
  #kernel;
  /** @type {Map<string, SizeRow>} */
  #rows = new Map();
  #table = div("armviz-size-rows");
  #caveat = div("armviz-looking armviz-muted");
  element = div("armviz-sizes", this.#table, this.#caveat);

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /** @param {SizesState | null} state */
  show(state) {
    this.element.hidden = !state;
    this.element.closest(".armviz-explorer")?.toggleAttribute("data-preview", !!state?.isPreview);
    if (!state) return;
    const names = state.rows.map(({ name }) => name);
    if (JSON.stringify(names) !== JSON.stringify([...this.#rows.keys()])) {
      this.#rows = new Map(state.rows.map((size) => [size.name, new SizeRow(this.#kernel, size)]));
      put(this.#table, ...[...this.#rows.values()].map((row) => row.element));
    }
    for (const size of state.rows) this.#rows.get(size.name)?.show(size, state.isLive);
    update(this.#caveat, state.caveat || null);
  }
}

class SizeRow {
  #kernel;
  #name;
  #slider;
  #box;
  #release;
  #conditions = div("armviz-conditions");
  #isLive = true;
  #isKeyDown = false;
  /** From a slider's first step until it is dropped. Python's answers lag, so they move nothing. */
  #isMoving = false;

  /** @param {import("../dom.js").Kernel} kernel @param {NamedSize} size */
  constructor(kernel, { name, label }) {
    this.#kernel = kernel;
    this.#name = name;
    this.#slider = html("input", "", {
      type: "range",
      min: 1,
      "aria-label": label,
      oninput: () => this.#move(),
      onkeydown: () => (this.#isKeyDown = true),
      onchange: () => this.#isKeyDown || this.#drop(),
      onkeyup: () => this.#drop(),
      onpointerup: () => this.#drop(),
      onblur: () => this.#drop(),
    });
    this.#box = textBox(
      "",
      `Size of ${label}`,
      { inputmode: "numeric", placeholder: "free" },
      (text, box) => kernel.send("set_size", { name, text, box }),
    );
    const release = () => kernel.send("set_size", { name, text: "" });
    this.#release = button("armviz-icon", "×", release, `Release ${label}`);
    this.element = html(
      "div",
      "armviz-named-size",
      { "data-name": name },
      html("b", "", { title: label }, label),
      this.#slider,
      this.#box,
      this.#release,
      this.#conditions,
    );
  }

  /** @param {NamedSize} size @param {boolean} isLive */
  show({ text, guessed, end, conditions }, isLive) {
    this.#isLive = isLive;
    this.element.classList.toggle("armviz-is-free", !text);
    this.#release.ariaDisabled = String(!text);
    update(this.#conditions, ...conditions.map((condition) => this.#chip(condition)));
    if (this.#isMoving) return;
    this.#slider.max = String(end);
    this.#slider.value = text || String(guessed ?? 1);
    this.#box.value = this.#box.defaultValue = text;
  }

  #move() {
    const text = this.#slider.value;
    this.#isMoving = true;
    this.#box.value = text;
    this.#kernel.gesture(this.#isLive ? "set_size" : "preview_size", { name: this.#name, text });
  }

  /** A message, since a later hover could replace a gesture. The nonce joins it to the drag. */
  #drop() {
    if (this.#isMoving)
      this.#kernel.send("set_size", { name: this.#name, text: this.#slider.value, nonce: true });
    this.#isMoving = this.#isKeyDown = false;
  }

  /** @param {SizeCondition} condition */
  #chip({ text, layer, label, holds }) {
    const [state, icon] = holds === null ? ["open", ""] : holds ? ["held", "✓"] : ["broken", "✖"];
    return html(
      "button",
      `armviz-condition armviz-is-${state}`,
      {
        title: `${label} needs that ${text}.`,
        onclick: () => this.#kernel.send("select", { layer, within: [] }),
      },
      span("", icon),
      text,
    );
  }
}
