// The graph view. Only what is in view has elements, and panning never waits for the kernel.

import { Camera } from "./camera.js";
import { CARD_WIDTH, MARKS, cardElement, edgeElement, frameElement, measureLike } from "./cards.js";
import { button, bytesOf, colourBar, div, html, put, svg, update } from "../dom.js";
import { Minimap, paintOverview, paintTitles } from "./overview.js";

/**
 * @typedef {{flags: DataView, card: number | null, layer: string | null, reveals: number}} Marks
 */

const READABLE_ZOOM = 0.3;
const COMFORTABLE_ZOOM = 0.65;
const FLASH_TIME = 700;
/** More edges than this in one view, as in a huge fan, are one blot whichever are drawn. */
const MOST_ELEMENTS = 3000;

export class GraphView {
  camera = new Camera();
  /** @type {import("./cards.js").Scene} */
  scene = {
    version: -1,
    cards: [],
    x: [],
    y: [],
    edges: [],
    frames: [],
    bounds: [0, 0, 1, 1],
    colours: {},
  };
  /** @type {number | null} */
  selected = null;
  /** @type {string | null} */
  selectedLayer = null;
  /** @type {number | null} */
  selectedEdge = null;
  /** @type {Uint8Array} */
  #flags = new Uint8Array();
  /** @type {Map<number, {colour: string, text: string}>} */
  #measures = new Map();
  /** @type {Map<number, SVGElement>} */
  #cards = new Map();
  /** @type {Map<number, SVGElement>} */
  #edges = new Map();
  /** @type {Map<number, SVGElement>} */
  #frames = new Map();
  /** The card that must not move while a group opens or closes. @type {number | null} */
  #anchor = null;
  #reveals = -1;
  #flashing = 0;
  #owed = { reveal: false, minimap: false, classes: false, frame: false, firstView: true };

