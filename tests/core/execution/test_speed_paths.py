"""The shortcuts that only large tensors or repeated runs take."""

import gc
import tracemalloc

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.cache import CACHE, Cache, CacheEntry
from armviz.core.execution.plan import keep_freed_memory
from armviz.kernels.vectors import with_vector
from tests.support.graphs import assert_same, single
from tests.support.onnx_models import assert_matches_onnxruntime
from tests.support.oracles import floats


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
        L.Convolution2d(data_layout="NCHW"), floats(1, 20, 9, 9), weights=floats(30, 20, 2, 2)
    )
    graph.run()["layer"], graph.run({"x0": floats(1, 20, 9, 9)})["layer"]
    assert CACHE.held > before
    del graph
    gc.collect()
    assert CACHE.held == before


def test_a_large_tensor_is_converted_without_a_table():
    stored = (np.arange(5001) % 251).astype(np.uint8)
    info = av.TensorInfo(None, "QAsymmU8", 0.25, 100)
    real = stored / np.float32(4) - 25
    assert_same(av.quantize(real, info), stored)
    assert_same(av.dequantize(stored, info), real)


@pytest.mark.parametrize("shape", [(6,), (1, 1, 1, 6), (30, 1), (30, 1, 1), (30, 6), (1,)])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_long_rows_broadcast_as_numpy_does(shape, order):
    x = floats(4, 30, 30, 6).transpose(order).copy().transpose(np.argsort(order))
    assert_same(with_vector(np.subtract, x, floats(*shape)), x - floats(*shape))


def chain():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((None,)))
    y = graph.input("y", np.float32([100]))
    doubled = graph.add(L.Multiplication(), x, np.float32([2]), name="doubled")
    graph.output(graph.add(L.Addition(), doubled, y, name="sum"))
    return graph


def test_repeated_runs_follow_their_own_data_and_shapes():
    graph, data = chain(), ([1.0], [2.0], [3.0], [4.0, 5.0], [6.0], [7.0])
    runs = [graph.run({"x": x}) for x in data]
    assert [run["sum"].tolist() for run in runs] == [[102], [104], [106], [108, 110], [112], [114]]
    assert graph.run({"x": [1.0], "y": [5.0]})["sum"].tolist() == [7]
    assert graph.run({"x": [1.0]})["sum"].tolist() == [102]


def test_repeated_runs_follow_edits():
    graph = chain()
    for _ in range(3):
        assert graph.run({"x": [1.0]})["sum"].item() == 102
    twin = graph.clone()
    graph.set_data("doubled_input1", [3.0])
    assert graph.run({"x": [1.0]})["sum"].item() == 103
    graph.output("doubled", "more")
    assert graph.run({"x": [1.0]}).outputs["more"].item() == 3
    assert twin.run({"x": [1.0]})["sum"].item() == 102


def test_a_repeated_run_computes_only_what_it_lacks():
    graph, totals = chain(), []
    for _ in range(3):
        graph.run({"x": [1.0]})["sum"]
    run = graph.run({"x": [2.0]}, progress=lambda done, total: totals.append(total))
    assert [run["doubled"].item(), run["sum"].item(), run["sum"].item()] == [4, 104, 104]
    assert totals == [1, 1]


def test_a_repeated_run_heeds_a_smaller_budget():
    graph, feeds = chain(), {"x": np.ones(100, np.float32)}
    for _ in range(3):
        graph.run(feeds)["sum"]
    before = av.set_memory_budget(100)
    try:
        with pytest.raises(av.ArmvizError, match="memory budget"):
            graph.run(feeds)["sum"]
    finally:
        av.set_memory_budget(before)


def long_chain(size):
    """Each of 8 layers adds 1. One output needs the first two, and the other all."""
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((size,)))
    for count in range(1, 9):
        x = graph.add(L.Addition(), x, np.float32([1]), name=f"plus{count}")
    graph.output(graph.add(L.Subtraction(), "plus2", "plus1", name="step"))
    graph.output(x)
    return graph


@pytest.mark.parametrize(("size", "recomputed"), [(10, []), (10**6, ["plus3", "plus4", "plus5"])])
def test_reading_outputs_keeps_no_large_inner_value(size, recomputed):
    graph = long_chain(size)
    for start in range(3):
        steps = []
        feeds = {"x": np.full(size, start, np.float32)}
        run = graph.run(feeds, progress=lambda done, total, steps=steps: steps.append(done))
        assert [values[-1] for values in run.outputs.values()] == [1, start + 8]
        assert start == 0 or len(steps) == 9
        assert run.pending(["plus5"]) == recomputed
        assert (run["plus5"][-1], run["plus5"].flags.writeable) == (start + 5, False)
        assert run.pending(["plus4"]) == []


