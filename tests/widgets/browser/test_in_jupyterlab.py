"""The explorer in a real JupyterLab, used with the mouse and the keyboard."""

import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import armviz as av
from tests.support.lab import cell_position
from tests.widgets.browser.gestures import add_layer, card, select


def enter(page, field, value, position=0):
    box = page.locator(f".armviz-field-{field} .armviz-entry-box input").nth(position)
    box.fill(str(value))
    box.press("Enter")


def canvas(page, caption):
    return page.locator(f".armviz-tensor[data-caption='{caption}'] canvas[data-geometry]")


def pixels(page, caption):
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    return canvas(page, caption).evaluate("canvas => canvas.toDataURL()")


def hover(page, caption, row, column):
    """Point at a cell of a tensor's first tile."""
    pixels(page, caption)
    canvas(page, caption).hover(position=cell_position(canvas(page, caption), row, column))


def test_edits_change_shapes_errors_and_values(notebook):
    notebook.show("g = examples.tour(); av.explore(g, select='pad')")
    page = notebook.page
    shape, problems = page.locator(".armviz-output-shape"), page.locator(".armviz-problem")
    for name, field, position, steps in (
        ("pad", "pad_list", 2, [(9, "1×37×32×3", 0), (24, "1×52×32×3", 1), (1, "1×29×32×3", 0)]),
        ("resize", "target_height", 0, [(9, "1×9×20×3", 1), (20, "1×20×20×3", 0)]),
        ("stack", "axis", 0, [(5, "[?]", 1), (4, "1×20×20×3×2", 0)]),
    ):
        select(page, name)
        for value, expected, faults in steps:
            before = pixels(page, "output")
            enter(page, field, value, position)
            expect(shape).to_have_text(expected)
            expect(problems).to_have_count(faults)
            expect(card(page, name).locator(".armviz-shape")).to_have_text(expected)
            if canvas(page, "output").is_visible():
                assert pixels(page, "output") != before
    assert notebook.python("print(g['pad'].descriptor.pad_list[1])") == "(1, 4)"
    notebook.python("g.edit('stack', axis=0)")
    expect(page.locator(".armviz-field-axis .armviz-entry-box input")).to_have_value("0")


def test_building_breaking_repairing_and_exporting_without_code(notebook):
    notebook.show("explorer = av.explore(); explorer")
    page = notebook.page
    for kind in ("Input", "Pad", "Resize", "Stack"):
        add_layer(page, kind)
    expect(page.locator(".armviz-problem")).to_contain_text("input1 is not connected")
    card(page, "pad").locator(".armviz-port").drag_to(card(page, "stack"), force=True)
    expect(page.locator(".armviz-problem")).to_contain_text("inputs must have one shape")
    page.locator(".armviz-fix").first.click()
    expect(page.locator(".armviz-status")).to_have_text("No problems")
    expect(page.locator(".armviz-output-shape")).to_have_text("2×1×34×35×3")

    page.locator(".armviz-toolbar").get_by_text("Save").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Python code").click()
    exported = {}
    exec(download.value.path().read_text(), exported)
    shown = json.loads(notebook.python("print(explorer.graph.run()['stack'].tolist())"))
    np.testing.assert_array_equal(exported["g"].run()["stack"], np.float32(shown))

    page.locator(".armviz-graph").focus()
    page.keyboard.press("Control+z")
    expect(page.locator(".armviz-problem")).to_have_count(1)
    save = page.locator(".armviz-toolbar").get_by_role("button", name="Save")
    model = page.get_by_role("button", name="Arm NN model")
    save.click()
    model.click()
    expect(page.locator(".armviz-notice")).to_contain_text("stack: inputs must have one shape")
    save.click()
    page.get_by_label("Even with errors").check()
    with page.expect_download() as download:
        model.click()
    assert [found.layer for found in av.load(download.value.path()).validate()] == ["stack"]
    page.locator(".armviz-graph").focus()
    page.keyboard.press("ArrowUp")
    expect(page.locator(".armviz-name")).to_have_value("resize")
    page.locator(".armviz-name").fill("smaller")
    page.keyboard.press("Enter")
    expect(card(page, "smaller")).to_be_visible()


