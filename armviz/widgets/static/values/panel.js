// One tensor in the Values tab: its caption, grid, colour bar and axis controls.

import {
  button,
  clamp,
  colourBar,
  div,
  dropdown,
  followDrag,
  html,
  layerLink,
  span,
  themeColour,
  update,
} from "../dom.js";
import { GridPainter, READABLE_CELL, darken } from "./grid.js";

/**
 * @typedef {import("./grid.js").Cell} Cell
 * @typedef {{label: string, size: number, role: string, index: number}} Axis
 * @typedef {object} PanelState
 * @property {string} caption
 * @property {string} name
 * @property {string | null} source The layer that gives it, unless that is the selected one.
 * @property {boolean} is_output
 * @property {string} info
 * @property {string | null} tint
 * @property {string} note
 * @property {import("./grid.js").Grid | null} grid Null if there is no value; `note` says why.
 * @property {Axis[]} axes
 * @property {number} rank
 * @property {{colours: string[], low: string, high: string} | null} bar
 * @property {{level: number, centre: [number, number], cell: [number, number]}} zoom
 *   `cell` is one cell's share of the tensor's rows and columns.
 */

const ROLE_NAMES = { Rows: "rows", Columns: "columns", All: "all", One: "one", RGB: "RGB" };
/** @type {Record<string, [number, number]>} */
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const [FEW_CELLS, MANY_COLUMNS] = [600, 16];

