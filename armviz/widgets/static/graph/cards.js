// One card or edge as SVG. The measures match view/cards.py, which lays out with them.

import { svg } from "../dom.js";

/**
 * @typedef {{layer: string, slot: string, text: string}} Row
 * @typedef {object} Card
 * @property {string} layer Empty for a group that is no layer.
 * @property {string[]} [within] The path to the layer's subgraph or signature.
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
 * @property {string} [group] The key of the group that it opens.
 * @property {boolean} [open] Then it is the tab on that group's frame.
 * @property {boolean} [repeats]
 * @typedef {[card: number, left: number, top: number, right: number, bottom: number]} GroupFrame
 * @typedef {[source: number, target: number, slot: string, route: number[]]} Edge
 * @typedef {object} Scene
 * @property {number} version
 * @property {Card[]} cards
 * @property {number[]} x
 * @property {number[]} y
 * @property {Edge[]} edges
 * @property {GroupFrame[]} frames Each before those in it.
 * @property {string | null} [anchor] The key of the group that has just opened or closed.
 * @property {[number, number, number, number]} bounds
 * @property {Record<string, string>} colours
 */

export const CARD_WIDTH = 196;
const [BAND, LINE, PADDING, RADIUS] = [22, 15, 4, 6];
const CHARACTER_WIDTH = 6;
const HALF = CARD_WIDTH / 2;
/** The side of the square, at a group's top left, in which a click opens or closes it. */
export const TOGGLE = BAND;

/** The bits of a card's flags, from the lowest. */
export const MARKS = ["error", "warning", "blocked", "cause", "match", "odd"];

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
  const sheets = !card.group || card.open ? [] : card.repeats ? [5, 2.5] : [2.5];
  return svg(
    "g",
    "",
    { transform: `translate(${scene.x[index]} ${scene.y[index]})`, "data-card": index },
    svg("title", "", {}, card.layer || card.title, card.shape && `\n${card.shape}`),
    ...sheets.map((by) => svg("rect", "armviz-sheet", { ...box, x: by - HALF, y: by })),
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
    !card.pill &&
      svg(
        "g",
        "armviz-odd",
        { transform: `translate(${HALF - 19} 1)` },
        svg("title", "", {}, "Differs from the other rounds of its repeat"),
        svg("circle", "", { r: 8 }),
        svg("text", "", {}, "≠"),
      ),
    card.label && cardText("armviz-shape", 8, height + 11, card.label, labelRoom),
    card.pill !== "output" && !card.group && svg("circle", "armviz-port", { cy: height, r: 5 }),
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
  const [fill, indent] = [scene.colours[card.family], card.group ? TOGGLE - 6 : 0];
  const bandWidth = band ? band.length * 6.2 + 10 : 0;
  /** @param {number} line */
  const middle = (line) => BAND + PADDING + LINE * (line + 0.5);
  return [
    card.open
      ? svg("rect", "armviz-band", { x: -HALF, width: CARD_WIDTH, height: BAND, rx: RADIUS, fill })
      : svg("path", "armviz-band", { d: outline, fill }),
    Boolean(card.group) && toggleElement(card),
    cardText("armviz-title", left + indent, BAND / 2, card.title, CARD_WIDTH - 28 - indent),
    band &&
      svg("rect", "armviz-fused", {
        x: right + 4 - bandWidth,
        y: 4,
        width: bandWidth,
        height: BAND - 8,
        rx: 3,
        fill: card.group ? scene.colours.Conversion : scene.colours.Activation,
      }),
    band && cardText("armviz-fused-title", right + 4 - bandWidth / 2, BAND / 2, band),
    !card.open && cardText("armviz-muted", left, middle(0), name),
    ...lines.map((line, at) => cardText("", left, middle(1 + at), line)),
    ...rows.map((row, at) => {
      const y = middle(1 + lines.length + at);
      return svg(
        "g",
        row.layer ? "armviz-inlined" : "armviz-figure",
        { "data-layer": row.layer || null },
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

/** @param {Card} card */
function toggleElement({ open }) {
  return svg(
    "g",
    "armviz-toggle",
    { transform: `translate(${TOGGLE / 2 + 1 - HALF} ${BAND / 2})` },
    svg("title", "", {}, open ? "Close (Enter)" : "Open (Enter)"),
    svg("rect", "", { x: -7, y: -7, width: 14, height: 14, rx: 3 }),
    svg("path", "", { d: open ? "M-3.5 0h7" : "M-3.5 0h7M0 -3.5v7" }),
  );
}

/** @param {Scene} scene @param {number} index */
export function frameElement(scene, index) {
  const [card, x, y, right, bottom] = scene.frames[index];
  const frame = svg("rect", "", { x, y, width: right - x, height: bottom - y, rx: 10 });
  frame.style.setProperty("--armviz-family", scene.colours[scene.cards[card].family]);
  return frame;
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
