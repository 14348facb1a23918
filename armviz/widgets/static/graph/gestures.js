// What the mouse and the keyboard do in the graph view.

import { CARD_WIDTH, TOGGLE } from "./cards.js";
import { button, followDrag, once, put } from "../dom.js";

export class GraphGestures {
  #view;
  #kernel;
  #dragged = false;

  /**
   * @param {import("./graph.js").GraphView} view
   * @param {import("../dom.js").Kernel} kernel
   * @param {() => void} openPalette
   */
  constructor(view, kernel, openPalette) {
    this.#view = view;
    this.#kernel = kernel;
    view.stage.addEventListener("pointerdown", (event) => this.#press(event));
    view.stage.addEventListener("click", (event) => this.#dragged || this.#clickGroup(event));
    view.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    view.element.addEventListener("keydown", (event) => this.#key(event, openPalette));
    put(
      view.edgeTools,
      button("", "Insert a layer here", openPalette),
      button(
        "",
        "Disconnect",
        once(() => this.#remove()),
      ),
    );
  }

  /** Where the selected edge ends, if there is one. */
  get edgeEnd() {
    const { scene, selectedEdge } = this.#view;
    if (selectedEdge === null) return null;
    const [, target, slot] = scene.edges[selectedEdge];
    const { layer, output, within = [] } = scene.cards[target];
    return output === undefined ? { before: layer, slot, within } : { output, within };
  }

  /** @param {PointerEvent} start */
  #press(start) {
    if (start.button !== 0) return;
    const view = this.#view;
    const target = /** @type {Element} */ (start.target);
    const port = target.closest(".armviz-port") && target.closest("[data-card]");
    if (port) return this.#drawWire(start, Number(port.getAttribute("data-card")));
    const { x, y } = view.camera;
    followDrag(
      start,
      (dx, dy) => view.move(() => view.camera.moveTo(x + dx, y + dy)),
      (event, dragged) => (this.#dragged = dragged) || this.#click(target, event),
    );
  }

  /** @param {Element} target @param {PointerEvent} event */
  #click(target, event) {
    const view = this.#view;
    const card = this.#cardAt(event);
    if (this.#isOnToggle(event, card)) return;
    const edge = card < 0 ? target.closest("[data-edge]") : null;
    view.selectedEdge = edge && this.#editable(Number(edge.getAttribute("data-edge")));
    // A row fills much of its card, so it answers only once the card is selected.
    const row = card === view.selected ? target.closest("[data-layer]") : null;
    if (card >= 0) this.#select(card, row?.getAttribute("data-layer"));
    const [x, y] = this.#screenPoint(event);
    view.edgeTools.style.translate = `${Math.max(Math.min(x + 10, view.camera.width - 240), 0)}px ${y + 6}px`;
    view.repaint();
  }

  /** An edge into a closed group may stand for many connections. @param {number} edge */
  #editable(edge) {
    const { cards, edges } = this.#view.scene;
    const [, target, slot] = edges[edge];
    return slot || cards[target].pill ? edge : null;
  }

  /** One click on its toggle, or two on its card or frame. @param {MouseEvent} event */
  #clickGroup(event) {
    const card = this.#cardAt(event);
    if (event.detail !== (this.#isOnToggle(event, card) ? 1 : 2)) return;
    const [x, y] = this.#scenePoint(event);
    this.#toggle(card < 0 ? this.#groupAround(x, y) : card);
  }

  /** @param {MouseEvent} event @param {number} card */
  #isOnToggle(event, card) {
    const { cards, x, y } = this.#view.scene;
    const [atX, atY] = this.#scenePoint(event);
    const isInCorner = atX - x[card] + CARD_WIDTH / 2 < TOGGLE && atY - y[card] < TOGGLE;
    return Boolean(cards[card]?.group) && isInCorner;
  }

  /** The tab of the innermost frame. @param {number} x @param {number} y */
  #groupAround(x, y) {
    const around = this.#view.scene.frames.filter(
      ([, left, top, right, bottom]) => left < x && x < right && top < y && y < bottom,
    );
    return around.at(-1)?.[0] ?? null;
  }

  /** @param {number | null} card */
  #toggle(card) {
    const { group, open } = this.#view.scene.cards[card ?? -1] ?? {};
    if (group) this.#kernel.send("open_group", { key: group, on: !open });
  }

