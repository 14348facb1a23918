// In place of the widget's model and its kernel. It answers from what Python wrote into the page.

import { MARKS } from "../graph/cards.js";
import { stretchedScene } from "./stretching.js";

/**
 * Cards, groups, legs and shared values go by their positions. Group 0 is the whole model.
 * @typedef {import("../graph/cards.js").Card} PageCard
 * @typedef {object} PageGroup
 * @property {string} key
 * @property {string} text
 * @property {number | null} parent
 * @property {number | null} card
 * @property {PageCard} tab
 * @property {string[]} within
 * @property {string | null} main The layer that it stands for.
 * @property {number[]} opensWith
 * @property {object | null} details
 * @property {Record<string, number[]>} sections
 * @property {[card: number, x: number, y: number][]} members
 * @property {number} axis
 * @property {number[]} parts The left edge of each connected part.
 * @property {[number, number, number, number]} bounds
 * @property {number[]} size
 * @property {number[][]} wires The legs of each.
 * @property {boolean} isOpen
 * @typedef {object} PageLayer
 * @property {string[]} path
 * @property {number | null} card
 * @property {number} group The innermost that must be open for it to be seen.
 * @property {number[]} words
 * @property {number} details
 * @property {number} brief
 * @property {Record<string, number[]>} sections
 * @typedef {object} Contents
 * @property {string} title
 * @property {Record<string, string>} colours
 * @property {number} head
 * @property {PageCard[]} cards
 * @property {PageGroup[]} groups
 * @property {[group: number, source: number | null, target: number | null, route: number[]][]} legs
 * @property {PageLayer[]} layers
 * @property {Record<string, number[]>} marked The cards that bear each mark.
 * @property {object} verdict
 * @property {{item: {error: boolean}, path: string[], cause: object, cards: number[]}[]} problems
 * @property {number} unlisted
 * @property {string[]} caveats
 * @property {any[]} shared
 */

export class StandIn {
  #contents;
  #layers;
  #homes;
  /** @type {Record<string, any>} */
  #parts = {};
  /** @type {Map<string, () => void>} */
  #listeners = new Map();
  /** @type {Set<number>} */
  #opened;
  /** They close again for the next match. @type {number[]} */
  #openedForMatch = [];
  /** @type {string | null} */
  #arranged = null;
  /** @type {Map<number | null, number>} */
  #shown = new Map();
  /** @type {PageLayer | PageGroup} */
  #selected;
  #reveals = 0;
  #problem = 0;
  #query = "";
  /** @type {PageLayer[]} */
  #matches = [];

  /** @param {Contents} contents */
  constructor(contents) {
    const { groups, layers, problems } = (this.#contents = contents);
    this.#layers = new Map(layers.map((layer) => [JSON.stringify(layer.path), layer]));
    this.#homes = new Map(groups.flatMap((x) => x.members.map(([card]) => [card, x])));
    this.#opened = new Set([...groups.keys()].filter((at) => at > 0 && groups[at].isOpen));
    this.#selected = groups[0];
    if (problems[0]?.item.error) this.#goToProblem(0);
    this.#refresh();
  }

  /** @param {string} name */
  get(name) {
    return this.#parts[name] ?? null;
  }

  /** @param {string} event @param {() => void} listener */
  on(event, listener) {
    this.#listeners.set(event, listener);
  }

  /** @param {string} name @param {any} value */
  set(name, value) {
    if (name === "gesture") this.send(value);
  }

  save_changes() {}

  /** Any other action is an edit, and does nothing here. @param {any} message */
  send({ action, layer, within, key, on, query, by, position }) {
    const { groups, problems } = this.#contents;
    const group = groups.find((each) => each.key === key) ?? groups[0];
    const here =
      "path" in this.#selected ? this.#selected.path.slice(0, -1) : this.#selected.within;
    const isAtProblem = this.#selected === this.#layerAt(problems[this.#problem]?.path);
    /** @type {Record<string, () => unknown>} */
    const actions = {
      select: () => this.#select(this.#layerAt([...(within ?? here), layer])),
      select_group: () => this.#select(this.#layerAt([...group.within, group.main]) ?? group),
      open_group: () => this.#open(groups.indexOf(group), on),
      close_groups: () => this.#opened.clear(),
      search: () => this.#search(query, 0),
      step_match: () => this.#search(query, by),
      open_problem: () => this.#goToProblem(position),
      step_problem: () => this.#goToProblem(this.#problem + (isAtProblem ? by : 0)),
    };
    actions[action]?.();
    this.#refresh(action === "open_group" ? key : null);
  }

  /** @param {unknown[] | undefined} path */
  #layerAt(path) {
    return this.#layers.get(JSON.stringify(path));
  }

  /** The groups around a layer or a group, from the top down. @param {PageLayer | PageGroup} target */
  #wayTo(target) {
    const way = [];
    let at = "path" in target ? target.group : target.parent;
    for (; at; at = this.#contents.groups[at].parent) way.unshift(at);
    return way;
  }

  /** Returns the groups that it had to open. @param {PageLayer | PageGroup | undefined} target */
  #select(target = this.#selected) {
    const closed = this.#wayTo(target).filter((group) => !this.#opened.has(group));
    for (const group of closed) this.#opened.add(group);
    [this.#selected, this.#openedForMatch] = [target, []];
    this.#reveals++;
    const own = this.#contents.problems.findIndex(({ path }) => this.#layerAt(path) === target);
    if (own >= 0) this.#problem = own;
    return closed;
  }

