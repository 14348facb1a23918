"""The operators' names and option tables in TFLite's schema."""

OPERATORS = """
ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE
EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D
LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6
RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM
EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND
TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN
EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX
MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV
SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT
REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV
REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU
SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU
REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL
PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS
HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE
READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM
MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX
UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT
STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM
STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM
STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS
STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM
STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT
STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT
STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA
STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER
STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE
STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE
""".split()  # noqa: SIM905 - as a list, it would take 200 lines
"""The builtin operators, by code."""

OPTIONS = {
    1: (
        "Conv2D",
        (
            "padding:Padding stride_w:i stride_h:i fused_activation_function:Activation "
            "dilation_w_factor:i=1 dilation_h_factor:i=1 quantized_bias_type:TensorType"
        ),
    ),
    2: (
        "DepthwiseConv2D",
        (
            "padding:Padding stride_w:i stride_h:i depth_multiplier:i "
            "fused_activation_function:Activation dilation_w_factor:i=1 dilation_h_factor:i=1"
        ),
    ),
    5: (
        "Pool2D",
        (
            "padding:Padding stride_w:i stride_h:i filter_width:i filter_height:i "
            "fused_activation_function:Activation"
        ),
    ),
    6: ("SVDF", "rank:i fused_activation_function:Activation asymmetric_quantize_inputs:?"),
    7: ("RNN", "fused_activation_function:Activation asymmetric_quantize_inputs:?"),
    8: (
        "FullyConnected",
        (
            "fused_activation_function:Activation weights_format:WeightsFormat keep_num_dims:? "
            "asymmetric_quantize_inputs:? quantized_bias_type:TensorType quant_spec:[B]"
        ),
    ),
    9: ("Softmax", "beta:f"),
    10: ("Concatenation", "axis:i fused_activation_function:Activation"),
    11: ("Add", "fused_activation_function:Activation pot_scale_int16:?=1"),
    12: ("L2Norm", "fused_activation_function:Activation"),
    13: ("LocalResponseNormalization", "radius:i bias:f alpha:f beta:f"),
    14: (
        "LSTM",
        (
            "fused_activation_function:Activation cell_clip:f proj_clip:f kernel_type:LstmKernel "
            "asymmetric_quantize_inputs:?"
        ),
    ),
    15: ("ResizeBilinear", "_ _ align_corners:? half_pixel_centers:?"),
    17: ("Reshape", "new_shape:[i]"),
    19: ("SpaceToDepth", "block_size:i"),
    21: ("Mul", "fused_activation_function:Activation"),
    23: ("Gather", "axis:i batch_dims:i"),
    27: ("Reducer", "keep_dims:?"),
    28: ("Sub", "fused_activation_function:Activation pot_scale_int16:?=1"),
    29: ("Div", "fused_activation_function:Activation"),
    30: ("Squeeze", "squeeze_dims:[i]"),
    31: (
        "SequenceRNN",
        "time_major:? fused_activation_function:Activation asymmetric_quantize_inputs:?",
    ),
    32: (
        "StridedSlice",
        "begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_axis_mask:i offset:?",
    ),
    35: ("Split", "num_splits:i"),
    37: ("Cast", "in_data_type:TensorType out_data_type:TensorType"),
    40: ("ArgMax", "output_type:TensorType"),
    49: (
        "TransposeConv",
        (
            "padding:Padding stride_w:i stride_h:i fused_activation_function:Activation "
            "quantized_bias_type:TensorType"
        ),
    ),
    50: ("SparseToDense", "validate_indices:?"),
    55: ("Shape", "out_type:TensorType"),
    57: ("ArgMin", "output_type:TensorType"),
    58: ("FakeQuant", "min:f max:f num_bits:i narrow_range:?"),
    59: ("Pack", "values_count:i axis:i"),
    61: ("OneHot", "axis:i"),
    64: ("Unpack", "num:i axis:i"),
    69: (
        "BidirectionalSequenceLSTM",
        (
            "fused_activation_function:Activation cell_clip:f proj_clip:f merge_outputs:? "
            "time_major:?=1 asymmetric_quantize_inputs:?"
        ),
    ),
    70: (
        "BidirectionalSequenceRNN",
        (
            "time_major:? fused_activation_function:Activation merge_outputs:? "
            "asymmetric_quantize_inputs:?"
        ),
    ),
    71: (
        "UnidirectionalSequenceLSTM",
        (
            "fused_activation_function:Activation cell_clip:f proj_clip:f time_major:? "
            "asymmetric_quantize_inputs:? diagonal_recurrent_tensors:?"
        ),
    ),
    74: ("ResizeNearestNeighbor", "align_corners:? half_pixel_centers:?"),
    75: ("LeakyRelu", "alpha:f"),
    77: ("MirrorPad", "mode:MirrorPadMode"),
    79: ("SplitV", "num_splits:i"),
    80: ("Unique", "idx_out_type:TensorType=INT32"),
    87: ("ReverseSequence", "seq_dim:i batch_dim:i"),
    92: ("If", "then_subgraph_index:i else_subgraph_index:i"),
    93: ("While", "cond_subgraph_index:i body_subgraph_index:i"),
    94: ("DepthToSpace", "block_size:i"),
    101: ("BatchMatMul", "adj_x:? adj_y:? asymmetric_quantize_inputs:?"),
    102: ("Cumsum", "exclusive:? reverse:?"),
    103: ("CallOnce", "init_subgraph_index:i"),
    106: (
        "Conv3D",
        (
            "padding:Padding stride_d:i stride_w:i stride_h:i fused_activation_function:Activation "
            "dilation_d_factor:i=1 dilation_w_factor:i=1 dilation_h_factor:i=1"
        ),
    ),
    111: ("VarHandle", "container:s shared_name:s"),
    114: ("Random", "seed:q seed2:q"),
    115: ("Bucketize", "boundaries:[f]"),
    116: ("Gelu", "approximate:?"),
}
"""The members of the union BuiltinOptions that have fields, by number: their names and fields."""
