"""Showing, typing and keys in Notebook 7 and Voilà, and the explorer where it has no kernel."""

import shutil

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from armviz.cli.lab import write_autorun
from tests.widgets.browser.gestures import (
    PRELUDE,
    box,
    cells,
    fills_the_window,
    focus_each_part,
    is_saving,
    press_command_keys,
    select,
    type_into,
)

SOURCE = f"""{PRELUDE}
g = examples.tour(); g.edit('grey', value=0.0137); g.edit('resize', target_height=224)
av.explore(g, 'grey')"""
BOTH = "[g['grey'].descriptor.value, g['resize'].descriptor.target_height]"


@pytest.mark.parametrize("name", ["Notebook 7", "Voilà"])
def test_showing_typing_and_keys(lab, name):
    has_cells = name == "Notebook 7"
    notebook = lab.open_in_notebook_7() if has_cells else lab.open_in_voila(SOURCE)
    page = notebook.page
    if has_cells:
        notebook.show(SOURCE)
    expect(box(page, "value")).to_have_value("0.0137")
    select(page, "resize")
    expect(box(page, "target_height")).to_have_value("224")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    assert notebook.value_of(BOTH) == [0.0137, 224]

    page.get_by_role("button", name="Full window").click()
    assert fills_the_window(page)
    notebook.python("lag = 0.3")
    type_into(box(page, "target_height"), 137)
    select(page, "grey")
    for text in ("31.4159", "-3", "1e-5"):
        type_into(box(page, "value"), text)
        notebook.expect_python(BOTH, [float(text), 137])
    page.keyboard.press("Control+z")
    notebook.expect_python(BOTH, [-3, 137])

    page.get_by_role("button", name="Leave the full window").click()
    notebook.python("lag = 0")
    select(page, "resize")
    before = has_cells and cells(notebook)
    for part in focus_each_part(page):
        press_command_keys(page)
        assert (has_cells and cells(notebook)) == before, part
    assert notebook.value_of(BOTH) == [-3, 137]
    if has_cells:
        with page.expect_request(is_saving):
            page.keyboard.press("Control+s")
        page.keyboard.press("Shift+Enter")
        notebook.expect_python(BOTH, [0.0137, 224])
    notebook.close()


def test_armviz_lab_runs_its_own_cell_and_no_other(lab):
    source = "import armviz as av\nav.explore(av.examples.tour(), full_window=True)  # </script>'\""
    both, path = [*map(nbformat.v4.new_code_cell, ("theirs = 1", source))], lab.folder / "m.ipynb"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=both, metadata=kernel), path)
    write_autorun(extensions := lab.folder.with_name("extensions"), path, source)
    try:
        notebook = lab.open(path.name)
    finally:
        shutil.rmtree(extensions)
    expect(notebook.page.locator(".armviz-graph[data-drawn]")).to_be_focused()
    assert fills_the_window(notebook.page)
    assert notebook.value_of("'theirs' in dir()") is False
    notebook.close()


def test_after_a_restart_the_explorer_says_what_to_do(lab):
    notebook = lab.open()
    notebook.show(SOURCE)
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(notebook.page.locator(".armviz-explorer.jupyter-widgets-disconnected")).to_be_visible()
    said = notebook.page.locator(".jupyter-widgets-disconnected").evaluate_all(
        "all => all.map(each => getComputedStyle(each, '::before').content)"
    )
    assert set(said[1:]) == {"none"}
    assert "Run this cell again" in said[0]
    notebook.close()


def test_a_notebook_that_is_run_and_exported_shows_a_picture():
    cell = nbformat.v4.new_code_cell("import armviz as av; av.explore(av.examples.tour())")
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=[cell])).execute()
    html, _ = HTMLExporter().from_notebook_node(notebook)
    assert 'src="data:image/png' in html
