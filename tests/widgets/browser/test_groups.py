"""Groups open in place, and a fault inside one is reached, fixed and undone."""

import pytest
from playwright.sync_api import expect

from tests.support.graphs import EXPORTED
from tests.support.models import CASES
from tests.widgets.browser.gestures import card, group, type_into

VIT = f"g = av.load({str(EXPORTED.with_name('baked_vit_batch.onnx'))!r}); e = av.explore(g); e"


def test_a_group_opens_and_closes_where_it_is_by_mouse_and_keyboard(notebook):
    page = notebook.page
    notebook.show(VIT)
    repeat = group(page, "layers.0…2 ×3")
    toggle = repeat.locator(".armviz-toggle")
    place = toggle.bounding_box()
    toggle.dblclick()  # It counts once.
    expect(repeat).to_have_attribute("aria-expanded", "true")
    assert toggle.bounding_box() == pytest.approx(place, abs=0.5)
    group(page, "layers.0").locator(".armviz-band").dblclick()
    expect(page.locator(".armviz-frame")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.locator(".armviz-frame")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    expect(page.locator(".armviz-name")).to_have_value("layers.1")
    expect(page.locator("[data-caption=output] canvas")).to_be_visible()
    page.keyboard.press("c")
    expect(repeat).to_have_attribute("aria-expanded", "false")
    expect(repeat).to_be_in_viewport()


def fix_and_undo(notebook, path):
    page, status = notebook.page, notebook.page.locator(".armviz-status")
    page.get_by_role("button", name="Options").click()
    if (closer := page.get_by_role("button", name="Close all groups")).count():
        closer.click()
    page.keyboard.press("Escape")
    expect(page.locator(".armviz-frame")).to_have_count(0)
    expect(page.locator(".armviz-group.armviz-is-error")).to_have_count(1)
    page.locator(".armviz-message").first.click()
    expect(card(page, path[-1])).to_be_in_viewport()
    expect(card(page, path[-1])).to_contain_class("armviz-is-error armviz-is-selected")
    page.locator(".armviz-fix").first.click()
    expect(status).to_have_text("No problems")
    assert notebook.value_of("len(g.validate().errors)") == 0
    page.keyboard.press("Control+z")
    expect(status).to_have_text("1 error")
    assert notebook.value_of("g.validate().errors[0].path") == path


def test_a_fault_deep_in_a_transformer_is_reached_fixed_and_undone(notebook):
    notebook.show(VIT)
    notebook.python(
        "name = next(x.name for x in g if x.layer.kind == 'Softmax' and 'layers.1' in x.scope)\n"
        "g.edit(name, axis=7)"
    )
    fix_and_undo(notebook, [notebook.value_of("name")])


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("reshape_inside_loop.onnx", ["decode", "body", "split_heads"]),
        ("two_signatures_second_broken.tflite", ["decode", "centred"]),
    ],
)
def test_a_fault_in_a_subgraph_or_signature_is_reached_fixed_and_undone(notebook, model, path):
    file = CASES.parent / "runtime_cases" / model
    notebook.show(f"g = av.load({str(file)!r}); e = av.explore(g); e")
    fix_and_undo(notebook, path)


def test_a_cause_leads_out_of_a_loop(notebook):
    file = CASES.parent / "runtime_cases" / "reshape_inside_loop.onnx"
    notebook.show(f"e = av.explore(av.load({str(file)!r})); e")
    notebook.page.get_by_role("button", name="Go to x").click()
    notebook.expect_python("e.selected", "x")


def test_a_layer_of_an_exported_loop_is_found_and_read_in_a_later_round(notebook):
    page, path = notebook.page, ("/decoder/Loop", "body", "/decoder/cell/gate/ReduceMean")
    notebook.show(f"g = av.load({str(EXPORTED)!r}); e = av.explore(g); e")
    page.get_by_placeholder("Search layers").press_sequentially("gate/Red")
    expect(page.locator(".armviz-round")).to_contain_text("of 0 to 7")
    type_into(page.locator(".armviz-round input"), 5)
    page.get_by_role("button", name="Next round").click()
    expect(page.locator(".armviz-round input")).to_have_value("6")
    notebook.expect_python("e.selected", [*path])
