"""The field ids of an .armnn file. Fields carry the names that the layers give them."""

from armviz.formats.importer.flatbuffer import Schema

_ENUMS = {
    "Type": (
        "Float16 Float32 QAsymmU8 Signed32 Boolean QSymmS16 "  # 2 and 5 are retired numbers
        "QAsymmU8 QSymmS16 QAsymmS8 QSymmS8 Signed64"
    ),
    "Layout": "NHWC NCHW NDHWC NCDHW",
    "Function": (
        "Sigmoid TanH Linear ReLu BoundedReLu SoftReLu LeakyReLu Abs Sqrt Square Elu HardSwish Gelu"
    ),
    "Extreme": "Min Max",
    "Relation": "Equal Greater GreaterOrEqual Less LessOrEqual NotEqual",
    "Unary": "Abs Rsqrt Sqrt Exp Neg LogicalNot Log Sin Ceil",
    "Binary": "Add Div Maximum Minimum Mul Sub SqDiff Power FloorDiv",
    "Logical": "LogicalAnd LogicalOr",
    "Reduction": "Sum Max Mean Min Prod",
    "Scatter": "Update Add Sub Max Min Mul",
    "Pool": "Max Average L2",
    "Rounding": "Floor Ceiling",
    "PoolPadding": "IgnoreValue Exclude",
    "Border": "Constant Reflect Symmetric",
    "Sampling": "NearestNeighbor Bilinear",
    "NormChannels": "Across Within",
    "NormMethod": "LocalBrightness LocalContrast",
}

_KINDS = """
Activation Addition BatchToSpaceNd BatchNormalization Constant Convolution2d DepthwiseConvolution2d
FullyConnected Input Multiplication Output Permute Pooling2d Reshape Softmax SpaceToBatchNd Division
Minimum Equal Maximum Normalization Pad Rsqrt Floor Greater ResizeBilinear Subtraction StridedSlice
Gather Mean Merger L2Normalization Splitter DetectionPostProcess Lstm QuantizedLstm Quantize
Dequantize Merge Switch Concat SpaceToDepth Prelu TransposeConvolution2d Resize Stack Abs ArgMinMax
Slice DepthToSpace InstanceNormalization LogSoftmax Comparison StandIn ElementwiseUnary Transpose
QLstm Fill Rank LogicalBinary Reduce Cast Shape UnidirectionalSequenceLstm ChannelShuffle
Convolution3d Pooling3d GatherNd BatchMatMul ElementwiseBinary ReverseV2 Tile ScatterNd
"""

_TYPES = """
Addition Input Multiplication Output Pooling2d Reshape Softmax Convolution2d DepthwiseConvolution2d
Activation Permute FullyConnected Constant SpaceToBatchNd BatchToSpaceNd Division Minimum Equal
Maximum Normalization Pad Rsqrt Floor BatchNormalization Greater ResizeBilinear Subtraction
StridedSlice Gather Mean Merger L2Normalization Splitter DetectionPostProcess Lstm Quantize
Dequantize Merge Switch Concat SpaceToDepth Prelu TransposeConvolution2d Resize Stack QuantizedLstm
"""
LAYER_TYPES = {
    kind: number for number, kind in enumerate(dict.fromkeys([*_TYPES.split(), *_KINDS.split()]))
}
"""The number in a layer's base. From Abs on, these run in the order of the union."""

_PADS = "pad_left:I pad_right:I pad_top:I pad_bottom:I"
_STRIDES = "stride_x:I stride_y:I"
_DILATIONS = "dilation_x:I=1 dilation_y:I=1"
_CONVOLUTION = f"{_PADS} {_STRIDES} {_DILATIONS} bias_enabled:? data_layout:Layout=NCHW"
_POOL_END = "output_shape_rounding:Rounding padding_method:PoolPadding data_layout:Layout"
_ORIGINS = "concat_axis:I num_views:I num_dimensions:I view_origins:[Row]"
_RESIZE_END = "data_layout:Layout align_corners:? half_pixel_centers:?"
_SWITCHES = "cifg_enabled:?=1 peephole_enabled:? projection_enabled:? layer_norm_enabled:?"
_LSTM = f"activation_func:I clipping_thres_cell:f clipping_thres_proj:f {_SWITCHES}"

