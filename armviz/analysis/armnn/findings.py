"""What a check against Arm NN can find: which rule is broken, and what Arm NN then does."""

from dataclasses import dataclass
from typing import Any

from armviz.core.choice import Choice
from armviz.core.inference.diagnostics import Code, Fault


class Rule(Choice):
    """The values are stable. Each starts with the part of Arm NN that has the limit.

    A model that reaches Arm NN as its own layers, with no parser, is free of the parser rules.
    """

    # Either parser
    OPERATOR = "parser/operator"
    TENSOR_TYPE = "parser/tensor-type"
    COMPUTED_FIELD = "parser/computed-field"
    COMPUTED_WEIGHTS = "parser/computed-weights"
    SCALAR = "parser/scalar"
    NEGATIVE_AXIS = "parser/negative-axis"
    PARSED_RANK = "parser/rank"
    # The TFLite parser
    SUBGRAPHS = "parser/subgraphs"
    OPTIONS = "parser/options"
    FUSED_ACTIVATION = "parser/fused-activation"
    EQUAL_SCALES = "parser/equal-scales"
    REQUANTIZED = "parser/requantized"
    BIAS_SCALE = "parser/bias-scale"
    INT64_FIELD = "parser/int64-field"
    OPEN_SIZE = "parser/open-size"
    BLOCK_SIZE = "parser/block-size"
    RESIZE_FLAG = "parser/resize-flag"
    PAD_VALUE = "parser/pad-value"
    FLOOR_DIV = "parser/floor-div"
    LSTM_STATE = "parser/lstm-state"
    # The ONNX parser
    CONSTANT_SOURCE = "parser/constant-source"
    ACTIVATION_FIELDS = "parser/activation-fields"
    CLIP_BOUNDS = "parser/clip-bounds"
    CEIL_MODE = "parser/ceil-mode"
    DILATION = "parser/dilation"
    DEPTHWISE_BIAS = "parser/depthwise-bias"
    SAME_PADDING = "parser/same-padding"
    MATMUL_FORM = "parser/matmul-form"
    BIAS_SHAPE = "parser/bias-shape"
    RESHAPE_TARGET = "parser/reshape-target"
    SHAPE_RANGE = "parser/shape-range"
    FLATTEN_AXIS = "parser/flatten-axis"
    UNSQUEEZE_AXES = "parser/unsqueeze-axes"
    # The deserializer, which reads .armnn files
    SOFT_RELU = "deserializer/soft-relu"
    # Arm NN's layers, on any backend
    LAYER = "layer/missing"
    SETTING = "layer/setting"
    FED_FIELD = "layer/computed-field"
    GROUPS = "layer/groups"
    RANK = "layer/rank"
    EQUAL_RANKS = "layer/equal-ranks"
    EMPTY_TENSOR = "layer/empty-tensor"
    UNKNOWN_SIZE = "layer/unknown-size"
    WEIGHTS_TYPE = "layer/weights-type"
    BIAS_TYPE = "layer/bias-type"
    PER_AXIS = "layer/per-axis"
    SLICE_MASKS = "layer/slice-masks"
    SHRUNK_AXIS = "layer/shrunk-axis"
    TRANSPOSED_SIZE = "layer/transposed-size"
    # Its optimizer
    MIRROR_PAD = "optimizer/mirror-pad"
    CONSTANT_DEQUANTIZE = "optimizer/constant-dequantize"
    UNUSED_INPUT = "optimizer/unused-input"
    SOFTMAX_SCALE = "optimizer/softmax-scale"
    # The CpuRef backend
    WORKLOAD = "cpuref/missing"
    TYPE = "cpuref/type"
    FUSED_INTEGERS = "cpuref/fused-integers"
    CAST_ROUNDING = "cpuref/cast-rounding"
    CAST_SCALE = "cpuref/cast-scale"
    PAD_RANK_5 = "cpuref/pad-rank-5"
    OVERLAPPING_VIEWS = "cpuref/overlapping-views"
    NORMALIZATION = "cpuref/normalization"
    DETECTION_CLASSES = "cpuref/detection-classes"
    LARGE_INTEGERS = "cpuref/large-integers"
    FLOAT16_OVERFLOW = "cpuref/float16-overflow"
    UNREAD_OUTPUT = "cpuref/unread-output"
    FINAL_STATE = "cpuref/final-state"


@dataclass(frozen=True)
class Finding:
    """What its fault suggests must keep the model's results: it is offered as a fix that does."""

    rule: Rule
    fault: Fault

    @property
    def is_refusal(self) -> bool:
        return self.fault.code is Code.ARMNN_REFUSES


def refusal(rule: Rule, text: str, **details: Any) -> Finding:
    return Finding(rule, Fault(Code.ARMNN_REFUSES, text, **details))


def mistake(rule: Rule, text: str, **details: Any) -> Finding:
    return Finding(rule, Fault(Code.ARMNN_MISCOMPUTES, text, **details))
