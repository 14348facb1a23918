// The Values tab: the layer's tensors side by side, and the arithmetic of the cell pointed at.

import { button, checkbox, div, put, span, update } from "./dom.js";
import { TensorPanel } from "./panel.js";

/**
 * @typedef {object} ValuesState
 * @property {import("./panel.js").PanelState[]} panels
 * @property {boolean | null} stored Null if no tensor is quantized.
 * @property {number} serial
 * @typedef {object} TraceState
 * @property {number} serial Of the values that it lights.
 * @property {string[]} lines
 * @property {Record<string, import("./grid.js").Highlight>} highlights By caption.
 */

const PLAY_INTERVAL = 450;
const SIMILAR_SIZE = 2.05;

export class Values {
  /** @type {TensorPanel[]} */
  #panels = [];
  #serial = -1;
  #playing = 0;
  #kernel;
  #row = div("armviz-tensors");
  #working = div("armviz-working");
  #play = button(
    "armviz-outlined",
    "▶ Play",
    () => this.#togglePlay(),
    "Step through the output's cells",
  );
  #stored = span("");
  #progress = span("armviz-progress");
  #resizing = new ResizeObserver(() => {
    for (const panel of this.#panels) panel.measure();
    this.#paintNow();
  });
  #stale = false;
  tools = div("armviz-value-tools", this.#progress, this.#stored, this.#play);
  element = div("armviz-values", this.#row, this.#working);

  /** @param {import("./dom.js").Kernel} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /** @param {ValuesState} state */
  show({ panels, stored, serial }) {
    this.#serial = serial;
    this.element.classList.toggle("armviz-is-quantized", stored !== null);
    for (const spare of this.#panels.splice(panels.length)) {
      this.#resizing.unobserve(spare.stage);
      spare.element.remove();
    }
    panels.forEach((state, position) => {
      this.#panels[position] ??= new TensorPanel(this.#kernel, state);
      const panel = this.#panels[position];
      if (!panel.element.parentNode) {
        this.#row.append(panel.element);
        this.#resizing.observe(panel.stage);
      }
      panel.show(state);
    });
    const toggle = (/** @type {boolean} */ on) => this.#kernel.send("show_stored", { on });
    put(this.#stored, stored !== null && checkbox("stored values", stored, toggle));
    this.repaint();
  }

  /** @param {string | null} progress What is being computed, while the values shown are stale. */
  showPending(progress) {
    this.element.classList.toggle("armviz-is-pending", progress !== null);
    this.#progress.textContent = progress;
  }

  /** @param {TraceState | null} trace */
  showTrace(trace) {
    const current = trace?.serial === this.#serial ? trace : null;
    for (const panel of this.#panels) panel.light(current?.highlights[panel.state.caption] ?? {});
    const hint = div("armviz-muted", "Point at a cell to trace it. Click to keep it.");
    update(this.#working, ...(current?.lines.map((line) => div("", line)) ?? [hint]));
    this.#working.title = current?.lines.join("\n") ?? "";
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
    const sides = this.#panels.map((panel) => panel.fit());
    const unused = this.#panels.map((panel, position) =>
      panel.paint(Math.min(...sides.filter((side) => side >= sides[position] / SIMILAR_SIZE))),
    );
    for (const panel of this.#panels) panel.lift(Math.max(Math.min(...unused) - 4, 0));
  }

  stop() {
    clearInterval(this.#playing);
    this.#playing = 0;
    this.#play.textContent = "▶ Play";
  }

  dispose() {
    this.stop();
    this.#resizing.disconnect();
  }

  #togglePlay() {
    if (this.#playing) return this.stop();
    let offset = 0;
    const advance = () => {
      const output = this.#panels.find((panel) => panel.state.caption.startsWith("output"));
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
