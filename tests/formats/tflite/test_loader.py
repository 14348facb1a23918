"""Files that LiteRT refuses before any kernel sees them."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armviz as av
from tests.support.tflite_models import Model, litert_outputs

INFO = av.TensorInfo((2, 3), "QAsymmS8", 0.5)
FEEDS = {"x": np.zeros((2, 3), np.int8)}
X, Y, SPARE = range(3)


def sound():
    model = Model()
    model.operator("RELU", [model.input("x", INFO)], [model.output("y", INFO)])
    model.tensor("spare", av.TensorInfo((2, 3), "QSymmS8", (1, 2), 0, 0), np.zeros(6, np.int8))
    return model


def assert_refused(model, words):
    with pytest.raises((ValueError, RuntimeError)):
        litert_outputs(model.to_bytes(), FEEDS)
    (error,) = av.load(model.to_bytes()).validate().errors
    assert words in error.message


def test_the_sound_model_runs():
    assert litert_outputs(data := sound().to_bytes(), FEEDS)
    assert av.load(data).validate().ok


@pytest.mark.parametrize(("number", "version", "name"), [(0, 99, "ADD"), (999, 1, "BUILTIN_999")])
def test_an_unused_operator_code(number, version, name):
    model = sound()
    model.root.operatorCodes.append(schema.OperatorCodeT(min(number, 127), None, version, number))
    assert_refused(model, f"no version {version} of {name}, which the file lists but never uses")
    graph = av.load(model.to_bytes())
    graph.apply(graph.validate().errors[0].fixes[0])
    assert av.compare(graph, "runtime", FEEDS).agrees


def test_another_schema_version():
    model = sound()
    model.root.version = 2
    assert_refused(model, "schema version 3, but the file has 2")
    graph = av.load(model.to_bytes())
    graph.apply(graph.validate().errors[0].fixes[0])
    assert av.compare(graph, "runtime", FEEDS).agrees


@pytest.mark.parametrize(
    ("tensor", "field", "value", "words"),
    [
        (X, "zeroPoint", None, "0 zero points for 1 scale"),
        (SPARE, "zeroPoint", [0, 0, 0], "3 zero points for 2 scales"),
        (Y, "quantizedDimension", 2, "one of its 2 axes, but it is 2"),
        (SPARE, "quantizedDimension", 1, "1 scale or 3, but has 2"),
    ],
)
def test_quantization_that_does_not_fit(tensor, field, value, words):
    model = sound()
    setattr(model.graph.tensors[tensor].quantization, field, value)
    assert_refused(model, words)


@pytest.mark.parametrize("tensor", [X, Y, SPARE])
def test_a_buffer_that_is_too_small(tensor):
    model = sound()
    model.root.buffers.append(type(model.root.buffers[0])(data=np.zeros(5, np.uint8)))
    model.graph.tensors[tensor].buffer = len(model.root.buffers) - 1
    assert_refused(model, "takes 6 bytes, but has a constant buffer of 5")
