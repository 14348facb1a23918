// One card or edge as SVG. The measures match view/cards.py, which lays out with them.

import { svg } from "../dom.js";

/**
 * @typedef {{layer: string, slot: string, text: string}} Row
 * @typedef {object} Card
 * @property {string} layer
 * @property {string} family
 * @property {string} title
 * @property {number} height
 * @property {string} label
 * @property {string} [shape] The whole of a label that was cut.
 * @property {"input" | "output"} [pill]
 * @property {string} [output] The whole name, on an output's pill.
 * @property {string} [band]
 * @property {string} [name]
 * @property {string[]} [lines]
 * @property {Row[]} [rows]
 * @typedef {[source: number, target: number, slot: string, route: number[]]} Edge
 * @typedef {object} Scene
 * @property {number} version
 * @property {Card[]} cards
 * @property {number[]} x
 * @property {number[]} y
 * @property {Edge[]} edges
 * @property {[number, number, number, number]} bounds
 * @property {Record<string, string>} colours
 */

export const CARD_WIDTH = 196;
const [BAND, LINE, PADDING, RADIUS] = [22, 15, 4, 6];
const CHARACTER_WIDTH = 6;
const HALF = CARD_WIDTH / 2;

/** The bits of a card's flags, from the lowest. */
export const MARKS = ["error", "warning", "blocked", "cause", "match"];

const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);

/** Sets the font that card text is measured in. @param {Element} element */
export function measureLike(element) {
  ruler.font = `10.5px ${getComputedStyle(element).fontFamily}`;
}

/**
 * Python shortens text by counting characters. In a wide font, what is left is narrowed to fit.
 * @param {string} classes @param {number} x @param {number} y @param {string} content
 */
function cardText(classes, x, y, content, room = CARD_WIDTH - 16) {
  const tooWide = content.length > 14 && ruler.measureText(content).width > room;
  return svg(
    "text",
    classes,
    { x, y, textLength: tooWide && room, lengthAdjust: tooWide && "spacingAndGlyphs" },
    content,
  );
}

/**
 * @param {Scene} scene @param {number} index
 * @param {{colour: string, text: string}} [measure] The overlay's value for this card.
 */
export function cardElement(scene, index, measure) {
  const card = scene.cards[index];
  const { height } = card;
  const labelRoom = Math.max(CHARACTER_WIDTH * card.label.length, CARD_WIDTH - 16);
  const box = { x: -HALF, width: CARD_WIDTH, height, rx: card.pill ? height / 2 : RADIUS };
  return svg(
    "g",
    "",
    { transform: `translate(${scene.x[index]} ${scene.y[index]})`, "data-card": index },
    svg("title", "", {}, card.layer, card.shape && `\n${card.shape}`),
    svg("rect", card.pill ? "armviz-pill" : "armviz-body", box),
    ...(card.pill
      ? [cardText("armviz-pill-title", 0, height / 2, card.title)]
      : contents(scene, card)),
    svg("rect", "armviz-outline", box),
    svg(
      "g",
      "armviz-badge",
      { transform: `translate(${HALF - 1} 1)` },
      svg("circle", "", { r: 8 }),
      svg("path"),
    ),
    card.label && cardText("armviz-shape", 8, height + 11, card.label, labelRoom),
    card.pill !== "output" && svg("circle", "armviz-port", { cy: height, r: 5 }),
    measure &&
      svg("rect", "armviz-measure", {
        x: -HALF,
        y: height + 4,
        width: 90,
        height: 14,
        rx: 3,
        stroke: measure.colour,
      }),
    measure &&
      svg("rect", "", {
        x: -HALF,
        y: height + 4,
        width: 14,
        height: 14,
        rx: 3,
        fill: measure.colour,
      }),
    measure && cardText("armviz-measure-text", 18 - HALF, height + 11, measure.text),
  );
}

/** @param {Scene} scene @param {Card} card */
function contents(scene, card) {
  const { band, name = "", lines = [], rows = [] } = card;
  const [left, right] = [8 - HALF, HALF - 8];
  const corner = `a${RADIUS} ${RADIUS} 0 0 1 ${RADIUS}`;
  const outline = `M${-HALF} ${BAND}V${RADIUS}${corner} ${-RADIUS}H${HALF - RADIUS}${corner} ${RADIUS}V${BAND}z`;
  const bandWidth = band ? band.length * 6.2 + 10 : 0;
  /** @param {number} line */
  const middle = (line) => BAND + PADDING + LINE * (line + 0.5);
  return [
    svg("path", "armviz-band", { d: outline, fill: scene.colours[card.family] }),
    cardText("armviz-title", left, BAND / 2, card.title),
    band &&
      svg("rect", "armviz-fused", {
        x: right + 4 - bandWidth,
        y: 4,
        width: bandWidth,
        height: BAND - 8,
        rx: 3,
        fill: scene.colours.Activation,
      }),
    band && cardText("armviz-fused-title", right + 4 - bandWidth / 2, BAND / 2, band),
    cardText("armviz-muted", left, middle(0), name),
    ...lines.map((line, at) => cardText("", left, middle(1 + at), line)),
    ...rows.map((row, at) => {
      const y = middle(1 + lines.length + at);
      return svg(
        "g",
        "armviz-inlined",
        { "data-layer": row.layer },
        svg("title", "", {}, row.layer),
        svg("rect", "", {
          x: 3 - HALF,
          y: y - LINE / 2,
          width: CARD_WIDTH - 6,
          height: LINE,
          rx: 3,
        }),
        cardText("armviz-muted", left, y, row.slot),
        cardText("armviz-right", right, y, row.text),
      );
    }),
  ];
}

/** @param {number[]} route */
function routePath(route) {
  let path = `M${route[0]} ${route[1] + RADIUS}V${route[2]}`;
  for (let at = 3; at < route.length; at += 3) {
    const [x, top, bottom] = route.slice(at, at + 3);
    const middle = (route[at - 1] + top) / 2;
    path += `C${route[at - 3]} ${middle} ${x} ${middle} ${x} ${top}V${bottom}`;
  }
  return path;
}

/** @param {Scene} scene @param {number} index */
export function edgeElement(scene, index) {
  const route = scene.edges[index][3];
  const d = routePath(route);
  const [x, , tip] = route.slice(-3);
  return svg(
    "g",
    "",
    { "data-edge": index },
    svg("path", "armviz-grip", { d }),
    svg("path", "armviz-line", { d }),
    svg("path", "armviz-arrow", { d: `M${x} ${tip}l-3.5 -6.5h7z` }),
  );
}
