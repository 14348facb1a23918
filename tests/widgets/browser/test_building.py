"""Networks are built, read and repaired with the mouse, some in an explorer of 800 px."""

from playwright.sync_api import expect

from tests.widgets.browser.gestures import add_layer, box, card, select, type_into

NARROW = "explorer = av.explore({}); explorer.layout.width = '800px'; g = explorer.graph; explorer"


def is_within(inner, outer):
    a, b = inner.bounding_box(), outer.bounding_box()
    return all(
        b[start] <= a[start] and a[start] + a[size] <= b[start] + b[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_a_classifier_is_built_and_resized(notebook):
    page = notebook.page
    notebook.show(NARROW.format(""))
    for kind in ("Input", "Convolution2d", "Reshape", "FullyConnected"):
        add_layer(page, kind)
    type_into(box(page, "outputs"), 10)
    select(page, "convolution2d")
    type_into(box(page, "filters"), 17)
    type_into(box(page, "kernel_height"), 5)
    expect(page.locator(".armviz-output-shape")).to_have_text("1×28×30×17")
    select(page, "convolution2d")
    page.keyboard.type("aPooling2d")
    page.keyboard.press("Enter")
    expect(card(page, "reshape").locator(".armviz-shape")).to_have_text(f"1×{14 * 15 * 17}")
    expect(page.locator(".armviz-status")).to_have_text("No problems")
    assert notebook.value_of("g.run().outputs['output'].shape") == [1, 10]
    add_layer(page, "ReLu", branch=True)
    assert notebook.value_of("sorted(g.to_networkx().successors('pooling2d'))") == [
        "relu",
        "reshape",
    ]


def test_a_layer_can_be_typed_before_the_kernel_has_answered(notebook):
    page = notebook.page
    notebook.show(NARROW.format("chain(ramp(2), floor=L.Floor())"))
    select(page, "floor")
    notebook.page.evaluate(
        "void jupyterapp.shell.currentWidget.sessionContext.session.kernel"
        ".requestExecute({code: 'time.sleep(1)'})"
    )
    page.keyboard.type("arelu")
    page.keyboard.press("Enter")
    expect(card(page, "relu")).to_be_visible()


def test_the_toolbar_and_the_graph_fit(notebook):
    page = notebook.page
    notebook.show(NARROW.format("examples.tour()"))
    toolbar, count = page.locator(".armviz-toolbar"), page.locator(".armviz-count")
    height = toolbar.bounding_box()["height"]
    notebook.python("g.edit('resize', target_height=9)")
    search = page.get_by_placeholder("Search layers")
    search.fill("a long query, which no layer matches")
    expect(count).to_have_text("0 found")
    assert count.bounding_box()["x"] >= search.bounding_box()["x"] + search.bounding_box()["width"]
    assert toolbar.bounding_box()["height"] == height
    assert is_within(page.locator(".armviz-status"), toolbar)
    for name in ("resize", "grey"):
        assert is_within(card(page, name), page.locator(".armviz-graph"))


def test_a_learner_repairs_a_graph_under_a_live_verdict(notebook):
    notebook.show(
        "from armviz import exercises\n"
        "broken = av.load(examples.model_path('broken_pool'))\n"
        "exercises.repair(broken).explore()"
    )
    page = notebook.page
    verdict = page.locator(".armviz-verdict")
    expect(verdict).to_contain_text("Look at axis 1 (H) of act")
    expect(page.locator(".armviz-problem").first).to_be_visible()
    expect(page.locator(".armviz-fixes:visible")).to_have_count(0)
    for field, then in (("pool_height", "axis 2 (W)"), ("pool_width", "Solved")):
        box = page.locator(f".armviz-field-{field} .armviz-entry-box input")
        box.fill("3")
        box.press("Enter")
        expect(verdict).to_contain_text(then)