export class TensorPanel {
  /** @type {GridPainter | null} */
  #painter = null;
  /** @type {import("./grid.js").Highlight} */
  #highlight = {};
  /** @type {Cell | null} */
  #cursor = null;
  /** @type {Map<string, AxisControl>} */
  #controls = new Map();
  #room = { width: 0, height: 0 };
  #painted = "";
  #kernel;
  #caption = div("armviz-caption");
  #canvas = html("canvas", "", { tabindex: 0 });
  #reason = div("armviz-reason");
  #zoomButtons = div(
    "armviz-zoom",
    button("", "+", () => this.#zoom(1), "Zoom in on the tensor (double-click)"),
    button("", "−", () => this.#zoom(-1), "Zoom out of the tensor"),
  );
  stage = div("armviz-grid", this.#canvas, this.#reason);
  #footer = div("armviz-footer");
  #axes = div("armviz-axes");
  element = div(
    "armviz-tensor",
    this.#caption,
    this.stage,
    this.#footer,
    this.#axes,
    this.#zoomButtons,
  );

  /** @param {import("../dom.js").Kernel} kernel @param {PanelState} state */
  constructor(kernel, state) {
    this.#kernel = kernel;
    this.state = state;
    const canvas = this.#canvas;
    canvas.addEventListener(
      "pointermove",
      (event) => event.buttons || this.pointAt(this.#cellAt(event)),
    );
    canvas.addEventListener("pointerleave", () => this.pointAt(null));
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("dblclick", (event) => this.#zoom(1, this.#cellAt(event)));
    canvas.addEventListener("keydown", (event) => this.#key(event));
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.#zoom(event.deltaY < 0 ? 1 : -1, event.deltaY < 0 ? this.#cellAt(event) : null);
    });
  }

  /** @param {PanelState} state */
  show(state) {
    this.state = state;
    const { caption, name, source, info, tint, note, grid, bar } = state;
    const title = html("b", "", {}, caption);
    title.style.borderBottom = tint ? `3px solid ${tint}` : "";
    const origin =
      name && source ? layerLink(this.#kernel, source, name, "here") : span("armviz-muted", name);
    update(this.#caption, html("div", "", { title: name || null }, title, origin), div("", info));
    this.element.dataset.caption = caption;
    this.#canvas.setAttribute("aria-label", `${caption}, ${info}. Arrow keys walk its cells.`);
    this.#canvas.hidden = !grid;
    this.#zoomButtons.hidden =
      !grid || (state.zoom.level === 0 && Math.max(grid.shape[1], grid.shape[2]) <= 6);
    update(this.#reason, !grid && note);
    update(
      this.#footer,
      bar &&
        colourBar(
          grid?.isPicture ? bar.colours : bar.colours.map(forEitherTheme),
          bar.low,
          bar.high,
        ),
      grid && span("armviz-muted", note),
    );
    this.#showAxes(state.axes, state.rank);
    this.#highlight = {};
  }

  /** Whether it has few enough cells to be read number by number. */
  get #isSmall() {
    const { grid } = this.state;
    return Boolean(grid?.numbers && grid.numbers.length <= FEW_CELLS);
  }

  get isWide() {
    const [tiles, , columns] = this.state.grid?.shape ?? [0, 0, 0];
    return this.#isSmall && tiles * columns > MANY_COLUMNS;
  }

  get isRead() {
    return Boolean(this.#highlight.reads?.length);
  }

  get isMeasured() {
    return this.#room.width > 0;
  }

  /** Scrolls its side of the row, but never the page. Returns whether it had to. */
  reveal() {
    const side = /** @type {HTMLElement} */ (this.element.parentElement);
    const [before, left] = [side.scrollLeft, this.element.offsetLeft];
    const least = left + this.element.offsetWidth - side.clientWidth;
    side.scrollLeft = clamp(before, least, left);
    return Math.abs(side.scrollLeft - before) > 1;
  }

  /** @param {import("./grid.js").Highlight} highlight */
  light(highlight) {
    this.#highlight = highlight;
    this.element.dataset.lit = JSON.stringify(
      highlight.reads?.map((read) => read.slice(0, 3)) ?? [],
    );
  }

  /** Notes the panel's size, so that painting never has to wait for a layout. */
  measure() {
    this.#room = { width: this.stage.clientWidth, height: this.stage.clientHeight };
  }

  /** Fits the grid to the panel. Returns the largest side that a cell can have, or 0 with no grid. */
  fit() {
    const [{ grid }, { width, height }] = [this.state, this.#room];
    this.#painter = grid && width > 8 && height > 8 ? new GridPainter(grid, width, height) : null;
    return this.#painter?.largestSide ?? 0;
  }

  /** Returns the height that the grid leaves unused. @param {number} side */
  paint(side) {
    const painter = this.#painter;
    if (!painter) return this.#room.height;
    if (this.#isSmall) side = Math.max(side, Math.min(painter.largestSide, READABLE_CELL));
    painter.setCellSide(side);
    const isLit = Object.keys(this.#highlight).length > 0;
    const look = JSON.stringify([
      this.state.grid?.stamp,
      side,
      this.#room,
      themeColour(this.stage, "surface"),
    ]);
    if (isLit || look !== this.#painted) painter.paint(this.#canvas, this.#highlight);
    this.#painted = isLit ? "" : look;
    this.#canvas.dataset.geometry = JSON.stringify([
      ...painter.corner([0, 0, 0]),
      painter.cellSize,
    ]);
    return this.#room.height - painter.usedHeight;
  }

  /** Moves the colour bar and the controls up to the grid. @param {number} pixels */
  lift(pixels) {
    for (const part of [this.#footer, this.#axes]) part.style.translate = `0 ${-pixels}px`;
  }

  /** @param {Cell | null} cell */
  pointAt(cell) {
    if (String(cell) === String(this.#cursor)) return;
    this.#cursor = cell;
    this.#kernel.gesture("point_at", { caption: this.state.caption, cell });
  }

  /** Controls stay while their axis does, and so keep the focus or a drag. @param {Axis[]} axes @param {number} rank */
  #showAxes(axes, rank) {
    this.#controls = new Map(
      axes.map((axis, position) => {
        const key = JSON.stringify([position, axis.label, rank, axis.size === 3]);
        const control = this.#controls.get(key) ?? new AxisControl(this.#kernel, axis, rank);
        control.show(axis);
        return [key, control];
      }),
    );
    arrange(
      this.#axes,
      [...this.#controls.values()].map((control) => control.element),
    );
  }

  /** @param {MouseEvent} event */
  #cellAt(event) {
    const box = this.#canvas.getBoundingClientRect();
    return this.#painter?.cellAt(event.clientX - box.left, event.clientY - box.top) ?? null;
  }

  /** A click pins a cell; a drag pans a zoomed tensor. @param {PointerEvent} start */
  #press(start) {
    const { caption, zoom } = this.state;
    const size = this.#painter?.cellSize;
    if (!size) return;
    followDrag(
      start,
      (dx, dy) => {
        const moved = [dy / size.height, dx / size.width];
        const centre = zoom.centre.map((at, axis) => at - moved[axis] * zoom.cell[axis]);
        if (zoom.level > 0)
          this.#kernel.gesture("zoom_tensor", { caption, level: zoom.level, centre });
      },
      (event, dragged) =>
        dragged || this.#kernel.send("pin_cell", { caption, cell: this.#cellAt(event) }),
    );
  }

  /** @param {number} by @param {Cell | null} towards */
  #zoom(by, towards = this.#cursor) {
    const { caption, zoom, grid } = this.state;
    if (!grid) return;
    const offsets = [1, 2].map((axis) =>
      towards ? towards[axis] + 0.5 - grid.shape[axis] / 2 : 0,
    );
    const centre = zoom.centre.map((at, axis) => at + offsets[axis] * zoom.cell[axis]);
    this.#cursor = null;
    this.#kernel.gesture("zoom_tensor", { caption, level: zoom.level + by, centre });
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const { grid, caption } = this.state;
    const step = STEPS[event.key];
    if (!grid) return;
    if (step) this.pointAt(this.#cursor ? stepped(this.#cursor, step, grid.shape) : [0, 0, 0]);
    else if (event.key === "Enter") this.#kernel.send("pin_cell", { caption, cell: this.#cursor });
    else if (event.key === "+" || event.key === "-") this.#zoom(event.key === "+" ? 1 : -1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}

/** @param {string} hex */
function forEitherTheme(hex) {
  const rgb = Uint8ClampedArray.from([1, 3, 5], (at) => parseInt(hex.slice(at, at + 2), 16));
  return `light-dark(${hex}, rgb(${darken(rgb).join(" ")}))`;
}

/** What the view does with one axis, and the position on it. */
class AxisControl {
  #position = span("");
  #menu;
  #slider;

  /** @param {import("../dom.js").Kernel} kernel @param {Axis} axis @param {number} rank */
  constructor(kernel, { label, size, role }, rank) {
    const name = /\d/.test(label) ? `axis ${label}` : label;
    const roles = Object.entries(ROLE_NAMES).filter(([each]) => each !== "RGB" || size === 3);
    this.#menu = dropdown(`How to show ${name}`, roles, role, (chosen) =>
      kernel.send("set_role", { label, rank, role: chosen }),
    );
    this.#slider = html("input", "", { type: "range", "aria-label": `Position on ${name}` });
    this.#slider.addEventListener("input", () =>
      kernel.gesture("set_index", { label, rank, index: this.#slider.valueAsNumber }),
    );
    this.element = div("", html("b", "", {}, name), this.#menu, this.#slider, this.#position);
  }

  /** @param {Axis} axis */
  show({ size, role, index }) {
    this.element.className = `armviz-axis armviz-role-${role.toLowerCase()}`;
    this.#menu.value = role;
    this.#slider.hidden = this.#position.hidden = role !== "One";
    this.#slider.max = String(size - 1);
    if (!this.#slider.matches(":active, :focus-visible")) this.#slider.value = String(index);
    update(this.#position, String(index));
  }
}

/**
 * Makes these the parent's children. Those that stay are not moved, which would drop their focus.
 * @param {Element} parent @param {Element[]} children
 */
export function arrange(parent, children) {
  for (const old of [...parent.children]) if (!children.includes(old)) old.remove();
  children.forEach((child, position) => {
    const present = parent.children[position] ?? null;
    if (present !== child) parent.insertBefore(child, present);
  });
}

/**
 * One step from a cell. Stepping past the side of a tile enters the next.
 * @param {Cell} cell @param {[number, number]} step @param {Cell} shape @returns {Cell}
 */
function stepped([tile, row, column], [down, right], [tiles, rows, columns]) {
  const along = clamp(tile * columns + column + right, 0, tiles * columns - 1);
  return [Math.floor(along / columns), clamp(row + down, 0, rows - 1), along % columns];
}
