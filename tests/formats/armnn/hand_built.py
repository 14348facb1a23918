"""Graphs that an .armnn file cannot hold as they stand, or that Arm NN would get wrong."""

import numpy as np

import armviz as av
from armviz import layers as L

RNG = np.random.default_rng(0)
BYTES = av.TensorInfo(None, "QAsymmS8", 0.05, 3)
COARSE = av.TensorInfo(None, "QAsymmS8", 0.11, -7)
SYMMETRIC = av.TensorInfo(None, "QSymmS8", 0.05)
NHWC = {"data_layout": "NHWC"}


def real(*shape):
    return RNG.uniform(-2, 2, shape).astype(np.float32)


def stored(*shape, info=BYTES):
    return av.Tensor.of(RNG.integers(-40, 40, shape, np.int8), info.with_shape(shape))


def built(x, *steps, dialect="ArmNN"):
    """A chain from the input x. A step is a layer, or a function of the graph and the tensor."""
    g = av.Graph(dialect=dialect)
    last = g.input("x", x.array, x.info) if isinstance(x, av.Tensor) else g.input("x", x)
    for step in steps:
        last = g.add(step, last) if isinstance(step, av.Layer) else step(g, last)
    for index, handle in enumerate(last if isinstance(last, tuple) else [last]):
        g.output(handle, f"y{index}")
    return g


def using(layer, *others, take=None, **named):
    def step(g, x):
        result = g.add(layer, x, *others, **named)
        return result if take is None else result[take]

    return step


def lstm(kind, shape, take=None, projection_weights=None, **fields):
    example = L.Lstm.example()
    weights = {slot: held for slot, held in example.inputs.items() if "state" not in slot}
    del weights["input"]
    layer = kind(activation_func=4, cifg_enabled=False, **fields)
    return built(
        real(*shape), using(layer, take=take, projection_weights=projection_weights, **weights)
    )


def shared_sequence():
    g = lstm(L.UnidirectionalSequenceLstm, (2, 5, 3), take=2)
    g.output(g.add(L.Concat(concat_axis=2), g.outputs["y0"], "x"), "both")
    return g


def fed_reshape(g, x):
    batch = g.add(L.Shape(end=1), x)
    return g.add(
        L.Reshape(target_shape=()), x, target_shape=g.add(L.Concat(), batch, np.int32([-1]))
    )


def stacked_parts(g, x):
    first, second, third = g.add(L.Splitter(axis=0, split_sizes=(1, 2, 2)), x)
    return first, g.add(L.Stack(), second, third)


def reshaped_part(g, x):
    first, second = g.add(L.Splitter(), x, outputs=[BYTES, COARSE])
    return first, g.add(L.Dequantize(), g.add(L.Reshape(target_shape=[-1]), second))


def detections():
    g = av.examples.playground(L.DetectionPostProcess)
    for name in [*g.outputs][:2]:
        g.remove_output(name)
    return g


PER_AXIS = av.TensorInfo(None, "QSymmS8", [0.01, 0.02, 0.03], 0, 3)
POOL = {"pool_width": 3, "pool_height": 2, "stride_x": 2, "stride_y": 2, **NHWC}
IMAGE = real(1, 5, 6, 2)
MIRROR = L.Pad(pad_list=[(0, 0), (1, 1), (1, 1), (0, 0)], padding_mode="Reflect")
SPREAD = {"stride_x": 3, "stride_y": 2, **NHWC}

