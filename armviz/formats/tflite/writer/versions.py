"""The version to give an operator, so that a runtime without the kernel for its types says so."""

from collections.abc import Mapping, Sequence
from typing import Any

from armviz.formats.tflite.litert.versions import versions

_BY_TYPE = {
    "INT8": {
        2: """ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION
            DEPTH_TO_SPACE DEQUANTIZE EQUAL EXP GATHER GELU GREATER GREATER_EQUAL L2_NORMALIZATION
            LESS LESS_EQUAL LOG LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL
            NOT_EQUAL PACK PAD PADV2 REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RESIZE_BILINEAR
            RESIZE_NEAREST_NEIGHBOR RSQRT SELECT SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH
            SPLIT SPLIT_V SQRT SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH TOPK_V2 TRANSPOSE
            UNPACK""",
        3: "BROADCAST_TO CONV_2D DEPTHWISE_CONV_2D FILL REVERSE_V2 SVDF TILE TRANSPOSE_CONV",
        4: "FULLY_CONNECTED",
    },
    "INT16": {
        2: "EXP LEAKY_RELU LOG QUANTIZE REDUCE_PROD SQRT SUM",
        3: """ABS AVERAGE_POOL_2D BATCH_MATMUL BROADCAST_TO CONCATENATION DEQUANTIZE FILL GATHER_ND
            LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD PACK PAD PADV2 REDUCE_MAX REDUCE_MIN RELU RELU6
            RSQRT SOFTMAX TANH TOPK_V2 TRANSPOSE_CONV""",
        4: """BATCH_TO_SPACE_ND CONV_2D GATHER MAXIMUM MINIMUM MUL RESIZE_BILINEAR
            RESIZE_NEAREST_NEIGHBOR SLICE SPACE_TO_BATCH_ND SPLIT UNPACK""",
        5: "ADD DEPTHWISE_CONV_2D SUB TRANSPOSE",
        7: "FULLY_CONNECTED",
    },
    "FLOAT16": {3: "DEQUANTIZE SUM"},
    "BOOL": {2: "REVERSE_V2", 3: "ARG_MAX ARG_MIN GATHER STRIDED_SLICE TRANSPOSE UNPACK"},
    "INT64": {3: "SUB", 4: "ADD", 5: "MUL"},
}
"""By the type of an operator's data, the versions that brought it."""
_BY_OPTION = {
    ("DEPTHWISE_CONV_2D", "dilation_w_factor"): 2,
    ("DEPTHWISE_CONV_2D", "dilation_h_factor"): 2,
    ("FULLY_CONNECTED", "keep_num_dims"): 5,
    ("FULLY_CONNECTED", "asymmetric_quantize_inputs"): 9,
    ("GATHER", "batch_dims"): 5,
    ("RESIZE_BILINEAR", "half_pixel_centers"): 3,
    ("RESIZE_NEAREST_NEIGHBOR", "align_corners"): 3,
    ("RESIZE_NEAREST_NEIGHBOR", "half_pixel_centers"): 3,
    ("STRIDED_SLICE", "ellipsis_mask"): 6,
    ("STRIDED_SLICE", "new_axis_mask"): 6,
    ("STRIDED_SLICE", "offset"): 8,
    ("TRANSPOSE_CONV", "fused_activation_function"): 4,
}
"""The versions that brought an option."""
_HYBRID = {"CONV_2D": 5, "DEPTHWISE_CONV_2D": 6, "FULLY_CONNECTED": 3, "SVDF": 2}
"""Those that brought quantized weights to float data."""
_DATA_POSITION = {"FILL": 1, "SELECT": 1, "SPLIT": 1, "TRANSPOSE_CONV": 2}


def version_for(
    operator: str, types: Sequence[str | None], options: Mapping[str, Any], earlier: int = 1
) -> int:
    """`types` are the inputs', `options` those that are set, and `earlier` the source file's."""
    if (known := versions(operator)) is None:
        return earlier
    data = types[_DATA_POSITION.get(operator, 0)] if types else None
    needs = [n for n, names in _BY_TYPE.get(data or "", {}).items() if operator in names.split()]
    needs += [_BY_OPTION.get((operator, name), 1) for name in options]
    if operator in _HYBRID and data == "FLOAT32" != types[1]:
        needs.append(_HYBRID[operator])
    if operator == "FULLY_CONNECTED" and not any(types[2:]):
        needs.append(6)
    return max([known[0], *(version for version in (*needs, earlier) if version in known)])
