"""The sliders of named sizes, with a real pointer and keys."""

import pytest
from playwright.sync_api import expect

from tests.widgets.browser.gestures import card, type_into

OPEN = "from tests.support.graphs import pyramid; g = pyramid({}); av.explore(g, 'half')"


def slider(page, name):
    return page.get_by_role("slider", name=name, exact=True)


@pytest.mark.parametrize("padding", [0, 300], ids=["edits", "previews"])
def test_a_drag_paints_shapes_and_is_one_step_to_undo(notebook, padding):
    page = notebook.page
    notebook.show(OPEN.format(padding))
    label, track = card(page, "masked").locator(".armviz-shape"), slider(page, "N").bounding_box()
    page.mouse.move(track["x"] + 20, track["y"] + track["height"] / 2)
    page.mouse.down()
    page.mouse.move(track["x"] + track["width"] + 20, track["y"], steps=4)
    expect(label).to_have_text("16×H×W×1")
    page.mouse.up()
    notebook.expect_python("g.sizes['N']", 16)
    expect(page.locator(".armviz-output-shape")).to_have_text("16×⌊H/2⌋×⌊W/2⌋×4")
    page.keyboard.press("Control+z")
    expect(label).to_have_text("N×H×W×1")
    expect(page.get_by_label("Size of N")).to_have_value("")


def test_keys_break_a_condition_and_a_click_goes_to_its_layer(notebook):
    page = notebook.page
    notebook.show(OPEN.format(0))
    type_into(page.get_by_label("Size of H"), 8)
    expect(page.locator(".armviz-condition.armviz-is-held")).to_contain_text("H is a multiple of 4")
    for _ in range(2):
        slider(page, "H").press("ArrowRight")
    notebook.expect_python("g.sizes['H']", 10)
    expect(page.locator(".armviz-problem")).to_contain_text("quarter")
    page.locator(".armviz-condition.armviz-is-broken").click()
    expect(page.locator(".armviz-name")).to_have_value("quarter")
    page.get_by_label("Release H").click()
    notebook.expect_python("g.sizes['H']", None)
    expect(page.locator(".armviz-status")).to_have_text("No problems")
