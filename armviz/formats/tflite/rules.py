"""The TFLite dialect: what LiteRT's kernels require, on top of each layer's own rules."""

from collections import defaultdict
from contextlib import suppress
from functools import cache

from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.dialect import Dialect
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.tflite.litert import scales
from armviz.formats.tflite.litert.kernel import KERNELS, Kernel
from armviz.formats.tflite.litert.signature import check_counts, check_signature
from armviz.formats.tflite.operator import operator
from armviz.layers.standin import StandIn


def kernel_of(layer: Layer) -> Kernel | None:
    """The kernel that would run this layer, whether it was read from a file or added by hand."""
    candidates = _kernels_by_layer().get(type(layer), ())
    if isinstance(layer, StandIn):
        return KERNELS.get(layer.operator)
    return next((kernel for kernel in candidates if kernel.matches(layer)), None)


@cache
def _kernels_by_layer() -> dict[type[Layer] | None, list[Kernel]]:
    operator.load()
    kernels = defaultdict(list)
    for kernel in KERNELS.values():
        kernels[kernel.layer].append(kernel)
    return kernels


def _check(site: Site) -> None:
    if site.layer.is_boundary:
        return
    kernel = kernel_of(site.layer)
    if isinstance(site.layer, StandIn):
        if kernel is not None:
            _check_stand_in(site, kernel)
        return
    if kernel is not None:
        check_signature(site, kernel)
        for check in kernel.checks:
            with suppress(NotKnown):
                check(site)
    if site.facts and site.inputs:
        scales.check_scales(site, kernel)


def _check_stand_in(site: Site, kernel: Kernel) -> None:
    record = site.node.record
    if record is not None and any(flaw.is_error for flaw in record.flaws):
        return
    if kernel.operator not in operator.table:  # The others were counted as they were read.
        check_counts(site, kernel)
    check_signature(site, kernel)
    for check in kernel.checks if kernel.layer is None else ():
        check(site)


def _operator_of(layer: Layer) -> str:
    kernel = kernel_of(layer)
    return kernel.operator if kernel else ""


def _reads_as(site: Site, operand: Operand) -> TensorInfo:
    if not operand.fact.info.is_quantized and operand.slot != "bias":
        return operand.fact.info
    return scales.encoding_read(site, kernel_of(site.layer), operand)


def _writes_as(site: Site, output: TensorInfo) -> TensorInfo:
    return scales.encoding_written(site, kernel_of(site.layer), output)


TFLITE = Dialect(
    "TFLite",
    _check,
    _reads_as,
    _writes_as,
    operator_of=_operator_of,
    stale_claims=True,
    empty_crops=True,
    negative_positions=False,
    rescales_parts=False,
    clamps_shifts=True,
)
