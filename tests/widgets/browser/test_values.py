"""The Values tab in an explorer that is 800 px wide."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import cell_position

CUT_OFF = """() => {
    const pane = document.querySelector(".armviz-values").getBoundingClientRect();
    const parts = ".armviz-caption > * + *, .armviz-colour-bar, .armviz-footer, .armviz-working";
    return [...document.querySelectorAll(`.armviz-values :is(${parts})`)]
        .filter(part => part.scrollWidth > part.clientWidth + 1
            || part.scrollHeight > part.clientHeight + 1
            || part.getBoundingClientRect().right > pane.right + 1)
        .map(part => part.textContent);
}"""


@pytest.fixture
def narrow(notebook):
    style = notebook.page.add_style_tag(content=".armviz-explorer { width: 800px !important }")
    yield notebook
    style.evaluate("style => style.remove()")


def canvas(page, caption):
    return page.locator(f".armviz-tensor[data-caption='{caption}'] canvas[data-geometry]")


def test_scales_colour_bars_and_arithmetic_are_whole(narrow):
    narrow.show(
        "info = av.TensorInfo((3, 4), 'QAsymmS8', 0.000137131, -11); g = av.Graph()\n"
        "a, b = (g.add(L.Input.of(info, sample='Random', seed=n)) for n in (1, 2))\n"
        "g.add(L.Addition(), a, b, name='add', outputs=[info]); av.explore(g, 'add')"
    )
    page, output = narrow.page, canvas(narrow.page, "output")
    output.hover(position=cell_position(output, 1, 1))
    expect(page.locator(".armviz-working")).to_contain_text("which stands for")
    assert page.evaluate(CUT_OFF) == []
    expect(page.locator(".armviz-working > :last-child")).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_role("button", name="Step through")).to_be_in_viewport(ratio=0.99)


def test_cells_stay_large_enough_for_their_numbers(narrow):
    narrow.show(
        "g = av.Graph(); x = g.input('x', ramp(4, 7, 7))\n"
        "g.add(L.Addition(), x, x, name='add'); av.explore(g, 'add')"
    )
    readable = re.compile(r'"width":(1[4-9]|[2-9]\d),')
    for caption in ("input0", "input1", "output"):
        expect(canvas(narrow.page, caption)).to_have_attribute("data-geometry", readable)


def test_every_tensor_of_an_lstm_can_be_reached_and_play_walks_its_result(narrow):
    narrow.show("av.explore(L.Lstm)")
    page, picker = narrow.page, narrow.page.locator(".armviz-tensor-picker")
    expect(canvas(page, "output 3")).to_be_in_viewport(ratio=0.5)
    page.get_by_role("button", name="Step through").click()
    result = narrow.python(
        "print(f\"{examples.playground(L.Lstm).run()[av.Handle('lstm', 3)][0, 0]:.3g}\")"
    )
    expect(page.locator(".armviz-working")).to_contain_text(f"out[0,0] = {result}")
    page.get_by_role("button", name="Step through").click()
    for label, caption in (("scratch", "output 0"), ("cell_bias", "cell_bias")):
        picker.get_by_role("button", name=label, exact=True).click()
        expect(canvas(page, caption)).to_be_in_viewport(ratio=0.5)


def test_controls_keep_the_focus(narrow):
    narrow.show(
        "g = examples.chain(ramp(2, 3, 4), first=L.Floor(), second=L.Quantize())\n"
        "g.declare('second', av.TensorInfo(None, 'QAsymmU8', 0.137)); av.explore(g, 'second')"
    )
    page, output = narrow.page, canvas(narrow.page, "output")
    output.focus()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(canvas(page, "receptive field")).to_be_attached()
    expect(output).to_be_focused()

    panel = page.locator(".armviz-tensor[data-caption='output']")
    menu = panel.get_by_label("How to show axis 0")
    menu.focus()
    menu.select_option("One")
    expect(panel.get_by_label("Position on axis 0")).to_be_visible()
    expect(menu).to_be_focused()

    stored = page.get_by_label("stored values")
    stored.click()
    expect(panel.locator(".armviz-colour-bar")).to_contain_text("88")
    expect(stored).to_be_focused()
