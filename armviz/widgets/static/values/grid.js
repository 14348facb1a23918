// Paints one tensor's tiles on a canvas. Python has chosen the cells, their colours and their text.

import { bytesOf, freshContext, themeColour } from "../dom.js";

/**
 * @typedef {[tile: number, row: number, column: number]} Cell
 * @typedef {object} Grid
 * @property {Cell} shape
 * @property {DataView} rgba
 * @property {boolean} isPicture
 * @property {string | null} uniform The value of all the cells, if they have one.
 * @property {string} stamp Differs if anything else here does.
 * @property {string[] | null} numbers
 * @property {string[]} titles
 * @property {DataView | null} kinds For each cell: 0 plain, 1 padding, 2 + n from input n.
 * @property {string[]} tints
 * @property {[number, number, number, number]} margin Padding that a window assumes: top, bottom, left, right.
 * @typedef {object} Highlight
 * @property {DataView} [lit]
 * @property {[...Cell, string][]} [reads] With each one's weight. They may lie in the margin.
 * @property {Cell} [point]
 * @property {Cell} [cursor]
 */

const [TILE_GAP, TITLE_HEIGHT, LARGEST_CELL, THINNEST_TILE] = [6, 13, 46, 56];
const PADDING_KIND = 1;
/** The least side of a cell that holds a number. */
export const READABLE_CELL = 14;

/**
 * For a dark page: the same hue with its lightness turned over, so that zero is as dark as the page.
 * @param {Uint8ClampedArray} rgba Changed in place.
 */
export function darken(rgba) {
  for (let at = 0; at < rgba.length; at += 4) {
    const [red, green, blue] = [rgba[at], rgba[at + 1], rgba[at + 2]];
    const shift = 296 - Math.max(red, green, blue) - Math.min(red, green, blue);
    for (let channel = at; channel < at + 3; channel++) rgba[channel] += shift;
  }
  return rgba;
}

/** Black or white, to be read on a cell. @param {Uint8ClampedArray} rgba */
const inkOn = ([red, green, blue]) =>
  0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#15181e" : "#ffffff";

export class GridPainter {
  #grid;
  #columns = 1;
  #cell = { width: 1, height: 1 };
  #pitch = { x: 1, y: 1 };
  #titleHeight = 0;
  #gap = TILE_GAP;
  #room;
  #canvasSize;

  /** @param {Grid} grid @param {number} width @param {number} height The room that there is. */
  constructor(grid, width, height) {
    this.#grid = grid;
    this.#canvasSize = [width, height]; // Whatever the grid's size, since resizing a canvas is slow.
    this.#room = this.#arrange(width - 4, height - 4);
    this.setCellSide(this.largestSide);
  }

  get largestSide() {
    return this.#room.side;
  }

