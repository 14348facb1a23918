// The Values tab: the layer's tensors side by side, and the arithmetic of the cell pointed at.

import { button, checkbox, div, html, span, update } from "../dom.js";
import { arrange, TensorPanel } from "./panel.js";

/**
 * @typedef {object} ValuesState
 * @property {string} layer
 * @property {import("./panel.js").PanelState[]} panels
 * @property {{caption: string, name: string, is_output: boolean}[]} tensors All, shown or not.
 * @property {string | null} played The caption of the output that Play walks.
 * @property {boolean | null} stored Null if no tensor is quantized.
 * @property {number} serial
 * @typedef {object} TraceState
 * @property {number} serial Of the values that it lights.
 * @property {string[]} lines
 * @property {Record<string, import("./grid.js").Highlight>} highlights By caption.
 */

const PLAY_INTERVAL = 450;
const SIMILAR_SIZE = 2.05;
const [NARROWEST_PANEL, NARROWEST_WIDE_PANEL] = [136, 205];

export class Values {
  /** By caption, so that one keeps the focus while others come and go. @type {Map<string, TensorPanel>} */
  #panels = new Map();
  /** @type {ValuesState | null} */
  #state = null;
  /** The caption of a panel to scroll to, once it has a size. @type {string | null} */
  #sought = null;
  #playing = 0;
  #width = 0;
  #kernel;
  #picker = div("armviz-tensor-picker");
  #inputs = div("armviz-tensor-side");
  #outputs = div("armviz-tensor-side");
  #row = div("armviz-tensors", this.#picker, this.#inputs, this.#outputs);
  #working = div("armviz-working");
  #play = button(
    "armviz-outlined",
    "▶ Play",
    () => this.#togglePlay(),
    "Step through the output's cells",
  );
  #stored = checkbox("stored values", false, (on) => this.#kernel.send("show_stored", { on }));
  #progress = span("armviz-progress");
  #resizing = new ResizeObserver(() => {
    for (const panel of this.#panels.values()) panel.measure();
    this.#paintNow();
  });
  #widening = new ResizeObserver(([{ contentRect }]) => {
    this.#width = contentRect.width;
    this.#layOut();
  });
  #stale = false;
  tools = div("armviz-value-tools", this.#progress, this.#stored, this.#play);
  element = div("armviz-values", this.#row, this.#working);

  /** @param {import("../dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
    this.#stored.hidden = true;
    this.#widening.observe(this.element);
    this.#picker.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLButtonElement) this.#pick(target.value);
    });
  }

  /** @param {ValuesState} state */
  show(state) {
    const { layer, panels, played, stored } = state;
    if (layer !== this.#state?.layer || played !== this.#state.played) this.#sought = played;
    this.#state = state;
    this.element.classList.toggle("armviz-is-quantized", stored !== null);
    this.#stored.hidden = stored === null;
    /** @type {HTMLInputElement} */ (this.#stored.control).checked = Boolean(stored);
    for (const [caption, panel] of this.#panels) {
      if (panels.some((each) => each.caption === caption)) continue;
      this.#resizing.unobserve(panel.stage);
      this.#panels.delete(caption);
    }
    for (const each of panels) {
      const panel = this.#panels.get(each.caption) ?? new TensorPanel(this.#kernel, each);
      if (!this.#panels.has(each.caption)) this.#resizing.observe(panel.stage);
      this.#panels.set(each.caption, panel);
      panel.show(each);
    }
    this.#layOut();
    this.#showPicker(state);
    this.repaint();
  }

  /** As many whole panels as fit, shared between the sides. The others are a scroll away. */
  #layOut() {
    const [inputs, outputs] = [false, true].map((side) =>
      (this.#state?.panels ?? [])
        .filter((each) => each.is_output === side)
        .flatMap((each) => this.#panels.get(each.caption) ?? []),
    );
    const all = [...inputs, ...outputs];
    const wide = all.filter((panel) => panel.isWide).length;
    const isRoomy = (all.length + wide) * NARROWEST_PANEL <= this.#width;
    const narrowest = wide && !isRoomy ? NARROWEST_WIDE_PANEL : NARROWEST_PANEL;
    const room = Math.max(Math.floor(this.#width / narrowest), 2);
    const forOutputs = Math.min(
      outputs.length,
      Math.max(room - inputs.length, Math.floor(room / 2)),
    );
    const shares = [
      fillSide(this.#inputs, inputs, room - forOutputs, isRoomy),
      fillSide(this.#outputs, outputs, forOutputs, isRoomy),
    ];
    this.#row.style.gridTemplateColumns = gridColumns(shares.filter(Boolean));
  }

  /** A button for each tensor, unless all are sure to be in view. @param {ValuesState} state */
  #showPicker({ tensors }) {
    /** @param {ValuesState["tensors"][0]} tensor */
    const toggle = ({ caption, name, is_output }) =>
      html(
        "button",
        "",
        {
          type: "button",
          value: caption,
          title: `Show or hide ${caption}${name && ` (${name})`}`,
          "aria-pressed": String(this.#panels.has(caption)),
        },
        (is_output && name) || caption,
      );
    const sides = [false, true].map((side) => tensors.filter((each) => each.is_output === side));
    update(this.#picker, ...sides.map((side) => div("", ...side.map(toggle))));
    this.#picker.hidden = tensors.length < 3 && tensors.every((t) => this.#panels.has(t.caption));
  }

  /** Brings a tensor into view, or closes one that is in view. @param {string} caption */
  #pick(caption) {
    const panel = this.#panels.get(caption);
    if (panel?.reveal()) return;
    this.#sought = panel ? null : caption;
    this.#kernel.send("show_tensor", { caption, on: !panel });
  }

  /** @param {string | null} progress What is being computed, while the values shown are stale. */
  showPending(progress) {
    this.element.classList.toggle("armviz-is-pending", progress !== null);
    this.#progress.textContent = progress;
  }

  /** @param {TraceState | null} trace */
  showTrace(trace) {
    const current = trace?.serial === this.#state?.serial ? trace : null;
    for (const [caption, panel] of this.#panels) panel.light(current?.highlights[caption] ?? {});
    const hint = div("armviz-muted", "Point at a cell to trace it. Click to keep it.");
    update(this.#working, ...(current?.lines.map((line) => div("", line)) ?? [hint]));
    const read = [...this.#panels.values()].filter((panel) => panel.isRead);
    if (read.length === 1 && !this.#inputs.matches(":hover")) read[0].reveal();
    this.repaint();
  }

  /** Paints once, after all the parts of one update from Python are in. */
  repaint() {
    if (!this.#stale) queueMicrotask(() => this.#paintNow());
    this.#stale = true;
  }

  /** Tensors of similar size get cells of one size, so that growth shows as growth. */
  #paintNow() {
    this.#stale = false;
    const panels = [...this.#panels.values()];
    const sides = panels.map((panel) => panel.fit());
    const unused = panels.map((panel, position) =>
      panel.paint(Math.min(...sides.filter((side) => side >= sides[position] / SIMILAR_SIZE))),
    );
    for (const panel of panels) panel.lift(Math.max(Math.min(...unused) - 4, 0));
    const sought = this.#panels.get(this.#sought ?? "");
    if (!sought?.isMeasured) return;
    if (panels.length > 2) sought.reveal();
    this.#sought = null;
  }

  stop() {
    clearInterval(this.#playing);
    this.#playing = 0;
    this.#play.textContent = "▶ Play";
  }

  dispose() {
    this.stop();
    this.#resizing.disconnect();
    this.#widening.disconnect();
  }

  #togglePlay() {
    if (this.#playing) return this.stop();
    let offset = 0;
    const advance = () => {
      const output = this.#panels.get(this.#state?.played ?? "");
      if (!output?.state.grid) return this.stop();
      const [tiles, rows, columns] = output.state.grid.shape;
      const line = Math.floor(offset / columns);
      output.pointAt([Math.floor(line / rows) % tiles, line % rows, offset++ % columns]);
    };
    this.#playing = window.setInterval(advance, PLAY_INTERVAL);
    this.#play.textContent = "■ Stop";
    advance();
  }
}

/**
 * Returns the side's share of the width. With room to spare, wide panels get more of it.
 * @param {HTMLElement} side @param {TensorPanel[]} panels @param {number} most @param {boolean} isRoomy
 */
function fillSide(side, panels, most, isRoomy) {
  const shares = panels.slice(0, most).map((panel) => (isRoomy && panel.isWide ? 2 : 1));
  side.hidden = !panels.length;
  side.style.setProperty("--armviz-in-view", String(shares.length));
  side.style.gridTemplateColumns = panels.length > most ? "" : gridColumns(shares);
  arrange(
    side,
    panels.map((panel) => panel.element),
  );
  return shares.reduce((sum, share) => sum + share, 0);
}

/** @param {number[]} shares */
function gridColumns(shares) {
  return shares.map((share) => `minmax(0, ${share}fr)`).join(" ");
}
