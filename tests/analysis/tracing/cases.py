"""Settings that neither the layers' examples nor Arm NN's vectors have."""

import numpy as np

import armviz as av
from armviz import layers as L

_BOUNDS = {
    *("DetectionPostProcess", "NonMaxSuppression", "NonZero"),
    *("Lstm", "QLstm", "QuantizedLstm", "UnidirectionalSequenceLstm", "Rnn", "Gru", "PackedLstm"),
    *("If", "While", "Loop", "Svdf", "ScatterNd", "ScatterElements"),
    *("PaddedNonMaxSuppression", "GridSample", "RealFourier2d", "ShortTimeFourier"),
    *("Scan", "Unique", "RoiAlign", "Col2Im", "DeformableConvolution2d"),
    *("SelfAttention", "MultiHeadAttention", "GroupQueryAttention", "RotaryEmbedding"),
    *("EmbedLayerNormalization", "DequantizeNBits", "DequantizeBnb4", "GatherBlockQuantized"),
}
NO_WORKLOAD = ("StandIn", "Merge", "Switch", "QLstm", "QuantizedLstm")
_SUMS = (L.FullyConnected, L.BatchMatMul, L.Resize, L.Mean)


def is_bound(layer, output):
    """Whether the layer is let off with a bound."""
    adjugates = isinstance(layer, L.BatchMatMul) and (layer.adjoint_x or layer.adjoint_y)
    if isinstance(layer, L.Attention):
        return output > 0
    return adjugates or layer.kind in _BOUNDS


def is_linear(layer, output):
    """Whether the layer must show weights that give its result."""
    if is_bound(layer, output) or getattr(layer, "fused_activation", None):
        return False
    if isinstance(layer, L.Interpolate):
        return layer.coordinates != "TfCropAndResize"
    if isinstance(layer, L.Gemm | L.Attention):
        return not getattr(layer, "int8_block_size", 0)
    choices = {getattr(layer, name, None) for name in ("pool_type", "reduce_operation")}
    sums = bool(choices & {"Average", "Sum", "Mean"})
    return sums or isinstance(layer, _SUMS) or "Convolution" in layer.kind


def graph_of(layer, *inputs):
    """A layer on inputs that are arrays, or shapes to fill with random numbers."""
    rng, graph = np.random.default_rng(0), av.Graph()
    arrays = [rng.normal(size=x).astype("f4") if isinstance(x, tuple) else x for x in inputs]
    graph.add(layer, *(graph.input(f"x{n}", x) for n, x in enumerate(arrays)), name="layer")
    return graph


def ints(*values):
    return np.array(values, np.int32)


def bytes_(*shape):
    return np.random.default_rng(0).integers(9, size=shape, dtype=np.uint8)


ENCODINGS = (bytes_(3), bytes_(2), bytes_(1), *map(np.float32, ([1, 2, 3], [0.5, 1], [4])))
NHWC, NCHW = {"data_layout": "NHWC"}, {"data_layout": "NCHW"}
POOL = {"pool_height": 3, "pool_width": 2, "stride_y": 2, "stride_x": 2}

