"""The layers that move data: hand-worked values, faults, and the repairs that they suggest."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import armviz as av
from armviz import layers as L
from armviz.core.errors import DataError
from armviz.core.layer.traits import Family
from armviz.core.registry import LAYERS
from tests.support.graphs import assert_same, compute, only_error, single

ROW = np.float32([1, 2, 3])


def info(*shape):
    return av.TensorInfo(shape)


def stored(values, scale, offset):
    return av.Tensor(av.TensorInfo([len(values)], "QAsymmU8", scale, offset), np.uint8(values))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [0, 0, 1, 2, 3, 0]),
        ({"pad_value": 1.5}, [1.5, 1.5, 1, 2, 3, 1.5]),
        ({"padding_mode": "Reflect"}, [3, 2, 1, 2, 3, 2]),
        ({"padding_mode": "Symmetric"}, [2, 1, 1, 2, 3, 3]),
    ],
)
def test_pad_modes(fields, expected):
    assert_same(compute(L.Pad(pad_list=[(2, 1)], **fields), ROW), expected, np.float32)


@pytest.mark.parametrize(("value", "border"), [(None, 10), (0, 0), (6.5, 7), (300, 255)])
def test_a_quantized_pad_value_is_stored_and_real_zero_if_left_out(value, border):
    padded = compute(L.Pad(pad_list=[(1, 0)], pad_value=value), stored([12], 0.5, 10))
    assert_same(padded, [border, 12], np.uint8)


@pytest.mark.parametrize(
    ("mode", "expected"), [("Constant", [2, 3, 0, 0]), ("Edge", [2, 3, 3, 3]), ("Wrap", [2, 3] * 2)]
)
def test_pad_or_crop_cuts_first(mode, expected):
    assert_same(compute(L.PadOrCrop(pads=(-1, 2), mode=mode), ROW), expected)


def test_stack_inserts_its_axis():
    assert_same(compute(L.Stack(axis=0), ROW, -ROW), [[1, 2, 3], [-1, -2, -3]])
    assert_same(compute(L.Stack(axis=1), ROW, -ROW), [[1, -1], [2, -2], [3, -3]])


def test_stack_brings_inputs_to_the_first_one_s_scale():
    assert_same(compute(L.Stack(), stored([12], 0.5, 10), stored([3], 1, 0)), [[12], [16]])


def test_splitter_gives_each_output_its_own_scale():
    outputs = [av.TensorInfo(None, "QAsymmU8", 1, 0), av.TensorInfo(None, "QAsymmU8", 0.25, 1)]
    run = single(L.Splitter(), stored([14, 14], 0.5, 10), outputs=outputs).run()
    assert [run[av.Handle("layer", n)].item() for n in (0, 1)] == [2, 9]


def test_fill_takes_its_sizes_from_the_values_and_its_type_from_the_declaration():
    assert_same(compute(L.Fill(value=0.5), np.int32([1, 2])), [[0.5, 0.5]], np.float32)
    whole = [av.TensorInfo(None, "Signed32")]
    assert_same(compute(L.Fill(value=-2.7), np.int32([2]), outputs=whole), [-2, -2], np.int32)


def test_fill_refuses_a_negative_size():
    assert "[2, -1]" in only_error(single(L.Fill(), shape=np.int32([2, -1]))).message


@pytest.mark.parametrize(
    ("function", "expected"),
    [("Update", 5), ("Add", 11), ("Sub", -7), ("Mul", 40), ("Max", 5), ("Min", 2)],
)
def test_scatter_applies_repeated_indices(function, expected):
    result = compute(L.ScatterNd(function=function), ROW, np.int32([[1], [1]]), np.float32([4, 5]))
    assert_same(result, [1, expected, 3])


def test_a_wild_index_is_found_by_validation_if_constant_and_else_by_the_run():
    text = "from -3 to 2, since axis 0 has size 3, but one is 3"
    assert text in only_error(single(L.Gather(), ROW, indices=np.int32([0, 3]))).message
    with pytest.raises(DataError, match=text):
        compute(L.Gather(), ROW, np.int32([0, 3]))


def test_a_copied_size_cancels_even_if_unknown():
    graph = single(L.Reshape(target_shape=(0, -1), zero_copies=True), info(None, 3, 4))
    assert graph["layer"].outputs[0].shape == (None, 12)


bounds = st.none() | st.integers(-9, 9)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, 6), bounds, bounds, st.integers(-3, 3).filter(bool))
def test_strided_slice_slices_as_python_does(size, begin, end, step):
    masks = {"begin_mask": int(begin is None), "end_mask": int(end is None)}
    layer = L.StridedSlice(begin=[begin or 0], end=[end or 0], stride=[step], **masks)
    assert compute(layer, np.arange(size)).tolist() == list(range(size))[begin:end:step]


NHWC = {"data_layout": "NHWC"}
FAULTS = [
    (L.Reshape(target_shape=(1, 5, 2)), [(3, 4)], "12 elements", {"target_shape": (1, 6, 2)}),
    (L.Reshape(target_shape=(5, -1)), [(3, 4)], "multiple of 5", {"target_shape": (6, -1)}),
    (L.Reshape(target_shape=(None, 2)), [(3, 4)], "[?, 2]", {"target_shape": (-1, 2)}),
    (L.Squeeze(axes=(0, 1)), [(1, 3)], "axis 1 has size 3", {"axes": (0,)}),
    (L.Concat(), [(2, 3), (2, 4)], "2×3 and x1 gives 2×4", {"concat_axis": 1}),
    (L.Concat(view_origins=[[0], [1]]), [(2,), (2,)], "overlap", {"view_origins": None}),
    (L.Stack(num_inputs=3), [(2,), (2,)], "2, but is 3", {"num_inputs": 2}),
    (L.Splitter(num_views=4), [(6,)], "4 does not divide 6", {"num_views": 3}),
    (L.Splitter(split_sizes=(1, 2)), [(6,)], "1 + 2 = 3", {"split_sizes": (1, 5)}),
    (L.Transpose(dim_mappings=(1, 1)), [(2, 3)], "[1, 1]", {"dim_mappings": (1, 0)}),
    (L.Slice(begin=[2], size=[3]), [(4,)], "2 + 3 = 5", {"size": (2,)}),
    (L.StridedSlice(begin=[1], end=[2]), [(4, 3)], "cut 1", {"begin": (1, 0), "end": (2, 3)}),
    (L.BroadcastTo(broadcast_to_shape=[4]), [(2,)], "2 to 4", {"broadcast_to_shape": (2,)}),
    (L.SpaceToDepth(block_size=4, **NHWC), [(1, 6, 6, 1)], "4 does not", {"block_size": 3}),
    (L.DepthToSpace(block_size=3, **NHWC), [(1, 1, 1, 8)], "3 × 3 = 9", {"block_size": 2}),
    (L.SpaceToBatchNd(block_shape=[4], **NHWC), [(1, 5, 1)], "divide 5", {"pad_list": ((0, 3),)}),
    (L.Pad(pad_list=[(3, 0)], padding_mode="Reflect"), [(3,)], "adds 3", {"pad_list": ((2, 0),)}),
]


@pytest.mark.parametrize(("layer", "shapes", "numbers", "repair"), FAULTS)
def test_a_fault_gives_its_numbers_and_suggests_the_nearest_repair(layer, shapes, numbers, repair):
    inputs = [info(*shape) for shape in shapes]
    error = only_error(single(layer, *inputs))
    assert numbers in error.message
    assert layer.replace(**error.suggest[0]) == layer.replace(**repair)
    assert single(layer.replace(**repair), *inputs).validate().ok


MOVERS = [
    kind
    for kind in LAYERS.values()
    if kind.moves_data() and kind.family is not Family.Boundary and kind is not L.State
]


@pytest.mark.parametrize("kind", MOVERS)
def test_a_mover_also_moves_objects(kind):
    example = kind.example()
    arrays = {
        slot: np.arange(given.size, dtype=np.float32).reshape(given.shape)
        if isinstance(given, av.TensorInfo)
        else given
        for slot, given in example.inputs.items()
    }
    graph = single(example.layer, **arrays)
    site = graph.snapshot().site("layer")
    objects = [arrays[x.slot].astype(object) if x.is_data else arrays[x.slot] for x in site.inputs]
    moved = example.layer.compute(site, *objects)
    first = moved[0] if isinstance(moved, list | tuple) else moved
    assert (first.dtype, first.tolist()) == (object, graph.run()["layer"].tolist())