GRAPHS = {
    "same padding": built(
        IMAGE, using(L.Convolution2d(padding="SameLower", stride_x=2, **NHWC), real(3, 2, 3, 2))
    ),
    "same pooling": built(IMAGE, L.Pooling2d(pool_type="Average", padding="Same", **POOL)),
    "counted overhang": built(
        IMAGE,
        L.Pooling2d(
            pool_type="Average",
            output_shape_rounding="Ceiling",
            padding_method="IgnoreValue",
            counts_overhang=True,
            **POOL,
        ),
    ),
    "fused activation": built(
        stored(2, 5), using(L.Addition(fused_activation="ReLuN1To1"), stored(5), outputs=COARSE)
    ),
    "fused on integers": built(
        np.int32([-4, 2, 9]), using(L.Addition(fused_activation="ReLu6"), np.int32(1))
    ),
    "weights layout": built(
        stored(1, 4, 4, 2),
        using(
            L.Convolution2d(weights_layout="KIO", **NHWC),
            stored(2, 2, 2, 3, info=PER_AXIS),
            outputs=COARSE,
        ),
    ),
    "transposed, same": built(
        IMAGE, using(L.TransposeConvolution2d(padding="Same", **SPREAD), real(3, 3, 2, 2))
    ),
    "transposed, dilated": built(
        IMAGE,
        using(
            L.TransposeConvolution2d(dilation_x=2, output_padding=(1, 2), pad_left=1, **SPREAD),
            real(3, 3, 2, 2),
        ),
    ),
    "kept axes": built(
        real(2, 3, 4),
        using(L.FullyConnected(keep_num_dims=True), real(4, 5)),
        L.ArgMinMax(axis=1, keep_dims=True),
    ),
    "fed field": built(real(2, 3, 4), fed_reshape),
    "scalars": built(
        real(4),
        using(L.Gather(), np.int32(2)),
        L.Transpose(),
        lambda g, x: g.add(L.Stack(), x, x),
        using(L.Comparison(operation="Less"), np.float32(0.5)),
    ),
    "rank": built(real(2, 3), L.Rank(), using(L.Addition(), np.int32([1])), L.Tile(multiples=[2])),
    "flattened softmax": built(real(2, 3, 4), L.Softmax(axis=1, flatten=True)),
    "averaged window": built(
        IMAGE, L.Normalization(norm_size=3, alpha=0.6, beta=0.75, k=1, averaged=True, **NHWC)
    ),
    "dropped axis": built(real(3, 2), L.Splitter(axis=1, drop_axis=True)),
    "slice by axes": built(
        real(3, 5, 2), L.StridedSlice(axes=[1], begin=[-2], end=[-(2**62)], stride=[-1])
    ),
    "slice with an ellipsis": built(
        real(3, 5, 2),
        L.StridedSlice(begin=[0, -1], end=[0, 0], ellipsis_mask=1, shrink_axis_mask=2),
    ),
    "broadcast": built(real(3, 1), L.BroadcastTo(broadcast_to_shape=(2, 3, 4)), L.Flatten()),
    "computed constant": built(
        real(2, 2), lambda g, x: g.add(L.Addition(), x, g.add(L.Trilu(), real(2, 2)))
    ),
    "lstm, output only": lstm(L.Lstm, (2, 3), output_only=True),
    "lstm, cell state only": lstm(L.Lstm, (2, 3), take=2),
    "sequence lstm": lstm(L.UnidirectionalSequenceLstm, (2, 5, 3), output_only=True),
    "lstm, input read again": shared_sequence(),
    "projection without a bias": lstm(
        L.Lstm, (2, 3), 3, projection_enabled=True, projection_weights=real(4, 4)
    ),
    "unread view": built(
        real(2, 6), using(L.Splitter(axis=1, split_sizes=(1, 2, 3)), take=1), L.Activation()
    ),
    "unread boxes": detections(),
    "stack of later views": built(real(5, 2), stacked_parts),
    "reshape of a later view": built(stored(4, 2), reshaped_part),
    "reshape with a new scale": built(
        stored(4, 2), using(L.Reshape(target_shape=[8]), outputs=COARSE), L.Dequantize()
    ),
    "boolean constant": built(np.bool_([1, 1, 0]), using(L.LogicalBinary(), np.bool_([1, 0, 1]))),
    "dequantized constant": built(
        real(3),
        lambda g, x: g.add(
            L.Addition(),
            x,
            g.add(L.Dequantize(), av.Tensor.of([1, 2, 3], av.TensorInfo(None, "QAsymmU8", 0.5))),
        ),
    ),
    "mirror before a convolution": built(
        IMAGE, MIRROR, using(L.Convolution2d(**NHWC), real(1, 3, 3, 2))
    ),
    "symmetric bytes": built(
        stored(2, 5, info=SYMMETRIC),
        using(
            L.Subtraction(fused_activation="ReLu6"), stored(5, info=SYMMETRIC), outputs=SYMMETRIC
        ),
        using(L.FullyConnected(), stored(5, 3, info=SYMMETRIC), outputs=SYMMETRIC),
    ),
    "soft relu": built(np.float32([-100, 0, 2, 100]), L.Activation(function="SoftReLu")),
    "large integers": built(np.int32([2**31 - 1, -(2**31), -(2**24) - 1]), L.Tile(multiples=[2])),
    "another dialect": built(real(2, 3), L.Reduce(), L.Activation(), dialect="ONNX"),
}
