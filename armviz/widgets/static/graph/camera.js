// Which part of the scene is in view: screen = scene × zoom + (x, y).

import { clamp } from "../dom.js";

const EDGE_ROOM = 24;

export class Camera {
  x = 0;
  y = 0;
  zoom = 1;
  width = 0;
  height = 0;
  /** @type {number[]} Left, top, right and bottom of the scene. */
  bounds = [0, 0, 1, 1];

  get inView() {
    return [...this.toScene(0, 0), ...this.toScene(this.width, this.height)];
  }

  /** At which the scene's whole width is in view. */
  get widthZoom() {
    return clamp((this.width - 2 * EDGE_ROOM) / (this.bounds[2] - this.bounds[0]), 1e-5, 1);
  }

  get fitZoom() {
    const [, top, , bottom] = this.bounds;
    return clamp((this.height - 2 * EDGE_ROOM) / (bottom - top), 1e-5, this.widthZoom);
  }

  /** @param {number[]} box */
  shows([left, top, right, bottom]) {
    const [viewLeft, viewTop, viewRight, viewBottom] = this.inView;
    return left >= viewLeft && right <= viewRight && top >= viewTop && bottom <= viewBottom;
  }

  /** @param {number} x @param {number} y */
  toScene(x, y) {
    return [(x - this.x) / this.zoom, (y - this.y) / this.zoom];
  }

  /** Some of the scene always stays in view. @param {number} x @param {number} y */
  moveTo(x, y) {
    const [left, top, right, bottom] = this.bounds.map((at) => at * this.zoom);
    this.x = clamp(x, 60 - right, this.width - 60 - left);
    this.y = clamp(y, 60 - bottom, this.height - 60 - top);
  }

  /** Moves with a point of the scene, which so stays where it is on screen. */
  follow(dx = 0, dy = 0) {
    this.x -= dx * this.zoom;
    this.y -= dy * this.zoom;
  }

  /** @param {number} x @param {number} y */
  centreOn(x, y) {
    this.moveTo(this.width / 2 - x * this.zoom, this.height / 2 - y * this.zoom);
  }

  /** Centres a point as far as that leaves no empty space. @param {number} x @param {number} y */
  reveal(x, y) {
    const [left, top, right, bottom] = this.bounds;
    /** @type {(at: number, low: number, high: number, pixels: number) => number} */
    const inside = (at, low, high, pixels) => {
      const half = (pixels / 2 - EDGE_ROOM) / this.zoom;
      return high - low <= 2 * half ? (low + high) / 2 : clamp(at, low + half, high - half);
    };
    // A short graph hangs from the top, where the list of problems never covers it.
    const highest = top + (this.height / 2 - EDGE_ROOM) / this.zoom;
    this.centreOn(
      inside(x, left, right, this.width),
      Math.max(inside(y, top, bottom, this.height), highest),
    );
  }

  /** Keeps the screen point (x, y) still. @param {number} factor */
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const [sceneX, sceneY] = this.toScene(x, y);
    this.zoom = clamp(this.zoom * factor, Math.min(this.fitZoom, 0.3), 3);
    this.moveTo(x - sceneX * this.zoom, y - sceneY * this.zoom);
  }

  fit() {
    this.zoom = this.fitZoom;
    this.reveal(0, 0);
  }
}
