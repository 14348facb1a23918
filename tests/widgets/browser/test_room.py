"""The full window and the dividers, with real clicks, drags and keys."""

import pytest
from playwright.sync_api import expect

from tests.widgets.browser.gestures import box, cells, fills_the_window, type_into

BROKEN_TOUR = "g = examples.tour(); g.edit('resize', target_height=9); av.explore(g, 'resize')"


def size(page, part, extent):
    return page.locator(f".armviz-{part}").bounding_box()[extent]


def test_the_full_window_keeps_the_form_and_the_keys(notebook):
    notebook.show(BROKEN_TOUR)
    page, before = notebook.page, cells(notebook)
    page.get_by_role("button", name="Full window").click()
    assert fills_the_window(page)
    type_into(box(page, "target_height"), 20)
    expect(page.locator(".armviz-status")).to_have_text("No problems")

    type_into(box(page, "target_height"), 7, then="Escape")
    page.get_by_role("button", name="Options").click()
    page.keyboard.press("Escape")
    assert fills_the_window(page)

    page.evaluate("jupyterapp.shell.currentWidget.content.activeCell.node.focus()")
    page.keyboard.press("b")
    assert cells(notebook) == before
    page.keyboard.press("Escape")
    assert not fills_the_window(page)
    expect(box(page, "target_height")).to_have_value("20")


def test_it_gives_way_to_another_explorer_and_to_a_dialog(notebook):
    notebook.show("display(*(av.explore(L.Pad, full_window=True) for _ in range(2)))")
    page = notebook.page
    expect(page.locator(".armviz-graph[data-drawn]")).to_have_count(2)
    expect(page.locator(":popover-open")).to_have_count(1)
    assert fills_the_window(page)
    page.keyboard.press("Control+Shift+C")
    expect(page.locator(".jp-ModalCommandPalette input")).to_be_focused()
    assert not fills_the_window(page)
    page.keyboard.press("Escape")


@pytest.mark.parametrize(
    ("area", "part", "extent", "least"),
    [
        ("side", "details", "width", 400),
        ("details", "details", "height", 120),
        ("problems", "problems", "height", 30),
    ],
)
def test_a_divider_follows_the_pointer_and_the_keys(notebook, area, part, extent, least):
    notebook.show(BROKEN_TOUR)
    page = notebook.page
    expect(page.locator(".armviz-fixes .armviz-fix").first).to_be_visible()
    divider, first = page.locator(f".armviz-before-{area}"), size(page, part, extent)

    def drag(by):
        at = divider.bounding_box()
        x, y = at["x"] + at["width"] / 2, at["y"] + at["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(*((x + by, y) if extent == "width" else (x, y + by)), steps=2)
        page.mouse.up()

    drag(30)
    assert size(page, part, extent) == pytest.approx(first - 30, abs=1)
    page.keyboard.press("ArrowLeft" if extent == "width" else "ArrowUp")
    assert size(page, part, extent) == pytest.approx(first - 14, abs=1)
    drag(first - 20)
    assert size(page, part, extent) == least
    divider.dblclick()
    assert size(page, part, extent) == first


def test_a_short_explorer_shows_all_of_the_values(notebook):
    notebook.show("av.explore(examples.chain(ramp(3, 9, 9), up=L.Floor()), 'up', height=400)")
    expect(notebook.page.locator("canvas[data-geometry]")).to_have_count(2)
    assert notebook.page.locator(".armviz-values").evaluate("v => v.scrollHeight <= v.clientHeight")
