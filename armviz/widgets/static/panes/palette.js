// The searchable list of layers to add.

import { div, html, once, prose, put, span } from "../dom.js";
import { Menu } from "./toolbar.js";

/** @typedef {{name: string, family: string, colour: string, explanation: string}} PaletteEntry */

export class Palette {
  /** @type {PaletteEntry[]} */
  #entries = [];
  /** @type {PaletteEntry[]} */
  #found = [];
  #active = 0;
  #list = html("div", "armviz-palette-list", { role: "listbox" });
  #about = div("armviz-palette-about");
  #query = html("input", "", {
    type: "search",
    placeholder: "Layer type",
    "aria-label": "Layer type",
  });
  #branch = html("input", "", { type: "checkbox" });
  #add;

  /** @param {import("../dom.js").Kernel} kernel @param {(kind: string, branch: boolean) => void} add */
  constructor(kernel, add) {
    this.#add = add;
    this.menu = new Menu("+ Add layer", () => {
      kernel.send("open_palette");
      this.#query.value = "";
      this.#branch.checked = false;
      this.#query.focus({ preventScroll: true });
      this.show(this.#entries);
    });
    this.menu.panel.classList.add("armviz-palette");
    const title = "Leave what follows the selected layer connected to it";
    const branch = html("label", "armviz-check", { title }, this.#branch, "Start a new branch");
    put(this.menu.panel, this.#query, this.#list, branch, this.#about);
    this.#branch.addEventListener("change", () => this.#query.focus({ preventScroll: true }));
    this.#query.addEventListener("input", () => this.show(this.#entries));
    this.#query.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) this.#activate(Math.max(0, Math.min(this.#active + step, this.#found.length - 1)));
      else if (event.key === "Enter") this.#choose(this.#active);
      else return;
      event.preventDefault();
    });
  }

  /** @param {PaletteEntry[]} entries */
  show(entries) {
    this.#entries = entries;
    if (this.menu.panel.hidden) return;
    const query = this.#query.value.trim().toLowerCase();
    /** @param {PaletteEntry} entry Lower is better; -1 is no match. */
    const rank = ({ name, family, explanation }) => {
      const lower = name.toLowerCase();
      const about = `${family} ${explanation}`.toLowerCase();
      return [
        lower === query,
        lower.startsWith(query),
        lower.includes(query),
        about.includes(query),
      ].indexOf(true);
    };
    this.#found = entries.filter((entry) => rank(entry) >= 0).sort((a, b) => rank(a) - rank(b));
    put(this.#list, ...this.#found.map((entry, position) => this.#option(entry, position)));
    this.#activate(0);
  }

  /** @param {PaletteEntry} entry @param {number} position */
  #option({ name, family, colour }, position) {
    const swatch = span("armviz-swatch");
    swatch.style.background = colour;
    const events = {
      onclick: once(() => this.#choose(position)),
      onpointermove: () => this.#activate(position),
    };
    return html(
      "div",
      "armviz-item",
      { role: "option", ...events },
      swatch,
      name,
      span("armviz-muted", family),
    );
  }

  /** @param {number} position */
  #activate(position) {
    const [old, option] = [this.#active, position].map((at) => this.#list.children[at]);
    old?.classList.remove("armviz-is-active");
    option?.classList.add("armviz-is-active");
    option?.scrollIntoView({ block: "nearest" });
    this.#active = position;
    put(this.#about, ...prose(this.#found[position]?.explanation ?? "No layer type matches."));
  }

  /** @param {number} position */
  #choose(position) {
    if (!this.#found[position]) return;
    this.menu.close();
    this.#add(this.#found[position].name, this.#branch.checked);
  }
}
