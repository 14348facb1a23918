// The page's entry point: the explorer's own view, on a stand-in for its model.

import { button, div } from "../dom.js";
import { StandIn } from "./stand_in.js";
import { renderExplorer } from "../widget.js";

function showPage() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const followTheme = () => (document.body.dataset.jpThemeLight = String(!prefersDark.matches));
  prefersDark.addEventListener("change", followTheme);
  followTheme();

  const contents = JSON.parse(document.getElementById("armviz-contents")?.textContent ?? "");
  const [model, el] = [new StandIn(contents), div("armviz-surface")];
  document.body.append(div("armviz-explorer armviz-page jupyter-widgets", el));
  renderExplorer(/** @type {any} */ ({ model, el }));

  /** @type {(classes: string, label: string, action: string) => HTMLElement} */
  const command = (classes, label, action) => button(classes, label, () => model.send({ action }));
  const search = el.querySelector(".armviz-search");
  search?.before(command("armviz-page-title", contents.title, "select_group"));
  if (contents.groups.length > 1) search?.after(command("", "Close all groups", "close_groups"));
  el.querySelector(".armviz-name")?.setAttribute("readonly", "");
  el.querySelector(".armviz-name")?.removeAttribute("title");
}

showPage();