  /** Rows and columns, with the margin. */
  get #extent() {
    const { shape, margin } = this.#grid;
    return [shape[1] + margin[0] + margin[1], shape[2] + margin[2] + margin[3]];
  }

  /** Picks the number of tile columns that gives the largest cells. @param {number} width @param {number} height */
  #arrange(width, height) {
    const { shape, titles } = this.#grid;
    const [tiles, [rows, columns]] = [shape[0], this.#extent];
    this.#titleHeight = titles.length && tiles <= 16 ? TITLE_HEIGHT : 0;
    const gap = (this.#gap = tiles > 16 ? 2 : TILE_GAP);
    let best = { side: 0, width: 0, height: 0 };
    for (let across = tiles; across >= 1; across--) {
      const room = {
        width: ((width + gap) / across - gap) / columns,
        height: ((height + gap) / Math.ceil(tiles / across) - gap - this.#titleHeight) / rows,
      };
      const side = Math.min(room.width, room.height, LARGEST_CELL);
      if (side > best.side) [best, this.#columns] = [{ side, ...room }, across];
    }
    return best;
  }

  /** @param {number} wanted */
  setCellSide(wanted) {
    const [best, gap, [rows, columns]] = [this.#room, this.#gap, this.#extent];
    const side = wanted >= 6 ? Math.floor(wanted) : Math.max(wanted, 0.01);
    /** A long vector or a narrow matrix would be a hairline. @type {(room: number, count: number) => number} */
    const stretched = (room, count) =>
      side >= 6 ? side : Math.max(side, Math.min(room, THINNEST_TILE / count));
    this.#cell = { width: stretched(best.width, columns), height: stretched(best.height, rows) };
    this.#pitch = {
      x: columns * this.#cell.width + gap,
      y: rows * this.#cell.height + gap + this.#titleHeight,
    };
  }

  /** A cell's top left corner. @param {Cell} cell */
  corner([tile, row, column]) {
    const [top, , left] = this.#grid.margin;
    const x = 2 + (tile % this.#columns) * this.#pitch.x + (column + left) * this.#cell.width;
    const y =
      2 + Math.floor(tile / this.#columns) * this.#pitch.y + (row + top) * this.#cell.height;
    return /** @type {[number, number]} */ ([x, y + this.#titleHeight]);
  }

  /** @param {number} x @param {number} y @returns {Cell | null} */
  cellAt(x, y) {
    const across = Math.floor((x - 2) / this.#pitch.x);
    const tile = Math.floor((y - 2) / this.#pitch.y) * this.#columns + across;
    const [left, top] = this.corner([tile, 0, 0]);
    /** @type {Cell} */
    const cell = [
      tile,
      Math.floor((y - top) / this.#cell.height),
      Math.floor((x - left) / this.#cell.width),
    ];
    const inside =
      across < this.#columns && cell.every((at, axis) => at >= 0 && at < this.#grid.shape[axis]);
    return inside ? cell : null;
  }

  get usedHeight() {
    return Math.ceil(this.#grid.shape[0] / this.#columns) * this.#pitch.y - this.#gap + 4;
  }

  get cellSize() {
    return this.#cell;
  }

  /** @param {HTMLCanvasElement} canvas @param {Highlight} highlight */
  paint(canvas, highlight) {
    const { shape, titles, isPicture, uniform } = this.#grid;
    const [tiles, rows, columns] = shape;
    const { width, height } = this.#cell;
    const context = freshContext(canvas, ...this.#canvasSize);
    const [muted, rule] = [themeColour(canvas, "muted"), themeColour(canvas, "rule")];
    const bitmap = new OffscreenCanvas(columns, tiles * rows);
    const pixels = new ImageData(new Uint8ClampedArray(bytesOf(this.#grid.rgba)), columns);
    if (!isPicture && themeColour(canvas, "scheme") === "dark") darken(pixels.data);
    bitmap.getContext("2d")?.putImageData(pixels, 0, 0);
    context.imageSmoothingEnabled = width < 1;
    context.font = "10px system-ui, sans-serif";
    for (let tile = 0; tile < tiles; tile++) {
      const [x, y] = this.corner([tile, 0, 0]);
      context.drawImage(
        bitmap,
        0,
        tile * rows,
        columns,
        rows,
        x,
        y,
        columns * width,
        rows * height,
      );
      context.strokeStyle = rule;
      if (tiles <= 16) context.strokeRect(x - 0.5, y - 0.5, columns * width + 1, rows * height + 1);
      const [left, top] = this.corner([tile, -this.#grid.margin[0], -this.#grid.margin[2]]);
      context.fillStyle = muted;
      if (this.#titleHeight)
        context.fillText(titles[tile], left, top - 4, this.#pitch.x - 2 * this.#gap);
    }
    this.#paintMargins(context, muted);
    if (this.#grid.numbers && width >= 12 && height >= 12) this.#paintCells(context, pixels.data);
    else if (uniform) this.#paintLabel(context, `all ${uniform}`, inkOn(pixels.data));
    this.#paintKinds(context);
    this.#paintHighlight(
      context,
      highlight,
      themeColour(canvas, "surface"),
      themeColour(canvas, "trace"),
    );
  }

  /** @param {(cell: Cell, offset: number) => void} visit */
  #eachCell(visit) {
    const [tiles, rows, columns] = this.#grid.shape;
    for (let offset = 0; offset < tiles * rows * columns; offset++) {
      const line = Math.floor(offset / columns);
      visit([Math.floor(line / rows), line % rows, offset % columns], offset);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {string} colour */
  #paintMargins(context, colour) {
    const { shape, margin } = this.#grid;
    if (!margin.some(Boolean)) return;
    const { width, height } = this.#cell;
    const [rows, columns] = this.#extent;
    context.save();
    context.strokeStyle = colour;
    context.setLineDash([3, 3]);
    for (let tile = 0; tile < shape[0]; tile++) {
      context.strokeRect(
        ...this.corner([tile, -margin[0], -margin[2]]),
        columns * width,
        rows * height,
      );
    }
    context.restore();
  }

  /** Or a tensor of one value would look empty. @param {CanvasRenderingContext2D} context @param {string} text @param {string} fillStyle */
  #paintLabel(context, text, fillStyle) {
    const [, rows, columns] = this.#grid.shape;
    const font = "600 12px system-ui, sans-serif";
    Object.assign(context, { font, fillStyle, textAlign: "center", textBaseline: "middle" });
    context.fillText(text, ...this.corner([0, rows / 2, columns / 2]), columns * this.#cell.width);
  }

  /** @param {CanvasRenderingContext2D} context @param {Uint8ClampedArray} pixels */
  #paintCells(context, pixels) {
    const { numbers } = this.#grid;
    const { width, height } = this.#cell;
    if (!numbers) return;
    const room = width - 4;
    const longest = Math.max(...numbers.map((text) => text.length));
    const fontSize = Math.max(Math.min(13, height * 0.6, room / (0.6 * longest)), 8);
    /** @param {string} text */
    const fits = (text) => context.measureText(text).width <= room + 1;
    context.font = `${fontSize}px system-ui, sans-serif`;
    context.textAlign = "center";
    context.textBaseline = "middle";
    context.strokeStyle = "rgba(128, 128, 128, 0.22)";
    const readable = numbers.filter(fits).length >= numbers.length / 2;
    this.#eachCell((cell, offset) => {
      const [x, y] = this.corner(cell);
      context.strokeRect(x, y, width, height);
      context.fillStyle = inkOn(pixels.subarray(offset * 4));
      const text = fits(numbers[offset]) ? numbers[offset] : "…";
      if (readable) context.fillText(text, x + width / 2, y + height / 2 + 0.5);
    });
  }

  /** Padding gets a dashed border and a veil; each input's part, a border in its tint. @param {CanvasRenderingContext2D} context */
  #paintKinds(context) {
    const { kinds, tints, numbers } = this.#grid;
    if (!kinds) return;
    const kindOf = bytesOf(kinds);
    context.save();
    for (const kind of new Set(kindOf)) {
      if (kind === 0) continue;
      const padding = kind === PADDING_KIND;
      const border = this.#border((offset) => kindOf[offset] === kind, padding ? 0 : 1);
      context.lineWidth = padding ? 1.2 : 2;
      context.setLineDash([]);
      context.strokeStyle = padding ? "#ffffff" : tints[(kind - 2) % tints.length];
      context.stroke(border);
      if (!padding) continue;
      context.setLineDash([3, 3]);
      context.strokeStyle = "#15181e";
      context.stroke(border);
      if (numbers) this.#veil(context, (offset) => kindOf[offset] === kind, "#ffffff", 0.3);
    }
    context.restore();
  }

  /** The outline of a set of cells. @param {(offset: number) => boolean} has @param {number} inset */
  #border(has, inset) {
    const [, rows, columns] = this.#grid.shape;
    const { width, height } = this.#cell;
    const path = new Path2D();
    /** @type {(x: number, y: number, dx: number, dy: number) => void} */
    const line = (x, y, dx, dy) => {
      path.moveTo(x, y);
      path.lineTo(x + dx, y + dy);
    };
    this.#eachCell((cell, offset) => {
      if (!has(offset)) return;
      const [[, row, column], [x, y]] = [cell, this.corner(cell)];
      if (row === 0 || !has(offset - columns)) line(x, y + inset, width, 0);
      if (row === rows - 1 || !has(offset + columns)) line(x, y + height - inset, width, 0);
      if (column === 0 || !has(offset - 1)) line(x + inset, y, 0, height);
      if (column === columns - 1 || !has(offset + 1)) line(x + width - inset, y, 0, height);
    });
    return path;
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {(offset: number) => boolean} has
   * @param {string} colour @param {number} opacity
   */
  #veil(context, has, colour, opacity) {
    const columns = this.#grid.shape[2];
    const { width, height } = this.#cell;
    const path = new Path2D();
    let run = 0;
    this.#eachCell((cell, offset) => {
      run = has(offset) ? run + 1 : 0;
      if (!run || (cell[2] < columns - 1 && has(offset + 1))) return;
      const [x, y] = this.corner(cell);
      path.rect(x - (run - 1) * width, y, run * width, height);
      run = 0;
    });
    Object.assign(context, { fillStyle: colour, globalAlpha: opacity });
    context.fill(path);
    context.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} context @param {Highlight} highlight @param {string} paper @param {string} ink */
  #paintHighlight(context, { lit, reads = [], point, cursor }, paper, ink) {
    const { width, height } = this.#cell;
    const outline = new Path2D();
    if (lit) {
      const isLit = bytesOf(lit);
      this.#veil(context, (offset) => !isLit[offset], paper, 0.5);
      outline.addPath(this.#border((offset) => isLit[offset] > 0, 0));
    }
    if (cursor) outline.rect(...this.corner(cursor), width, height);
    const [, rows, columns] = this.#grid.shape;
    for (const [tile, row, column] of reads) {
      const inMargin = row < 0 || column < 0 || row >= rows || column >= columns;
      if (inMargin) outline.rect(...this.corner([tile, row, column]), width, height);
    }
    context.lineCap = "square";
    for (const [strokeStyle, lineWidth] of [
      [paper, 4],
      [ink, 2],
    ]) {
      Object.assign(context, { strokeStyle, lineWidth }).stroke(outline);
    }
    if (width >= 26 && height >= 26) this.#paintWeights(context, reads, paper, ink);
    if (!point) return;
    const [x, y] = this.corner(point);
    const dot = new Path2D();
    dot.arc(x + width / 2, y + height / 2, Math.min(Math.max(width / 4, 2), 4.5), 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: paper, lineWidth: 3, fillStyle: ink }).stroke(dot);
    context.fill(dot);
  }

  /** @param {CanvasRenderingContext2D} context @param {[...Cell, string][]} reads @param {string} paper @param {string} ink */
  #paintWeights(context, reads, paper, ink) {
    Object.assign(context, {
      font: "600 9px system-ui, sans-serif",
      textAlign: "left",
      textBaseline: "top",
    });
    for (const [tile, row, column, weight] of reads.filter((read) => read[3])) {
      const [x, y] = this.corner([tile, row, column]);
      context.fillStyle = ink;
      context.fillRect(x, y, Math.min(context.measureText(weight).width + 4, this.#cell.width), 10);
      context.fillStyle = paper;
      context.fillText(weight, x + 2, y + 1, this.#cell.width - 3);
    }
  }
}
