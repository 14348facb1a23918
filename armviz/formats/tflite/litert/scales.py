"""What kernels require of scales and offsets, and what they take stored values to mean."""

import math

import numpy as np

from armviz.core.inference.declarations import per_axis_problem
from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import QUANTIZED, Array, DataType, stored_range
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.tflite.litert.kernel import Kernel, Scales
from armviz.layers.recurrent.svdf import Svdf

_U8, _S16 = DataType.QAsymmU8, DataType.QSymmS16
_BIAS_DRIFT = 0.02
"""How far LiteRT lets a bias scale stray, in steps of the output."""


def check_scales(site: Site, kernel: Kernel | None) -> None:
    """A layer that is no TFLite operator has no kernel, but would be written as some."""
    if not any(info.is_quantized for _, info, _ in _tensors(site)):
        return
    if any(_has_own_fault(x.fact.info) for x in site.inputs):
        return
    handling = _handling(site, kernel)
    if kernel is not None:
        _check_per_channel(site, kernel)
        if kernel.symmetric:
            _check_symmetric(site, kernel)
    if handling is Scales.IGNORES and not site.errors:
        _warn_of_stored_values(site, kernel)
    elif site.errors or site.output.dtype not in QUANTIZED:
        return
    elif handling is not Scales.RESCALES:
        _check_kept(site, handling)
    elif (expected := _bias_scales(site)) is not None:
        _check_bias(site, expected)
    elif assumed := _assumed(site, kernel):
        _check_assumed(site, assumed)
    elif kernel and (fixed := kernel.fixed.get(site.output.dtype)):
        _check_fixed(site, *fixed)


def encoding_read(site: Site, kernel: Kernel | None, operand: Operand) -> TensorInfo:
    """What LiteRT takes an input's stored values to mean, whatever the file says."""
    info = operand.fact.info
    if _handling(site, kernel) is Scales.IGNORES:
        return TensorInfo(info.shape, info.dtype.numpy)
    if not site.facts or (output := site.output).dtype not in QUANTIZED or output.is_per_axis:
        return info
    if operand.is_data and info.dtype is output.dtype:
        if _handling(site, kernel) is not Scales.RESCALES:
            return output.with_shape(info.shape)
    elif operand.slot == "bias" and (scales := _bias_scales(site)) is not None:
        stated = np.asarray(info.scale)
        if stated.shape != scales.shape or (abs(stated - scales) > 1e-6 * scales).any():
            return TensorInfo(info.shape, info.dtype, scales, 0, 0)
    return info


def encoding_written(site: Site, kernel: Kernel | None, output: TensorInfo) -> TensorInfo:
    if output.dtype in QUANTIZED and _handling(site, kernel) is Scales.IGNORES:
        return TensorInfo(output.shape, output.dtype.numpy)
    return _assumed(site, kernel) or output


def _assumed(site: Site, kernel: Kernel | None) -> TensorInfo | None:
    output = site.output
    if kernel is None or output.dtype not in kernel.assumed or site.input().dtype is _S16:
        return None
    return TensorInfo(output.shape, output.dtype, *kernel.assumed[output.dtype])


def _handling(site: Site, kernel: Kernel | None) -> Scales:
    if kernel is not None and kernel.scales:
        types = (x.fact.info.dtype for x in site.data_inputs)
        if handling := kernel.scales.get(next(types, _U8)):
            return handling
    return Scales.COPIES if site.layer.moves_data() else Scales.RESCALES


def _has_own_fault(info: TensorInfo) -> bool:
    """Its layer has the error then, and any here would only follow from that."""
    if isinstance(info.scale, tuple) or isinstance(info.offset, tuple):
        return per_axis_problem(info) is not None
    if info.dtype not in QUANTIZED:
        return False
    low, high = stored_range(info.dtype)
    return not (info.scale >= 0 and low <= info.offset <= high)


def _tensors(site: Site) -> list[tuple[str, TensorInfo, Operand | None]]:
    """The data inputs and the outputs, each with what a message calls it."""
    inputs = [(x.name, x.fact.info, x) for x in site.data_inputs]
    return [*inputs, *(("the output", info, None) for info in site.outputs)]


def _check_per_channel(site: Site, kernel: Kernel) -> None:
    if site.layer.moves_data() or site.layer.runs_subgraphs:
        return
    for name, info, x in _tensors(site):
        allowed = (x.slot if x else "output") in kernel.per_channel
        if info.is_per_axis and not (allowed and (x is None or info.dtype is not _S16)):
            text = f"in TFLite, {kernel.operator} needs one scale for {name}, not {info.formula}"
            site.report(Code.QUANTIZATION, text, clashes=[x.at()] if x else [])


def _check_symmetric(site: Site, kernel: Kernel) -> None:
    tensors = _tensors(site)
    for name, info, x in tensors if tensors[0][1].dtype is _S16 else ():
        if info.dtype is _S16 and info.offset != 0:
            text = (
                f"in TFLite, the 16-bit data of {kernel.operator} must have offset 0, "
                f"but {name} is {info.formula}"
            )
            site.report(Code.QUANTIZATION, text, clashes=[x.at()] if x else [])


