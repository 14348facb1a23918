"""What a person does in the explorer, with real clicks and key presses."""

from playwright.sync_api import expect

PRELUDE = """
import time, ipywidgets, numpy as np, armviz as av
from armviz import examples, layers as L
from armviz.examples import chain, ramp
from armviz.widgets.explorer import Explorer

lag = 0  # The seconds that the kernel takes over each answer

def slowed(*arguments, refresh=Explorer._refresh):
    time.sleep(lag)
    refresh(*arguments)

Explorer._refresh = slowed

def close_explorers():
    for widget in [*ipywidgets.widgets.widget._instances.values()]:
        if isinstance(widget, Explorer):
            widget.close()
"""


def box(page, field, position=0):
    return page.locator(f".armviz-field-{field} input:not([type=checkbox])").nth(position)


def type_into(locator, text, then="Enter"):
    """Replace a box's text, key by key."""
    locator.click()
    keyboard = locator.page.keyboard
    keyboard.press("Control+a")
    keyboard.press("Backspace")
    keyboard.type(str(text), delay=25)
    if then:
        keyboard.press(then)


def card(page, name):
    return page.locator(".armviz-card").filter(has=page.locator(f"> title:text-is('{name}')")).first


def select(page, name):
    card(page, name).locator("rect").first.click(position={"x": 30, "y": 8}, force=True)
    expect(page.locator(".armviz-name")).to_have_value(name)


def add_layer(page, kind, *, branch=False):
    page.get_by_role("button", name="+ Add layer").click()
    if branch:
        page.get_by_text("Start a new branch").click()
    page.keyboard.type(kind)
    page.keyboard.press("Enter")
    expect(page.locator(".armviz-kind")).to_have_text(kind)


def cells(notebook):
    """The type and source of each cell, and which is active."""
    return notebook.page.evaluate(
        """() => {
            const { widgets, activeCellIndex } = jupyterapp.shell.currentWidget.content;
            const cells = widgets.map(({ model }) => [model.type, model.sharedModel.getSource()]);
            return { cells, activeCellIndex };
        }"""
    )


def press_command_keys(page):
    """JupyterLab's keys that cut, paste, insert, convert, move, merge or leave a cell."""
    keys = "d d x v b m r y z 1 Shift+M Shift+Z Control+Shift+ArrowDown Control+Shift+Minus j k"
    for key in (*keys.split(), "a", "Escape", "ArrowDown", "Escape"):
        page.keyboard.press(key)


def focus_each_part(page):
    """Click or focus one part after another. The explorer shows the tour, broken at its Resize."""
    clicked = [
        *(".armviz-shapes", ".armviz-kind", ".armviz-label", ".armviz-cause", ".armviz-message"),
        *(".armviz-tensor canvas", "[data-tab=connections][role=tab]", ".armviz-connections span"),
        *("[data-tab=numbers][role=tab]", ".armviz-drops", ".armviz-zoom button", ".armviz-name"),
        *(".armviz-search input", ".armviz-graph"),
    ]
    focused = [".widget-toggle-button", ".widget-checkbox input", ".armviz-entry-box input"]
    for part in (*focused, *clicked):
        element = page.locator(f".armviz-explorer {part}").first
        element.focus() if part in focused else element.click()
        yield part


def is_saving(request):
    return request.method == "PUT" and ".ipynb" in request.url


def fills_the_window(page):
    """By what is on top in each corner, since a clipped box still reports its whole size."""
    return page.evaluate(
        """[[2, 2], [innerWidth - 2, 2], [2, innerHeight - 2], [innerWidth - 2, innerHeight - 2]]
            .every(at => document.elementFromPoint(...at).closest(".armviz-explorer"))"""
    )


def group(page, title):
    return page.locator(".armviz-group").filter(has=page.locator(f"> title:text-is('{title}')"))
