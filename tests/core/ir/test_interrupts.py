"""An interrupt at any line leaves a graph as it was before the call, or as it is after."""

import gc
import pickle
import threading
from itertools import count

import numpy as np
import pytest

import armviz as av
from armviz import examples, layers as L
from armviz.core.ir.edits import SetFields
from tests.support.interrupts import interrupted
from tests.support.saving import GRAPHS, assert_equivalent

QUANTIZED = av.TensorInfo((2,), "QAsymmU8", 0.5, 0)


def warm_graph():
    """Every table is filled and shared with a clone, as in an explorer."""
    graph = av.Graph()
    x = graph.input("x", np.uint8([4, 6]), QUANTIZED)
    real = graph.add(L.Dequantize(), x, name="real")
    pad = graph.add(L.Pad(pad_list=[(1, 0)]), real, name="pad")
    graph.output(graph.add(L.Addition(), pad, np.float32([1, 2, 3]), name="sum"), "y")
    graph.run().outputs["y"]
    return graph


def state(graph):
    run = graph.run()

    def value(name):
        try:
            return run[name].tolist()
        except av.ArmvizError as error:
            return str(error)

    consumers = graph.snapshot().consumers
    layers = {
        x.name: (x.descriptor, x.inputs, x.outputs, value(x.name), sorted(consumers(x.name)))
        for x in graph
    }
    return layers, graph.outputs, graph.options, [found.message for found in graph.validate()]


def two_edits(graph):
    with graph.editing():
        graph.edit("pad", pad_value=7)
        graph.rename("real", "floats")


TWO_FIELDS = av.Fix("", (SetFields("x", {"scale": 2}), SetFields("pad", {"pad_value": 1})))
CHANGES = {
    "edit": lambda g: g.edit("x", scale=0.25),
    "rename": lambda g: g.rename("pad", "border"),
    "remove": lambda g: g.remove("pad"),
    "add": lambda g: g.add(L.Addition(), "sum", np.float32([5]), name="more"),
    "connect": lambda g: g.connect("real", "sum", 1),
    "connect an array": lambda g: g.connect(np.float32([9]), "sum", 1),
    "close a cycle": lambda g: g.connect("sum", "pad"),
    "set_data": lambda g: g.set_data("x", np.uint8([1, 2]), av.TensorInfo((2,), "QAsymmU8", 3, 1)),
    "configure": lambda g: g.configure(shape_inference_method="ValidateOnly"),
    "apply": lambda g: g.apply(TWO_FIELDS),
    "editing": two_edits,
}


@pytest.mark.parametrize("name", CHANGES)
def test_an_interrupted_change_is_made_wholly_or_not_at_all(name):
    before, changed = state(warm_graph()), warm_graph()
    CHANGES[name](changed)
    after = state(changed)
    assert before != after
    for line in count():
        graph = warm_graph()
        clone = graph.clone()
        if not interrupted(lambda graph=graph: CHANGES[name](graph), line):
            break
        assert state(graph) in (before, after), line
        assert state(clone) == before, line
    assert line > 10


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"scale": 2}, [1.0, 4.0, 7.0]),  # The real 2 and 3 become 2 and 4.
        ({"shape": (5,), "sample": "Ramp"}, "sum has no value because of this fault"),
    ],
    ids=["a scale", "a size"],
)
@pytest.mark.parametrize("question", ["validate", "run"])
def test_an_interrupted_question_is_answered_rightly_the_next_time(question, fields, expected):
    def edited():
        graph = warm_graph()
        graph.edit("x", **fields)
        return graph

    def ask(graph):
        if graph.validate().ok and question == "run":
            graph.run()["sum"]

    fresh = state(edited())
    assert str(fresh[0]["sum"][3]).startswith(str(expected))
    for line in count(step=1 if question == "validate" else 3):
        graph = edited()
        if not interrupted(lambda graph=graph: ask(graph), line):
            break
        assert state(graph) == fresh, line
        assert gc.isenabled()
    assert line > 100


def test_an_interrupted_look_leaves_no_made_up_value_to_be_taken_as_real():
    for line in count():
        graph = examples.chain(av.TensorInfo((2,)), floor=L.Floor())
        if not interrupted(lambda graph=graph: av.first_nan(graph), line):
            break
        with pytest.raises(av.ArmvizError, match="no data"):
            graph.run()["floor"]


def test_a_block_of_edits_that_raises_changes_nothing():
    graph = warm_graph()
    with pytest.raises(av.ArmvizError, match="no layer 'absent'"), graph.editing():  # noqa: PT012
        graph.edit("pad", pad_value=7)
        graph.remove("absent")
    assert graph.run()["sum"].tolist() == [1, 4, 6]


def test_loading_leaves_the_collector_as_it_was():
    model = examples.chain(av.TensorInfo((2,)), **{f"f{n}": L.Floor() for n in range(6000)})
    data = pickle.dumps(model)
    gc.freeze()  # It stays so, as conftest.py wants it.
    pickle.loads(data)
    assert gc.get_freeze_count() > 0
    path = examples.model_path("healthy")
    threads = [
        threading.Thread(target=lambda: [av.load(path) for _ in range(30)]) for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert gc.isenabled()


@pytest.mark.parametrize("make", GRAPHS)
def test_a_graph_can_be_pickled(make):
    graph = make()
    assert_equivalent(pickle.loads(pickle.dumps(graph)), graph)


def test_a_pickled_model_still_knows_its_file():
    path = examples.model_path("healthy")
    assert pickle.loads(pickle.dumps(av.load(path))).source == path
