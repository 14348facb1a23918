"""Whatever is done to the explorer, it raises nothing and shows the graph as it is."""

import gc
import random
import weakref

import ipywidgets
import pytest
from ipywidgets.widgets import widget as registry

import armviz as av
from armviz import examples
from armviz.core.registry import ALIASES, LAYERS
from armviz.core.tensors.shapes import format_shape
from armviz.view.graph.scene import Scene
from tests.support.explorers import Driver, walk

TEXTS = ["", "0", "1, 2", "2x2x2", "-1", "1 0; 0 1", "[[1,1],[0,2]]", "?", "nan", "<b>", "1e9"]


@pytest.fixture(autouse=True)
def no_logged_failure(caplog):
    yield
    assert not [record.exc_info for record in caplog.get_records("call") if record.name == "armviz"]


def nudge(widget, chance):
    """Use a control as a person might."""
    if isinstance(widget, ipywidgets.Button):
        widget.click()
    elif isinstance(widget, ipywidgets.Checkbox):
        widget.value = not widget.value
    elif isinstance(widget, ipywidgets.Text):
        widget.value = chance.choice([text for text in TEXTS if text != widget.value])
    elif isinstance(widget, ipywidgets.ToggleButtons | ipywidgets.Dropdown):
        widget.index = ((widget.index or 0) + 1) % len(widget.options)
    else:
        widget.value += chance.choice([1, -1, 2])


def usable(widgets):
    passive = ipywidgets.HTML | ipywidgets.Box
    return [widget for widget in widgets if not isinstance(widget, passive)]


def assert_current(ui):
    graph, selected = ui.graph, ui.explorer.selected
    if selected is not None:
        shapes = [format_shape(info.sizes) for info in graph[selected].outputs]
        assert ui.inspector["outputs"] == shapes[:4]
    assert ui.pending is None or ui.inspector is None or ui.inspector["tab"] != "values"
    target = "armnn" if ui.toolbar["switches"]["check_armnn"] else None
    assert sorted(ui.messages) == sorted(found.message for found in graph.validate(target))


@pytest.mark.parametrize("kind", [*LAYERS, *ALIASES])
def test_every_field_of_every_playground_can_be_changed(kind):
    ui, chance = Driver(getattr(av.layers, kind)), random.Random(0)
    name = ui.explorer.selected
    assert ui.graph.validate().ok
    for button in (w for w in ui.form.children if isinstance(w, ipywidgets.Button)):
        button.click()  # Unfolds the advanced fields.
    layer = ui.graph[name].descriptor
    for field in layer.fields().keys() - layer.idle_fields():
        assert ui.controls(field), f"{field} has no control"
        for widget in usable(ui.controls(field, ipywidgets.Widget))[-1:]:
            nudge(widget, chance)
            ui.explorer.undo()
    assert ui.graph[name].descriptor == layer
    assert_current(ui)
    ui.explorer.close()


def random_action(ui, chance):
    names = [layer.name for layer in ui.graph] or ["nothing"]
    layer, on = chance.choice(names), chance.random() < 0.5
    cell = {"caption": chance.choice(["input", "output"]), "cell": [0, chance.randrange(3), 1]}
    axis = {"label": chance.choice("HC01"), "rank": chance.choice([2, 4])}
    source = {"layer": chance.choice(names), "index": 0}
    return chance.choice(
        [
            ("select", {"layer": layer}),
            ("select", {"layer": layer}),
            ("undo", {}),
            ("redo", {}),
            ("add_layer", {"kind": chance.choice(list(LAYERS))}),
            ("remove", {"layer": layer}),
            ("rename", {"layer": layer, "name": chance.choice(["a", "<b>$x$\x1b[0m", " ", "层"])}),
            ("connect", {"layer": layer, "slot": None, "source": source}),
            ("mark_output", {"layer": layer, "index": 0, "on": on}),
            ("pin", {"layer": layer, "index": 0, "on": on}),
            ("open_tab", {"tab": chance.choice(["values", "values", "numbers", "connections"])}),
            ("colour_by", {"name": chance.choice([None, *ui._surface.toolbar["measures"]])}),
            ("search", {"query": chance.choice(["pad", "(", ".*", ""])}),
            ("step_problem", {"by": 1}),
            (chance.choice(list(ui._surface.toolbar["switches"])), {"on": chance.random() < 0.2}),
            ("point_at", cell),
            ("pin_cell", cell),
            ("set_role", axis | {"role": chance.choice(["Rows", "Columns", "All", "One", "RGB"])}),
            ("set_index", axis | {"index": chance.randrange(9)}),
            ("zoom_tensor", {"caption": "output", "level": chance.randrange(4), "centre": [2, 0]}),
        ]
    )


def test_two_thousand_random_actions_leave_no_exception_stale_view_or_widget():
    gc.collect()
    before = len(registry._instances)
    ui, chance = Driver(examples.tour()), random.Random(1)
    for step in range(2000):
        controls = usable(walk(ui.form))
        if controls and chance.random() < 0.3:
            nudge(chance.choice(controls), chance)
        else:
            name, arguments = random_action(ui, chance)
            ui.do(name, **arguments)
        if step % 25 == 0:
            assert_current(ui)
            for fix in (ui.problems["fixes"] or [])[:1]:
                ui.do("apply_fix", title=fix["title"])
        if step % 250 == 249:
            ui.graph.restore(examples.tour().snapshot())
        assert len(registry._instances) - before <= len(list(walk(ui.form))) + 16
    ui.do("set_focus", on=False)
    ui.do("resync")
    assert ui.scene["cards"] == Scene(ui.graph.snapshot()).cards
    ui.explorer.close()
    assert len(registry._instances) == before
    graph, session = ui.graph, weakref.ref(ui.explorer._session)
    del ui, controls
    gc.collect()
    assert session() is None, f"{graph!r} keeps its explorer's history alive"
