"""ONNX's own rules, on top of each layer's."""

from collections.abc import Callable, Hashable
from functools import cache

from armviz.core.errors import FormatError
from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.dialect import Dialect
from armviz.core.layer.node import Node
from armviz.core.layer.record import Record
from armviz.core.tensors.dtypes import FLOATS, QUANTIZED
from armviz.layers.standin import StandIn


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
    x = site.input()
    for other in filter(None, map(site.operands.get, ("weights", "bias"))):
        if x.dtype in FLOATS and other.dtype is not x.dtype:
            site.report(
                Code.INPUT_TYPE,
                f"in ONNX, the {other.slot} must have the type of the input, but {x.name} is "
                f"{x.dtype} and {other.name} is {other.dtype}",
                clashes=[other.at(), x.at()],
            )


def _check_record(site: Site, record: Record) -> None:
    if record.data and (origin := site.node.origin):
        _schema_check()(site, origin.operator, record)


def _record_key(node: Node) -> Hashable:
    """Only the check of a StandIn reads the record's data, which holds names."""
    origin, record = node.origin, node.record
    if not (origin and record and record.data) or isinstance(node.layer, StandIn):
        return None
    return origin.operator, record.version, record.slots, record.outputs


@cache
def _schema_check() -> Callable[[Site, str, Record], None]:
    """An .armviz file opens without the onnx package, and then only its recorded flaws show."""
    try:
        from armviz.formats.onnx.checks.layers import check_layer
    except FormatError:
        return _unchecked
    return check_layer


def _unchecked(site: Site, operator: str, record: Record) -> None:
    text = 'checking it against its schema needs the onnx package: pip install "armviz[onnx]"'
    site.report(Code.UNSUPPORTED, text, severity=Severity.Warning)


ONNX = Dialect(
    "ONNX",
    _check,
    check_record=_check_record,
    record_key=_record_key,
    channels_last=False,
    empty_pools=True,
    float64_ranges=True,
    clamps_slice_start=True,
)
