"""The window geometry, and the faults of the layers built on it."""

import math

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.errors import TooLargeError
from armviz.core.reading import NO_TAP
from armviz.kernels.elementwise import erf
from tests.support.graphs import assert_same, compute, only_error, single

NHWC = {"data_layout": "NHWC"}
ROW = np.float32([1, 2, 3, 4, 5]).reshape(1, 5, 1)


def ones(*shape):
    return np.ones(shape, np.float32)


def taps(graph):
    site = graph.snapshot().site("layer")
    return [axis.tolist() for axis in site.layer.taps(site).values()]


def test_taps_give_input_positions_and_reach_into_the_padding():
    layer = L.Convolution1d(data_layout="NWC", stride_x=2, dilation_x=2, pad_left=1, pad_right=1)
    assert taps(single(layer, ROW, weights=ones(1, 2, 1))) == [[[-1, 1], [1, 3], [3, 5]]]


def test_taps_of_a_transposed_convolution():
    layer = L.TransposeConvolution1d(data_layout="NWC", stride_x=2, pad_left=1)
    graph = single(layer, ones(1, 2, 1), weights=ones(1, 3, 1))
    no = NO_TAP
    assert taps(graph) == [[[no, 0, no], [1, no, 0], [no, 1, no], [no, no, 1]]]


def test_sizes_show_their_arithmetic():
    layer = L.Convolution2d(stride_y=2, pad_top=1, **NHWC)
    graph = single(layer, ones(1, 7, 7, 2), weights=ones(4, 3, 3, 2))
    assert graph.snapshot().site("layer").sizes[0][1].working == "⌊(7 + 1 + 0 − 3) / 2⌋ + 1 = 3"


def test_unknown_sizes_flow_through():
    x = av.TensorInfo((None, None, 8, None))
    graph = single(L.Convolution2d(padding="Same", stride_x=2, **NHWC), x, weights=ones(4, 3, 3, 2))
    assert graph.validate().ok
    assert graph["layer"].outputs[0].shape == (None, None, 4, 4)


def test_a_window_in_the_padding_gives_zero_and_others_ignore_it():
    layer = L.Pooling1d(data_layout="NWC", pool_width=2, stride_x=2, pad_left=3)
    assert_same(compute(layer, -ROW).ravel(), [0, -1, -2, -4])


def test_a_huge_window_needs_no_memory():
    huge = {"pad_left": 10**9, "pad_right": 10**9, "stride_x": 10**9}
    pool = L.Pooling1d(data_layout="NWC", pool_width=2 * 10**9, pool_type="Average", **huge)
    assert_same(compute(pool, ROW).ravel(), [3])
    with pytest.raises(TooLargeError, match="the padded input"):
        compute(L.Convolution1d(data_layout="NWC", **huge), ROW, weights=ones(1, 2, 1))


@pytest.mark.parametrize(
    ("layer", "x", "weights", "code", "words"),
    [
        (L.Convolution2d(**NHWC), (1, 4, 4, 6), (2, 3, 3, 3), "channels", "expect 3 input"),
        (L.Convolution2d(groups=2, **NHWC), (1, 4, 4, 2), (3, 1, 1, 1), "divisible", "3 output"),
        (L.Convolution2d(dilation_y=3, **NHWC), (1, 4, 4, 1), (1, 3, 3, 1), "window", "= 7"),
        (L.DepthwiseConvolution2d(**NHWC), (1, 4, 4, 3), (1, 1, 1, 4), "channels", "gives 3"),
        (L.TransposeConvolution2d(pad_top=9, **NHWC), (1, 2, 2, 1), (1, 2, 2, 1), "window", "crop"),
        (L.FullyConnected(), (2, 3), (4, 3), "channels", "rows of 4"),
        (L.BatchMatMul(), (2, 3), (4, 3), "shape-mismatch", "columns of x"),
        (L.Gemm(), (2, 3), (4, 3), "shape-mismatch", "columns of a"),
        (L.Einsum(equation="ij,jk->il"), (2, 3), (3, 4), "field-value", "inputs' letters"),
        (L.Einsum(equation="ij,jk->ik"), (2, 3), (4, 4), "broadcast", "along j"),
    ],
)
def test_fault(layer, x, weights, code, words):
    error = only_error(single(layer, ones(*x), ones(*weights)))
    assert error.code == code
    assert words in error.message


def test_each_suggestion_makes_a_window_fit():
    layer = L.Pooling2d(pool_height=5, pool_width=2, **NHWC)
    error = only_error(single(layer, ones(1, 3, 3, 1)))
    assert error.field_name == "pool_height"
    fitted = [compute(layer.replace(**each), ones(1, 3, 3, 1)).shape[1] for each in error.suggest]
    assert fitted == [1, 1, 3]


def test_a_singular_matrix_has_an_adjugate():
    x = np.float32([[1, 2], [2, 4]])
    result = compute(L.BatchMatMul(adjoint_x=True), x, np.eye(2, dtype=np.float32))
    np.testing.assert_allclose(result, [[4, -2], [-2, 1]], atol=1e-6)


def test_tanh_has_usable_defaults():
    result = compute(L.Activation(function="TanH"), np.float32([0.5]))
    np.testing.assert_allclose(result, [0.46211716], rtol=1e-6)


def test_erf_is_as_accurate_as_float32():
    x = np.float32([*np.linspace(-6, 6, 4001), 1e-20, 1e30, -np.inf])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(erf(x), [*map(math.erf, x)], rtol=4e-7)


def test_quantizing_takes_ties_and_only_ties_away_from_zero():
    ties = np.float32([0.5, 1.5, 2.5, 32766.5])
    real = np.concatenate([ties, np.nextafter(ties, 0), -ties, np.float32([np.inf, -np.inf])])
    expected = [1, 2, 3, 32767, 0, 1, 2, 32766, -1, -2, -3, -32767, 32767, -32768]
    assert_same(av.quantize(real, av.TensorInfo(None, "QSymmS16")), expected)
