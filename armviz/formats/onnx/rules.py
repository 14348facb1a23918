"""ONNX's own rules, on top of each layer's."""

from armviz.core.diagnostics import Code
from armviz.core.dtypes import FLOATS, QUANTIZED
from armviz.core.layer import Family
from armviz.core.node import Dialect
from armviz.core.site import Site


def _check(site: Site) -> None:
    if site.layer.family in (Family.Convolution, Family.Matrix):
        _check_one_float_type(site)
    if not site.inputs and site.facts and site.output.dtype in QUANTIZED:
        site.report(
            Code.QUANTIZATION,
            f"an ONNX tensor has no scale of its own, but this one is {site.output}. "
            "Use a plain integer type and DequantizeLinear",
        )


def _check_one_float_type(site: Site) -> None:
    """TFLite pairs float inputs with weights of other types. ONNX does not."""
    first, *others = site.inputs
    for other in others if first.dtype in FLOATS else ():
        if other.dtype is not first.dtype:
            site.report(
                Code.INPUT_TYPE,
                f"in ONNX, {other.slot} must have the type of {first.slot}, but {first.name} is "
                f"{first.dtype} and {other.name} is {other.dtype}",
                clashes=[other.at(), first.at()],
            )
            return


ONNX = Dialect("ONNX", _check)
