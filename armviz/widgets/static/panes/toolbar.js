// The toolbar and its menus.

import { button, checkbox, div, dropdown, html, layerLink, span, update } from "../dom.js";

/**
 * @typedef {{layer: string, text: string, info: string, sample: string, samples: string[], range: string | null}} InputState
 * @typedef {object} ToolbarState
 * @property {boolean} canUndo
 * @property {boolean} canRedo
 * @property {string} headline
 * @property {"ok" | "unchecked" | "warning" | "error"} state
 * @property {string} query
 * @property {number} matches
 * @property {number} match
 * @property {string[]} measures
 * @property {string | null} measure
 * @property {string[]} references What the graph can be compared with.
 * @property {string | null} reference
 * @property {InputState[]} inputs
 * @property {string[]} signatures
 * @property {string | null} signature
 * @property {{layer: string, text: string} | null} selected
 * @property {boolean} hasOpenGroups
 * @property {string[]} ranges
 * @property {Record<string, boolean>} switches
 */

const UPLOAD_PART = 4_000_000;
const SWITCHES = [
  ["show_groups", "Group layers", "Fold a large graph into its modules and blocks"],
  ["set_focus", "Focus on the selection", "Draw only the layers near the selected one"],
  [
    "show_shape_chains",
    "Show shape arithmetic",
    "Give cards to the layers that only work out sizes",
  ],
  ["check_armnn", "Will Arm NN take it?", "Mark what Arm NN 23.08 would refuse or get wrong"],
  ["validate_only", "ValidateOnly", "Every output shape must be declared in full"],
  ["allow_expanded_dims", "Allow expanded dims", "With ValidateOnly, ignore axes of size 1"],
];
const DOWNLOADS = [
  ["tflite", "TFLite model (.tflite)"],
  ["onnx", "ONNX model (.onnx)"],
  ["armnn", "Arm NN model (.armnn)"],
  ["armviz", "Graph (.armviz)"],
  ["py", "Python code"],
  ["html", "Page to share (.html)"],
  ["png", "Picture (PNG)"],
  ["svg", "Picture (SVG)"],
];

/** A button, and the hidden input that it opens.
 * @param {string} classes @param {string} label @param {string} title @param {(file: File) => void} onPick */
function filePicker(classes, label, title, onPick) {
  /** @param {{target: HTMLInputElement}} event */
  const onchange = ({ target }) => {
    for (const file of target.files ?? []) onPick(file);
    target.value = ""; // Or picking the same file again would be no change.
  };
  return [
    button(
      classes,
      label,
      ({ target }) => /** @type {any} */ (target).nextElementSibling.click(),
      title,
    ),
    html("input", "", { type: "file", hidden: true, onchange }),
  ];
}

/** A button that opens a panel, which closes on Escape or when the focus leaves. */
export class Menu {
  panel = html("div", "armviz-menu", { tabindex: -1, hidden: true });

  /** @param {string} label @param {() => void} fill Puts the panel's content in. */
  constructor(label, fill) {
    this.fill = fill;
    this.opener = button("", label, () => (this.panel.hidden ? this.open() : this.close()));
    this.element = div("armviz-menu-holder", this.opener, this.panel);
    this.element.addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || this.panel.hidden) return;
      event.preventDefault();
      this.close();
    });
    this.element.addEventListener("focusout", (event) => {
      const next = /** @type {Node | null} */ (event.relatedTarget);
      if (next && !this.element.contains(next)) this.panel.hidden = true;
    });
  }

  open() {
    this.panel.hidden = false;
    this.panel.focus({ preventScroll: true });
    this.fill();
  }

  close() {
    this.opener.focus({ preventScroll: true });
    this.panel.hidden = true;
  }
}

export class Toolbar {
  #insists = false;
  /** @type {ToolbarState | undefined} */
  #state;
  #kernel;
  #menus;
  #signatures;
  #count = span("armviz-count");
  #undo;
  #redo;
  #status;
  #steps;

