"""Small .tflite models that each try one thing on Arm NN. armnn_verdicts.json holds its answers."""

import numpy as np

import armviz as av
from tests.support.tflite_models import Model, const, one_operator, options, quantized

_RANDOM = np.random.default_rng(0)


def real(*shape):
    return _RANDOM.uniform(0.5, 2, shape).astype(np.float32)


def whole(*shape):
    return _RANDOM.integers(1, 9, shape).astype(np.int32)


def int8(*shape, scale=0.05, offset=0, axis=None):
    return quantized(_RANDOM.integers(-99, 99, shape).astype(np.int8), scale, offset, axis)


def ints(*values):
    return const(np.int32(values))


def probe(name, shape, *operands, dtype=None, **described):
    """One operator whose output shapes are written down, as Arm NN needs them."""
    first = next(each for each in operands if isinstance(each, np.ndarray | av.Tensor))
    info = first.info if isinstance(first, av.Tensor) else av.TensorInfo(None, first.dtype)
    info = av.TensorInfo(None, dtype) if dtype else info
    shapes = shape if isinstance(shape, list) else [shape]
    return one_operator(name, *operands, outputs=[*map(info.with_shape, shapes)], **described)


def window(table, **fields):
    return options(table, padding="VALID", stride_w=1, stride_h=1, **fields)


def resize(method, size, **flags):
    name = "RESIZE_BILINEAR" if method == "Bilinear" else "RESIZE_NEAREST_NEIGHBOR"
    given = options(f"Resize{method}", **flags)
    return probe(name, (1, size, size, 1), real(1, 4, 4, 1), ints(size, size), options=given)


def convolution(x, weights, name="CONV_2D", table="Conv2D", **fields):
    filters = weights.info.shape if isinstance(weights, av.Tensor) else weights.shape
    count = filters[0 if name == "CONV_2D" else 3]
    operands = x, const(weights), const(real(count))
    return probe(name, (1, 3, 3, count), *operands, options=window(table, **fields))


def strided_slice(shape, x, **masks):
    bounds = ints(0, 0), ints(2, 2), ints(1, 1)
    return probe("STRIDED_SLICE", shape, x, *bounds, options=options("StridedSlice", **masks))


def mirror_pad_before(name, given, *weights, shape=(1, 4, 4, 2), is_output=False):
    model, x = Model(), real(1, 4, 4, 2)
    padded = (model.output if is_output else model.tensor)("padded", av.TensorInfo((1, 6, 6, 2)))
    pads = model.constant("pads", np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))
    source = model.input("x", av.TensorInfo(x.shape))
    model.operator("MIRROR_PAD", [source, pads], [padded], options("MirrorPad", mode="REFLECT"))
    constants = [model.constant(f"c{n}", array) for n, array in enumerate(weights)]
    model.operator(name, [padded, *constants], [model.output("y", av.TensorInfo(shape))], given)
    return model.to_bytes(), {"x": x}


