// One flat scene from the groups' own layouts. Python laid each out with the groups in it closed, so
// here its plane is stretched around those that are open.

import { CARD_WIDTH } from "../graph/cards.js";

/**
 * @typedef {import("./stand_in.js").Contents} Contents
 * @typedef {object} Box An open group.
 * @property {(x: number) => number} across How far a point of its layout has moved.
 * @property {(x: number, y: number) => number} down Only in the connected part at x.
 * @property {number} lengthening
 * @property {number[]} size How far it reaches left of its tab's centre, right of it, and down.
 * @property {number[]} origin
 */

/** The straight run below a closed card, which an open one has no need of. */
const STEM = 19;

/**
 * How far each place moves, given what grows before and after some places.
 * @param {number[][]} growths At one place, the largest counts.
 */
function stretch(growths) {
  const places = new Map();
  for (const [at, before, after] of growths) {
    const [most, mostAfter] = places.get(at) ?? [0, 0];
    places.set(at, [Math.max(most, before), Math.max(mostAfter, after)]);
  }
  const steps = [...places];
  return (/** @type {number} */ point) =>
    steps.reduce(
      (sum, [at, [before, after]]) => sum + +(point >= at) * before + +(point > at) * after,
      0,
    );
}

/**
 * Returns the scene, and for each card of the contents that is shown, its place in the scene.
 * @param {Contents} contents @param {Set<number>} opened
 */
export function stretchedScene({ cards, groups, legs, head }, opened) {
  /** @type {Map<number, Box>} */
  const boxes = new Map();
  /** @type {Map<number | null, number>} The groups that are open, by their cards. */
  const openAt = new Map([...opened].map((group) => [groups[group].card, group]));

  /** @param {number} group */
  function measure(group) {
    const { members, axis, parts, size } = groups[group];
    const partAt = (/** @type {number} */ x) => parts.filter((left) => left <= x).length;
    /** @type {number[][]} */
    const columns = [];
    /** @type {number[][][]} By part. */
    const rows = [];
    for (const [card, x, y] of members) {
      const inner = openAt.get(card);
      if (inner === undefined) continue;
      const [left, right, height] = measure(inner);
      columns.push([x, left - CARD_WIDTH / 2, right - CARD_WIDTH / 2]);
      (rows[partAt(x)] ??= []).push([y, 0, height - cards[card].height - STEM]);
    }
    const [across, downs] = [stretch(columns), rows.map(stretch)];
    const lengthening = downs.reduce((most, down) => Math.max(most, down(Infinity)), 0);
    const growth = [across(axis), across(Infinity) - across(axis), lengthening];
    /** @type {Box["down"]} */
    const down = (x, y) => downs[partAt(x)]?.(y) ?? 0;
    const grown = size.map((length, side) => length + growth[side]);
    boxes.set(group, { across, down, lengthening, size: grown, origin: [0, 0] });
    return grown;
  }
  const boxOf = (/** @type {number} */ group) => /** @type {Box} */ (boxes.get(group));

  /** @type {Omit<import("../graph/cards.js").Scene, "version" | "colours">} */
  const scene = { cards: [], x: [], y: [], edges: [], frames: [], bounds: [...groups[0].bounds] };
  /** @type {Map<number | null, number>} */
  const shown = new Map();
  /** @type {number[]} How far each card of the scene has moved sideways within its group. */
  const shifts = [];

  /** @param {number} group */
  function place(group) {
    const { across, down, origin } = boxOf(group);
    for (const [card, ownX, ownY] of groups[group].members) {
      const [x, y] = [origin[0] + ownX + across(ownX), origin[1] + ownY + down(ownX, ownY)];
      const [inner, index] = [openAt.get(card), scene.cards.length];
      shown.set(card, index);
      scene.cards.push(inner === undefined ? cards[card] : groups[inner].tab);
      [scene.x[index], scene.y[index], shifts[index]] = [x, y, across(ownX)];
      if (inner === undefined) continue;
      const [box, { axis, tab }] = [boxOf(inner), groups[inner]];
      const [left, right, height] = box.size;
      scene.frames.push([index, x - left, y + tab.height / 2, x + right, y + height]);
      box.origin = [x - axis - box.across(axis), y + head];
      place(inner);
    }
  }

  /** @param {number} leg */
  function routeOf(leg) {
    const [group, source, target, own] = legs[leg];
    const { across, down, origin } = boxOf(group);
    const route = own.map((at, n) =>
      n % 3 ? origin[1] + at + down(own[0], at) : origin[0] + at + across(at),
    );
    // An edge enters a card beside its centre, and must move with the card.
    const [last, entered] = [own.length - 3, shown.get(target)];
    if (entered !== undefined) route[last] = origin[0] + own[last] + shifts[entered];
    const left = source === null ? undefined : openAt.get(source);
    if (left !== undefined) route[1] = Math.min(route[1] + boxOf(left).size[2], route[2]);
    return route;
  }

  measure(0);
  place(0);
  for (const group of boxes.keys()) {
    const ways = groups[group].wires.map((wire) => wire.filter((leg) => boxes.has(legs[leg][0])));
    for (const way of new Map(ways.map((each) => [String(each), each])).values()) {
      const route = routeOf(way[0]);
      for (const leg of way.slice(1)) {
        // Where two legs meet, the gate decides where the edge passes the border.
        const [onward, [x, top]] = [routeOf(leg), route.splice(-3)];
        route.push(legs[leg][1] === null ? onward[0] : x, top, ...onward.slice(2));
      }
      const ends = [legs[way[0]][1], legs[way[way.length - 1]][2]];
      const [source, target] = ends.map((card) => shown.get(card) ?? 0);
      scene.edges.push([source, target, "", route]);
    }
  }
  scene.bounds[2] += boxOf(0).across(Infinity);
  scene.bounds[3] += boxOf(0).lengthening;
  return { scene, shown };
}
