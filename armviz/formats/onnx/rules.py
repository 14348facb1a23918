"""ONNX's own rules, on top of each layer's."""

from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.dialect import Dialect
from armviz.core.tensors.dtypes import FLOATS, QUANTIZED


def _check(site: Site) -> None:
    if "weights" in site.operands:
        _check_one_float_type(site)
    if not site.inputs and site.facts and site.output.dtype in QUANTIZED:
        site.report(
            Code.QUANTIZATION,
            f"an ONNX tensor has no scale of its own, but this one is {site.output}. "
            "Use a plain integer type and DequantizeLinear",
        )


def _check_one_float_type(site: Site) -> None:
    """TFLite pairs float inputs with weights of other types. ONNX does not."""
    x, weights = site.input(), site.input("weights")
    if x.dtype in FLOATS and weights.dtype is not x.dtype:
        site.report(
            Code.INPUT_TYPE,
            f"in ONNX, the weights must have the type of the input, but {x.name} is {x.dtype} "
            f"and {weights.name} is {weights.dtype}",
            clashes=[weights.at(), x.at()],
        )


ONNX = Dialect("ONNX", _check, channels_last=False, float64_ranges=True, clamps_slice_start=True)
