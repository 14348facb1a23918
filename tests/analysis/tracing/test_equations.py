"""Every equation that tracing prints holds as printed, and a headline ends in its cell's value."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.analysis.tracing import working
from armviz.core.registry import LAYERS
from armviz.examples import chain, playground
from tests.analysis.tracing.calculator import false_equations, last_number
from tests.analysis.tracing.cases import NHWC, NO_WORKLOAD, graph_of, ints

ENCODINGS = [
    ("QAsymmU8", 6 / 255, 37),
    ("QAsymmS8", 0.0137131, -11),
    ("QSymmS8", 3.14159 / 127, 0),
    ("QSymmS16", 6 / 32767, 0),
]


def check(run, name, most):
    real, rng = run.real(name), np.random.default_rng(0)
    for flat in rng.permutation(real.size)[:most]:
        index = np.unravel_index(flat, real.shape)
        shown = working(run, name, index)
        assert not [*false_equations(shown.text)], shown
        assert not [fault for step in shown.steps for fault in false_equations(step)], shown
        ending = float(last_number(shown.text.split(": ")[0]))
        assert ending == pytest.approx(float(real[index]), 5e-3, nan_ok=True), shown


@pytest.mark.parametrize(("dtype", "scale", "offset"), ENCODINGS)
def test_quantizing(dtype, scale, offset):
    graph = chain(np.random.default_rng(0).normal(0, 3, 200).astype("f4"), q=L.Quantize())
    graph.declare("q", av.TensorInfo(None, dtype, scale, offset))
    check(graph.run(), "q", 200)


def quantized(layer, dtype, scale, offset):
    """Its playground with every float quantized, and a scale of its own for the output."""
    graph = playground(layer)
    *sources, last = graph.snapshot()
    for node in sources:
        if graph[node.name].outputs[0].dtype != "Float32":
            continue
        if isinstance(node.layer, L.Input):
            graph.edit(node.name, dtype=dtype, scale=scale, offset=offset, sample="Random")
            continue
        kind = {"weights": (dtype.replace("QSymmS16", "QSymmS8"), scale)}
        kind["bias"] = "Signed32", scale * scale
        info = av.TensorInfo(None, *kind.get(node.name.rsplit("_")[-1], (dtype, scale, offset)))
        stored = av.quantize(node.data.array, info)
        graph.connect(graph.constant(f"{node.name}_q", stored, info), last.name, slot(last, node))
    if graph[last.name].outputs[0].dtype == dtype:
        graph.declare(last.name, av.TensorInfo(None, dtype, scale * 1.37, offset))
    return graph, last.name


def slot(consumer, producer):
    return next(slot for slot, x in consumer.inputs.items() if x and x.layer == producer.name)


def test_quantized_layers_of_every_kind():
    checked = set()
    for kind, layer in LAYERS.items():
        for encoding in ENCODINGS if layer.is_built_in() and layer.slots else ():
            graph, name = quantized(layer, *encoding)
            if graph.validate().ok and kind not in NO_WORKLOAD:
                check(graph.run(), name, 4)
                checked.add(kind)
    assert checked >= {"Convolution2d", "FullyConnected", "Softmax", "Resize", "Concat", "Mean"}


def floats(*values):
    return np.float32(values)


TENTH = np.array(0.1, "f4")


@pytest.mark.parametrize(
    ("layer", "inputs", "text"),
    [
        (L.Subtraction(), [floats(1.00049), floats(1)], "1.00049 − 1 = 0.00049"),
        (L.Floor(), [floats(2.9999)], "⌊2.9999⌋ = 2"),
        (L.Cast(to="Signed32"), [floats(2.9999)], "Signed32(2.9999) = 2"),
        (L.Comparison(operation="Less"), [floats(1), floats(1.0001)], "(1 < 1.0001) = true"),
        (L.ArgMinMax(function="Max", axis=0), [floats(1, 1.0001)], "max(1, 1.0001) = 1"),
        (L.Division(), [ints(7), ints(2)], "7 / 2 = 3.5, but in Signed32 the layer gives 3"),
        (
            L.Addition(),
            [np.uint8([200]), np.uint8([100])],
            "200 + 100 = 300, but in Unsigned8 the layer gives 44",
        ),
        (
            L.ElementwiseUnary(operation="Exp"),
            [floats(100)],
            "exp(100) = 2.69e+43, but in Float32 the layer gives ∞",
        ),
        (L.QuantizeLinear(), [floats(30), TENTH], "round(30 / 0.1) = 300, clamped to 255"),
        (L.QuantizeLinear(), [floats(0.25), TENTH], "round_to_even(0.25 / 0.1) = 2"),
        (L.QuantizeLinear(), [floats(0.2501), TENTH], "round(0.2501 / 0.1) = 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_edges_worked_by_hand(layer, inputs, text):
    assert working(graph_of(layer, *inputs).run(), "layer", 0).text.endswith(text)


def test_a_clamped_cells_headline_ends_in_its_value():
    graph = chain(floats(61), q=L.Quantize())
    graph.declare("q", av.TensorInfo(None, "QAsymmU8", 0.3, 100))
    assert working(graph.run(), "q", 0).text == "out[0] = in[0] = 61, clamped to 46.5"


def test_a_copy_under_another_scale_is_not_called_equal():
    graph = av.Graph()
    x = graph.input("x", np.uint8([5]), av.TensorInfo(None, "QAsymmU8", 0.1))
    doubled = av.TensorInfo(None, "QAsymmU8", 0.2)
    graph.add(L.Reshape(target_shape=[1]), x, name="same", outputs=[doubled])
    text = working(graph.run(), "same", 0).text
    assert text == "out[0] = in[0] = 0.5, whose stored 5 now stands for 1"


def test_the_steps_of_a_normalization_hold_where_values_are_close():
    close = floats(100.01, 100.02, 100.04, 100.08).reshape(1, 2, 2, 1)
    check(graph_of(L.InstanceNormalization(**NHWC), close).run(), "layer", 4)
