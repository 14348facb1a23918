"""ONNX Runtime's fused operators. Each becomes the layers that its optimizer joined."""

from armviz import layers as L
from armviz.formats.onnx.operators import FileTensor, OnnxOperator, Unsupported, Use, operator
from armviz.formats.onnx.operators.activations import FUNCTIONS
from armviz.formats.onnx.operators.matrices import gemm
from armviz.formats.onnx.operators.windows import conv


def _with_sum(op: OnnxOperator, role: str, x: FileTensor, addend: FileTensor | None) -> FileTensor:
    return x if addend is None else op.step(role, op.layer(L.Addition, x, addend))


def _activation(op: OnnxOperator, parameters: list[float]) -> dict[str, object]:
    """The fields of the Activation that the attribute `activation` names."""
    if (name := op.attribute("activation")) == "Clip":
        return {"function": "BoundedReLu", "b": parameters[0], "a": parameters[1]}
    if name not in FUNCTIONS or len(parameters) != len(FUNCTIONS[name]) - 1:
        raise Unsupported(f"the activation {name} with {parameters} is not implemented")
    return {"function": FUNCTIONS[name][0], **dict(zip("ab", parameters, strict=False))}


@operator("com.microsoft.FusedConv")
def fused_conv(op: OnnxOperator) -> Use:
    fields = _activation(op, op.attribute("activation_params", []))
    sums = _with_sum(op, "sum", op.step("conv", conv(op)), op.optional(3))
    return op.layer(L.Activation, sums, **fields)


@operator("com.microsoft.FusedGemm")
def fused_gemm(op: OnnxOperator) -> Use:
    given = (op.attribute(f"activation_{name}") for name in ("alpha", "beta", "gamma"))
    fields = _activation(op, [number for number in given if number is not None])
    return op.layer(L.Activation, op.step("gemm", gemm(op)), **fields)


@operator("com.microsoft.FusedMatMul")
def fused_matmul(op: OnnxOperator) -> Use:
    if op.attribute("transBatchA") or op.attribute("transBatchB"):
        raise Unsupported("transposing the batch axes is not implemented")
    flags = {"transpose_x": op.attribute("transA"), "transpose_y": op.attribute("transB")}
    product = op.layer(L.BatchMatMul, op[0], op[1], **flags)
    if (alpha := op.attribute("alpha", 1)) == 1:
        return product
    return op.layer(L.Activation, op.step("product", product), function="Linear", a=alpha)


@operator("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def gelu(op: OnnxOperator) -> Use:
    function = "GeluTanh" if op.type.endswith("FastGelu") else "Gelu"
    return op.layer(L.Activation, _with_sum(op, "bias", op[0], op.optional(1)), function=function)


@operator("com.microsoft.QuickGelu")
def quick_gelu(op: OnnxOperator) -> Use:
    return op.layer(L.Activation, op[0], function="Swish", a=op.attribute("alpha", 1.702))


@operator("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
def skip_normalization(op: OnnxOperator) -> Use:
    """Output 3 is the sum, which the next block takes as its own skip."""
    if op.uses_output(1) or op.uses_output(2):
        raise Unsupported("its statistics are not implemented")
    is_rms, eps = "Simplified" in op.type, op.attribute("epsilon", 1e-12)
    learned = [op[2]] if is_rms else [op[2], op.optional(3)]
    x = _with_sum(op, "bias", op[0], op.optional(2 + len(learned)))
    total = op.step("sum", op.layer(L.Addition, x, op[1]), gives=3)
    kind = L.RMSNormalization if is_rms else L.LayerNormalization
    return op.layer(kind, total, *learned, axis=-1, eps=eps)
