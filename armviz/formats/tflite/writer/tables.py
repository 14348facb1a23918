"""All of TFLite's schema: the reader's part, and the rest, which is only ever copied."""

from functools import cache

from armviz.formats.importer.flatbuffer import Schema
from armviz.formats.tflite.options import OPTIONS
from armviz.formats.tflite.schema import ENUMS, TABLES, UNIONS

_UNREAD_OPTIONS = """
ConcatEmbeddings LSHProjection Call SkipGram EmbeddingLookupSparse Pad BatchToSpaceND SpaceToBatchND
Transpose Exp TopKV2 LogSoftmax Dequantize MaximumMinimum Less Neg PadV2 Greater GreaterEqual
LessEqual Select Slice Tile ExpandDims Equal NotEqual Pow LogicalOr LogicalAnd LogicalNot FloorDiv
Square ZerosLike Fill FloorMod Range SquaredDifference Abs ReverseV2 AddN GatherNd Cos Where Rank
MatrixDiag Quantize MatrixSetDiag HardSwish NonMaxSuppressionV4 NonMaxSuppressionV5 ScatterNd
SelectV2 Densify SegmentSum BroadcastTo Rfft2d Hashtable HashtableFind HashtableImport HashtableSize
ReadVariable AssignVariable DynamicUpdateSlice UnsortedSegmentProd UnsortedSegmentMax
UnsortedSegmentMin UnsortedSegmentSum ATan2 Sign Bitcast BitwiseXor RightShift
"""
"""The members of the union BuiltinOptions, in order, at the numbers that `OPTIONS` leaves free."""
_FIELDS = {
    "ConcatEmbeddings": "num_channels:i num_columns_per_channel:[i] embedding_dim_per_channel:[i]",
    "LSHProjection": "type:b",
    "Call": "subgraph:I",
    "SkipGram": "ngram_size:i max_skip_size:i include_all_ngrams:?",
    "EmbeddingLookupSparse": "combiner:b",
    "Hashtable": "table_id:i key_dtype:b value_dtype:b",
    "ResizeBilinear": "new_height:i new_width:i align_corners:? half_pixel_centers:?",
}
_SECOND_OPTIONS = {
    "StablehloConcatenate": "dimension:q",
    "StablehloBroadcastInDim": "broadcast_dimensions:[q]",
    "StablehloSlice": "start_indices:[q] limit_indices:[q] strides:[q]",
    "StablehloConvolution": (
        "window_strides:[q] padding:[q] lhs_dilation:[q] rhs_dilation:[q] window_reversal:[?] "
        "input_batch_dimension:q input_feature_dimension:q input_spatial_dimensions:[q] "
        "kernel_input_feature_dimension:q kernel_output_feature_dimension:q "
        "kernel_spatial_dimensions:[q] output_batch_dimension:q output_feature_dimension:q "
        "output_spatial_dimensions:[q] feature_group_count:q batch_group_count:q "
        "precision_config:[I]"
    ),
    "StablehloCustomCall": (
        "call_target_name:s has_side_effect:? backend_config:s api_version:i "
        "called_computations:[i] custom_attributes:[B]"
    ),
    "StablehloReduce": "dimensions:[q] body_subgraph_index:i",
    "StablehloScatter": (
        "indices_are_sorted:? update_window_dims:[q] inserted_window_dims:[q] "
        "scatter_dims_to_operand_dims:[q] index_vector_dim:q unique_indices:? "
        "update_computation_subgraph_index:i"
    ),
    "StablehloCompare": "comparison_direction:I compare_type:I",
    "StablehloDynamicSlice": "slice_sizes:[q]",
    "StablehloPad": "edge_padding_low:[q] edge_padding_high:[q] interior_padding:[q]",
    "StablehloIota": "iota_dimension:q",
    "StablehloDotGeneral": (
        "lhs_batching_dimensions:[q] rhs_batching_dimensions:[q] lhs_contracting_dimensions:[q] "
        "rhs_contracting_dimensions:[q] precision_config:[I]"
    ),
    "StablehloReduceWindow": (
        "window_dimensions:[q] window_strides:[q] base_dilations:[q] window_dilations:[q] "
        "padding:[q] body_subgraph_index:i"
    ),
    "StablehloSort": "dimension:q is_stable:? comparator_subgraph_index:i",
    "StablehloWhile": "cond_subgraph_index:i body_subgraph_index:i",
    "StablehloGather": (
        "offset_dims:[q] collapsed_slice_dims:[q] start_index_map:[q] index_vector_dim:q "
        "slice_sizes:[q] indices_are_sorted:?"
    ),
    "StablehloTranspose": "permutation:[q]",
    "Dilate": "",
    "StablehloRngBitGenerator": "algorithm:b",
    "ReduceWindow": "reduce_function:i",
    "StableHLOComposite": (
        "name:s decomposition_subgraph_index:i composite_attributes:[B] "
        "composite_attributes_format:b version:i"
    ),
    "StablehloShiftLeft": "",
    "StablehloCase": "branch_subgraph_indices:[i]",
}
"""The members of the union BuiltinOptions2, in order."""
_WHOLE_TABLES = {
    "Model": (
        "version:I operator_codes:[OperatorCode] subgraphs:[SubGraph] description:s "
        "buffers:[Buffer] metadata_buffer:[i] metadata:[Metadata] signature_defs:[SignatureDef] "
        "external_buffer_groups:[ExternalBufferGroup] external_buffers:[ExternalBuffer]"
    ),
    "Metadata": "name:s buffer:I",
    "ExternalBufferGroup": "name:s",
    "ExternalBuffer": "id:I group:I offset:Q length:Q packing:s",
    "SubGraph": f"{TABLES['SubGraph']} debug_metadata_index:i=-1",
    "Tensor": TABLES["Tensor"].replace(" _ ", " variant_tensors:[VariantSubType] "),
    "VariantSubType": "shape:[i] type:TensorType has_rank:?",
    "QuantizationParameters": (
        "min:[f] max:[f] scale:[f] zero_point:[q] details:QuantizationDetails quantized_dimension:i"
    ),
    "CustomQuantization": "custom:[B]",
    "BlockwiseQuantization": "scales:i zero_points:i block_size:i block_shape:[i]",
    "MultiAxisQuantization": "scales:i zero_points:i block_size:i quantized_dimensions:[i]",
    "Operator": (
        "opcode_index:I inputs:[i] outputs:[i] builtin_options:BuiltinOptions custom_options:[B] "
        "custom_options_format:b mutating_variable_inputs:[?] intermediates:[i] "
        "large_custom_options_offset:Q large_custom_options_size:Q "
        "builtin_options_2:BuiltinOptions2 debug_metadata_index:i=-1"
    ),
}