def test_a_term_of_a_formula_lights_its_control(notebook):
    notebook.show("av.explore(examples.tour(), 'pad')")
    page = notebook.page
    page.locator(".armviz-formula", has_text="input.H").get_by_text("after").hover()
    expect(page.locator(".armviz-lit")).to_have_count(1)
    expect(page.locator(".armviz-lit input")).to_have_attribute("title", "pad_list[1][1]")


def test_inserting_on_an_edge_and_deleting_again(notebook):
    notebook.show("g = examples.tour(); av.explore(g)")
    page = notebook.page
    box = card(page, "pad").locator("rect").first.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] - 18)
    page.get_by_role("button", name="Insert a layer here").click()
    page.keyboard.type("relu")
    expect(page.locator(".armviz-is-active")).to_contain_text("ReLu")
    page.keyboard.press("Enter")
    expect(page.locator(".armviz-kind")).to_have_text("ReLu")
    assert notebook.python("print(g['pad'].inputs['input'])") == "relu"
    page.keyboard.press("Delete")
    expect(card(page, "relu")).to_have_count(0)
    assert notebook.python("print(g['pad'].inputs['input'])") == "image"


RESIZE = "L.ResizeBilinear(target_height=2, target_width=8, data_layout='NHWC')"
CONVOLUTION = "L.Convolution2d(data_layout='NHWC'), x, weights=ramp(1, 2, 2, 1)"


@pytest.mark.parametrize(
    ("shape", "layer", "cell", "caption", "lit", "arithmetic"),
    [
        (
            (2, 3),
            "L.Pad(pad_list=[(0, 0), (2, 0)], padding_mode='Reflect'), x",
            (0, 1),
            "input",
            [(0, 1)],
            "padding, mirrors in[0,1]",
        ),
        ((2, 3), "L.Stack(), x, x, x", (1, 2), "input0", [(1, 2)], "input0[1,2]"),
        ((1, 2, 2, 1), f"{RESIZE}, x", (1, 3), "input", [(1, 0), (1, 1)], "0.25·3 + 0.75·4 = 3.75"),
        (
            (1, 3, 3, 1),
            CONVOLUTION,
            (1, 1),
            "input",
            [(1, 1), (1, 2), (2, 1), (2, 2)],
            "1·5 + 2·6 + 3·8 + 4·9 = 77",
        ),
    ],
    ids=["Pad", "Stack", "Resize", "Convolution2d"],
)
def test_hovering_lights_the_cells_read(notebook, shape, layer, cell, caption, lit, arithmetic):
    notebook.show(f"g = av.Graph(); x = g.input('x', ramp{shape}); g.add({layer}); av.explore(g)")
    page = notebook.page
    hover(page, "output", *cell)
    expect(page.locator(".armviz-working")).to_contain_text(arithmetic)
    cells = json.loads(page.locator(f"[data-caption='{caption}']").get_attribute("data-lit"))
    assert [(row, column) for _, row, column in cells] == lit
    hover(page, caption, *lit[0])
    expect(page.locator(".armviz-working")).to_contain_text("reaches")


def test_names_stay_text_and_a_reload_restores_the_explorer(notebook):
    name = "<img src=x onerror=alert(1)>$x$"
    notebook.show(f"g = examples.tour(); g.rename('stack', {name!r}); av.explore(g, 'resize')")
    page = notebook.page
    enter(page, "target_height", 7)
    expect(page.locator(".armviz-problem")).to_contain_text(name)
    enter(page, "target_height", "<img>$x$")
    expect(page.locator(".armviz-refusal")).to_contain_text("<img>$x$")
    assert page.locator(".armviz-explorer img").count() == 0
    notebook.command("docmanager:save")
    page.reload()
    expect(card(page, "resize").locator(".armviz-shape")).to_have_text("1×7×20×3", timeout=60_000)
    enter(page, "target_height", 20)
    expect(page.locator(".armviz-problem")).to_have_count(0)


def test_the_toolbar_opens_another_signature(notebook):
    path, page = Path(__file__).parents[2] / "pages/models/codec.tflite", notebook.page
    notebook.show(f"g = av.load({str(path)!r}); av.explore(g)")
    for shown, wanted, layer in (
        ("encode", "decode", "centred"),
        ("decode", "encode", "encode_x:0"),
    ):
        page.get_by_role("button", name=f"{shown}▾").click()
        page.get_by_role("button", name=wanted, exact=True).click()
        expect(card(page, layer)).to_be_visible()
        assert notebook.value_of("g.signature") == wanted