  /** @param {import("../dom.js").Kernel} kernel @param {Menu} palette */
  constructor(kernel, palette) {
    this.#kernel = kernel;
    this.search = html("input", "", {
      type: "search",
      placeholder: "Search layers",
      "aria-label": "Search by name, type or regular expression",
      oninput: () => kernel.gesture("search", { query: this.search.value }),
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const by = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
        if (by) kernel.send("step_match", { query: this.search.value, by });
      },
    });
    this.#undo = button("armviz-icon", "↶", () => kernel.send("undo"), "Undo");
    this.#redo = button("armviz-icon", "↷", () => kernel.send("redo"), "Redo");
    this.#status = button("armviz-status", "", () => kernel.send("step_problem", { by: 0 }));
    this.#steps = span(
      "armviz-steps",
      button("armviz-icon", "‹", () => kernel.send("step_problem", { by: -1 }), "Previous problem"),
      button("armviz-icon", "›", () => kernel.send("step_problem", { by: 1 }), "Next problem"),
    );
    this.#signatures = this.#menu("", (state, menu) =>
      state.signatures.map((name) =>
        this.#item(menu, name, "open_signature", { name }, name === state.signature),
      ),
    );
    this.#signatures.opener.classList.add("armviz-signature");
    this.#signatures.opener.title = "The open signature";
    this.#menus = [
      this.#signatures,
      this.#menu("Colour by", (state, menu) => this.#measureItems(state, menu)),
      this.#menu("Compare", (state, menu) => this.#comparisonItems(state, menu)),
      this.#menu("Input", (state) =>
        state.inputs.map((input) => this.#inputItem(input, state.ranges)),
      ),
      this.#menu("Rewrite", (state, menu) => this.#rewriteItems(state, menu)),
      this.#menu("Options", (state, menu) => [
        ...SWITCHES.map(([action, label, title]) =>
          checkbox(label, state.switches[action], (on) => kernel.send(action, { on }), title),
        ),
        ...(state.hasOpenGroups ? [this.#item(menu, "Close all groups", "close_groups", {})] : []),
      ]),
      this.#menu("Save", (state, menu) => this.#saveItems(state, menu)),
    ];
    this.element = div(
      "armviz-toolbar",
      div("armviz-search", this.search, this.#count),
      palette.element,
      this.#undo,
      this.#redo,
      ...this.#menus.map((menu) => menu.element),
      span("armviz-spacer"),
      this.#steps,
      this.#status,
    );
  }

  /** @param {ToolbarState} state */
  show(state) {
    this.#state = state;
    // Not `disabled`, which would drop the focus with the last step.
    this.#undo.ariaDisabled = String(!state.canUndo);
    this.#redo.ariaDisabled = String(!state.canRedo);
    if (state.signatures.length < 2) this.#signatures.element.remove();
    else if (!this.#signatures.element.parentNode) this.#redo.after(this.#signatures.element);
    this.#signatures.opener.textContent = state.signature;
    this.#status.textContent = state.headline;
    this.#status.dataset.state = state.state;
    this.#steps.hidden = !["warning", "error"].includes(state.state);
    const found = state.match ? `${state.match} of ${state.matches}` : `${state.matches} found`;
    this.#count.textContent = state.query.trim() ? found : "";
    for (const menu of this.#menus) if (!menu.panel.hidden) menu.fill();
  }

  /** @param {string} label @param {(state: ToolbarState, menu: Menu) => Node[]} items */
  #menu(label, items) {
    /** @type {Menu} */
    const menu = new Menu(
      label,
      () => this.#state && update(menu.panel, ...items(this.#state, menu)),
    );
    menu.opener.classList.add("armviz-drops");
    return menu;
  }

  /** @param {Menu} menu @param {string} label @param {string} action @param {object} args */
  #item(menu, label, action, args, chosen = false) {
    return button(`armviz-item ${chosen ? "armviz-is-selected" : ""}`, label, () => {
      menu.close();
      this.#kernel.send(action, args);
    });
  }

  /** @param {ToolbarState} state @param {Menu} menu */
  #measureItems(state, menu) {
    return [null, ...state.measures].map((name) =>
      this.#item(menu, name ?? "Layer family", "colour_by", { name }, name === state.measure),
    );
  }

  /** @param {ToolbarState} state @param {Menu} menu */
  #comparisonItems(state, menu) {
    return [
      ...[null, ...state.references].map((name) =>
        this.#item(menu, name ?? "Nothing", "compare_with", { name }, name === state.reference),
      ),
      ...filePicker("armviz-item", "Another file…", "Another file to compare with", (file) => {
        menu.close();
        this.#upload(file, "compare_with_upload");
      }),
    ];
  }

  /** @param {ToolbarState} state @param {Menu} menu */
  #rewriteItems({ selected }, menu) {
    const simplify = this.#item(menu, "Simplify", "simplify", {});
    const port = this.#item(menu, "Port to Arm NN's layers", "port", {});
    if (!selected) return [simplify, port];
    const { layer, text } = selected;
    return [
      simplify,
      port,
      this.#item(menu, `Cut: start at ${text}`, "cut_at", { layer, is_start: true }),
      this.#item(menu, `Cut: end at ${text}`, "cut_at", { layer, is_start: false }),
      button("armviz-item", `Save a reproducer of ${text}`, () => {
        menu.close();
        this.#kernel.download("save_reproducer");
      }),
    ];
  }

  /** @param {ToolbarState} state @param {Menu} menu */
  #saveItems(state, menu) {
    const hasErrors = state.state === "error";
    this.#insists &&= hasErrors;
    const items = DOWNLOADS.map(([suffix, label]) =>
      button("armviz-item", label, () => {
        menu.close();
        this.#kernel.download("save", { suffix, force: this.#insists });
      }),
    );
    const title = "Write a model although a runtime would refuse it";
    const insist = checkbox("Even with errors", this.#insists, (on) => (this.#insists = on), title);
    return hasErrors ? [...items, insist] : items;
  }

  /** @param {InputState} input @param {string[]} ranges */
  #inputItem({ layer, text, info, sample, samples, range }, ranges) {
    const kernel = this.#kernel;
    return div(
      "armviz-input-item",
      div("", layerLink(kernel, layer, text), span("armviz-muted", info)),
      div(
        "",
        dropdown("Sample data", samples, sample, (chosen) =>
          kernel.send("set_sample", { layer, sample: chosen }),
        ),
        range !== null &&
          dropdown("Pixel range", ranges, range, (pixel_range) =>
            kernel.send("set_pixel_range", { layer, pixel_range }),
          ),
        ...filePicker("armviz-outlined", "Upload…", "Upload a picture or an array", (file) =>
          this.#upload(file, "finish_upload", { layer }),
        ),
      ),
    );
  }

  /** @param {File} file @param {string} action What the kernel is to do with it. */
  async #upload(file, action, args = {}) {
    for (let start = 0; start < file.size; start += UPLOAD_PART) {
      const part = await file.slice(start, start + UPLOAD_PART).arrayBuffer();
      this.#kernel.send("upload_part", { start }, [part]);
    }
    this.#kernel.send(action, { ...args, filename: file.name });
  }
}
