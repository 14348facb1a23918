"""Tracing through a graph, on cases worked by hand and on a real model."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.analysis.tracing import reached, trace, working
from armviz.core.errors import BlockedError, NotFoundError, UsageError
from tests.support.models import public_model

NHWC = {"data_layout": "NHWC"}


def small_cnn():
    """With no data: tracing it needs only shapes."""
    graph = av.Graph()
    image = graph.add(L.Input(shape=(1, 16, 16, 3)), name="image")
    weights = graph.constant("weights", np.ones((4, 3, 3, 3), np.float32))
    conv = graph.add(L.Convolution2d(**NHWC, padding="Same"), image, weights, name="conv")
    pool = L.Pooling2d(**NHWC, pool_height=2, pool_width=2, stride_y=2, stride_x=2)
    graph.add(L.Activation(function="ReLu"), graph.add(pool, conv, name="pool"), name="relu")
    graph.add(L.Softmax(), image, name="aside")
    return graph


def test_a_receptive_field_grows_with_each_window():
    run = small_cnn().run()
    found = trace(run, "relu", (0, 2, 0, 1))
    assert found.exact
    assert found.box("conv") == (range(1), range(4, 6), range(2), range(1, 2))
    assert found.box("image") == (range(1), range(3, 7), range(3), range(3))
    assert found["image"].sum() == 4 * 3 * 3
    assert found["weights"].any((1, 2, 3)).tolist() == [False, True, False, False]
    assert repr(found) == "<Trace: relu[0,2,0,1] reads 36 elements in image[0, 3:7, 0:3, 0:3]>"
    assert run.pending(["relu"]) == ["image", "weights", "conv", "pool", "relu"]


def test_negative_indices_count_from_the_end():
    found = trace(small_cnn().run(), "relu", (-1, -1, -8, np.int64(-2)))
    assert found.index == (0, 7, 0, 2)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ((0, 8, 0, 0), "relu has the shape 1×8×8×4, so axis 1 runs from 0 to 7, but .* is 8"),
        ((0, 0, 0, -5), "axis 3 runs from 0 to 3, but the index there is -5"),
        ((0, 1), r"an index needs 4 numbers, but \(0, 1\) has 2"),
        ((0, 0.5, 0, 0), "a tuple of whole numbers"),
        ("0000", "a tuple of whole numbers"),
        (None, "a tuple of whole numbers"),
    ],
)
def test_bad_indices_are_explained(index, message):
    with pytest.raises(UsageError, match=message):
        trace(small_cnn().run(), "relu", index)


def test_bad_names_are_explained():
    run = small_cnn().run()
    found = trace(run, "pool", (0, 0, 0, 0))
    with pytest.raises(NotFoundError, match="aside does not come before pool"):
        found["aside"]
    with pytest.raises(NotFoundError, match="Did you mean 'image'"):
        found["imag"]
    with pytest.raises(NotFoundError, match="Did you mean 'weights'"):
        reached(run, "conv", "weight", (0, 0, 0, 0))


def test_a_fault_on_the_way_is_named():
    graph = small_cnn()
    graph.edit("pool", pool_height=17)
    for start in ("pool", "relu"):
        with pytest.raises(BlockedError, match="the window must fit"):
            trace(graph.run(), start, (0, 0, 0, 0))


def test_paths_that_join_are_united_and_others_stay_empty():
    graph = av.Graph()
    x, y = (graph.input(name, np.zeros(4, np.float32)) for name in "xy")
    flipped = graph.add(L.ReverseV2(), x, np.int32([0]))
    graph.add(L.Concat(concat_axis=0), graph.add(L.Addition(), x, flipped), y, name="joined")
    found = trace(graph.run(), "joined", 0)
    assert found[x].tolist() == [True, False, False, True]
    assert found.box(x) == (range(4),)
    assert y not in found
    assert found[y].tolist() == [False] * 4
    assert found.box(y) == (range(0),)


def test_data_picks_the_elements_of_a_gather():
    graph = av.Graph()
    table = graph.constant("table", np.zeros((3, 2), np.float32))
    graph.add(L.Gather(), table, graph.input("words", np.int32([0, 0])), name="gather")
    for word in (2, 1):
        found = trace(graph.run({"words": np.int32([0, word])}), "gather", (1, 0))
        assert np.argwhere(found["table"]).tolist() == [[word, 0]]
        assert found["words"].tolist() == [False, True]


def test_sizes_that_data_decides_come_from_the_run():
    graph = av.Graph()
    x = graph.input("x", np.float32([5, 6, 7, 8]))
    kept = graph.add(L.Compress(axis=0), x, graph.input("keep", np.array([0, 1, 0, 1], bool)))
    graph.add(L.Pad(pad_list=[(1, 0)], padding_mode="Reflect"), kept, name="pad")
    assert trace(graph.run(), "pad", 0)["x"].tolist() == [False, False, False, True]
    assert working(graph.run(), "pad", 0).text == "out[0] = 8: padding, mirrors in[1]"


def test_a_layer_with_no_rule_gives_a_bound_and_says_so():
    graph = av.Graph()
    x = graph.input("x", np.zeros(3, np.float32))
    for name in ("first", "second"):
        x = graph.add(L.StandIn(), x, name=name, outputs=[av.TensorInfo((2,))])
    found = trace(graph.run(), x, 1)
    assert (found.exact, found.bounds) == (False, ["second", "first"])
    assert found["x"].all()
    assert "a bound, for want of an exact rule in second and first" in repr(found)


def test_an_edit_is_followed():
    graph = small_cnn()
    assert trace(graph.run(), "conv", (0, 4, 4, 0)).box("image")[1] == range(3, 6)
    graph.edit("conv", dilation_y=3)
    assert trace(graph.run(), "conv", (0, 4, 4, 0)).box("image")[1] == range(1, 8)


def test_only_the_receptive_field_counts_in_blazeface():
    graph = av.load(public_model("blazeface_back_float16.tflite"))
    (name,) = graph.inputs
    network, rng = graph.snapshot(), np.random.default_rng(0)
    layer = next(n.name for n in network if network.site(n.name).output.shape == (1, 32, 32, 48))
    photo, other = rng.uniform(-1, 1, (2, 1, 256, 256, 3)).astype(np.float32)
    run, index = graph.run({name: photo}), (0, 3, 28, 5)
    found = trace(run, layer, index)
    assert found.exact
    assert 0.01 < found[name].mean() < 0.5
    outside = graph.run({name: np.where(found[name], photo, other)})
    inside = graph.run({name: np.where(found[name], other, photo)})
    assert outside[layer][index] == pytest.approx(run[layer][index], rel=1e-5)
    assert inside[layer][index] != pytest.approx(run[layer][index], rel=1e-5)
