"""No key pressed in the explorer edits the notebook, and the keys that people expect still work."""

from playwright.sync_api import expect

from tests.widgets.browser.gestures import (
    box,
    cells,
    focus_each_part,
    is_saving,
    press_command_keys,
    select,
    type_into,
)

BROKEN = "g = examples.tour(); g.edit('resize', target_height=9); av.explore(g, 'resize')"
HEIGHT = "g['resize'].descriptor.target_height"
PANEL = "jupyterapp.shell.currentWidget"


def test_command_keys_leave_the_notebook_alone_wherever_the_focus_is(notebook):
    notebook.show(BROKEN)
    before = cells(notebook)
    for part in focus_each_part(notebook.page):
        press_command_keys(notebook.page)
        assert cells(notebook) == before, part
    assert notebook.value_of(f"[len(g), {HEIGHT}]") == [6, 9]


def test_undo_and_redo_follow_a_control_or_a_fix(notebook):
    page = notebook.page
    notebook.show(BROKEN)
    uses = [
        (lambda: page.locator(".armviz-fix").first.click(), 20),
        (lambda: type_into(box(page, "target_height"), 31), 31),
        (lambda: page.locator(".noUi-handle").first.press("ArrowLeft"), 8),
    ]
    for use, height in uses:
        use()
        for keys, then in (("Control+z", 9), ("Control+Shift+z", height), ("Control+z", 9)):
            expect(box(page, "target_height")).not_to_have_value(str(then))
            page.keyboard.press(keys)
            expect(box(page, "target_height")).to_have_value(str(then))
    assert notebook.value_of(HEIGHT) == 9


def test_the_notebook_is_saved_from_the_graph_and_from_a_box(notebook):
    page = notebook.page
    notebook.show(BROKEN)
    for focus in (
        lambda: select(page, "resize"),
        lambda: type_into(box(page, "target_height"), 17, None),
    ):
        focus()
        page.evaluate(f"{PANEL}.model.dirty = true")
        with page.expect_request(is_saving):
            page.keyboard.press("Control+s")
    notebook.expect_python(HEIGHT, 17)
    expect(box(page, "target_height")).to_be_focused()


def test_shift_enter_runs_the_cell_and_goes_on(notebook):
    page = notebook.page
    notebook.python("runs = 0")
    for run, part in enumerate((".armviz-graph", ".armviz-form input", ".armviz-search input")):
        notebook.show(f"runs += 1; {BROKEN}")
        page.locator(part).first.click()
        page.keyboard.press("Shift+Enter")
        notebook.expect_python("runs", 2 * run + 2)
        assert cells(notebook)["activeCellIndex"] == 1
