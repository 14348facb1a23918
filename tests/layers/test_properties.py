"""What holds for every layer in the registry, whatever its fields and inputs."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, note, strategies as st

import armviz as av
from armviz.core.errors import DataError, RunError, UsageError, WorkloadBugError
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import compatible
from tests.support.drafts import (
    BUILT_IN,
    DIALECTS,
    SHAPES,
    drafts,
    field_changes,
    infos_near,
    seeded,
    starting_points,
    with_unknowns,
)


@pytest.fixture(autouse=True)
def small_memory_budget():
    """Absurd fields are refused at once, and do not fill the machine."""
    previous = av.set_memory_budget(10**7)
    yield
    av.set_memory_budget(previous)


def validated(graph):
    report = graph.validate()
    assert [found for found in report if found.code is av.Code.LAYER_BUG] == []
    return report


def values_of(graph, name):
    """A layer's outputs, checked against inference; None if it is refused with a reason."""
    run, infos = graph.run(), graph[name].outputs
    try:
        values = [run[av.Handle(name, index)] for index in range(min(len(infos), 8))]
    except WorkloadBugError:
        raise
    except RunError:
        return None
    for value, info in zip(values, infos, strict=False):
        assert value.dtype == info.dtype.numpy
        assert compatible(value.shape, info.shape)
    return values


def contents(values):
    return values and [(value.shape, value.tobytes()) for value in values]


@pytest.mark.parametrize("name", BUILT_IN)
@seeded(15)
@given(st.data())
def test_rules_never_crash_and_workloads_agree_with_them(name, data):
    draft = data.draw(drafts(name))
    graph, vague = draft.build(), data.draw(with_unknowns(draft)).build()
    is_valid, may_be_valid = validated(graph).ok, validated(vague)
    values, late_values = values_of(graph, "layer"), values_of(vague, "layer")
    assert contents(late_values) == contents(values)
    if not values:
        return
    assert is_valid
    assert may_be_valid.errors == [], "knowing less must not invent a fault"
    for slot, (_, array) in draft.tensors.items():
        assert graph.run()[f"in_{slot}"].tobytes() == array.tobytes()
    site = graph.snapshot().site("layer")
    assert site.provisional or site.layer.macs(site) >= 0


@pytest.mark.parametrize("name", BUILT_IN)
@seeded(6)
@given(st.data())
def test_validation_takes_any_descriptor_and_input_infos(name, data):
    draft = data.draw(st.sampled_from(starting_points(name)))
    graph, layer = av.Graph(dialect=data.draw(DIALECTS)), draft.layer
    for _ in range(data.draw(st.integers(0, len(layer.fields())))):
        layer = layer.replace(**data.draw(field_changes(layer)))
    sources = {
        slot: graph.input(f"in_{slot}", data.draw(infos_near(tensor.info)))
        for slot, tensor in draft.tensors.items()
    }
    graph.add(layer, name="layer", **sources)
    note(repr(list(graph)))
    validated(graph)
    assert layer.idle_fields() <= layer.fields().keys()


def add_layer(draw, graph):
    draft = draw(st.sampled_from(starting_points(draw(st.sampled_from(list(BUILT_IN))))))
    sources = dict(draft.tensors)
    if len(graph) and sources and draw(st.booleans()):
        sources[next(iter(sources))] = any_layer(draw, graph).name
    graph.add(draft.layer, outputs=draft.outputs, **sources)


def add_input(draw, graph):
    shape = draw(st.just((3, 4)) | SHAPES)
    graph.input(f"x{len(graph)}", np.arange(np.prod(shape), dtype=np.float32).reshape(shape))


def any_layer(draw, graph):
    return list(graph)[-1 - draw(st.integers(0, len(graph) - 1))]


def edit(draw, graph):
    layer = any_layer(draw, graph)
    graph.edit(layer.name, **draw(field_changes(layer.descriptor)))


def connect(draw, graph):
    source = any_layer(draw, graph).name if draw(st.integers(0, 4)) < 4 else None
    graph.connect(source, any_layer(draw, graph).name, draw(st.integers(0, 1)))


def declare(draw, graph):
    info = draw(st.none() | st.builds(av.TensorInfo, st.none() | SHAPES))
    graph.declare(any_layer(draw, graph).name, info)


def set_data(draw, graph):
    graph.set_data(any_layer(draw, graph).name, np.ones(draw(SHAPES), np.float32))


def remove(draw, graph):
    graph.remove(any_layer(draw, graph).name)


def rename(draw, graph):
    graph.rename(any_layer(draw, graph).name, draw(st.sampled_from("abc")))


STEPS = [add_layer, add_layer, add_input, edit, edit, connect, connect]
STEPS += [declare, set_data, remove, rename]


def rebuilt(graph):
    """The same nodes in a network that has inferred and computed nothing."""
    old, network = graph.snapshot(), Network(graph.options)
    for node in old:
        network.add(type(node)(node.name, node.layer))
    for node in old:
        network.update(node)
    return av.Graph.of(network)


def findings(graph):
    validated(graph)
    return {
        layer.name: (
            repr(layer.outputs),
            [found.code if found.code is av.Code.CYCLE else found for found in layer.diagnostics],
            contents(values_of(graph, layer.name)),
        )
        for layer in graph
    }


@seeded(80)
@given(st.data(), DIALECTS, st.lists(st.sampled_from(STEPS), min_size=6, max_size=14))
def test_incremental_results_equal_those_of_a_fresh_graph(data, dialect, steps):
    graph = av.Graph(dialect=dialect)
    for step in steps:
        with suppress(UsageError, DataError):  # A refused edit must change nothing.
            (step if len(graph) else add_layer)(data.draw, graph)
        note(f"{step.__name__}: {list(graph)}")
        for layer in graph:
            values_of(graph, layer.name)
    assert findings(graph) == findings(rebuilt(graph))