  /** @param {number} group @param {boolean} on */
  #open(group, on) {
    this.#openedForMatch = [];
    if (!on) this.#opened.delete(group);
    else
      for (const each of [group, ...this.#contents.groups[group].opensWith]) this.#opened.add(each);
  }

  /** @param {number} position */
  #goToProblem(position) {
    const { problems } = this.#contents;
    if (!problems.length) return;
    position = (position + problems.length) % problems.length;
    this.#select(this.#layerAt(problems[position].path));
    this.#problem = position;
  }

  /** @param {string} query @param {number} by */
  #search(query, by) {
    const isNew = query !== this.#query;
    if (isNew) [this.#query, this.#matches] = [query, matching(this.#contents, query.trim())];
    const [matches, at] = [this.#matches, this.#matches.findIndex((x) => x === this.#selected)];
    if (!matches.length) return;
    for (const group of this.#openedForMatch) this.#opened.delete(group);
    this.#openedForMatch = this.#select(
      matches.at(isNew || at < 0 ? 0 : (at + by) % matches.length),
    );
  }

  /** The card's place in the scene, or that of the closed group around it. @param {number | null} card */
  #inScene(card) {
    while (card !== null && !this.#shown.has(card)) card = this.#homes.get(card)?.card ?? null;
    return this.#shown.get(card) ?? null;
  }

  #flags() {
    const { marked, problems } = this.#contents;
    const match = this.#matches.map(({ card }) => card);
    /** @type {Record<string, (number | null)[] | undefined>} */
    const cards = { ...marked, match, cause: problems[this.#problem]?.cards };
    const flags = new Uint8Array(this.#shown.size);
    MARKS.forEach((mark, bit) => {
      const rises = mark !== "blocked" && mark !== "odd";
      for (const card of cards[mark] ?? []) {
        const index = rises ? this.#inScene(card) : this.#shown.get(card);
        if (index != null) flags[index] |= 1 << bit;
      }
    });
    return new DataView(flags.buffer);
  }

  /** @param {string | null} anchor */
  #refresh(anchor = null) {
    const { colours, groups, shared, verdict, problems, unlisted, caveats } = this.#contents;
    const [selected, matches, arranged] = [
      this.#selected,
      this.#matches,
      String([...this.#opened]),
    ];
    if (arranged !== this.#arranged) {
      const { scene, shown } = stretchedScene(this.#contents, this.#opened);
      [this.#shown, this.#arranged] = [shown, arranged];
      const text = JSON.stringify({ ...scene, version: 0, colours, anchor });
      this.#show({ scene: new TextEncoder().encode(text) });
    }
    const isLayer = "path" in selected;
    const layer = isLayer ? selected.path[selected.path.length - 1] : "";
    const details = isLayer
      ? { ...shared[selected.details], layer: layer.replace(/\p{C}/gu, "\ufffd") }
      : { ...selected.details, isOpen: this.#opened.has(groups.indexOf(selected)) };
    const sections = Object.entries(selected.sections).map(([heading, rows]) => [
      heading,
      rows.map((row) => shared[row]),
    ]);
    this.#show({
      marks: {
        flags: this.#flags(),
        card: this.#inScene(selected.card),
        layer,
        reveals: this.#reveals,
      },
      toolbar: {
        ...verdict,
        query: this.#query,
        matches: matches.length,
        match: matches.findIndex((each) => each === selected) + 1,
        signatures: [],
      },
      problems: {
        items: problems.map(({ item }) => item),
        open: this.#problem,
        ...problems[this.#problem]?.cause,
        fixes: [],
        unlisted,
        caveats,
      },
      place: { groups: this.#wayTo(selected).map((group) => groups[group]) },
      inspector: { ...details, tab: "file" },
      provenance: {
        brief: isLayer ? shared[selected.brief] : "",
        sections: Object.fromEntries(sections),
      },
    });
  }

  /** @param {Record<string, any>} parts */
  #show(parts) {
    Object.assign(this.#parts, parts);
    for (const name of Object.keys(parts)) this.#listeners.get(`change:${name}`)?.();
  }
}

/**
 * As the explorer searches: for the text as it is, or else for a regular expression.
 * @param {Contents} contents @param {string} query
 */
function matching({ layers, shared }, query) {
  const lower = query.toLowerCase();
  /** @param {(word: string) => boolean} test */
  const having = (test) =>
    layers.filter(
      ({ path, words }) => test(path[path.length - 1]) || words.some((x) => test(shared[x])),
    );
  let found = query ? having((word) => word.toLowerCase().includes(lower)) : [];
  try {
    const pattern = new RegExp(query, "i");
    if (query && !found.length) found = having((word) => pattern.test(word));
  } catch {} // It is no regular expression, or not yet.
  const exact = new Set(having((word) => word.toLowerCase() === lower));
  /** @param {PageLayer} layer */
  const remoteness = (layer) =>
    2 * +!exact.has(layer) +
    +(shared[layer.details].title === "Constant") -
    2 * +(layer.path.at(-1) === query);
  return found.sort((a, b) => remoteness(a) - remoteness(b));
}
