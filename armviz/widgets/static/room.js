// How much room the explorer has, and how its panes share it.

import { button, clamp, followDrag, html, svg } from "./dom.js";

const [KEY_STEP, LONG_KEY_STEP] = [16, 64];
/** What else opens over a page. The explorer would hide it, and so gives way. */
const OVERLAYS = "dialog, [popover], .jp-Dialog, .jp-ModalCommandPalette";
const CORNERS = {
  outwards: "M1 5V1h4M9 1h4v4M13 9v4H9M5 13H1V9",
  inwards: "M1 5h4V1M9 1v4h4M13 9H9v4M5 13V9H1",
};

/**
 * The whole window, as a popover. The browser's top layer is beyond any ancestor's containment or
 * transform, and the explorer stays where it is in the document, with its widgets and its focus.
 */
export class FullWindow {
  #icon = svg("path");
  button = button("armviz-icon armviz-full-window", svg("svg", "", {}, this.#icon), () =>
    this.set(!this.#root?.popover),
  );
  /** @type {HTMLElement | undefined} */
  #root;
  #onChange;

  /** @param {(on: boolean) => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#label(false);
  }

  /** @param {HTMLElement} root */
  attach(root) {
    this.#root = root;
    root.addEventListener("keydown", (event) => {
      const { key, target, defaultPrevented } = event;
      const clearsSearch =
        target instanceof HTMLInputElement && target.type === "search" && target.value;
      if (key === "Escape" && !defaultPrevented && !clearsSearch) this.set(false);
    });
    document.addEventListener("focusin", this.#keepFocus);
  }

  dispose() {
    this.#root?.parentElement?.style.removeProperty("min-height");
    document.removeEventListener("focusin", this.#keepFocus);
  }

  /** @param {boolean} on */
  set(on) {
    const root = this.#root;
    if (!root?.parentElement || on === Boolean(root.popover)) return;
    // The cell keeps its height, or a windowed notebook would scroll it away and drop it.
    root.parentElement.style.minHeight = on ? `${root.offsetHeight}px` : "";
    root.toggleAttribute("data-jp-suppress-context-menu", on);
    root.popover = on ? "manual" : null;
    if (on) root.showPopover();
    if (on && !root.contains(document.activeElement)) this.#focusGraph();
    this.#label(on);
    this.#onChange(on);
  }

  /** Keys must not reach cells that cannot be seen. @param {Event} event */
  #keepFocus = ({ target }) => {
    const focused = /** @type {Element} */ (target);
    if (!this.#root?.matches(":popover-open") || this.#root.contains(focused)) return;
    if (focused.closest(OVERLAYS) || !this.#root.checkVisibility()) this.set(false);
    else this.#focusGraph();
  };

  #focusGraph() {
    const options = { preventScroll: true, focusVisible: false };
    /** @type {HTMLElement} */ (this.#root?.querySelector(".armviz-graph")).focus(options);
  }

  /** @param {boolean} on */
  #label(on) {
    this.#icon.setAttribute("d", on ? CORNERS.inwards : CORNERS.outwards);
    this.button.title = this.button.ariaLabel = on ? "Leave the full window" : "Full window";
  }
}

/**
 * The line before a pane, which resizes it. The size is kept in `--armviz-<area>-share`, as a share
 * of the explorer's, so that it suits a window of any size.
 * @param {string} area The pane's, in the grid.
 * @param {string} label
 * @param {"width" | "height"} extent
 * @param {Element} pane
 */
export function divider(area, label, extent, pane) {
  const isWidth = extent === "width";
  const property = `--armviz-${area}-share`;
  const root = () => /** @type {HTMLElement} */ (element.closest(".armviz-explorer"));
  const size = () => pane.getBoundingClientRect()[extent];
  /** @param {number} pixels */
  const percent = (pixels) => (100 * pixels) / root()[isWidth ? "clientWidth" : "clientHeight"];
  const announce = () => void (element.ariaValueNow = percent(size()).toFixed());
  /** The grid holds each pane to its minimum. @param {number | null} pixels Null resets it. */
  const resize = (pixels) => {
    const share = pixels === null ? null : `${clamp(percent(pixels), 0, 100)}%`;
    root().style.setProperty(property, share);
    root().toggleAttribute(`data-${area}-resized`, share !== null);
    announce();
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const keys = isWidth ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"];
    const step = event.shiftKey ? LONG_KEY_STEP : KEY_STEP;
    if (event.key === "Enter") resize(null);
    else if (keys.includes(event.key)) resize(size() + (event.key === keys[0] ? step : -step));
    else return;
    event.preventDefault();
  };
  /** @param {PointerEvent} start */
  const onpointerdown = (start) => {
    const before = size();
    element.setPointerCapture(start.pointerId);
    followDrag(start, (dx, dy) => resize(before - (isWidth ? dx : dy)));
  };
  /** @type {HTMLElement} */
  const element = html("div", `armviz-divider armviz-before-${area}`, {
    role: "separator",
    tabindex: 0,
    title: "Drag to resize. Double-click to reset.",
    "aria-label": label,
    "aria-orientation": isWidth ? "vertical" : "horizontal",
    onfocus: announce,
    ondblclick: () => resize(null),
    onkeydown,
    onpointerdown,
  });
  return element;
}
