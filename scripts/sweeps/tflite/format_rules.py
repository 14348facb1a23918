"""Rules of TFLite that LiteRT does not always enforce.

They come from its quantization specification and its operators' definitions. LiteRT runs some
models that break one, mostly to meaningless results, so an error there is no false alarm. The rules
are judged on the model alone, never on what armviz says of it.
"""

from collections.abc import Callable, Iterator

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from scripts.sweeps.cases import Arrays
from scripts.sweeps.tflite.seeds import SEEDS
from scripts.sweeps.tflite.specimen import Specimen, Tensor

_WEIGHTED = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 0, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 2}
"""The position of the input. The weights are input 1, and the bias is the last."""
_FREE_INPUTS = "CAST BITCAST QUANTIZE DEQUANTIZE SHAPE RANK WHERE ARG_MAX ARG_MIN BUCKETIZE"
_KEEP_SCALES = """
AVERAGE_POOL_2D MAX_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RESHAPE SQUEEZE PAD PADV2 GATHER
GATHER_ND SLICE STRIDED_SLICE SPLIT SPLIT_V TRANSPOSE TILE BROADCAST_TO SELECT SELECT_V2 REVERSE_V2
SPACE_TO_DEPTH DEPTH_TO_SPACE CONCATENATION DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP DENSIFY TOPK_V2
"""
_NEED_SCALES = """
RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU HARD_SWISH ELU GELU TANH EXP PRELU SOFTMAX MEAN SUM
AVERAGE_POOL_2D MAX_POOL_2D RESIZE_BILINEAR QUANTIZE DEQUANTIZE BATCH_MATMUL EMBEDDING_LOOKUP
TFLite_Detection_PostProcess DIV
"""
_REDUCTIONS = "MEAN SUM REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD"
_INT32_INDICES = "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND TRANSPOSE ONE_HOT"
_LACKING_TYPES = {
    "BITWISE_XOR RIGHT_SHIFT": "qint8 quint8 qint16",
    "MUL": "int8 uint8",
    "MATRIX_DIAG MATRIX_SET_DIAG": "bool float16 bfloat16 float64 uint16 uint32 uint64",
    "IF": "uint32",  # ADD lacks it, in the branch that may not run.
    "REDUCE_PROD REDUCE_MAX REDUCE_MIN SUM RESIZE_NEAREST_NEIGHBOR": "bool",
}


_OTHER_TYPE = "a tensor of another type than its operator's"
_OUT_OF_RANGE = "a size or setting out of range"


def broken_rule(model: Specimen, original: Specimen) -> str | None:
    """The rule that a change has broken, if any."""
    places = zip(
        [*model.inputs, *model.outputs], [*original.inputs, *original.outputs], strict=False
    )
    pairs = [(new, old) for new, old in places if new and old]
    if len(model.inputs) == len(original.inputs):
        if any(new.kind != old.kind and _must_keep_type(model, new, old) for new, old in pairs):
            return _OTHER_TYPE
        if any(_reshapes_weights(model, new, old) for new, old in pairs):
            return _OUT_OF_RANGE
    return next((name for name, is_broken in _RULES.items() if is_broken(model)), None)


def empty_window(operator: str, outputs: Arrays) -> str | None:
    is_empty = any(not output.size for output in outputs.values())
    has_window = any(word in operator for word in ("CONV", "POOL", "RESIZE"))
    return _OUT_OF_RANGE if is_empty and has_window else None


def _is_among(model: Specimen, operators: str) -> bool:
    return model.operator in operators.split()


def _must_keep_type(model: Specimen, tensor: Tensor, old: Tensor) -> bool:
    if tensor.role == "output":
        return not _is_among(model, "CAST BITCAST QUANTIZE")
    if tensor is model.inputs[0] and _is_among(model, _FREE_INPUTS):
        return False
    is_index = old.kind != model.kind and old.kind in ("int32", "int64")
    wide_index = is_index and tensor.kind in ("int32", "int64")
    return not wide_index or _is_among(model, _INT32_INDICES)


def _quantized(model: Specimen) -> Iterator[Tensor]:
    return (tensor for tensor in model.named_tensors() if tensor.scales)


