// Building elements. Text is only ever set as text, so a layer's name is never markup.

/**
 * @typedef {Node | string | null | undefined | false} Child
 * @typedef {Record<string, any>} Attributes
 * @typedef {object} Kernel The way to Python.
 * @property {(action: string, args?: Attributes, buffers?: ArrayBuffer[]) => void} send
 * @property {(action: string, args?: Attributes) => void} download Asks for a file, for this view.
 * @property {(action: string, args?: Attributes) => void} gesture Only the latest one counts.
 */

/** @type {WeakMap<Element, Record<string, (event: any) => void>>} By type of event. */
const listeners = new WeakMap();

/** @param {Event} event */
function dispatch(event) {
  listeners.get(/** @type {Element} */ (event.currentTarget))?.[event.type]?.(event);
}

/** @param {Element} element @param {Record<string, (event: any) => void>} byType */
function listen(element, byType = {}) {
  listeners.set(element, byType);
  for (const type of Object.keys(byType)) element.addEventListener(type, dispatch);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes `onclick` and the like are listeners; false and null are left out.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on"))
      listen(element, { ...listeners.get(element), [name.slice(2)]: value });
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  put(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function put(element, ...children) {
  element.replaceChildren(...children.filter((child) => child != null && child !== false));
}

/**
 * Like `put`, but it keeps the elements that are there and changes only what differs. So the focus
 * stays, a click that has begun is not lost, and the browser is spared most of its styling.
 * @param {Element} element @param {Child[]} children
 */
export function update(element, ...children) {
  const wanted = children.filter((child) => child != null && child !== false);
  const present = [...element.childNodes];
  for (const spare of present.splice(wanted.length)) spare.remove();
  wanted.forEach((child, position) => {
    const [old, fresh] = [present[position], typeof child === "string" ? new Text(child) : child];
    if (!old) element.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof SVGElement && old.isEqualNode(fresh))
      return; // It has no listeners.
    else if (old instanceof Element && fresh instanceof Element) become(old, fresh);
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  });
}

/** @param {Element} old @param {Element} fresh */
function become(old, fresh) {
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (listeners.has(old) || listeners.has(fresh)) listen(old, listeners.get(fresh));
  const state = stateOf(isAhead(old, fresh) ? old : fresh);
  update(old, ...fresh.childNodes);
  Object.assign(old, state);
}

/** @type {WeakMap<Element, string[]>} The choices made in a menu that Python has yet to confirm. */
const unconfirmed = new WeakMap();

/** Whether the user has stepped on in a menu since the choice that Python now shows. @param {Element} old @param {Element} fresh */
function isAhead(old, fresh) {
  const choices = unconfirmed.get(old);
  if (!choices || !(fresh instanceof HTMLSelectElement)) return false;
  choices.splice(0, choices.indexOf(fresh.value) + 1 || choices.length);
  return choices.length > 0;
}

/** What the user can change of a control, and so its attributes no longer set. @param {Element} element */
function stateOf(element) {
  if (element instanceof HTMLSelectElement) return { value: element.value };
  if (!(element instanceof HTMLInputElement) || element.type === "file") return {};
  return element.type === "checkbox" ? { checked: element.checked } : { value: element.value };
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string} classes @param {Attributes} attributes @param {Child[]} children
 */
export function html(tag, classes = "", attributes = {}, ...children) {
  return fill(document.createElement(tag), { class: classes || null, ...attributes }, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag @param {string} classes @param {Attributes} attributes @param {Child[]} children
 */
export function svg(tag, classes = "", attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(element, { class: classes || null, ...attributes }, children);
}

/** @param {string} classes @param {Child[]} children */
export const div = (classes, ...children) => html("div", classes, {}, ...children);

/** @param {string} classes @param {Child[]} children */
export const span = (classes, ...children) => html("span", classes, {}, ...children);

/** @param {string} classes @param {Child} label @param {(event: MouseEvent) => void} onclick @param {string} [title] */
export function button(classes, label, onclick, title) {
  return html("button", classes, { type: "button", onclick, title, "aria-label": title }, label);
}

/**
 * For an edit after which something else may lie under the pointer: a double click counts once.
 * @param {() => void} edit
 */
export const once = (edit) => (/** @type {MouseEvent} */ event) => {
  event.stopPropagation();
  if (event.detail <= 1) edit();
};

/** @param {string} label @param {boolean} checked @param {(on: boolean) => void} onChange */
export function checkbox(label, checked, onChange, title = "") {
  /** @param {{target: HTMLInputElement}} event */
  const onchange = ({ target }) => onChange(target.checked);
  const box = html("input", "", { type: "checkbox", checked, onchange });
  return html("label", "armviz-check", { title: title || null }, box, label);
}

/**
 * @param {string} title
 * @param {(string | [value: string, label: string])[]} options
 * @param {string} chosen
 * @param {(value: string) => void} onChange
 */
export function dropdown(title, options, chosen, onChange) {
  const items = options
    .map((option) => (typeof option === "string" ? [option, option] : option))
    .map(([value, label]) => html("option", "", { value, selected: value === chosen }, label));
  /** @param {{target: HTMLSelectElement}} event */
  const onchange = ({ target }) => {
    unconfirmed.set(target, [...(unconfirmed.get(target) ?? []), target.value]);
    onChange(target.value);
  };
  return html("select", "", { title, "aria-label": title, onchange }, ...items);
}

/**
 * A link that selects a layer.
 * @param {Kernel} kernel @param {string} layer @param {Child} text
 * @param {string[] | "here"} within The path to its subgraph, which may be that of the selection.
 */
export function layerLink(kernel, layer, text, within = []) {
  const onclick = once(() =>
    kernel.send("select", within === "here" ? { layer } : { layer, within }),
  );
  return html("button", "armviz-link", { title: layer, onclick }, text);
}

/** @param {Kernel} kernel @param {string} key @param {Child} text */
export const groupLink = (kernel, key, text) =>
  button("armviz-link", text, () => kernel.send("select_group", { key }));

/** A layer's explanation, with what stands in backticks set as code. @param {string} text */
export const prose = (text) =>
  text.split("`").map((part, at) => (at % 2 ? html("code", "", {}, part) : part));

/**
 * A text box that reports its text on Enter or on losing the focus. A refusal finds it by its label.
 * @param {string} classes @param {string} label @param {Attributes} attributes
 * @param {(text: string, box: string) => void} onChange
 */
export function textBox(classes, label, attributes, onChange) {
  /** @param {{target: HTMLInputElement}} event */
  const onchange = ({ target }) => onChange(target.value, label);
  return html("input", classes, {
    spellcheck: "false",
    "aria-label": label,
    onchange,
    ...attributes,
  });
}

/** @param {string[]} colours @param {string} low @param {string} high */
export function colourBar(colours, low, high) {
  const bar = span("armviz-gradient");
  bar.style.background = `linear-gradient(to right, ${colours.join(",")})`;
  return div("armviz-colour-bar", low, bar, high);
}

/** @type {Map<string, string>} */
const themeColours = new Map();

/** The theme's value of `--armviz-<name>`. @param {Element} element @param {string} name */
export function themeColour(element, name) {
  // Reading a style makes the browser work out all pending ones first, so each is read once.
  const colour =
    themeColours.get(name) || getComputedStyle(element).getPropertyValue(`--armviz-${name}`).trim();
  themeColours.set(name, colour);
  return colour;
}

export const forgetTheme = () => themeColours.clear();

/** Sizes a canvas for the screen's density and clears it. @param {HTMLCanvasElement} canvas */
export function freshContext(canvas, width = 0, height = 0) {
  const ratio = devicePixelRatio;
  const pixels = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
  if (pixels.width !== canvas.width || pixels.height !== canvas.height)
    Object.assign(canvas, pixels);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(ratio, ratio);
  return context;
}

/** @param {DataView} view */
export const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * Follows a drag that began with `start`, in pixels from there. A press that barely moves is a click.
 * @param {PointerEvent} start
 * @param {(dx: number, dy: number, event: PointerEvent) => void} onMove
 * @param {(event: PointerEvent, dragged: boolean) => void} [onEnd]
 */
export function followDrag(start, onMove, onEnd) {
  const listening = new AbortController();
  const options = { signal: listening.signal };
  let dragged = false;
  /** @param {PointerEvent} event */
  const move = (event) => {
    const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
    dragged ||= Math.hypot(dx, dy) > 3;
    if (dragged) onMove(dx, dy, event);
  };
  /** @param {PointerEvent} event */
  const end = (event) => {
    listening.abort();
    onEnd?.(event, dragged);
  };
  addEventListener("pointermove", move, options);
  addEventListener("pointerup", end, options);
  addEventListener("pointercancel", end, options);
}
