"""Showing, selecting, undoing and reloading never edit a graph, however slow the kernel."""

from playwright.sync_api import expect

from tests.widgets.browser.gestures import box, select, type_into

DESCRIPTORS = "[repr(layer.descriptor) for layer in g]"
DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def can_undo(page):
    return page.get_by_role("button", name="Undo").is_enabled()


def test_showing_every_type_of_layer_changes_none(any_kernel, request):
    notebook, page = any_kernel, any_kernel.page
    seed = None if request.config.getoption("exhaustive") else request.node.callspec.id
    notebook.python("from tests.widgets.browser.odd_layers import odd_layers")
    notebook.show(f"g = odd_layers({seed!r}); av.explore(g)")
    before = notebook.value_of(DESCRIPTORS)
    assert "1e-05" in str(before)
    assert "0.0137" in str(before)
    page.get_by_placeholder("Search layers").fill("odd_")
    shown, sliders = set(), 0
    while len(shown) < len(before) - 1:
        expect(page.locator(".armviz-count")).to_contain_text(f"{len(shown) + 1} of")
        page.evaluate(DRAWN)
        shown.add(page.locator(".armviz-name").input_value())
        sliders += page.locator(".armviz-form .noUi-handle").count()
        page.keyboard.press("Enter")
    expect(page.locator(".armviz-count")).to_contain_text(f"1 of {len(shown)}")
    assert sliders > len(shown)
    assert notebook.value_of(DESCRIPTORS) == before
    assert not can_undo(page)


def test_values_from_python_stay_exact_with_the_form_open(any_kernel):
    notebook, page = any_kernel, any_kernel.page
    notebook.show("g = examples.tour(); av.explore(g, 'grey')")
    for value in (0.337, 31.4159, -3, 1e-5):
        notebook.python(f"g.edit('grey', value={value})")
        expect(box(page, "value")).to_have_value(str(value))
    select(page, "pad")
    for width in (20, 12345, 3):
        notebook.python(f"g.edit('pad', pad_list=[(0, 0), ({width}, 4), (4, 4), (0, 0)])")
        expect(box(page, "pad_list", 2)).to_have_value(str(width))
    page.get_by_role("button", name="Undo").click()
    expect(box(page, "pad_list", 2)).to_have_value("12345")
    select(page, "grey")
    expect(page.get_by_role("button", name="Redo")).to_be_enabled()
    both = "[g['grey'].descriptor.value, g['pad'].descriptor.pad_list[1][0]]"
    assert notebook.value_of(both) == [1e-5, 12345]


def test_a_reload_and_a_second_view_change_nothing(notebook):
    page = notebook.page
    notebook.show(
        "g = chain(ramp(2, 3), leaky=L.Activation(function='LeakyReLu', a=0.0137))\n"
        "explorer = av.explore(g); display(explorer); explorer"
    )
    expect(box(page, "a", 1)).to_have_value("0.0137")
    notebook.command("docmanager:save")
    page.reload()
    expect(box(page, "a", 1)).to_have_value("0.0137", timeout=60_000)
    assert notebook.value_of("g['leaky'].descriptor.a") == 0.0137
    type_into(box(page, "a"), 31.4159)
    expect(box(page, "a", 1)).to_have_value("31.4159")
    assert notebook.value_of("g['leaky'].descriptor.a") == 31.4159


def test_a_comparison_is_started_from_the_keyboard(notebook):
    page = notebook.page
    notebook.show("g = examples.tour(); av.explore(g, 'resize')")
    page.get_by_role("button", name="Compare").focus()
    for key in ("Enter", "Tab", "Tab", "Enter"):  # Past Nothing, to the model as opened.
        page.keyboard.press(key)
    expect(page.locator(".armviz-table")).to_contain_text("No layer diverges")
    notebook.python("g.edit('resize', method='NearestNeighbor')")
    expect(page.locator(".armviz-errors .armviz-diverges")).to_contain_text("NearestNeighbor")
