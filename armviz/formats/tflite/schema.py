"""The parts of TFLite's schema that the reader needs."""

from armviz.formats.importer.flatbuffer import Schema
from armviz.formats.tflite.options import OPTIONS

TABLES = {
    "Model": (
        "version:I operator_codes:[OperatorCode] subgraphs:[SubGraph] _ buffers:[Buffer] _ _ "
        "signature_defs:[SignatureDef]"
    ),
    "SignatureDef": "inputs:[TensorMap] outputs:[TensorMap] signature_key:s _ subgraph_index:I",
    "TensorMap": "name:s tensor_index:I",
    "OperatorCode": "deprecated_builtin_code:b custom_code:s version:i=1 builtin_code:i",
    "SubGraph": "tensors:[Tensor] inputs:[i] outputs:[i] operators:[Operator] name:s",
    "Buffer": "data:[B] offset:Q size:Q",
    "Tensor": (
        "shape:[i] type:TensorType buffer:I name:s quantization:QuantizationParameters "
        "is_variable:? sparsity:SparsityParameters shape_signature:[i] has_rank:? _ "
        "external_buffer:I"
    ),
    "QuantizationParameters": (
        "_ _ scale:[f] zero_point:[q] details_type:B _ quantized_dimension:i"
    ),
    "SparsityParameters": "traversal_order:[i] block_map:[i] dim_metadata:[DimensionMetadata]",
    "DimensionMetadata": (
        "format:DimensionType dense_size:i array_segments:SparseIndexVector "
        "array_indices:SparseIndexVector"
    ),
    "Int32Vector": "values:[i]",
    "Uint16Vector": "values:[H]",
    "Uint8Vector": "values:[B]",
    "Operator": (
        "opcode_index:I inputs:[i] outputs:[i] builtin_options:BuiltinOptions "
        "custom_options:[B] _ _ intermediates:[i] large_custom_options_offset:Q "
        "large_custom_options_size:Q builtin_options_2:BuiltinOptions2"
    ),
    "StableHLOCompositeOptions": "name:s decomposition_subgraph_index:i",
    **{f"{name}Options": fields for name, fields in OPTIONS.values()},
}
ENUMS = {
    "TensorType": (
        "FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 "
        "UINT64 RESOURCE VARIANT UINT32 UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN "
        "FLOAT8_E5M2"
    ),
    "Activation": "NONE RELU RELU_N1_TO_1 RELU6 TANH SIGN_BIT",
    "DimensionType": "DENSE SPARSE_CSR",
    "LstmKernel": "FULL BASIC",
    "MirrorPadMode": "REFLECT SYMMETRIC",
    "Padding": "SAME VALID",
    "WeightsFormat": "DEFAULT SHUFFLED4x16INT8",
}
UNIONS: dict[str, str | dict[int, str]] = {
    "BuiltinOptions": {number: f"{name}Options" for number, (name, _) in OPTIONS.items()},
    "BuiltinOptions2": {21: "StableHLOCompositeOptions"},
    "SparseIndexVector": "Int32Vector Uint16Vector Uint8Vector",
}
SCHEMA = Schema(TABLES, ENUMS, UNIONS)