def test_wide_copies_of_8_bit_weights_are_made_one_at_a_time():
    graph, identity = av.Graph(dialect="ONNX"), np.eye(1000, dtype=np.int8)
    weights = [graph.add(L.DequantizeLinear(), identity, np.float32(2)) for _ in range(6)]
    x = graph.input("x", av.TensorInfo((1, 1000)))
    for each in weights:
        x = graph.add(L.BatchMatMul(), x, each)
    graph.output(x, "y")
    keep_freed_memory()
    tracemalloc.start()
    try:
        assert (graph.run({"x": np.ones((1, 1000), np.float32)}).outputs["y"] == 64).all()
        assert tracemalloc.get_traced_memory()[1] < 3 * 4 * identity.size
    finally:
        tracemalloc.stop()


def test_bytes_are_looked_up_in_a_table():
    stored = np.int8([[-128, -4], [3, 127]]).T
    x = av.Tensor(av.TensorInfo((2, 2), "QAsymmS8", 0.5, 2), stored)
    squares = single(
        L.Activation(function="Square"), x, outputs=[av.TensorInfo(None, "QAsymmS8", 0.25, -100)]
    )
    assert_same(squares.run()["layer"], [[127, -99], [-64, 127]], np.int8)


@pytest.mark.parametrize(
    ("scale", "offset", "expected"),
    [
        (1 / 64, -128, [-128, -64, 127]),
        (1 / 16, -128, [-128, -112, -32]),
        (1 / 32, 0, [0, 32, 127]),
    ],
    ids=["implied by the range", "tighter above", "tighter below"],
)
def test_a_fused_activation_clamps_quantized_sums(scale, offset, expected):
    def whole(*rows):
        return av.Tensor(av.TensorInfo(np.shape(rows), "QAsymmS8"), np.int8(rows))

    graph = single(
        L.FullyConnected(fused_activation="ReLu6"),
        whole([-1], [1], [9]),
        weights=whole([1]),
        outputs=[av.TensorInfo(None, "QAsymmS8", scale, offset)],
    )
    assert graph.run()["layer"].ravel().tolist() == expected


def test_a_large_input_gets_a_border_of_zeros():
    operands = floats(1, 8, 100, 90), floats(8, 1, 3, 3), floats(8)
    assert_matches_onnxruntime("Conv", *operands, tolerance=1e-4, group=8, pads=[2, 0, 1, 3])


@pytest.mark.parametrize("side", [3, 40])
def test_taps_share_products_in_a_transposed_convolution(side):
    operands = floats(1, 4, side, side), floats(4, 5, 3, 3), floats(10)
    assert_matches_onnxruntime("ConvTranspose", *operands, tolerance=1e-4, group=2, strides=[2, 2])


def test_the_oldest_living_values_go_first():
    cache = Cache(capacity=800)
    kept = [CacheEntry(False, values=(np.zeros(1),)) for _ in range(3)]
    cache.charge(kept[0], 300)
    for _ in range(5000):
        cache.charge(CacheEntry(False), 100)
    cache.charge(kept[1], 300)
    assert (cache.held, kept[0].values is None) == (600, False)
    cache.charge(kept[2], 300)
    assert [entry.values is None for entry in kept] == [True, False, False]


@pytest.mark.parametrize("slopes", [(0.25, 1), (0, 0.5), (-1, 0.5), (-1, 2)])
def test_prelu_takes_any_slopes(slopes):
    x = np.float32([[-4, -4], [np.inf, 8]])
    result = single(L.Prelu(), x, alpha=np.float32(slopes)).run()["layer"]
    assert result.tolist() == [[-4 * slopes[0], -4 * slopes[1]], [np.inf, 8]]


def test_a_small_cache_does_not_limit_a_tensor():
    previous = av.set_memory_budget(10**6, cache=100)
    try:
        assert single(L.Pad(pad_list=[(0, 999)]), np.float32([1])).run()["layer"].size == 1000
        assert CACHE.held <= 100
    finally:
        av.set_memory_budget(previous)
