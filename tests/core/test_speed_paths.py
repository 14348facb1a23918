"""The shortcuts that only large tensors or repeated runs take."""

import gc

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.cache import CACHE
from armviz.layers.rows import with_vector
from tests.support.graphs import assert_same, single
from tests.support.onnx_models import assert_matches_onnxruntime


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("x", "weights", "group"),
    [
        ((2, 8, 40, 45), (5, 8, 3, 3), 1),
        ((1, 40, 3, 1300), (2, 40, 3, 3), 1),
        ((2, 70, 9, 9), (70, 1, 3, 3), 70),
    ],
    ids=["chunks of rows", "chunks within a row", "depthwise with many channels"],
)
@pytest.mark.parametrize("stride", [1, 2])
def test_large_convolutions(x, weights, group, stride):
    operands = floats(*x), floats(*weights), floats(weights[0])
    settings = {"group": group, "strides": [stride] * 2, "pads": [1] * 4}
    assert_matches_onnxruntime("Conv", *operands, tolerance=1e-4, **settings)


def test_rearranged_weights_follow_the_data():
    x, weights = np.ones((1, 2, 2, 2), np.float32), np.ones((1, 2, 2, 2), np.float32)
    graph = single(L.Convolution2d(data_layout="NCHW"), x, weights)
    sums = [graph.run({"x1": weights * factor})["layer"].item() for factor in (1, 2, 3)]
    assert sums == [8, 16, 24]


def test_nothing_prepared_outlives_its_graph():
    gc.collect()
    before = CACHE.held
    graph = single(
        L.Convolution2d(data_layout="NCHW"), floats(1, 2, 4, 4), weights=floats(3, 2, 2, 2)
    )
    graph.run()["layer"]
    assert CACHE.held > before
    del graph
    gc.collect()
    assert CACHE.held == before


def test_a_large_tensor_is_converted_in_chunks():
    stored = (np.arange(150_001) % 251).astype(np.uint8)
    info = av.TensorInfo(None, "QAsymmU8", 0.25, 100)
    real = stored / np.float32(4) - 25
    assert_same(av.quantize(real, info), stored)
    assert_same(av.dequantize(stored, info), real)


@pytest.mark.parametrize("shape", [(6,), (1, 1, 1, 6), (30, 1), (30, 1, 1), (30, 6), (1,)])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_long_rows_broadcast_as_numpy_does(shape, order):
    x = floats(2, 30, 30, 6).transpose(order).copy().transpose(np.argsort(order))
    assert_same(with_vector(np.subtract, x, floats(*shape)), x - floats(*shape))
