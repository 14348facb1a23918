"""What tracing says of one element, on cases worked by hand."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.analysis.tracing import Read, margins, provenance, reached, working
from armviz.core.formulas import filled, number, sum_of, weighted_sum
from armviz.core.reading import Formula, aligned
from tests.analysis.tracing.cases import NHWC, graph_of, ints

TABLE = np.float32([[1, 5, 3], [2, 4, -6]])
IMAGE = TABLE[None, :, :, None]
WINDOW = {**NHWC, "pool_height": 2, "pool_width": 2}
BYTES = av.TensorInfo(None, "QAsymmU8", 0.1, 128)


def run_of(layer, *inputs):
    return graph_of(layer, *inputs).run()


def row(*values):
    return np.float32(values).reshape(1, 1, -1, 1)


def quantized(layer, *stored, output=BYTES):
    graph = av.Graph()
    inputs = [graph.input(f"x{n}", np.uint8(x), BYTES) for n, x in enumerate(stored)]
    graph.add(layer, *inputs, name="layer", outputs=[output])
    return graph.run()


def widen(width, **fields):
    return L.Resize(**NHWC, target_height=1, target_width=width, **fields)


PADS = [(1, 0), (0, 2)]
TEXTS = [
    (L.Pad(pad_list=PADS, pad_value=1), [TABLE], "out[0,0] = 1: padding"),
    (L.Pad(pad_list=PADS), [TABLE], "out[1,1] = in[0,1] = 5"),
    (
        L.Pad(pad_list=PADS, padding_mode="Reflect"),
        [TABLE],
        "out[1,3] = 5: padding, mirrors in[0,1]",
    ),
    (
        L.PadOrCrop(pads=(0, 0, 0, 1), mode="Edge"),
        [TABLE],
        "out[0,3] = 3: padding, repeats in[0,2]",
    ),
    (L.Stack(axis=1), [TABLE, -TABLE, TABLE], "out[0,1,2] = input1[0,2] = −3"),
    (L.Transpose(), [TABLE], "out[2,1] = in[1,2] = −6"),
    (L.Gather(axis=1), [TABLE, ints(2, 1)], "out[0,1] = params[0,1] = 5"),
    (widen(8, method="Bilinear"), [row(3, 7)], "out[0,0,3,0] = 0.25·3 + 0.75·7 = 6"),
    (widen(8, method="Bilinear"), [row(3, 7)], "out[0,0,7,0] = in[0,0,1,0] = 7"),
    (widen(4), [row(3, 7)], "out[0,0,1,0] = in[0,0,0,0] = 3"),
    (L.Pooling2d(**WINDOW), [IMAGE], "out[0,0,0,0] = max(1, 5, 2, 4) = 5"),
    (
        L.Pooling2d(**WINDOW, pool_type="Average"),
        [IMAGE],
        "out[0,0,1,0] = (5 + 3 + 4 − 6) / 4 = 1.5",
    ),
    (
        L.Convolution2d(**NHWC, pad_left=1, fused_activation="ReLu"),
        [row(3, -7), row(5, 2, 4), np.float32([-1])],
        "out[0,0,0,0] = ReLu(5·0 + 2·3 + 4·(−7) − 1) = 0",
    ),
    (L.FullyConnected(), [TABLE, TABLE.T.copy()], "out[0,1] = 2·1 + 4·5 − 6·3 = 4"),
    (L.Multiplication(), [TABLE, np.float32([2, 3, -4])], "out[1,2] = −6·(−4) = 24"),
    (L.Activation(function="ReLu"), [TABLE], "out[1,2] = max(0, −6) = 0"),
    (L.Mean(axis=[1]), [TABLE], "out[0] = (1 + 5 + 3) / 3 = 3"),
    (
        L.Reduce(),
        [np.arange(100, dtype="f4")],
        "out[0] = 0 + 1 + 2 + 3 + … 94 more … + 98 + 99 = 4950",
    ),
    (L.Softmax(), [np.float32([0, 2])], "out[1] = exp(2) / (exp(0) + exp(2)) = 0.881"),
]


@pytest.mark.parametrize(("layer", "inputs", "text"), TEXTS, ids=[each[2] for each in TEXTS])
def test_the_arithmetic_is_in_real_numbers(layer, inputs, text):
    index = [*map(int, text[4 : text.index("]")].split(","))]
    shown = working(run_of(layer, *inputs), "layer", index)
    assert (shown.text, shown.exact) == (text, True)


def test_quantized_values_are_decoded_and_encoded():
    output = av.TensorInfo(None, "QAsymmU8", 0.25, 3)
    run = quantized(L.Addition(), [133, 255], [120, 255], output=output)
    assert repr(working(run, "layer", 0)).splitlines() == [
        "out[0] = 0.5 + (−0.8) = −0.3, rounded to −0.25",
        "  decode input0[0]: 0.1·(133 − 128) = 0.5",
        "  decode input1[0]: 0.1·(120 − 128) = −0.8",
        "  encode: round(−0.3 / 0.25) + 3 = 2, which stands for −0.25",
    ]
    clamped = working(quantized(L.Addition(), [255], [255]), "layer", 0).steps[-1]
    assert clamped == "encode: round(25.4 / 0.1) + 128 = 382, clamped to 255, which stands for 12.7"


def test_a_pad_value_of_zero_shows_what_it_stands_for():
    shown = working(quantized(L.Pad(pad_list=[(1, 0)], pad_value=0), [133]), "layer", 0)
    assert shown.text == "out[0] = −12.8: padding"
    assert shown.steps == ["decode out[0]: 0.1·(0 − 128) = −12.8"]


def test_a_mover_that_changes_the_scale_says_so():
    output = av.TensorInfo(None, "QAsymmU8", 0.5, 0)
    shown = working(quantized(L.Concat(concat_axis=0), [128], [139], output=output), "layer", 1)
    assert shown.steps == [
        "decode input1[0]: 0.1·(139 − 128) = 1.1",
        "encode: round(1.1 / 0.5) = 2, which stands for 1",
    ]


def test_each_filter_is_decoded_with_its_own_scale():
    graph = av.Graph()
    x = graph.input("x", np.uint8([[138]]), BYTES)
    scales = av.TensorInfo(None, "QSymmS8", [1, 0.5], 0, quantization_dim=1)
    weights = graph.constant("w", np.int8([[2, -6]]), scales)
    graph.add(L.FullyConnected(), x, weights, name="layer", outputs=[BYTES])
    shown = working(graph.run(), "layer", (0, 1))
    assert shown.text == "out[0,1] = −3·1 = −3"
    assert "decode weights[0,1]: 0.5·(−6) = −3" in shown.steps


def test_resize_gives_its_point_and_weights():
    run = run_of(widen(8, method="Bilinear"), row(3, 7))
    shown = working(run, "layer", (0, 0, 3, 0))
    assert shown.point == (0, 0, 0.75, 0)
    assert shown.reads == [Read("input", (0, 0, 0, 0), 0.25), Read("input", (0, 0, 1, 0), 0.75)]
    (forward,) = reached(run, "layer", "input", (0, 0, 0, 0))
    assert forward.ravel().tolist() == [True] * 4 + [False] * 4


def test_a_window_lists_its_padding():
    run = run_of(L.Convolution2d(**NHWC, padding="Same"), row(3, 7), row(5, 2, 4, 1))
    shown = working(run, "layer", (0, 0, 0, 0))
    taps = [(read.index[2], read.weight) for read in shown.reads if read.slot == "input"]
    assert taps == [(-1, 5), (0, 2), (1, 4), (2, 1)]
    assert shown.point is None
    assert margins(run, "layer") == {1: (0, 0), 2: (1, 2)}


def test_a_long_list_of_reads_keeps_every_tap_of_the_window():
    run = run_of(L.Convolution2d(**NHWC), (1, 3, 3, 500), (1, 3, 3, 500))
    shown = working(run, "layer", (0, 0, 0, 0))
    assert len(shown.reads) <= 256
    assert len({read.index[1:3] for read in shown.reads if read.slot == "input"}) == 9
    assert shown.masks["input"].all()


def test_provenance_tells_padding_and_inputs_apart():
    mirrored = run_of(L.Pad(pad_list=[(1, 2)], padding_mode="Symmetric"), (2,))
    assert provenance(mirrored, "layer").tolist() == [-1, 0, 0, -1, -1]
    assert margins(mirrored, "layer") == {}
    joined = run_of(L.Concat(concat_axis=0), (2,), (0,), (1,))
    assert provenance(joined, "layer").tolist() == [0, 0, 2]
    assert provenance(run_of(L.Transpose(), TABLE), "layer") is None
    assert provenance(run_of(L.Addition(), TABLE, TABLE), "layer") is None


class Double(av.Layer):
    def compute(self, site, x):
        return 2 * x


class TracedDouble(Double):
    def reading(self, site, output):
        return {"input": aligned(site.input().rank)}

    def arithmetic(self, site, at, x):
        return Formula(filled("2·{}", x.value), {"input": 2})


def test_a_custom_layer_is_a_bound_until_it_has_hooks():
    bound = working(run_of(Double(), TABLE), "layer", (1, 2))
    assert (bound.text, bound.exact, bound.reads) == ("out[1,2] = −12", False, [])
    assert bound.steps == ["Double has no exact rule: the elements shown are a bound."]
    assert bound.masks["input"].all()
    exact = working(run_of(TracedDouble(), TABLE), "layer", (1, 2))
    assert (exact.text, exact.reads) == ("out[1,2] = 2·(−6) = −12", [Read("input", (1, 2), 2)])


def test_a_wrong_rule_is_explained():
    class Careless(Double):
        def reading(self, site, output):
            return {"input": aligned(1)}

    with pytest.raises(av.ArmvizError, match=r"each of the 2 axes of input, .* gives \[0\]"):
        working(run_of(Careless(), TABLE), "layer", (0, 0))


def test_a_quantized_input_is_decoded():
    shown = working(quantized(L.Identity(), [133]), "x0", 0)
    assert (
        repr(shown) == "out[0] = 133, which stands for 0.5\n  decode out[0]: 0.1·(133 − 128) = 0.5"
    )


def test_numbers_are_short_and_signs_are_plain():
    values = [1 / 3, -0.0, 1234.5678, 2**40, -1e-7, np.inf, np.nan, True]
    assert " ".join(map(number, values)) == "0.333 0 1235 1099511627776 −1e−07 ∞ NaN true"
    assert sum_of([-1, -2], "{}²") == "(−1)² + (−2)²"
    assert weighted_sum([-1, -2], [-3, 4]) == "−1·(−3) − 2·4"
    assert sum_of([]) == "0"