_DESCRIPTORS = {
    "Activation": "function:Function a:f b:f",
    "ArgMinMax": "function:Extreme axis:i",
    "BatchMatMul": (
        "transpose_x:? transpose_y:? adjoint_x:? adjoint_y:? "
        "data_layout_x:Layout=NCHW data_layout_y:Layout=NCHW"
    ),
    "BatchNormalization": "eps:f data_layout:Layout",
    "BatchToSpaceNd": "block_shape:[I] crops:[I] data_layout:Layout",
    "ChannelShuffle": "axis:I num_groups:I",
    "Comparison": "operation:Relation",
    "Concat": _ORIGINS,
    "Convolution2d": _CONVOLUTION,
    "Convolution3d": (
        f"{_PADS} pad_front:I pad_back:I {_STRIDES} stride_z:I {_DILATIONS} dilation_z:I=1 "
        "bias_enabled:? data_layout:Layout=NDHWC"
    ),
    "DepthToSpace": "block_size:I data_layout:Layout",
    "DepthwiseConvolution2d": _CONVOLUTION,
    "DetectionPostProcess": (
        "max_detections:I max_classes_per_detection:I detections_per_class:I nms_score_threshold:f "
        "nms_iou_threshold:f num_classes:I use_regular_nms:? "
        "scale_x:f scale_y:f scale_w:f scale_h:f"
    ),
    "ElementwiseBinary": "operation:Binary",
    "ElementwiseUnary": "operation:Unary",
    "Fill": "value:f",
    "FullyConnected": "bias_enabled:? transpose_weight_matrix:? constant_weights:?=1",
    "Gather": "axis:i",
    "InstanceNormalization": "gamma:f beta:f eps:f data_layout:Layout",
    "L2Normalization": "data_layout:Layout=NCHW eps:f=1e-12",
    "LogicalBinary": "operation:Logical",
    "LogSoftmax": "beta:f=1 axis:i=-1",
    "Lstm": _LSTM,
    "Mean": "axis:[I] keep_dims:?",
    "Merger": _ORIGINS,
    "Normalization": (
        "norm_channel_type:NormChannels norm_method_type:NormMethod norm_size:I alpha:f beta:f k:f "
        "data_layout:Layout=NCHW"
    ),
    "Pad": "pad_list:[I] pad_value:f padding_mode:Border",
    "Permute": "dim_mappings:[I]",
    "Pooling2d": f"pool_type:Pool {_PADS} pool_width:I pool_height:I {_STRIDES} {_POOL_END}",
    "Pooling3d": (
        f"pool_type:Pool {_PADS} pad_front:I pad_back:I pool_width:I pool_height:I pool_depth:I "
        f"{_STRIDES} stride_z:I {_POOL_END}"
    ),
    "QLstm": (
        f"{_SWITCHES} cell_clip:f projection_clip:f input_intermediate_scale:f "
        "forget_intermediate_scale:f cell_intermediate_scale:f output_intermediate_scale:f "
        "hidden_state_zero_point:i hidden_state_scale:f"
    ),
    "Reduce": "keep_dims:? v_axis:[I] reduce_operation:Reduction",
    "Reshape": "target_shape:[i]",  # Unsigned in the schema, but Arm NN reads a -1 in it.
    "Resize": f"target_height:I target_width:I method:Sampling {_RESIZE_END}",
    "ResizeBilinear": f"target_width:I target_height:I {_RESIZE_END}",
    "ScatterNd": "function:Scatter input_enabled:?=1 axis:i axis_enabled:?",
    "Slice": "begin:[I] size:[I]",
    "Softmax": "beta:f axis:i=-1",
    "SpaceToBatchNd": "block_shape:[I] pad_list:[I] data_layout:Layout",
    "SpaceToDepth": "block_size:I data_layout:Layout",
    "Splitter": "origins:ConcatDescriptor view_sizes:[Row]",
    "Stack": "axis:I num_inputs:I input_shape:[I]",
    "StandIn": "num_inputs:I num_outputs:I",
    "StridedSlice": (
        "begin:[i] end:[i] stride:[i] begin_mask:i end_mask:i shrink_axis_mask:i ellipsis_mask:i "
        "new_axis_mask:i data_layout:Layout"
    ),
    "Tile": "multiples:[I]",
    "Transpose": "dim_mappings:[I]",
    "TransposeConvolution2d": f"{_PADS} {_STRIDES} bias_enabled:? data_layout:Layout=NCHW",
    "UnidirectionalSequenceLstm": f"{_LSTM} time_major:?",
}


