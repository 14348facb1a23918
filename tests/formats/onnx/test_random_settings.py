"""Operators with many settings, against ONNX Runtime: seeded random ones, and what it refuses."""

import numpy as np
import pytest
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

import armviz as av
from tests.support.onnx_models import (
    assert_model_matches,
    assert_refused_alike,
    const,
    graph_of,
    one_node,
    value,
)
from tests.support.oracles import floats

SEEDS = 12


def ints(*values):
    return const(np.int64(values))


def either_way(rng, array):
    """As a constant, or as data that comes only with the run."""
    return const(array) if rng.random() < 0.5 else array


def random_window(rng, rank):
    """A window's attributes, an image's sizes, and the stops that the window makes on it."""
    kernel, strides, dilations = rng.integers(1, 4, (3, rank))
    pads, extent = rng.integers(0, 3, (2, rank)), (kernel - 1) * dilations + 1
    image = extent + rng.integers(0, 4, rank)
    window = {"strides": strides, "dilations": dilations, "pads": pads.ravel()}
    stops = (image + pads.sum(0) - extent) // strides + 1
    return kernel, {name: each.tolist() for name, each in window.items()}, image, stops


def dft(rng):
    rank, (inverse, onesided) = rng.integers(2, 5), rng.integers(0, 2, 2).tolist()
    x = floats(*rng.integers(2, 7, rank - 1), 1 + inverse if onesided else rng.integers(1, 3))
    length = either_way(rng, np.int64(rng.integers(2, 10))) if rng.random() < 0.6 else None
    axis = int(rng.integers(rank - 1) - rank * rng.integers(2))
    if inverse and onesided and length is not None:
        length = const(np.int64(2 * x.shape[axis] - rng.integers(1, 3)))
    if rng.random() < 0.5:
        return one_node("DFT", x, length, axis=axis, inverse=inverse, onesided=onesided, opset=17)
    axis = either_way(rng, np.int64(axis))
    return one_node("DFT", x, length, axis, inverse=inverse, onesided=onesided)


def roi_align(rng):
    count, opset = rng.integers(0, 5), int(rng.choice([10, 16, 16]))
    corners = rng.uniform(-3, 8, (count, 2))
    boxes = np.float32(np.hstack([corners, corners + rng.uniform(-1, 9, (count, 2))]))
    attributes = {
        "mode": str(rng.choice(["avg", "max"])),
        "sampling_ratio": int(rng.integers(0, 3)),
        "spatial_scale": float(rng.choice([0.5, 1, 1.25])),
        **{f"output_{side}": int(rng.integers(1, 4)) for side in ("height", "width")},
    }
    if opset == 16 and rng.random() < 0.5:
        attributes["coordinate_transformation_mode"] = "output_half_pixel"
    x, indices = floats(2, 3, *rng.integers(1, 9, 2)), rng.integers(0, 2, count)
    return one_node("RoiAlign", x, boxes, either_way(rng, indices), opset=opset, **attributes)


def col2im(rng, rank=None):
    kernel, window, image, stops = random_window(rng, rank or rng.choice([1, 2, 2, 2, 3]))
    if not rank and len(kernel) != 2:
        window, stops = {}, image - kernel + 1
    x = floats(2, 3 * kernel.prod(), stops.prod())
    return one_node(
        "Col2Im", x, *(const(n) if rank else either_way(rng, n) for n in (image, kernel)), **window
    )


