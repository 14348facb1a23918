"""The versions of each builtin operator that LiteRT has a kernel for."""

from functools import cache

from armviz.formats.tflite.options import OPERATORS

_NEWEST = {
    1: "TFLite_Detection_PostProcess",  # And every builtin that is not listed.
    2: """COS DEPTH_TO_SPACE DIV EXP FAKE_QUANT FLOOR_MOD L2_NORMALIZATION LEAKY_RELU LESS_EQUAL LOG
        LOG_SOFTMAX RANGE REDUCE_PROD SELECT_V2 SIGN SIN SPACE_TO_DEPTH SQRT SQUARED_DIFFERENCE
        SQUEEZE WHERE""",
    3: """ARG_MAX ARG_MIN AVERAGE_POOL_2D BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN
        FLOOR_DIV GELU GREATER GREATER_EQUAL LESS LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD REDUCE_MAX
        REDUCE_MIN RELU RELU6 RNN RSQRT SPARSE_TO_DENSE SPLIT_V SUM TANH TILE TOPK_V2
        UNIDIRECTIONAL_SEQUENCE_RNN""",
    4: """BATCH_TO_SPACE_ND LSTM MAXIMUM MINIMUM NOT_EQUAL RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
        REVERSE_V2 SELECT SOFTMAX SPACE_TO_BATCH_ND SVDF UNIDIRECTIONAL_SEQUENCE_LSTM""",
    5: "ABS BROADCAST_TO EQUAL FILL PACK SPLIT SUB TRANSPOSE_CONV",
    6: "ADD BATCH_MATMUL DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP GATHER_ND PAD PADV2 QUANTIZE UNPACK",
    7: "CONCATENATION DEPTHWISE_CONV_2D",
    8: "CONV_2D GATHER MUL SLICE STRIDED_SLICE",
    9: "TRANSPOSE",
    10: "CAST DEQUANTIZE",
    18: "FULLY_CONNECTED",
}
_BY_OPERATOR = {name: newest for newest, names in _NEWEST.items() for name in names.split()}


@cache
def versions(operator: str) -> range | None:
    """None for a custom or StableHLO operator, whose kernel a program may bring."""
    is_known = operator in _BY_OPERATOR or operator in OPERATORS
    if not is_known or operator.startswith(("CUSTOM", "DELEGATE", "STABLEHLO")):
        return None
    return range(2 if operator == "BROADCAST_TO" else 1, _BY_OPERATOR.get(operator, 1) + 1)
