"""`av.resize_inputs`, judged by PyTorch, by single runs, and by graphs built at the new size."""

from pathlib import Path

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.samples.patterns import Sample, pattern
from tests.support.models import public_model

EXPORTED = Path(__file__).parents[1] / "exported"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class Net:
    """A graph in the ONNX dialect with every size baked in, as a tracing exporter writes it."""

    def __init__(self, *shape):
        self.graph = av.Graph(dialect="ONNX")
        self.x = self.graph.input("x", av.TensorInfo(shape))

    def add(self, layer, *inputs):
        return self.graph.add(layer, *inputs)

    def reshape(self, x, *target):
        return self.add(L.Reshape(target_shape=target), x)

    def permute(self, x, *order):
        return self.add(L.Transpose(dim_mappings=order), x)

    def pool(self, x, height, width):
        window = {"pool_height": height, "pool_width": width, "stride_y": height, "stride_x": width}
        return self.add(L.Pooling2d(pool_type="Average", data_layout="NCHW", **window), x)

    def resize(self, x, height, width):
        return self.add(L.Resize(target_height=height, target_width=width, data_layout="NCHW"), x)

    def cut(self, x, axis, begin, end):
        return self.add(L.StridedSlice(begin=[begin], end=[end], axes=[axis]), x)

    def attend(self, x, bias=None):
        scores = self.add(L.BatchMatMul(transpose_y=True), x, x)
        scores = scores if bias is None else self.add(L.Addition(), scores, bias)
        return self.add(L.BatchMatMul(), self.add(L.Softmax(), scores), x)

    def giving(self, y):
        self.graph.output(y, "y")
        return self.graph