def deform_conv(rng):
    kernel, window, image, stops = random_window(rng, 2)
    groups, moving = int(rng.choice([1, 2, 6])), int(rng.integers(1, 4))
    weights, taps = const(floats(12, 6 // groups, *kernel)), moving * kernel.prod()
    bias, mask = (x if rng.random() < 0.5 else None for x in (floats(12), floats(2, taps, *stops)))
    operands = floats(2, 6, *image), weights, 2 * floats(2, 2 * taps, *stops), bias, mask
    return one_node("DeformConv", *operands, group=groups, offset_group=moving, **window)


def max_unpool(rng):
    rank = rng.integers(1, 4)
    (kernel, strides, pooled), pads = rng.integers(2, 4, (3, rank)), rng.integers(0, 2, (2, rank))
    x, shape = floats(2, 3, *pooled), np.r_[2, 3, (pooled - 1) * strides + kernel - pads.sum(0)]
    indices = either_way(rng, rng.integers(0, shape.prod(), x.shape))
    larger = [either_way(rng, shape + (np.arange(rank + 2) > 1))] if rng.random() < 0.5 else []
    window = {"kernel_shape": kernel, "strides": strides, "pads": pads.ravel()}
    return one_node("MaxUnpool", x, indices, *larger, **{k: v.tolist() for k, v in window.items()})


def unique(rng):
    rank = rng.integers(1, 4)
    x = rng.integers(-1, 1 + 3 // rank, rng.integers(1, 5, rank)).astype(rng.choice(["f4", "i8"]))
    axis = {"axis": int(rng.integers(-rank, rank))} if rng.random() < 0.6 else {}
    return one_node("Unique", x, outputs=4, sorted=int(rng.integers(2)), **axis)


def tensor_scatter(rng):
    axis, tokens, mode = int(rng.choice([1, -2, 3])), rng.integers(1, 4), rng.choice(2)
    shape = [2, 5, 5, 5]
    shape[axis] = tokens
    starts = rng.integers(0, (6 - tokens, 9)[mode], 2) if rng.random() < 0.8 else None
    attributes = {"axis": axis, "mode": ("linear", "circular")[mode], "opset": 24}
    return one_node("TensorScatter", floats(2, 5, 5, 5), floats(*shape), starts, **attributes)


def determinant(rng):
    return one_node("Det", floats(*rng.integers(1, 4, rng.integers(3)), *[rng.integers(1, 4)] * 2))


def scan_body(combine="Add"):
    """Its inputs have no types: ONNX infers them from what the Scan passes."""
    nodes = [
        make_node("Mul", ["a", "b"], ["product"]),
        make_node(
            combine, ["state", "product"], ["next"], **({"axis": 0} if combine != "Add" else {})
        ),
        make_node("Neg", ["next"], ["seen"]),
    ]
    return graph_of(nodes, [*map(value, ("state", "a", "b"))], ["next", "seen", "product"])


def scan(rng):
    length, axes = rng.integers(1, 5), rng.integers(-3, 3, (2, 2)).tolist()
    scanned = [np.moveaxis(floats(length, 2, 3) + n, 0, axis) for n, axis in enumerate(axes[0])]
    directions = rng.integers(0, 2, (2, 2)).tolist()
    attributes = {
        "scan_input_axes": axes[0],
        "scan_input_directions": directions[0],
        "scan_output_axes": axes[1],
        "scan_output_directions": directions[1],
    }
    operands = floats(2, 3), *map(np.ascontiguousarray, scanned)
    return one_node("Scan", *operands, outputs=3, body=scan_body(), num_scan_inputs=2, **attributes)


def scan_of_opset_8(rng):
    batch, length = rng.integers(1, 4, 2)
    operands = None, floats(batch, 3), floats(batch, length, 3), floats(batch, length, 3) + 1
    attributes = {"directions": rng.integers(0, 2, 2).tolist(), "num_scan_inputs": 2, "opset": 8}
    return one_node("Scan", *operands, outputs=3, body=scan_body(), **attributes)


MAKERS = [
    *(dft, roi_align, col2im, deform_conv, max_unpool),
    *(unique, tensor_scatter, determinant, scan, scan_of_opset_8),
]


@pytest.mark.parametrize("make", MAKERS)
def test_random_settings(make):
    for seed in range(SEEDS):
        assert_model_matches(*make(np.random.default_rng(seed)), tolerance=1e-4)


@pytest.mark.parametrize(
    "case",
    [
        *(col2im(np.random.default_rng(seed), rank) for seed in range(2) for rank in (1, 3)),
        *(one_node("DFT", floats(3, 2), const(np.int64(n)), inverse=1, onesided=1) for n in (2, 8)),
    ],
)
def test_what_onnxruntime_miscomputes_follows_onnx_and_warns(case):
    model, feeds = case
    graph, (expected,) = av.load(model), ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_allclose(graph.run(feeds).outputs["y0"], expected, atol=1e-5)
    assert [found.code for found in graph.validate()] == [av.Code.RUNTIME_DEPARTS]


IMAGE, BOX, POOLED = floats(1, 4, 3, 3), np.float32([[0, 0, 2, 2]]), floats(1, 1, 2)
KERNEL, SHIFTS, ROWS = floats(2, 4, 2, 2), floats(1, 8, 2, 2), floats(4, 3)
SCAN = {"outputs": 3, "body": scan_body(), "num_scan_inputs": 2}

REFUSED = [
    (("DFT", floats(1, 4, 3)), {}, "1 (real) or 2 (complex), but x0 gives 1×4×3"),
    (("DFT", floats(1, 4, 2)), {"onesided": 1}, "must be 1 (real), but x0 gives 1×4×2"),
    (("DFT", floats(1, 4, 2)), {"axis": 2, "opset": 17}, "axis cannot be the last"),
    (("RoiAlign", IMAGE, floats(1, 5), ints(0)), {}, "box count × 4, but x1 gives 1×5"),
    (("RoiAlign", IMAGE, BOX, ints(0, 0)), {}, "x2 gives 2 while box count is 1"),
    (("RoiAlign", IMAGE, BOX, ints(1)), {}, "from 0 to 0"),
    (("RoiAlign", IMAGE, BOX, ints(0)), {"mode": "sum"}, "avg or max, but is sum"),
    (("Col2Im", floats(1, 5, 4), ints(3, 3), ints(2, 2)), {}, "2 × 2 = 4 does not divide 5"),
    (("Col2Im", floats(1, 4, 5), ints(3, 3), ints(2, 2)), {}, "= 4 stops, but x0 gives 1×4×5"),
    (("Col2Im", floats(1, 4, 4), ints(3, 3), ints(2, 2)), {"pads": [0, 0]}, "pads needs"),
    (("DeformConv", IMAGE, KERNEL, floats(1, 4, 2, 2)), {}, "1×4×2×2 while shifts is"),
    (("DeformConv", IMAGE, KERNEL, floats(1, 8, 3, 2)), {}, "1×8×3×2 while height is"),
    (("DeformConv", IMAGE, KERNEL, SHIFTS, None, SHIFTS), {}, "1×8×2×2 while taps is"),
    (
        ("DeformConv", IMAGE, KERNEL, floats(1, 24, 2, 2)),
        {"offset_group": 3},
        "3 does not divide 4",
    ),
    (("MaxUnpool", POOLED, ints([[0, 3]])), {"kernel_shape": [2]}, "= 3 elements, but one is 3"),
    (
        ("MaxUnpool", POOLED, ints([[0]])),
        {"kernel_shape": [2]},
        "x0 gives 1×1×2 and x1 gives 1×1×1",
    ),
    (("MaxUnpool", POOLED, ints([[0, 1]]), ints(1, 1, 2)), {"kernel_shape": [2]}, "at least 1×1×3"),
    (("MaxUnpool", POOLED, ints([[0, 0]])), {"kernel_shape": [2], "pads": [2, 0]}, "2, but is 2"),
    (("DeformConv", IMAGE, KERNEL, SHIFTS), {"pads": [0, 0]}, "pads needs 4 entries, but has 2"),
    (("Resize", IMAGE, None, None, ints(1, 4, 5, 5)), {"mode": "Linear"}, "cubic, but is Linear"),
    (("Pad", ROWS, ints(0, 0, 1, 1)), {"mode": "mirror"}, "or wrap, but is mirror"),
    (("Upsample", ROWS, const(np.float32([1, 0.5]))), {"opset": 9}, "at least 1, but one is 0.5"),
    (("Unique", ROWS), {"axis": 2}, "from -2 to 1"),
    (("Det", ROWS), {}, "square, but x0 gives 4×3"),
    (("TensorScatter", IMAGE, IMAGE[:, :, :2], ints(2)), {"opset": 24}, "ends at 2 + 2 = 4"),
    (("Scan", floats(3), ROWS, floats(5, 3)), SCAN, "x2 gives 5×3 while length is 4"),
    (("Scan", floats(3), ROWS, ROWS), {**SCAN, "scan_input_axes": [0, 2]}, "from -2 to 1"),
    (("Scan", floats(3), ROWS, ROWS), {**SCAN, "body": scan_body("Concat")}, "the body gives 6"),
]


@pytest.mark.parametrize(("operands", "attributes", "message"), REFUSED)
def test_refusals_give_the_numbers(operands, attributes, message):
    assert_refused_alike(*one_node(*operands, **attributes), message)


def test_a_roi_align_may_have_no_bins():
    model, feeds = one_node("RoiAlign", IMAGE, BOX, ints(0), output_height=0)
    assert_model_matches(model, feeds)