  #frameLayer = svg("g");
  #edgeLayer = svg("g");
  #cardLayer = svg("g");
  wire = svg("path", "armviz-wire");
  #world = svg("g", "", {}, this.#frameLayer, this.#edgeLayer, this.#cardLayer, this.wire);
  #far = html("canvas", "armviz-far");
  #legend = div("armviz-legend");
  #empty = div("armviz-empty", "The graph is empty. Press Add layer and start with an Input.");
  edgeTools = div("armviz-edge-tools");
  stage = div("armviz-stage", this.#far, svg("svg", "", {}, this.#world));
  #minimap = new Minimap((x, y) => this.move(() => this.camera.centreOn(x, y)));
  element = html(
    "div",
    "armviz-graph",
    {
      tabindex: 0,
      role: "application",
      "aria-label": "Graph. Arrow keys walk its layers, and Enter opens a group.",
    },
    this.stage,
    this.#empty,
    this.#minimap.element,
    this.#legend,
    this.edgeTools,
    div(
      "armviz-zoom",
      button("", "+", () => this.move(() => this.camera.zoomBy(1.3)), "Zoom in (Ctrl + wheel)"),
      button("", "−", () => this.move(() => this.camera.zoomBy(1 / 1.3)), "Zoom out"),
      button("", "Fit", () => this.move(() => this.camera.fit()), "Show the whole graph"),
    ),
  );

  /** @param {import("./cards.js").Scene} scene */
  setScene(scene) {
    const old = this.scene;
    const [from, to] = [old, scene].map(({ cards }) =>
      cards.findIndex((x) => x.group && x.group === scene.anchor),
    );
    this.#anchor = Math.min(from, to) < 0 ? null : to;
    if (this.#anchor !== null)
      this.camera.follow(scene.x[to] - old.x[from], scene.y[to] - old.y[from]);
    this.scene = scene;
    this.camera.bounds = scene.bounds;
    this.selectedEdge = null;
    this.#empty.hidden = scene.cards.length > 0;
    this.#owed.reveal = true;
    this.#owed.firstView ||= scene.cards.length < 12 && this.#anchor === null;
    this.#dropElements();
  }

  /** @param {Record<string, import("./cards.js").Card>} cards */
  patch(cards) {
    for (const [key, card] of Object.entries(cards)) {
      const index = Number(key);
      const reshaped = card.label !== this.scene.cards[index].label;
      this.scene.cards[index] = card;
      const old = this.#cards.get(index);
      if (!old) continue;
      const element = cardElement(this.scene, index, this.#measures.get(index));
      if (reshaped) element.querySelector(".armviz-shape")?.classList.add("armviz-changed");
      update(old, ...element.childNodes);
    }
    // A timer, since a CSS animation would have the page draw every frame and delay the next edit.
    clearTimeout(this.#flashing);
    this.#flashing = window.setTimeout(() => {
      for (const label of this.#cardLayer.querySelectorAll(".armviz-changed"))
        label.classList.remove("armviz-changed");
    }, FLASH_TIME);
    this.repaint();
  }

  /** @param {Marks} marks */
  setMarks(marks) {
    this.awaitKernel(false);
    this.#flags = bytesOf(marks.flags);
    this.#owed.reveal ||= marks.reveals !== this.#reveals;
    this.#reveals = marks.reveals;
    if (marks.layer !== this.selectedLayer) this.selectedEdge = null;
    this.select(marks.card, marks.layer);
  }

  /** Until the kernel confirms a selection, the inspector shows another layer and takes no input. */
  awaitKernel(waiting = true) {
    this.element.closest(".armviz-explorer")?.toggleAttribute("data-waiting", waiting);
  }

  /** @param {number | null} card @param {string | null} layer */
  select(card, layer) {
    this.#owed.reveal ||= card !== this.selected;
    [this.selected, this.selectedLayer] = [card, layer];
    this.repaint();
  }

  /** @param {import("../panes/table.js").OverlayState | null} overlay */
  setOverlay(overlay) {
    this.#measures = new Map(overlay?.cards);
    put(this.#legend, overlay?.name, overlay && colourBar(overlay.colours, ...overlay.ends));
    this.#dropElements();
  }

  resize() {
    const { camera, element } = this;
    if (!element.clientWidth) return;
    measureLike(element);
    const shrinks = element.clientHeight < camera.height || element.clientWidth < camera.width;
    this.#owed.reveal ||= shrinks && this.#shows(this.selected ?? 0);
    camera.x += (element.clientWidth - camera.width) / 2;
    [camera.width, camera.height] = [element.clientWidth, element.clientHeight];
    this.#owed.minimap = true;
    this.#draw();
  }

  /** @param {() => void} change A change to the camera. */
  move(change) {
    change();
    if (this.#owed.frame) return;
    this.#owed.frame = true;
    requestAnimationFrame(() => this.#draw());
  }

  /** Draws once, after all the parts of one update from Python are in. */
  repaint() {
    if (!this.#owed.classes) queueMicrotask(() => this.#draw());
    this.#owed.classes = this.#owed.minimap = true;
  }

  #dropElements() {
    for (const drawn of [this.#cards, this.#edges, this.#frames]) drawn.clear();
    for (const layer of [this.#cardLayer, this.#edgeLayer, this.#frameLayer]) put(layer);
    this.repaint();
  }

  #draw() {
    const { camera, scene } = this;
    const owed = this.#owed;
    const restyle = owed.classes;
    owed.frame = owed.classes = false;
    if (!camera.width) return;
    if (owed.reveal) this.#reveal();
    const look = { scene, flags: this.#flags, selected: this.selected, measures: this.#measures };
    const { x, y, zoom, width, height } = camera;
    this.#far.hidden = zoom >= READABLE_ZOOM;
    if (!this.#far.hidden) {
      const frame = { x, y, scaleX: zoom, scaleY: zoom, width, height };
      paintOverview(this.#far, look, frame);
      paintTitles(this.#far, scene, frame);
    }
    this.#world.setAttribute("transform", `translate(${x} ${y}) scale(${zoom})`);
    this.#drawInView(restyle);
    this.#minimap.element.hidden = !scene.cards.length || camera.fitZoom >= zoom * 0.9;
    if (!this.#minimap.element.hidden) {
      if (owed.minimap) this.#minimap.paintSoon(look, Math.min(height - 60, 320));
      owed.minimap = false;
      this.#minimap.frame(camera.inView);
    }
    this.edgeTools.hidden = this.selectedEdge === null;
    this.element.dataset.drawn = "";
  }

  /** @param {number} at */
  #shows(at) {
    const { cards, x, y } = this.scene;
    const [half, bottom] = [CARD_WIDTH / 2, y[at] + cards[at]?.height + 20];
    return this.camera.shows([x[at] - half, y[at] - 10, x[at] + half, bottom]);
  }

  #reveal() {
    const { camera, scene } = this;
    const owed = this.#owed;
    const [anchor, index] = [this.#anchor, this.#anchor ?? this.selected ?? 0];
    const afresh = anchor === null && (owed.firstView || camera.zoom < READABLE_ZOOM);
    owed.reveal = owed.firstView = false;
    this.#anchor = null;
    if (index >= scene.cards.length) return;
    const [x, y] = [scene.x[index], scene.y[index]];
    if (anchor !== null && camera.shows([x - CARD_WIDTH / 2, y + 11, x - CARD_WIDTH / 2, y + 11]))
      return;
    // A large graph may be wide far from here, so only a small one shrinks to its width.
    const zooms = [camera.fitZoom, scene.cards.length < 30 ? camera.widthZoom : 0];
    if (afresh) camera.zoom = zooms.find((zoom) => zoom >= COMFORTABLE_ZOOM) ?? 0.95;
    if (afresh || !this.#shows(index)) camera.reveal(x, y + 30);
  }

  /** @param {boolean} restyle */
  #drawInView(restyle) {
    const { scene } = this;
    const [left, top, right, bottom] = this.camera.inView;
    const near = this.#far.hidden;
    keepInView(this.#cards, this.#cardLayer, scene.cards.length, restyle, {
      visible: (index) => {
        const [x, y] = [scene.x[index], scene.y[index]];
        return (
          near &&
          y < bottom + 20 &&
          y + 220 > top &&
          x + 1.5 * CARD_WIDTH > left && // A long label reaches that far.
          x - CARD_WIDTH < right
        );
      },
      make: (index) => cardElement(scene, index, this.#measures.get(index)),
      style: (element, index) => this.#styleCard(element, index),
    });
    keepInView(this.#frames, this.#frameLayer, scene.frames.length, restyle, {
      visible: (index) => near && scene.frames[index][2] < bottom && scene.frames[index][4] > top,
      make: (index) => frameElement(scene, index),
      style: (element, index) => {
        const selected = scene.frames[index][0] === this.selected ? "armviz-is-selected" : "";
        element.setAttribute("class", `armviz-frame ${selected}`);
      },
    });
    keepInView(this.#edges, this.#edgeLayer, scene.edges.length, restyle, {
      visible: (index) => {
        const route = scene.edges[index][3];
        const [from, to] = [route[1], route[route.length - 1]];
        if (!near || Math.min(from, to) > bottom + 60 || Math.max(from, to) < top - 160)
          return false;
        const lanes = route.filter((_, at) => at % 3 === 0);
        return lanes.some((x) => x > left) && lanes.some((x) => x < right);
      },
      make: (index) => edgeElement(scene, index),
      style: (element, index) =>
        element.setAttribute("class", `armviz-edge ${this.#edgeRole(index)}`),
    });
  }

  /** @param {SVGElement} element @param {number} index */
  #styleCard(element, index) {
    const card = this.scene.cards[index];
    const marks = MARKS.filter((_, bit) => this.#flags[index] & (1 << bit));
    const end = this.selectedEdge === null ? null : this.scene.edges[this.selectedEdge][1];
    // Only what Delete would remove looks selected.
    const isSelected =
      end === null
        ? index === this.selected && card.layer === this.selectedLayer
        : index === end && card.pill === "output";
    if (isSelected) marks.push("selected");
    else if (index === this.selected && card.group && end === null) marks.push("holding");
    const kinds = card.group ? ["armviz-card", "armviz-group"] : ["armviz-card"];
    if (card.group) element.ariaExpanded = String(Boolean(card.open));
    element.setAttribute(
      "class",
      [...kinds, ...marks.map((mark) => `armviz-is-${mark}`)].join(" "),
    );
    const measure = this.#measures.get(index);
    if (measure) element.style.setProperty("--armviz-measure", measure.colour);
    for (const row of element.querySelectorAll(".armviz-inlined")) {
      row.classList.toggle(
        "armviz-is-selected",
        index === this.selected && row.getAttribute("data-layer") === this.selectedLayer,
      );
    }
  }

  /** @param {number} index */
  #edgeRole(index) {
    const [source, target] = this.scene.edges[index];
    const cause = 1 << MARKS.indexOf("cause");
    if (index === this.selectedEdge) return "armviz-is-selected";
    if (this.#flags[source] & this.#flags[target] & cause) return "armviz-is-cause";
    if (target === this.selected) return "armviz-is-producer";
    return source === this.selected ? "armviz-is-consumer" : "";
  }
}

/**
 * Makes the elements that have come into view and drops those that have left it.
 * @param {Map<number, SVGElement>} drawn @param {SVGElement} layer @param {number} count
 * @param {boolean} restyle
 * @param {object} how
 * @param {(index: number) => boolean} how.visible
 * @param {(index: number) => SVGElement} how.make
 * @param {(element: SVGElement, index: number) => void} how.style
 */
function keepInView(drawn, layer, count, restyle, { visible, make, style }) {
  for (const [index, element] of drawn) {
    if (!visible(index)) {
      element.remove();
      drawn.delete(index);
    } else if (restyle) style(element, index);
  }
  for (let index = 0; index < count && drawn.size < MOST_ELEMENTS; index++) {
    if (!visible(index) || drawn.has(index)) continue;
    const element = layer.appendChild(make(index));
    drawn.set(index, element);
    style(element, index);
  }
}