def _bad_encoding(model: Specimen) -> bool:
    def is_bad(tensor: Tensor) -> bool:
        limits = np.iinfo(tensor.array.dtype)
        in_range = all(limits.min <= zero <= limits.max for zero in tensor.zero_points)
        return min(tensor.scales) <= 0 or not in_range

    return any(map(is_bad, _quantized(model)))


def _per_axis_data(model: Specimen) -> bool:
    if _is_among(model, "DEQUANTIZE EMBEDDING_LOOKUP DENSIFY"):
        return False
    for tensor in _quantized(model):
        is_weight = model.operator in _WEIGHTED and tensor.role == "constant"
        axis = 3 if model.operator == "DEPTHWISE_CONV_2D" and tensor.array.ndim > 1 else 0
        if len(tensor.scales) > 1 and not (is_weight and tensor.axis == axis):
            return True
    return False


def _changed_scale(model: Specimen) -> bool:
    signed = [t for t in _quantized(model) if t.kind != "quint8"]
    encodings = {(*tensor.scales, *tensor.zero_points) for tensor in signed}
    return _is_among(model, _KEEP_SCALES) and len(encodings) > 1


def _bad_weights(model: Specimen) -> bool:
    if model.operator == "SVDF":
        return any(x and any(x.zero_points) for x in model.inputs[1:3])
    if (position := _WEIGHTED.get(model.operator)) is None or len(model.inputs) <= max(position, 1):
        return False
    x, weights, last = model.inputs[position], model.inputs[1], model.inputs[-1]
    if weights and weights.kind == "qint8" and any(weights.zero_points):
        return True
    if not (x and weights and last) or len(model.inputs) != (4 if position else 3):
        return False
    if last.array.ndim != 1 or any(last.zero_points):
        return True
    products = np.outer(x.scales, weights.scales).ravel()
    pairs = zip(np.resize(products, 64), np.resize(last.scales, 64), strict=True)
    return bool(last.scales) and any(abs(a - b) > 1e-6 * a for a, b in pairs)


def _lacking_type(model: Specimen) -> bool:
    kinds = {tensor.kind for tensor in model.named_tensors()}
    if model.operator == "FAKE_QUANT":
        return kinds != set(SEEDS["FAKE_QUANT"].kinds)
    last = model.inputs[-1].kind if model.inputs and model.inputs[-1] else None
    if (model.operator, last) in (("PRELU", "qint16"), ("QUANTIZE", "int32")):
        return True
    lacking = {**_LACKING_TYPES, _NEED_SCALES: "int8 uint8 int16"}
    return any(_is_among(model, ops) and kinds & set(bad.split()) for ops, bad in lacking.items())


def _bad_wiring(model: Specimen) -> bool:
    has_one = _is_among(model, "CONCATENATION MIRROR_PAD SIGN")
    has_spare = _is_among(model, "MIRROR_PAD") and len(model.inputs) > 2
    loops = any(output in model.inputs for output in model.outputs)
    return loops or has_spare or (has_one and len(model.outputs) > 1)


def _out_of_range(model: Specimen) -> bool:
    check = _RANGES.get(model.operator)
    try:
        return bool(check and check(model.options, *(x and x.array for x in model.inputs)))
    except (
        AttributeError,
        IndexError,
        TypeError,
        ValueError,
    ):  # It lacks an option, input or axis.
        return False


def _bad_bounds(options, x, begin, end, strides) -> bool:
    masks = [value for name, value in vars(options).items() if name.endswith("Mask")]
    lengths = {len(begin), len(end), len(strides)}
    is_long = len(begin) - options.newAxisMask.bit_count() > x.ndim
    if options.offset and (any(masks) or min(begin.min(), end.min(), strides.min()) < 0):
        return True  # Only a converter's plain forward slices give `end` as a length.
    shrunk = [n for n in range(min(len(begin), x.ndim)) if options.shrinkAxisMask >> n & 1]
    if any(strides[n] < 0 or not -x.shape[n] <= begin[n] < x.shape[n] for n in shrunk):
        return True
    return len(lengths) > 1 or is_long or min(masks) < 0 or options.ellipsisMask.bit_count() > 1