_SHARED_OPTIONS = {
    "Pool2D": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "Reducer": "MEAN SUM REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD",
    "MaximumMinimum": "MAXIMUM MINIMUM",
    "L2Norm": "L2_NORMALIZATION",
    "Conv3D": "CONV_3D_TRANSPOSE",
    "SequenceRNN": "UNIDIRECTIONAL_SEQUENCE_RNN",
}
"""The operators whose table of options is not named after them."""


def _first_options() -> dict[int, str]:
    unread = _UNREAD_OPTIONS.split()
    numbers = range(1, len(OPTIONS) + len(unread) + 1)
    return {n: f"{OPTIONS[n][0] if n in OPTIONS else unread.pop(0)}Options" for n in numbers}


_FIRST_OPTIONS = _first_options()
WHOLE_SCHEMA = Schema(
    {
        **dict.fromkeys(_FIRST_OPTIONS.values(), ""),
        **TABLES,
        **{f"{name}Options": fields for name, fields in (_FIELDS | _SECOND_OPTIONS).items()},
        **_WHOLE_TABLES,
    },
    ENUMS,
    {
        **UNIONS,
        "BuiltinOptions": _FIRST_OPTIONS,
        "BuiltinOptions2": " ".join(f"{name}Options" for name in _SECOND_OPTIONS),
        "QuantizationDetails": "CustomQuantization BlockwiseQuantization MultiAxisQuantization",
    },
)


@cache
def options_table(operator: str) -> str | None:
    """The name of a builtin operator's table of options, if it has one."""
    shared = (name for name, users in _SHARED_OPTIONS.items() if operator in users.split())
    wanted = f"{next(shared, operator.replace('_', ''))}Options".lower()
    return next((name for name in _FIRST_OPTIONS.values() if name.lower() == wanted), None)
