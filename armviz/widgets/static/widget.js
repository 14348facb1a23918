// The entry point: builds the parts and hands each its state. Python decides; these only draw.

import { Changes } from "./panes/changes.js";
import { Connections } from "./panes/connections.js";
import { bytesOf, div, forgetTheme, html } from "./dom.js";
import { GraphGestures } from "./graph/gestures.js";
import { GraphView } from "./graph/graph.js";
import { Inspector } from "./panes/inspector.js";
import { Keyboard } from "./keyboard.js";
import { guardClicks } from "./pointer.js";
import { Notice } from "./notice.js";
import { Numbers } from "./panes/numbers.js";
import { Palette } from "./panes/palette.js";
import { Place } from "./panes/place.js";
import { Problems } from "./panes/problems.js";
import { Provenance } from "./panes/provenance.js";
import { FullWindow, divider } from "./room.js";
import { Sizes } from "./panes/sizes.js";
import { MeasureTable } from "./panes/table.js";
import { Toolbar } from "./panes/toolbar.js";
import { Values } from "./values/values.js";

/** @typedef {import("@anywidget/types").AnyModel<Record<string, any>>} Model */

/** @param {Model} model @param {string} view @returns {import("./dom.js").Kernel} */
function kernelOf(model, view) {
  return {
    send: (action, args = {}, buffers = []) => model.send({ action, ...args }, undefined, buffers),
    download: (action, args = {}) => model.send({ action, view, ...args }),
    gesture(action, args = {}) {
      model.set("gesture", { action, ...args, nonce: Math.random() });
      model.save_changes();
    },
  };
}

/** @param {DataView | null} buffer */
const unpacked = (buffer) => buffer && JSON.parse(new TextDecoder().decode(buffer));

/** @param {string} name @param {DataView} content */
function download(name, content) {
  const href = URL.createObjectURL(new Blob([bytesOf(content).slice()]));
  html("a", "", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @type {import("@anywidget/types").Render<Record<string, any>>} */
export function renderExplorer({ model, el }) {
  forgetTheme();
  const viewId = String(Math.random());
  const kernel = kernelOf(model, viewId);
  const graph = new GraphView();
  const palette = new Palette(kernel, (kind, branch) => {
    kernel.send("add_layer", { kind, branch, ...gestures.edgeEnd });
    graph.selectedEdge = null;
    graph.element.focus({ preventScroll: true });
  });
  const gestures = new GraphGestures(graph, kernel, () => palette.menu.open());
  const toolbar = new Toolbar(kernel, palette.menu);
  const tabs = {
    values: new Values(kernel),
    numbers: new Numbers(kernel),
    connections: new Connections(kernel),
    file: new Provenance(kernel),
    table: new MeasureTable(kernel),
    changes: new Changes(kernel),
  };
  const bodies = Object.fromEntries(Object.entries(tabs).map(([tab, view]) => [tab, view.element]));
  const inspector = new Inspector(kernel, bodies);
  inspector.tabBar.append(tabs.values.tools);
  inspector.heading.firstElementChild?.after(tabs.file.brief);
  const fullWindow = new FullWindow((on) => {
    model.set("full_window", on);
    model.save_changes();
  });
  toolbar.element.append(fullWindow.button);
  const place = new Place(kernel);
  tabs.file.brief.after(place.element);
  const problems = new Problems(kernel);
  const sizes = new Sizes(kernel);
  const notice = new Notice(() => kernel.send("port", {}));

  /** @type {Record<string, (state: any) => void>} In the order in which they depend on each other. */
  const parts = {
    scene: (buffer) => graph.setScene(unpacked(buffer)),
    patch(buffer) {
      const patch = unpacked(buffer);
      if (!patch) return;
      if (patch.version !== graph.scene.version + 1) return kernel.send("resync");
      graph.scene.version = patch.version;
      graph.patch(patch.cards);
    },
    marks: (state) => graph.setMarks(state),
    sizes: (state) => sizes.show(state),
    overlay(buffer) {
      const state = unpacked(buffer);
      graph.setOverlay(state);
      tabs.table.show(state);
    },
    toolbar: (state) => toolbar.show(state),
    palette: (entries) => palette.show(entries ?? []),
    problems: (state) => problems.show(state),
    changes: (state) => tabs.changes.show(state),
    place: (state) => place.show(state),
    inspector(state) {
      inspector.show(state);
      if (state?.connections) tabs.connections.show(state.layer, state.connections);
    },
    provenance: (state) => tabs.file.show(state),
    values: (state) => state && tabs.values.show(state),
    pending: (text) => tabs.values.showPending(text),
    trace: (state) => tabs.values.showTrace(state),
    numbers: (state) => tabs.numbers.show(state),
  };

  // One update from Python changes several traits. They are drawn together, in the order above.
  const changed = new Set(Object.keys(parts));
  const draw = () => {
    for (const [name, show] of Object.entries(parts))
      if (changed.delete(name)) show(model.get(name));
  };
  for (const name of Object.keys(parts)) {
    model.on(`change:${name}`, () => {
      changed.add(name);
      queueMicrotask(draw);
    });
  }
  model.on("change:notice", () => queueMicrotask(() => notice.show(model.get("notice"))));
  model.on(
    "msg:custom",
    (message, buffers) => message.view === viewId && download(message.download, buffers[0]),
  );

  el.append(
    toolbar.element,
    div("armviz-graph-column", sizes.element, graph.element),
    divider("side", "Width of the inspector", "width", inspector.details),
    inspector.heading,
    inspector.shapes,
    inspector.details,
    divider("details", "Height of the tabs", "height", inspector.details),
    problems.element,
    divider("problems", "Height of the problems", "height", problems.element),
    notice.element,
  );
  draw();

  /** @type {Keyboard | undefined} */
  let keyboard;
  const openFull = () => {
    fullWindow.set(true);
    graph.resize(); // The observer sees no change if another explorer takes the window at once.
  };
  const resizing = new ResizeObserver(() => {
    const root = el.closest(".armviz-explorer"); // Only now is the surface in its frame.
    if (root instanceof HTMLElement && !keyboard) {
      keyboard = new Keyboard(root, kernel);
      guardClicks(root);
      fullWindow.attach(root);
      // In the next frame, since an observer may not change a size. The first view waits for it.
      if (model.get("full_window")) return requestAnimationFrame(openFull);
    }
    graph.resize();
  });
  resizing.observe(graph.element);
  const theming = new MutationObserver(() => {
    forgetTheme();
    graph.repaint();
    tabs.values.repaint();
  });
  theming.observe(document.body, {
    attributeFilter: ["data-jp-theme-name", "data-jp-theme-light"],
  });
  return () => {
    resizing.disconnect();
    theming.disconnect();
    keyboard?.dispose();
    fullWindow.dispose();
    tabs.values.dispose();
  };
}

export default { render: renderExplorer };
