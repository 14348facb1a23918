"""Sizes that a graph computes for itself: known, partly known, and decided by data."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.errors import TooLargeError
from tests.support.graphs import assert_same, only_error, single

INT = np.int32


def sizes_input(graph, length):
    return graph.input("sizes", av.TensorInfo([length], "Signed32"))


def flattener(shape):
    """x.reshape(x.shape[0], x.shape[1], -1), as an ONNX exporter writes it, and a Fill like it."""
    g = av.Graph()
    x = g.input("x", av.TensorInfo(shape))
    sizes = g.add(L.Shape(), x)
    picked = [g.add(L.Gather(), sizes, g.constant(f"at{n}", INT(n))) for n in (0, 1)]
    lists = [g.add(L.ExpandDims(), size) for size in picked]
    target = g.add(L.Concat(), *lists, g.constant("rest", INT([-1])), name="target")
    g.add(L.Reshape(target_shape=()), x, target_shape=target, name="flat")
    g.add(L.Fill(value=2), g.add(L.Stack(), *picked), name="filled")
    return g


def shape(graph, name):
    assert graph.validate().ok
    return graph[name].outputs[0].shape


def test_known_sizes_need_no_run():
    g = flattener((2, 3, 4, 5))
    assert (shape(g, "flat"), shape(g, "filled")) == ((2, 3, 20), (2, 3))


def test_partly_known_sizes_are_kept_and_the_run_gives_the_rest():
    g = flattener((None, 3, 4, 5))
    assert (shape(g, "flat"), shape(g, "filled")) == ((None, 3, None), (None, 3))
    run = g.run({"x": np.ones((7, 3, 4, 5), np.float32)})
    assert run["flat"].shape == (7, 3, 20)
    assert_same(run["filled"], np.full((7, 3), 2), np.float32)


def test_sizes_follow_an_edit_upstream():
    g = flattener((2, 3, 4, 5))
    g.set_data("at1", INT(3))
    assert shape(g, "flat") == (2, 5, 12)


def test_arm_nn_stacks_sliced_sizes_though_it_has_no_scalars():
    g = av.Graph()
    x = g.input("x", av.TensorInfo((2, 3, 4)))
    last = g.add(L.StridedSlice(begin=[2], end=[3], shrink_axis_mask=1), g.add(L.Shape(), x))
    target = g.add(L.Stack(), last, g.constant("rest", INT([-1])))
    g.add(L.Reshape(target_shape=()), x, target_shape=target, name="flat")
    assert shape(g, "flat") == (4, 6)


def test_partly_known_sizes_pass_through_arithmetic_and_casts():
    g = av.Graph()
    sizes = g.add(L.Shape(), g.input("x", av.TensorInfo((None, 6))))
    real = g.add(L.Cast(), sizes, outputs=[av.TensorInfo(None, "Float32")])
    scaled = g.add(L.Multiplication(), real, g.constant("factor", np.float32([1.5])))
    whole = g.add(L.Cast(), scaled, outputs=[av.TensorInfo(None, "Signed32")])
    g.add(L.Fill(), whole, name="filled")
    assert shape(g, "filled") == (None, 9)
    assert g.run({"x": np.ones((2, 6), np.float32)})["filled"].shape == (3, 9)


def test_sizes_from_data_give_the_rank_and_are_checked_in_the_run():
    g = av.Graph()
    x = g.input("x", np.ones((2, 6), np.float32))
    g.add(L.Reshape(target_shape=()), x, target_shape=sizes_input(g, 3), name="flat")
    assert shape(g, "flat") == (None, None, None)
    assert g.run({"sizes": INT([3, -1, 2])})["flat"].shape == (3, 2, 2)
    with pytest.raises(av.ArmvizError, match=r"flat: .*12 elements.*holds 10"):
        g.run({"sizes": INT([5, 1, 2])})["flat"]


def test_a_fed_position_waits_for_the_run_though_the_shape_is_known():
    g = av.Graph()
    x = g.input("x", np.float32([0, 1, 2, 3]))
    g.add(L.Slice(begin=(), size=[2]), x, begin=sizes_input(g, 1), name="cut")
    assert shape(g, "cut") == (2,)
    assert_same(g.run({"sizes": INT([1])})["cut"], [1, 2])


def test_a_fed_size_is_a_term_of_its_field():
    rows, *_ = flattener((2, 3, 4, 5)).snapshot().site("flat").sizes[0]
    assert (rows.value, rows.field, rows.index) == (2, "target_shape", (0,))


def test_a_feed_too_long_for_any_field_is_a_fault():
    g = av.Graph()
    long = g.constant("long", np.ones(70_000, INT))
    g.add(L.Reshape(target_shape=()), g.input("x", av.TensorInfo([1])), target_shape=long)
    assert only_error(g).code == av.Code.FIELD_LENGTH


@pytest.mark.parametrize(
    ("layer", "inputs"),
    [(L.Fill(), [INT([10**6, 10**6])]), (L.Range(), [np.int64(n) for n in (0, 10**12, 1)])],
)
def test_sizes_from_data_respect_the_memory_budget(layer, inputs):
    with pytest.raises(TooLargeError, match="memory budget"):
        single(layer, *inputs).run()["layer"]