def probes():
    pool = window("Pool2D", filter_width=3, filter_height=3)
    conv = window("Conv2D"), real(2, 3, 3, 2), real(2)
    depthwise = window("DepthwiseConv2D", depth_multiplier=1), real(1, 3, 3, 2), real(2)
    pads, pads5 = const(np.int32([[1, 0], [0, 1]])), const(np.ones((5, 2), np.int32))
    scales = [0.01, 0.02]

    def pack(axis):
        return options("Pack", values_count=2, axis=axis)

    def unpack(axis, x):
        return probe("UNPACK", [(2,)] * 2, x, options=options("Unpack", num=2, axis=axis))

    def split(axis, x):
        given = options("Split", num_splits=2)
        return probe("SPLIT", [(2, 1)] * 2, const(np.int32(axis)), x, options=given)

    def binary(name, table, x, y, **more):
        return probe(name, (2, 3), x, y, options=table and options(table), **more)

    def reduce(name, shape, x, *axes):
        return probe(name, shape, x, ints(*axes), options=options("Reducer"))

    def matmul(shape, x, y, **flags):
        return probe("BATCH_MATMUL", shape, x, y, options=options("BatchMatMul", **flags))

    def dense(shape, x, weights):
        given = options("FullyConnected")
        return probe("FULLY_CONNECTED", shape, x, weights, const(real(2)), options=given)

    return {
        "bilinear-half-pixel": resize("Bilinear", 7, half_pixel_centers=True),
        "bilinear-half-pixel-same-size": resize("Bilinear", 4, half_pixel_centers=True),
        "nearest-half-pixel": resize("NearestNeighbor", 7, half_pixel_centers=True),
        "nearest-half-pixel-doubled": resize("NearestNeighbor", 8, half_pixel_centers=True),
        "nearest-corners": resize("NearestNeighbor", 7, align_corners=True),
        "mirror-pad-conv": mirror_pad_before("CONV_2D", *conv),
        "mirror-pad-conv-and-output": mirror_pad_before("CONV_2D", *conv, is_output=True),
        "mirror-pad-depthwise": mirror_pad_before("DEPTHWISE_CONV_2D", *depthwise),
        "mirror-pad-average-pool": mirror_pad_before("AVERAGE_POOL_2D", pool),
        "mirror-pad-max-pool": mirror_pad_before("MAX_POOL_2D", pool),
        "padv2-float": probe("PADV2", (3, 3), real(2, 2), pads, const(real(1))),
        "padv2-int8": probe("PADV2", (3, 3), int8(2, 2), pads, const(int8(1))),
        "pad-int32": probe("PAD", (3, 3), whole(2, 2), pads),
        "pad-rank-5": probe("PAD", (3, 3, 3, 3, 4), real(1, 1, 1, 1, 2), pads5),
        "pack": probe("PACK", (3, 2), real(3), real(3), options=pack(1)),
        "pack-negative-axis": probe("PACK", (3, 2), real(3), real(3), options=pack(-1)),
        "pack-scalars": probe("PACK", (2,), real(), real(), options=pack(0)),
        "unpack": unpack(1, real(2, 2)),
        "unpack-negative-axis": unpack(-1, real(2, 2)),
        "unpack-int32": unpack(1, whole(2, 2)),
        "split-negative-axis": split(-1, real(2, 2)),
        "split-int32": split(1, whole(2, 2)),
        "strided-slice-shrink": strided_slice((2,), real(3, 3), shrink_axis_mask=1),
        "strided-slice-new-axis": strided_slice((1, 2, 3), real(3, 3), new_axis_mask=1),
        "strided-slice-int32": strided_slice((2, 2), whole(3, 3)),
        "slice-to-end": probe("SLICE", (2, 2), real(3, 3), ints(1, 1), ints(-1, -1)),
        "slice-computed": probe("SLICE", (2, 2), real(3, 3), np.int32([1, 1]), ints(2, 2)),
        "transpose-int32": probe("TRANSPOSE", (3, 2), whole(2, 3), ints(1, 0)),
        "transpose-rank-5": probe("TRANSPOSE", (2,) * 5, real(*[2] * 5), ints(4, 0, 1, 2, 3)),
        "reshape-rank-6": probe("RESHAPE", (1, 1, 1, 1, 2, 3), real(6), ints(1, 1, 1, 1, 2, 3)),
        "reshape-int64": probe("RESHAPE", (2, 3), whole(6).astype(np.int64), ints(2, 3)),
        "tile": probe("TILE", (4, 2), real(2, 2), ints(2, 1)),
        "gather-int64": probe(
            "GATHER", (2, 2), real(3, 2), const(np.int64([0, 2])), options=options("Gather")
        ),
        "gather-batch": probe(
            "GATHER",
            (2, 1),
            real(2, 3),
            const(np.int32([[0], [2]])),
            options=options("Gather", axis=1, batch_dims=1),
        ),
        "add-ranks": binary("ADD", "Add", real(2, 3), real(3)),
        "add-scalar": binary("ADD", "Add", real(2, 3), const(real())),
        "add-int64": binary("ADD", "Add", *whole(2, 2, 3).astype(np.int64)),
        "greater-ranks": binary("GREATER", None, real(2, 3), real(3), dtype="Boolean"),
        "floor-div": binary("FLOOR_DIV", None, real(2, 3), real(2, 3)),
        "floor-div-int32": binary("FLOOR_DIV", None, -whole(2, 3), whole(2, 3)),
        "floor": probe("FLOOR", (3,), real(3)),
        "gelu": probe("GELU", (3,), real(3), options=options("Gelu")),
        "log-softmax": probe("LOG_SOFTMAX", (2, 3), real(2, 3)),
        "mean-negative-axis": reduce("MEAN", (2,), real(2, 3), -1),
        "mean-to-scalar": reduce("MEAN", (), real(2, 3), 0, 1),
        "mean-rank-5": reduce("MEAN", (2,) * 4, real(*[2] * 5), 1),
        "sum-negative-axis": reduce("SUM", (2,), real(2, 3), -1),
        "matmul": matmul((2, 3, 5), real(2, 3, 4), real(2, 4, 5)),
        "matmul-transposed": matmul((2, 3, 5), real(2, 3, 4), real(2, 5, 4), adj_y=True),
        "matmul-ranks": matmul((2, 3, 5), real(2, 3, 4), real(4, 5)),
        "dense-rank-3": dense((6, 2), real(2, 3, 4), const(real(2, 4))),
        "dense-rank-1": dense((1, 2), real(4), const(real(2, 4))),
        "dense-int8-weights": dense((3, 2), real(3, 4), const(int8(2, 4))),
        "conv-int8-weights": convolution(real(1, 4, 4, 2), int8(2, 2, 2, 2)),
        "conv-per-axis-weights": convolution(
            real(1, 4, 4, 2), int8(2, 2, 2, 2, scale=scales, axis=0)
        ),
        "depthwise-per-axis-weights": convolution(
            real(1, 4, 4, 2),
            int8(1, 2, 2, 2, scale=scales, axis=3),
            "DEPTHWISE_CONV_2D",
            "DepthwiseConv2D",
            depth_multiplier=1,
        ),
        "conv-groups": convolution(real(1, 4, 4, 4), real(2, 2, 2, 2)),
        "conv-relu-n1-to-1": convolution(
            real(1, 4, 4, 2), real(2, 2, 2, 2), fused_activation_function="RELU_N1_TO_1"
        ),
        "l2-pool": probe("L2_POOL_2D", (1, 2, 2, 1), real(1, 4, 4, 1), options=pool),
        "cast-int32": probe("CAST", (3,), real(3), dtype="Signed32"),
        "cast-boolean": probe("CAST", (3,), real(3) > 1, dtype="Float32"),
        "cast-int64": probe("CAST", (3,), whole(3).astype(np.int64), dtype="Float32"),
        "cast-uint8": probe("CAST", (3,), whole(3).astype(np.uint8), dtype="Float32"),
    }