def _warn_of_stored_values(site: Site, kernel: Kernel | None) -> None:
    name, info, _ = next(each for each in _tensors(site) if each[1].is_quantized)
    text = (
        f"LiteRT computes {site.layer.title} on the stored values and ignores scales and offsets, "
        f"so armviz does too, though {name} is {info.formula}"
    )
    if kernel and kernel.operator == "SCATTER_ND" and info.offset:
        text += "; from version 2.5, LiteRT heeds the offset and so gives other values"
    site.report(Code.RUNTIME_DEPARTS, text, severity=Severity.Warning)


def _check_assumed(site: Site, assumed: TensorInfo) -> None:
    if not assumed.same_encoding(site.output):
        text = (
            f"LiteRT's reference kernel stores this {site.layer.title} as {assumed.formula}, "
            f"so armviz does too, though the output is {site.output.formula}"
        )
        site.report(Code.QUANTIZATION, text, severity=Severity.Warning)


def _check_kept(site: Site, handling: Scales) -> None:
    pairs = ((x, output) for output in dict.fromkeys(site.outputs) for x in site.data_inputs)
    for x, output in pairs:
        if x.dtype is not output.dtype or x.info.same_encoding(output):
            continue
        is_misread = handling is Scales.COPIES and _is_misread(x.info, output)
        is_error = handling is Scales.REFUSES or is_misread
        effect = "" if is_error else "; LiteRT passes the stored values on unchanged"
        site.report(
            Code.QUANTIZATION,
            f"in TFLite, {site.layer.title} must keep its input's scale and offset, but {x.name} "
            f"is {x.info.formula} and the output is {output.formula}{effect}",
            clashes=[x.at()],
            severity=Severity.Error if is_error else Severity.Warning,
        )
        return


def _is_misread(given: TensorInfo, output: TensorInfo) -> bool:
    """Whether a value is off by over a step. TFLite has no such rule for uint8."""
    if output.dtype is _U8 or given.is_per_axis or output.is_per_axis:
        return False
    ends = np.array(stored_range(output.dtype))
    misread = (ends - given.offset) * given.scale - (ends - output.offset) * output.scale
    return bool(np.abs(misread).max() > output.scale)


def _factors(site: Site) -> tuple[Operand, Operand | None]:
    """The two inputs whose products a bias is added to."""
    if isinstance(site.layer, Svdf):
        return site.input("state"), site.input("time_weights")
    return site.input(), site.operands.get("weights")


def _bias_scales(site: Site) -> Array | None:
    """The product of the factors' scales, if the layer adds an integer bias to their products."""
    (data, weights), bias = _factors(site), site.operands.get("bias")
    if weights is None or bias is None or bias.fact.info.dtype.numpy.kind != "i":
        return None
    x, w = data.fact.info, weights.fact.info
    if x.dtype not in QUANTIZED or x.is_per_axis or w.dtype not in QUANTIZED:
        return None
    scales = np.asarray(w.scale) * x.scale
    return scales if not w.is_per_axis or scales.size == bias.fact.info.size else None


def _check_bias(site: Site, expected: Array) -> None:
    bias = site.input("bias")
    stated = np.asarray(bias.info.scale)
    if not bias.info.is_quantized or site.output.is_per_axis:
        return
    if stated.size not in (1, bias.info.size):
        return  # The bias has a fault of its own.
    stated, expected = np.broadcast_arrays(stated.ravel(), expected.ravel())
    drift = np.abs(stated - expected) / site.output.scale
    wrong = drift > _BIAS_DRIFT
    if (far := np.abs(stated - expected) > 0.01 * expected).any() and bias.value is not None:
        wrong = wrong | (far & (drift * np.abs(bias.value.ravel().astype(float)) > 1))
    if wrong.any():
        at = int(wrong.argmax()) % len(stated)
        data, product = _factors(site)[0], expected[at]
        x, is_refused = data.info.scale, not isinstance(site.layer, Svdf)
        site.report(
            Code.QUANTIZATION,
            f"in TFLite, a bias scale must equal the {data.slot}'s scale times the weights', "
            f"{x:.6g} × {product / x:.6g} = {product:.6g}, but {bias.name} has {stated[at]:.6g}"
            + (f" in channel {at}" if len(stated) > 1 else "")
            + ("" if is_refused else "; LiteRT takes the product, so armviz does too"),
            clashes=[bias.at()],
            severity=Severity.Error if is_refused else Severity.Warning,
        )


def _check_fixed(site: Site, scale: float, offset: int | None) -> None:
    output = site.output
    if isinstance(output.scale, tuple) or site.input().dtype is not output.dtype:
        return
    if not math.isclose(output.scale, scale, rel_tol=1e-3) or offset not in (None, output.offset):
        needed = f"scale 1/{1 / scale:g}" + ("" if offset is None else f" and offset {offset}")
        site.report(
            Code.QUANTIZATION,
            f"in TFLite, a {output.dtype} {site.layer.title} must give {needed}, "
            f"but the output is {output.formula}",
        )