  #closeAround() {
    const { scene, selected } = this.#view;
    if (selected !== null) this.#toggle(this.#groupAround(scene.x[selected], scene.y[selected]));
  }

  /** @param {number} card @param {string | null} [row] */
  #select(card, row) {
    const { scene } = this.#view;
    const { group, within = [] } = scene.cards[card];
    const layer = row ?? scene.cards[card].layer;
    // An output's pill stands for the edge that ends in it, and shows its producer's values.
    const isOutput = scene.cards[card].pill === "output";
    const edge = isOutput ? scene.edges.findIndex(([, target]) => target === card) : null;
    this.#view.selectedEdge = edge;
    this.#view.select(edge === null ? card : scene.edges[edge][0], layer);
    this.#view.awaitKernel();
    if (group && !row) this.#kernel.send("select_group", { key: group });
    else this.#kernel.send("select", { layer, within });
  }

  /** @param {PointerEvent} start @param {number} from */
  #drawWire(start, from) {
    const { scene, wire } = this.#view;
    const [x, y] = [scene.x[from], scene.y[from] + scene.cards[from].height];
    followDrag(
      start,
      (_dx, _dy, event) => {
        const [toX, toY] = this.#scenePoint(event);
        wire.setAttribute("d", `M${x} ${y}C${x} ${y + 40} ${toX} ${toY - 40} ${toX} ${toY}`);
      },
      (event, dragged) => {
        wire.removeAttribute("d");
        const to = this.#cardAt(event);
        if (!dragged) return this.#select(from);
        if (to < 0 || to === from) return;
        const source = { layer: scene.cards[from].layer, index: 0 };
        const { layer, output, within = [] } = scene.cards[to];
        const isBeside = JSON.stringify(within) === JSON.stringify(scene.cards[from].within ?? []);
        if (!layer || !isBeside) return;
        if (output === undefined)
          this.#kernel.send("connect", { layer, slot: null, source, within });
        else this.#kernel.send("move_output", { name: output, ...source, within });
      },
    );
  }

  /** @param {MouseEvent} event */
  #screenPoint(event) {
    const box = this.#view.element.getBoundingClientRect();
    return /** @type {[number, number]} */ ([event.clientX - box.left, event.clientY - box.top]);
  }

  /** @param {MouseEvent} event */
  #scenePoint(event) {
    return this.#view.camera.toScene(...this.#screenPoint(event));
  }

  /** @param {MouseEvent} event */
  #cardAt(event) {
    const { scene, camera } = this.#view;
    const [x, y] = this.#scenePoint(event);
    const slack = 2 / camera.zoom;
    return scene.cards.findIndex((card, index) => {
      const below = y - scene.y[index];
      const within = below >= -slack && below <= card.height + slack;
      return within && Math.abs(x - scene.x[index]) <= CARD_WIDTH / 2 + slack;
    });
  }

  /** The page keeps the wheel until the graph has the focus. @param {WheelEvent} event */
  #wheel(event) {
    const view = this.#view;
    const { camera } = view;
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && !view.element.contains(document.activeElement)) return;
    event.preventDefault();
    const factor = Math.exp(-Math.max(-60, Math.min(event.deltaY, 60)) / 220);
    if (zooms) view.move(() => camera.zoomBy(factor, ...this.#screenPoint(event)));
    else view.move(() => camera.moveTo(camera.x - event.deltaX, camera.y - event.deltaY));
  }

  /** @param {KeyboardEvent} event @param {() => void} openPalette */
  #key(event, openPalette) {
    const view = this.#view;
    /** @type {Record<string, () => unknown>} */
    const keys = {
      ArrowUp: () => this.#walk(1, 0),
      ArrowDown: () => this.#walk(0, 1),
      ArrowLeft: () => this.#sidestep(-1),
      ArrowRight: () => this.#sidestep(1),
      Delete: () => event.repeat || this.#remove(),
      Backspace: () => event.repeat || this.#remove(),
      Enter: () => this.#toggle(view.selected),
      c: () => this.#closeAround(),
      a: openPalette,
      n: () => this.#kernel.send("step_problem", { by: 1 }),
      p: () => this.#kernel.send("step_problem", { by: -1 }),
      f: () => view.move(() => view.camera.fit()),
      "+": () => view.move(() => view.camera.zoomBy(1.3)),
      "-": () => view.move(() => view.camera.zoomBy(1 / 1.3)),
    };
    if (event.target !== view.element || event.ctrlKey || event.metaKey || !(event.key in keys))
      return;
    event.preventDefault();
    keys[event.key]();
  }

  /** Along an edge, from its end `from` to its end `to`. @param {0 | 1} from @param {0 | 1} to */
  #walk(from, to) {
    const { scene, selected } = this.#view;
    const ends = scene.edges.filter((edge) => edge[from] === selected).map((edge) => edge[to]);
    // No edge meets the tab of an open group, or leads into a subgraph.
    const y = scene.y[selected ?? 0];
    const beyond = [...scene.cards.keys()].filter((card) => (scene.y[card] - y) * (to - from) > 0);
    const { open, within } = scene.cards[selected ?? 0] ?? {};
    this.#selectNearest(open || (within && !ends.length) ? beyond : ends);
  }

  /** @param {number} side */
  #sidestep(side) {
    const { scene, selected } = this.#view;
    const x = scene.x[selected ?? 0];
    this.#selectNearest([...scene.cards.keys()].filter((card) => (scene.x[card] - x) * side > 1));
  }

  /** @param {number[]} candidates */
  #selectNearest(candidates) {
    const { scene, selected } = this.#view;
    const cards = candidates.filter((card) => scene.cards[card].pill !== "output");
    if (selected === null) return void (scene.cards.length && this.#select(0));
    if (!cards.length) return;
    /** @param {number} card */
    const distance = (card) =>
      Math.abs(scene.x[card] - scene.x[selected]) + 4 * Math.abs(scene.y[card] - scene.y[selected]);
    this.#select(cards.reduce((best, card) => (distance(card) < distance(best) ? card : best)));
  }

  #remove() {
    const end = this.edgeEnd;
    if (end?.before)
      this.#kernel.send("connect", {
        layer: end.before,
        slot: end.slot,
        source: null,
        within: end.within,
      });
    else if (end) this.#kernel.send("remove_output", { name: end.output, within: end.within });
    else this.#kernel.send("remove"); // The kernel's selection, which may be ahead of ours.
  }
}