def windows(b, c, h, w):
    net = Net(b, c, h, w)
    tokens = net.permute(net.reshape(net.x, b, c, h * w), 0, 2, 1)
    picture = net.reshape(tokens, b, h, w, c)
    rolled = net.add(
        L.Concat(concat_axis=1), net.cut(picture, 1, h - 2, h), net.cut(picture, 1, 0, h - 2)
    )
    tiles = net.permute(net.reshape(rolled, b, h // 4, 4, w // 4, 4, c), 0, 1, 3, 2, 4, 5)
    mixed = net.attend(net.reshape(tiles, b * h * w // 16, 16, c), noise(16, 16))
    tiles = net.permute(net.reshape(mixed, b, h // 4, w // 4, 4, 4, c), 0, 1, 3, 2, 4, 5)
    return net.giving(net.add(L.Addition(), tokens, net.reshape(tiles, b, h * w, c)))


def grid(b, c, h, w):
    """The fixed part of each side comes first here, which only the bias tells."""
    net = Net(b, c, h, w)
    tiles = net.permute(net.reshape(net.x, b, c, 4, h // 4, 4, w // 4), 0, 3, 5, 2, 4, 1)
    return net.giving(net.attend(net.reshape(tiles, -1, 16, c), noise(16, 16)))


def detector(b, c, h, w):
    net = Net(b, c, h, w)
    fine = net.pool(net.x, 2, 2)
    coarse = net.pool(fine, 2, 2)
    fine = net.add(L.Addition(), fine, net.resize(coarse, h // 2, w // 2))
    heads = [
        net.reshape(
            net.permute(net.reshape(level, b, 2, c // 2, h // n, w // n), 0, 1, 3, 4, 2),
            b,
            -1,
            c // 2,
        )
        for level, n in ((fine, 2), (coarse, 4))
    ]
    joined = net.add(L.Concat(concat_axis=1), *heads)
    return net.giving(net.add(L.Splitter(axis=1, split_sizes=[h * w // 2, h * w // 8]), joined)[1])


def segmenter(b, c, h, w):
    net = Net(b, c, h, w)
    small = net.pool(net.x, 4, 4)
    whole = net.add(
        L.BroadcastTo(broadcast_to_shape=(b, c, h // 4, w // 4)), net.pool(small, h // 4, w // 4)
    )
    shuffled = net.permute(net.reshape(small, b * c // 2, 2, h * w // 16), 1, 0, 2)
    half = net.add(
        L.Gather(axis=0), net.reshape(shuffled, 2, -1, c // 2, h // 4, w // 4), np.array(1)
    )
    return net.giving(net.resize(net.add(L.Concat(concat_axis=1), half, whole), h, w))


def encoder(b, s, c):
    net = Net(b, s, c)
    tokens = net.add(L.Concat(concat_axis=1), np.repeat(noise(1, 1, c), b, 0), net.x)
    heads = net.permute(net.reshape(net.permute(tokens, 1, 0, 2), s + 1, b * 2, c // 2), 1, 0, 2)
    rows = net.reshape(net.permute(net.attend(heads), 1, 0, 2), (s + 1) * b, c)
    steps = net.reshape(net.add(L.FullyConnected(), rows, noise(c, c)), s + 1, b, c)
    return net.giving(net.add(L.Gather(axis=0), steps, np.array(s)))


def strips(b, c, h, w):
    """Pools along each side, joined and parted again, as in coordinate attention."""
    net = Net(b, c, h, w)
    rows, columns = net.pool(net.x, 1, w), net.permute(net.pool(net.x, h, 1), 0, 1, 3, 2)
    joined = net.add(L.Concat(concat_axis=2), rows, columns)
    rows, columns = net.add(L.Splitter(axis=2, split_sizes=[h, w]), joined)
    return net.giving(net.add(L.Subtraction(), rows, net.permute(columns, 0, 1, 3, 2)))


def scaled_first(b, c, h, w):
    net = Net(b, c, h, w)
    return net.giving(net.resize(net.x, 48, 48))


PICTURES = (1, 6, 24, 24), [(3, 6, 24, 24), (2, 6, 8, 20)], ("N", 6, "H", "W")
SEQUENCES = (1, 10, 6), [(4, 10, 6), (2, 23, 6)], ("N", "S", 6)
MODELS = {
    windows: PICTURES,
    grid: PICTURES,
    strips: PICTURES,
    scaled_first: PICTURES,
    detector: PICTURES,
    segmenter: PICTURES,
    encoder: SEQUENCES,
}


def output(graph, x):
    assert graph.validate().errors == []
    return graph.run({next(iter(graph.inputs)): x}).outputs[next(iter(graph.outputs))]


@pytest.mark.parametrize("model", MODELS)
def test_a_resized_model_equals_one_built_at_that_size(model):
    old, shapes, names = MODELS[model]
    graph = model(*old)
    freed = av.resize_inputs(graph, {"x": names})
    assert not freed.validate().diagnostics
    for shape in shapes:
        expected = output(model(*shape), x := noise(*shape))
        fixed = av.resize_inputs(graph, {"x": shape})
        assert (fixed.inputs["x"].dims, fixed.sizes) == (shape, {})
        np.testing.assert_allclose(output(fixed, x), expected, atol=1e-4, strict=True)
        np.testing.assert_allclose(output(freed, x), expected, atol=1e-4, strict=True)
    assert graph.inputs["x"].shape == old


def test_it_follows_an_input_that_was_edited_to_a_size_that_fails():
    graph, shape = detector(1, 6, 24, 24), (2, 6, 24, 24)
    graph.edit("x", shape=shape)
    assert not graph.validate().ok
    actual = output(av.resize_inputs(graph, {"x": shape}), x := noise(*shape))
    np.testing.assert_allclose(actual, output(detector(*shape), x), atol=1e-5, strict=True)


def test_a_freed_model_states_what_its_windows_need_and_can_be_saved(tmp_path):
    av.resize_inputs(windows(1, 6, 24, 24), {"x": "1 x 6 x H x 24"}).save(tmp_path / "free.armviz")
    graph = av.load(tmp_path / "free.armviz")
    assert [*map(str, graph.conditions())] == ["H is a multiple of 4"]


@pytest.mark.parametrize("name", ["baked_encoder_length", "baked_vit_batch"])
@pytest.mark.parametrize("is_freed", [False, True])
def test_a_baked_export_gives_pytorchs_results(name, is_freed):
    graph = av.load(EXPORTED / f"{name}.onnx")
    with np.load(EXPORTED / f"{name}.npz") as arrays:
        x, expected = (
            arrays[next(k for k in arrays if k.startswith(side))] for side in ("in", "out")
        )
    free = ("batch", "seq", 16) if "encoder" in name else ("batch", 3, 32, 32)
    resized = av.resize_inputs(graph, {next(iter(graph.inputs)): free if is_freed else x.shape})
    assert not resized.validate().diagnostics
    np.testing.assert_allclose(output(resized, x), expected, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "name",
    [
        "fastestdet.onnx",
        "dtln_lstm.onnx",
        "convnet_nchw_float32.armnn",
        "resnet8_int8.tflite",
        "mobilenet_v1_025_128_uint8.tflite",
        "dtln_dynamic_range.tflite",
    ],
)
def test_a_public_model_at_batch_3_equals_its_single_runs(name):
    graph = av.load(public_model(name))
    inputs = graph.inputs
    resized = av.resize_inputs(graph, {n: (3, *info.shape[1:]) for n, info in inputs.items()})
    singles = [
        {n: pattern(Sample.Random, info, k) for n, info in inputs.items()} for k in (7, 8, 9)
    ]
    run = resized.run({n: np.concatenate([each[n] for each in singles]) for n in inputs})
    for key, actual in run.outputs.items():
        expected = np.concatenate([graph.run(each).outputs[key] for each in singles])
        np.testing.assert_allclose(actual, expected, atol=1e-4, strict=True)


def table(net):
    return net.graph.add(L.Addition(), net.x, noise(1, 10, 6), name="culprit")


def batch_mean(net):
    mean = net.graph.add(L.Mean(axis=[0, 1], keep_dims=True), net.x, name="culprit")
    return net.add(L.Subtraction(), net.x, mean)


def first_entry(net):
    return net.graph.add(L.Gather(axis=0), net.x, np.array(0), name="culprit")


def frames(net):
    return net.graph.add(L.Gather(axis=1), net.x, np.arange(10).reshape(5, 2), name="culprit")


def middle(net):
    return net.graph.add(L.StridedSlice(begin=[0], end=[6], axes=[1]), net.x, name="culprit")


def first_eight(net):
    return net.graph.add(L.StridedSlice(begin=[0], end=[8], axes=[1]), net.x, name="culprit")


def adaptive_pool(net):
    pool = L.Pooling1d(pool_width=5, stride_x=5, data_layout="NWC")
    return net.graph.add(pool, net.x, name="culprit")


def sorted_whole(net):
    return net.graph.add(L.TopK(k=10, axis=1), net.x, name="culprit")[0]


def mean_by_division(net):
    total = net.add(L.Reduce(v_axis=[1]), net.x)
    return net.graph.add(L.Division(), total, np.float32(10), name="culprit")


def index_taken_apart(net):
    best = net.add(L.ArgMinMax(axis=1), net.reshape(net.x, 1, 60))
    dtype = net.graph[best].outputs[0].dtype.numpy
    return net.graph.add(L.Division(), best, np.array(10, dtype), name="culprit")


def flattened(net):
    return net.graph.add(
        L.FullyConnected(), net.reshape(net.x, 1, 60), noise(60, 2), name="culprit"
    )


def unknown(net):
    return net.graph.add(L.StandIn(), net.x, name="culprit", outputs=av.TensorInfo((1, 10, 6)))


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (table, (1, 20, 6)),
        (table, (1, 1, 6)),  # It would broadcast.
        (batch_mean, (2, 10, 6)),
        (first_entry, (2, 10, 6)),
        (frames, (1, 20, 6)),
        (middle, (1, 20, 6)),
        (first_eight, (1, 20, 6)),
        (adaptive_pool, (1, 20, 6)),
        (sorted_whole, (1, 20, 6)),
        (mean_by_division, (1, 20, 6)),
        (index_taken_apart, (1, 20, 6)),
        (flattened, (1, 20, 3)),  # As many elements, in other places.
        (unknown, (2, 10, 6)),
    ],
)
def test_what_cannot_follow_is_named_and_never_valid(model, shape):
    net = Net(1, 10, 6)
    graph = net.giving(model(net))
    (error,) = av.resize_inputs(graph, {"x": shape}).validate().errors
    assert "culprit" in error.message
    names = [
        n if n == old else f"n{a}" for a, (n, old) in enumerate(zip(shape, (1, 10, 6), strict=True))
    ]
    freed = av.resize_inputs(graph, {"x": names})
    assert av.Code.BAKED_SIZE in [found.code for found in freed.validate()]
    freed.set_sizes({n: size for n, size in zip(names, shape, strict=True) if isinstance(n, str)})
    assert not freed.validate().ok


def test_an_obstacle_to_the_length_leaves_the_batch_free():
    net = Net(1, 10, 6)
    freed = av.resize_inputs(net.giving(first_eight(net)), {"x": "N x S x 6"})
    assert [*map(str, freed.conditions())] == ["S is 10"]
    assert "position 8" in freed.validate().warnings[0].message


def test_inputs_that_share_a_name_and_declared_shapes_follow():
    graph = av.Graph()
    a, b = (graph.input(name, av.TensorInfo(("N", 3))) for name in "ab")
    graph.add(L.Concat(concat_axis=0), a, b, name="both", outputs=av.TensorInfo((8, 3)))
    resized = av.resize_inputs(graph, {"a": (5, 3)})
    assert resized.validate().ok
    assert (resized.inputs["b"].shape, resized["both"].declared[0].shape) == ((5, 3), (10, 3))


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ({"y": (2, 3)}, "no input 'y'"),
        ({"x": (2, 3)}, "needs 3 sizes"),
        ({"x": (0, 10, 6)}, "resized to nothing"),
        ({"x": "1x2nd"}, "not a shape"),
        ((2, 10, 6), "by input name"),
    ],
)
def test_a_wrong_request_is_refused(shapes, words):
    with pytest.raises(av.ArmvizError, match=words):
        av.resize_inputs(encoder(1, 10, 6), shapes)


@pytest.mark.parametrize("is_added", [False, True])
def test_counting_the_entries_mixes_them_only_if_the_count_reaches_their_values(is_added):
    net = Net(1, 3)
    zero, one = (net.graph.constant(f"n{n}", np.int32(n)) for n in (0, 1))
    index = net.add(L.Range(), zero, net.add(L.Gather(), net.add(L.Shape(), net.x), zero), one)
    if is_added:
        column = net.add(L.ExpandDims(axes=[1]), net.add(L.Cast(to="Float32"), index))
        graph = net.giving(net.add(L.Addition(), net.x, column))
    else:
        graph = net.giving(net.add(L.Gather(), net.x, index))
    assert graph.validate().ok
    assert av.resize_inputs(graph, {"x": (4, 3)}).validate().ok != is_added


def test_a_target_whose_length_formulas_cannot_follow_is_left_to_the_run():
    net = Net(6)
    length = net.add(L.Cast(to="Float32"), net.add(L.Shape(), net.x))
    root = net.add(L.Cast(to="Signed64"), net.add(L.ElementwiseUnary(operation="Sqrt"), length))
    ones = net.graph.add(L.Tile(multiples=[1]), np.int64([1]), multiples=root)
    target = net.add(L.Concat(concat_axis=0), ones, np.int64([-1]))
    net.graph.output(net.graph.add(L.Reshape(target_shape=[-1]), net.x, target_shape=target), "y")
    resized, x = av.resize_inputs(net.graph, {"x": (10,)}), noise(10)
    np.testing.assert_array_equal(resized.run({"x": x}).outputs["y"], x.reshape(1, 1, 1, 10))


def test_a_batch_is_checked_past_a_layer_that_holds_another_size():
    net = Net(1, 10, 6)
    placed = net.add(L.Addition(), net.x, noise(1, 10, 6))
    freed = av.resize_inputs(net.giving(net.add(L.Softmax(axis=0), placed)), {"x": "b x s x 6"})
    freed.set_sizes(b=4, s=10)
    assert "would mix the entries" in freed.validate().errors[0].message


@pytest.mark.parametrize("is_flat", [True, False], ids=["traced", "dynamo"])
def test_a_mask_that_is_gathered_whole_follows_the_batch(is_flat):
    net, places = Net(1, 7), np.arange(7).reshape(1, 1, 1, 7)
    if is_flat:
        mask = net.add(L.Gather(), net.reshape(net.x, 7), places)
    else:
        mask = net.add(L.GatherNd(), net.x, np.stack([0 * places, places], -1))
    bias, x = noise(1, 4, 7, 7), noise(3, 7, seed=1)
    resized = av.resize_inputs(net.giving(net.add(L.Addition(), mask, bias)), {"x": x.shape})
    expected = x[:, None, None] + bias
    np.testing.assert_array_equal(resized.run({"x": x}).outputs["y"], expected, strict=True)


def rows_by_offset(order):
    """Each entry's elements, read from the flattened batch, as PyTorch exports `as_strided`."""
    net = Net("batch", 32)
    flat = net.reshape(net.permute(net.x, *order), -1)
    count = net.add(L.Gather(), net.add(L.Shape(), net.x), np.int32(0))
    entries = net.add(L.Range(), np.int32(0), count, np.int32(1))
    starts = net.add(L.ElementwiseBinary(operation="Mul"), entries, np.int32(32))
    indices = net.add(L.Addition(), net.reshape(starts, -1, 1), np.arange(32, dtype="i4"))
    return net.giving(net.add(L.Gather(), flat, indices))


def test_a_stride_that_equals_a_batchs_size_is_judged_by_value():
    x = noise(3, 32)
    sound = av.resize_inputs(rows_by_offset((0, 1)), {"x": x.shape})
    np.testing.assert_array_equal(sound.run({"x": x}).outputs["y"], x)
    (error,) = av.resize_inputs(rows_by_offset((1, 0)), {"x": x.shape}).validate().errors
    assert "would mix the entries" in error.message


def test_a_number_in_a_target_never_follows_a_size_that_was_free():
    net = Net(1, 4, "s", 3)
    graph = net.giving(net.add(L.Softmax(axis=1), net.reshape(net.x, -1, 4, 4, 3)))
    x = noise(3, 4, 4, 3)
    expected = np.concatenate([graph.run({"x": entry[None]}).outputs["y"] for entry in x])
    resized = av.resize_inputs(graph, {"x": x.shape})
    np.testing.assert_allclose(resized.run({"x": x}).outputs["y"], expected, strict=True)


@pytest.mark.parametrize(("old", "sizes"), [((16, 16), {}), ((8, 32), {"H": 8, "W": 32})])
def test_sides_whose_product_is_baked_are_those_that_are_set_or_else_equal(old, sizes):
    net = Net(1, 3, "H", "W")
    graph = net.giving(net.reshape(net.reshape(net.x, 1, 3, -1), 1, 3, *old))
    graph.set_sizes(sizes)
    resized = av.resize_inputs(graph, {"x": (1, 3, 20, 24)})
    x = noise(1, 3, 20, 24)
    np.testing.assert_array_equal(resized.run({"x": x}).outputs["y"], x, strict=True)


def test_a_float16_convolution_gives_each_entry_the_values_of_its_single_run():
    x, weights = noise(3, 27, 27, 128).astype("f2"), noise(32, 1, 1, 128, seed=1).astype("f2")
    graph = av.Graph()
    graph.add(L.Convolution2d(data_layout="NHWC"), graph.input("x", x[:1]), weights, name="y")
    singles = [graph.run({"x": entry[None]})["y"] for entry in x]
    together = av.resize_inputs(graph, {"x": x.shape}).run({"x": x})["y"]
    np.testing.assert_array_equal(together, np.concatenate(singles))


def test_a_faulty_layer_is_not_run_to_check_a_new_batch():
    def held(shape, dtype, count):
        info = av.TensorInfo(shape, dtype, [0.5] * count, 0, 0)
        return av.Tensor(info, np.ones(shape, "i4" if dtype == "Signed32" else "i1"))

    graph, info = av.Graph(dialect="TFLite"), av.TensorInfo((1, 4, 4, 1), "QAsymmS8", 0.5)
    layer = L.Convolution2d(data_layout="NHWC", bias_enabled=True)
    weights, bias = held((2, 1, 1, 1), "QSymmS8", 2), held((3,), "Signed32", 3)
    graph.output(graph.add(layer, graph.input("x", info), weights, bias))
    errors = av.resize_inputs(graph, {"x": (2, 4, 4, 1)}).validate().errors
    assert av.Code.CHANNELS in [error.code for error in errors]
