// The graph from afar, on a canvas: the minimap, and the main view once text is too small to read.

import { CARD_WIDTH } from "./cards.js";
import { clamp, div, followDrag, freshContext, html, themeColour } from "../dom.js";

/**
 * @typedef {import("./cards.js").Scene} Scene
 * @typedef {object} Look
 * @property {Scene} scene
 * @property {Uint8Array} flags
 * @property {number | null} selected
 * @property {Map<number, {colour: string, text: string}>} measures
 * @typedef {{x: number, y: number, scaleX: number, scaleY: number, width: number, height: number}} Frame
 */

const MINIMAP_DELAY = 40;
const [MOST_TITLED, TITLE_SIZE] = [120, 11];
const [ERROR_FLAG, MATCH_FLAG] = [1, 16];

/** @param {HTMLCanvasElement} canvas @param {Look} look @param {Frame} frame */
export function paintOverview(canvas, { scene, flags, selected, measures }, frame) {
  const { scaleX, scaleY, width, height } = frame;
  const context = freshContext(canvas, width, height);
  /** @param {number} x */
  const across = (x) => frame.x + x * scaleX;
  /** @param {number} y */
  const down = (y) => frame.y + y * scaleY;
  context.globalAlpha = 0.14;
  for (const [card, left, top, right, bottom] of scene.frames) {
    context.fillStyle = scene.colours[scene.cards[card].family];
    context.fillRect(across(left), down(top), (right - left) * scaleX, (bottom - top) * scaleY);
  }
  context.globalAlpha = 1;
  if (scaleY > 0.02) {
    context.strokeStyle = themeColour(canvas, "edge");
    context.lineWidth = 0.7;
    for (const [, , , route] of scene.edges) {
      if (down(route[1]) > height || down(route[route.length - 1]) < 0) continue;
      context.moveTo(across(route[0]), down(route[1]));
      for (let at = 0; at < route.length; at += 3) {
        context.lineTo(across(route[at]), down(route[at + 1]));
        context.lineTo(across(route[at]), down(route[at + 2]));
      }
    }
    context.stroke();
  }
  const cardWidth = Math.max(CARD_WIDTH * scaleX, 2);
  const faint = measures.size > 0 && themeColour(canvas, "rule");
  let painted = { left: NaN, top: NaN };
  /** @type {[number, string][]} */
  const marked = [];
  const [error, accent] = [themeColour(canvas, "error"), themeColour(canvas, "accent")];
  scene.cards.forEach((card, index) => {
    const [left, top] = [across(scene.x[index]) - cardWidth / 2, down(scene.y[index])];
    const cardHeight = Math.max(card.height * scaleY, 1);
    if (top > height || top + cardHeight < 0) return;
    if (flags[index] & ERROR_FLAG) marked.push([index, error]);
    else if (flags[index] & MATCH_FLAG || index === selected) marked.unshift([index, accent]);
    if (left === painted.left && top - painted.top < 0.7) return; // It would land on the same pixel.
    painted = { left, top };
    context.fillStyle = measures.get(index)?.colour ?? (faint || scene.colours[card.family]);
    context.fillRect(left, top, cardWidth, cardHeight);
  });
  context.lineWidth = 2;
  for (const [index, colour] of marked.slice(-500)) {
    const [left, top] = [across(scene.x[index]) - cardWidth / 2, down(scene.y[index])];
    context.strokeStyle = colour;
    context.strokeRect(left - 2, top - 2, cardWidth + 4, scene.cards[index].height * scaleY + 4);
  }
}

/**
 * A few cards seen from afar are still told apart: each has its title beside it, if there is room.
 * @param {HTMLCanvasElement} canvas @param {Scene} scene @param {Frame} frame
 */
export function paintTitles(canvas, { cards, x, y }, frame) {
  const context = canvas.getContext("2d");
  if (!context || cards.length > MOST_TITLED) return;
  const half = (CARD_WIDTH * frame.scaleX) / 2;
  const taken = cards.map((card, at) => {
    const [centre, top] = [frame.x + x[at] * frame.scaleX, frame.y + y[at] * frame.scaleY];
    return [centre - half, top, centre + half, top + card.height * frame.scaleY];
  });
  context.font = `${TITLE_SIZE}px ${getComputedStyle(canvas).fontFamily}`;
  context.fillStyle = themeColour(canvas, "ink");
  context.textBaseline = "middle";
  cards.forEach(({ title }, at) => {
    const [left, top, right, bottom] = taken[at];
    const [width, middle] = [context.measureText(title).width, (top + bottom) / 2];
    const room = [right + TITLE_SIZE, left - TITLE_SIZE - width]
      .map((from) => [from, middle - TITLE_SIZE / 2, from + width, middle + TITLE_SIZE / 2])
      .find((a) => !taken.some((b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3]));
    if (!room) return;
    taken.push(room);
    context.fillText(title, room[0], middle);
  });
}

export class Minimap {
  #timer = 0;
  #inView = [0, 0, 0, 0];
  #canvas = html("canvas", "", { width: 0, height: 0 });
  #window = div("armviz-window");
  /** @type {Frame} */
  #frame = { x: 0, y: 0, scaleX: 1, scaleY: 1, width: 0, height: 0 };
  element = div("armviz-minimap", this.#canvas, this.#window);

  /** @param {(x: number, y: number) => void} centreOn */
  constructor(centreOn) {
    /** @param {PointerEvent} event */
    const go = (event) => {
      const box = this.#canvas.getBoundingClientRect();
      const { x, y, scaleX, scaleY } = this.#frame;
      centreOn((event.clientX - box.left - x) / scaleX, (event.clientY - box.top - y) / scaleY);
    };
    this.element.addEventListener("pointerdown", (start) => {
      go(start);
      followDrag(start, (_dx, _dy, event) => go(event));
    });
  }

  /** After the frame that shows an edit, which matters more. @param {Look} look @param {number} tallest */
  paintSoon(look, tallest) {
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => {
      this.#paint(look, tallest);
      this.frame(this.#inView);
    }, MINIMAP_DELAY);
  }

  /** A model is far taller than wide, so the two axes get their own scales. @param {Look} look */
  #paint(look, tallest = 300) {
    const [left, top, right, bottom] = look.scene.bounds;
    const [width, margin] = [56, 5];
    const scaleX = Math.min((width - 2 * margin) / (right - left), 0.1);
    const scaleY = Math.min((tallest - 2 * margin) / (bottom - top), Math.max(scaleX, 0.06));
    const height = Math.ceil((bottom - top) * scaleY + 2 * margin);
    const x = width / 2 - ((left + right) / 2) * scaleX;
    this.#frame = { x, y: margin - top * scaleY, scaleX, scaleY, width, height };
    paintOverview(this.#canvas, look, this.#frame);
  }

  /** @param {number[]} inView Left, top, right and bottom in the scene. */
  frame(inView) {
    const [left, top, right, bottom] = (this.#inView = inView);
    const { x, y, scaleX, scaleY, width, height } = this.#frame;
    const [fromX, toX] = [left, right].map((at) => clamp(x + at * scaleX, 0, width));
    const [fromY, toY] = [top, bottom].map((at) => clamp(y + at * scaleY, 0, height));
    const size = { width: `${toX - fromX}px`, height: `${Math.max(toY - fromY, 3)}px` };
    Object.assign(this.#window.style, { left: `${fromX}px`, top: `${fromY}px`, ...size });
  }
}