AWKWARD = [
    (L.SkipLayerNormalization(), (2, 3, 4), (1, 3, 4), (4,), (4,), (4,)),
    (L.SkipLayerNormalization(simplified=True), (2, 3, 4), (3, 4), (4,)),
    (L.MatMulNBits(int8_block_size=16), (2, 20), (3, 20), (3,)),
    (L.Convolution2d(**NCHW, groups=2, padding="Same", stride_x=2), (2, 4, 5, 6), (6, 2, 3, 2)),
    (L.Convolution2d(**NHWC, weights_layout="KIO", dilation_y=2), (1, 6, 4, 2), (2, 3, 2, 5), (5,)),
    (L.Convolution2d(**NHWC, fused_activation="ReLu6"), (1, 4, 4, 70), (2, 3, 3, 70), (2,)),
    (L.Convolution1d(data_layout="NWC", padding="SameLower", groups=3), (1, 7, 3), (6, 4, 1)),
    (L.DepthwiseConvolution2d(**NCHW, padding="Same"), (1, 2, 4, 4), (1, 3, 3, 6), (6,)),
    (
        L.TransposeConvolution2d(**NCHW, groups=2, stride_y=3, stride_x=2, weights_layout="IOK"),
        *((1, 4, 3, 3), (4, 3, 2, 3), (6,)),
    ),
    (
        L.TransposeConvolution2d(**NHWC, padding="Same", stride_y=2, dilation_x=2),
        *((1, 3, 4, 2), (3, 3, 2, 2)),
    ),
    (L.FullyConnected(keep_num_dims=True, transpose_weight_matrix=True), (2, 3, 4), (5, 4), (5,)),
    (L.FullyConnected(), (2, 3, 2), (6, 4)),
    (L.BatchMatMul(transpose_x=True), (2, 1, 4, 3), (3, 4, 2)),
    (L.Gemm(transpose_a=True, alpha=0.5, beta=2), (3, 2), (3, 4), (2, 1)),
    (L.Gemm(any_rank=True), (2, 2, 3), (3, 4)),
    (L.Einsum(equation="bii,...j->b...i"), (2, 3, 3), (2, 4)),
    (L.Einsum(equation="...ij,...kj"), (2, 3, 4), (1, 2, 4)),
    (L.Attention(is_causal=True, softcap=2), (2, 4, 3, 2), (2, 2, 5, 2), (2, 2, 5, 3), (4, 1, 4)),
    (
        L.Attention(q_num_heads=4, kv_num_heads=2, left_window_size=1),
        *((2, 3, 8), (2, 4, 4), (2, 4, 6), np.tri(3, 4, 1, bool)),
    ),
    (L.IntegerMatMul(), bytes_(3, 4), bytes_(4, 2), *ENCODINGS),
    (L.IntegerConvolution1d(data_layout="NCW", pad_left=1), bytes_(1, 2, 4), bytes_(2, 2, 2)),
    (L.Pooling2d(**NHWC, **POOL, padding="Same", pool_type="Average"), (1, 5, 5, 2)),
    (L.Pooling2d(**NCHW, **POOL, dilation_x=2, pad_top=1, indices="RowMajor"), (1, 2, 6, 6)),
    (L.Pooling2d(**NHWC, **POOL, pool_type="Lp", p=3), (1, 5, 5, 1)),
    (L.Interpolate(mode="Linear", sizes=[2, 3], antialias=True), (7, 8)),
    (L.Interpolate(mode="Cubic", scales=[2], axes=[1], exclude_outside=True), (2, 4)),
    (L.Interpolate(scales=[1, 0.6, 2.5]), (2, 5, 3)),
    (
        L.Interpolate(
            mode="Linear", sizes=[3, 4], coordinates="TfCropAndResize", roi=[0.2, -0.3, 1.4, 0.9]
        ),
        (4, 5),
    ),
    (L.Pad(pad_list=[(1, 1), (0, 2)], pad_value=3), (2, 3)),
    (L.Pad(pad_list=[(1, 1)], pad_value=float("nan")), (3,)),
    (L.PadOrCrop(pads=(2, -1, -1, 3), mode="Wrap"), (3, 4)),
    (L.Gather(axis=2, batch_dims=1), (2, 3, 4, 2), ints([3, 0, -1], [1, 1, 2])),
    (L.GatherNd(batch_dims=1), (2, 3, 4), ints([[2], [0]], [[1], [1]])),
    (L.EmbeddingLookup(), ints([3, 0], [1, 3]), (4, 3)),
    (L.Select(by_row=True), np.array([True, False, True]), (3, 2), (3, 2)),
    (L.Select(), np.array([[True], [False]]), (3,), (2, 1)),
    (L.Softmax(axis=1, flatten=True, beta=2), (2, 3, 2)),
    (L.LayerNormalization(axis=1, with_statistics=True), (2, 3, 4), (4,), (3, 1)),
    (L.GroupNormalization(num_groups=2, scale_per_group=True), (2, 6, 3), (2,), (2,)),
    (L.InstanceNormalization(**NCHW), (2, 3, 2, 2), (3,), (3,)),
    (L.Normalization(**NCHW, norm_size=4, averaged=True, alpha=1, beta=1, k=1), (1, 6, 2, 2)),
    (L.Cumulative(axis=0, exclusive=True, reverse=True), (4, 2)),
    (L.Reduce(v_axis=[0, 2], reduce_operation="Prod"), (2, 3, 2)),
    (L.Mean(), (2, 3)),
    (L.ArgMinMax(axis=0, keep_dims=True), (3, 2)),
    (L.DequantizeLinear(axis=1), ints([1, 2, 3], [4, 5, 6]), (3,), ints(1, 0, 2)),
    (L.DequantizeLinear(axis=1, block_size=2), ints([1, 2, 3], [4, 5, 6]), (2, 2)),
    *((L.Activation(function=each), (8,)) for each in L.ActivationFunction),
    *((L.Activation(function=each, a=1.5, b=-0.5), (8,)) for each in L.ActivationFunction),
    *((L.MathReduce(reduce_operation=each), (3,)) for each in ("L1", "LogSum", "LogSumExp")),
    *((L.Cumulative(operation=each), (4,)) for each in L.CumulativeOperation),
    *((L.ElementwiseVariadic(operation=each), (2,), (2,), (1,)) for each in L.VariadicOperation),
    (L.LpNormalization(p=1), (2, 3)),
    (L.Fourier(axis=0, length=3), (5, 2, 2)),
    (L.Fourier(length=7, inverse=True, onesided=True), (2, 4, 2)),
    (L.Chunk(axis=-1, split_sizes=[1, 2, 2], position=-2), (2, 5)),
    (L.Addition(), (), ()),
    (L.Reshape(target_shape=[1, 1]), ()),
    (L.Reduce(v_axis=[1]), (2, 0)),
    (L.Concat(concat_axis=0), (0, 2), (1, 2)),
]