def _tensors(slots: str) -> str:
    return " ".join(f"{slot}:Tensor" for slot in slots.split())


def _each(pattern: str, gates: str) -> str:
    return " ".join(pattern.format(gate) for gate in gates.split()) + " "


_MAIN_GATES, _ALL_GATES = "forget cell output", "input forget cell output"
_BIASES = "forget_gate_bias cell_bias output_gate_bias "
_LSTM_START = (
    _each("input_to_{}_weights", _MAIN_GATES)
    + _each("recurrent_to_{}_weights", _MAIN_GATES)
    + f"{_BIASES} input_to_input_weights recurrent_to_input_weights"
)
_NORMS = _each("{}_layer_norm_weights", _ALL_GATES)
_LSTM_END = _each("cell_to_{}_weights", "forget output") + _NORMS
_PROJECTION = "input_gate_bias projection_weights projection_bias"

_HELD = {
    "BatchNormalization": _tensors("mean variance beta gamma"),
    "Constant": _tensors("layer_output"),
    "Convolution2d": _tensors("weights bias"),
    "DepthwiseConvolution2d": _tensors("weights bias"),
    "DetectionPostProcess": _tensors("anchors"),
    "FullyConnected": _tensors("weights bias"),
    "Lstm": "gates:LstmGates",
    "QLstm": "gates:QLstmGates",
    "QuantizedLstm": "gates:QuantizedLstmGates",
    "TransposeConvolution2d": _tensors("weights bias"),
    "UnidirectionalSequenceLstm": "gates:LstmGates",
}


def _layer(kind: str) -> str:
    descriptor = f"descriptor:{kind}Descriptor" if kind in _DESCRIPTORS else ""
    return f"base:Base {descriptor} {_HELD.get(kind, '')}"


SCHEMA = Schema(
    tables={
        **{kind: _layer(kind) for kind in _KINDS.split()},
        **{f"{kind}Descriptor": fields for kind, fields in _DESCRIPTORS.items()},
        "Input": "binding:Binding",
        "Output": "binding:Binding",
        "Unknown": "base:Base",
        "Graph": "layers:[AnyLayer] input_ids:[i] output_ids:[i] versions:Versions",
        "Versions": "binding_ids:I weights_layout:I constants_as_inputs:I",
        "AnyLayer": "layer:Layer",
        "Binding": "base:Base id:i",
        "Base": "index:I name:s type:I inputs:[InputSlot] outputs:[OutputSlot]",
        # The source is a struct of two 32-bit numbers: a layer's index, then its output's.
        "InputSlot": "index:I source:q=-1 is_overridden:? overriding_info:Info",
        "OutputSlot": "index:I info:Info",
        "Info": (
            "sizes:[I] type:Type scale:f=1 offset:i scales:[f] axis:I kind:I=1 specified:[?] "
            "is_constant:?"
        ),
        "Tensor": "info:Info payload:Payload",
        "Bytes": "data:[b]",
        "Shorts": "data:[h]",
        "Ints": "data:[i]",
        "Longs": "data:[q]",
        "Row": "data:[I]",
        "LstmGates": _tensors(f"{_LSTM_START} cell_to_input_weights {_PROJECTION} {_LSTM_END}"),
        "QLstmGates": _tensors(f"{_LSTM_START} {_PROJECTION} cell_to_input_weights {_LSTM_END}"),
        "QuantizedLstmGates": _tensors(
            _each("input_to_{}_weights", _ALL_GATES)
            + _each("recurrent_to_{}_weights", _ALL_GATES)
            + f"input_gate_bias {_BIASES}"
        ),
    },
    enums=_ENUMS,
    unions={
        "Layer": dict.fromkeys(range(1, 256), "Unknown") | dict(enumerate(_KINDS.split(), 1)),
        "Payload": "Bytes Shorts Ints Longs",
    },
)