def _bad_lengths(options, x, lengths) -> bool:
    return lengths.min() < 0 or lengths.max() > x.shape[options.seqDim]


def _empty_pool(options, x) -> bool:
    return min(options.filterWidth, options.filterHeight) < 1


def _bad_overlap(options, boxes, scores, count, overlap, *others) -> bool:
    return overlap.min() < 0 or overlap.max() > 1


def _bad_grid(options, x) -> bool:
    return options is None or options.min >= options.max or not 2 <= options.numBits <= 16


def _clamps_below_zero(options, x, y) -> bool:
    relu_n1_to_1 = schema.ActivationFunctionType.RELU_N1_TO_1
    return x.dtype == np.uint32 and options.fusedActivationFunction == relu_n1_to_1


def _bad_order(options, x, order) -> bool:
    return sorted(order.ravel() % max(x.ndim, 1)) != list(range(x.ndim))


def _misnamed_output(model: Specimen) -> bool:
    """An option that repeats the type of the last output."""
    named = [getattr(model.options, name, None) for name in ("outputType", "outType", "idxOutType")]
    names = [tensor.array.dtype.name.upper() for tensor in model.outputs[-1:]]
    types = [getattr(schema.TensorType, name) for name in names]
    return any(each is not None and [each] != types for each in named)


def _reshapes_weights(model: Specimen, new: Tensor, old: Tensor) -> bool:
    """These kernels read the sizes that they need, and never look at the rest of a shape."""
    is_lax = model.operator.endswith(("LSTM", "RNN", "SVDF", "PostProcess"))
    return is_lax and old.role == "constant" and new.array.shape != old.array.shape


_RANGES: dict[str, Callable[..., bool]] = {
    "BROADCAST_ARGS": lambda options, *shapes: any(shape.min() < 0 for shape in shapes),
    "FAKE_QUANT": _bad_grid,
    "SOFTMAX": lambda options, x: options is None or options.beta <= 0,
    "LOG_SOFTMAX": lambda options, x: not x.ndim,
    "SPLIT": lambda options, axis, x: axis.size != 1,
    "SPLIT_V": lambda options, x, sizes, axis: axis.size != 1,
    "CONV_3D": lambda options, x, weights, bias: bias.ndim != 1,
    "CONV_3D_TRANSPOSE": lambda options, shape, weights, x, bias: bias.ndim != 1,
    "MUL": _clamps_below_zero,
    "SVDF": lambda options, x, *others: x.ndim != 2,
    "TILE": lambda options, x, multiples: multiples.ndim != 1,
    "TRANSPOSE": _bad_order,
    **dict.fromkeys(_REDUCTIONS.split(), lambda options, x, axes: not x.ndim),
    "ATAN2": lambda options, y, x: y.shape != x.shape,
    "FULLY_CONNECTED": lambda options, x, weights, *bias: x.size % weights.shape[1] != 0,
    "REVERSE_SEQUENCE": _bad_lengths,
    "SPACE_TO_BATCH_ND": lambda options, x, blocks, pads: pads.min() < 0,
    "STRIDED_SLICE": _bad_bounds,
    "TFLite_Detection_PostProcess": lambda options, *inputs: any(
        value <= 0 for name, value in options.items() if name.endswith(("_scale", "detections"))
    ),
    "TOPK_V2": lambda options, x, k: k.min() < 0,
    **dict.fromkeys(("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"), _bad_overlap),
    **dict.fromkeys(("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"), _empty_pool),
}
_RULES: dict[str, Callable[[Specimen], bool]] = {
    _OTHER_TYPE: _misnamed_output,
    "a loop or a spare tensor": _bad_wiring,
    "a type that the operator lacks": _lacking_type,
    "a scale or zero point out of range": _bad_encoding,
    "scales for each channel of data": _per_axis_data,
    "another scale where the operator keeps it": _changed_scale,
    "weights with a zero point, or a bias that does not fit them": _bad_weights,
    _OUT_OF_RANGE: _out_of_range,
}
