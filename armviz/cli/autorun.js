// A JupyterLab extension that runs the cell which `armviz lab MODEL` wrote, and no other.
// It is in the form of a prebuilt one, a module container, so it needs no build.

/** @type {any} */
const host = globalThis;
const { path, source } = host.armvizCell; // Python sets it, above this text.

/** @param {any} app */
async function runCell(app) {
  await app.restored;
  const panel = await app.commands.execute("docmanager:open", { path });
  await panel.context.ready;
  await panel.sessionContext.ready;
  /** @type {any[]} */
  const cells = panel.content.widgets;
  const index = cells.findIndex(({ model }) => model.sharedModel.getSource() === source);
  const kernel = panel.sessionContext.session?.kernel;
  const reply = await kernel?.requestExecute({ code: "", silent: true }).done;
  // After a reload of the page, the kernel holds the graph with the user's edits.
  if (index < 0 || reply?.content.execution_count !== 0) return;
  panel.content.deselectAll();
  panel.content.activeCellIndex = index;
  if (app.shell.currentWidget !== panel) return;
  await app.commands.execute("notebook:run-cell");
  await panel.context.save(); // With its output, so that a reloaded page finds the explorer.
}

const plugin = {
  id: "armviz-autorun:plugin",
  autoStart: true,
  activate: (/** @type {any} */ app) => void runCell(app),
};

(host._JUPYTERLAB ??= {})["armviz-autorun"] = {
  init() {},
  get: async () => () => ({ __esModule: true, default: plugin }),
};
