"""The rules of single kernels, which their rows name."""

from typing import Any

import numpy as np

from armviz.core.dims.dim import Dim
from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.known_values import is_formula
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import ANY, FLOATS, INTEGERS, Array, DataType
from armviz.core.tensors.sizes import Size, may_match
from armviz.formats.tflite.litert.kernel import types_named

_MOST_BROADCAST = 8

# Arithmetic


def same_shapes(site: Site) -> None:
    first, *others = site.data_inputs
    for x in others:
        if not may_match(first.sizes, x.sizes):
            text = f"in TFLite, {site.layer.title} does not broadcast, but {first} and {x}"
            site.report(Code.SHAPE_MISMATCH, text, clashes=[x.at(), first.at()])
            return


def broadcast_rank(site: Site) -> None:
    widest = max(site.inputs, key=lambda x: x.rank)
    if widest.rank > _MOST_BROADCAST and not _all_alike(site.inputs):
        rule = f"in TFLite, {site.layer.title} broadcasts at most {_MOST_BROADCAST} axes"
        site.report(Code.RANK, f"{rule}, but {widest}", clashes=[widest.at()])


def _all_alike(inputs: list[Operand]) -> bool:
    return all(may_match(inputs[0].sizes, x.sizes) for x in inputs)


def _is_single(x: Operand) -> bool:
    return all(size.equals(1) for size in x.sizes)


def several_inputs(site: Site) -> None:
    if len(site.inputs) < 2:
        text = f"in TFLite, {site.layer.title} needs at least 2 inputs, but has 1"
        site.report(Code.INPUT_COUNT, text)


def unbroadcast_choice(site: Site) -> None:
    condition, first, second = site.inputs
    choosable = ((), first.sizes, first.sizes[:1])
    fits = any(may_match(condition.sizes, sizes) for sizes in choosable)
    if not ((fits and _all_alike([first, second])) or all(map(_is_single, site.inputs))):
        site.report(
            Code.SHAPE_MISMATCH,
            f"in TFLite, SELECT does not broadcast, but {condition}, {first} and {second}",
            field="by_row",
            suggest=[{"by_row": False}],
        )


def slopes_fit(site: Site) -> None:
    x, alpha = site.inputs
    if not may_match(x.sizes, site.sizes[0] or x.sizes):
        text = f"in TFLite, the slopes must broadcast to the input's shape, but {alpha} and {x}"
        site.report(Code.BROADCAST, text, clashes=[alpha.at(), x.at()])


def _values(site: Site, x: Operand) -> Array:
    """Its stored values. If only the data can tell them, the rules run again on that."""
    if (value := x.value) is None:
        site.provisional = True
        raise NotKnown
    return value


def divisor(site: Site) -> None:
    y, operation = site.input("input1"), getattr(site.layer, "operation", None)
    if y.dtype in FLOATS and operation != "FloorDiv":
        return
    known = y.partial_value
    if y.dtype in INTEGERS and (known is None or known.dtype == object):
        # The workload checks it too, and partly known sizes can still be divided.
        has_zero = known is not None and any(Size(entry).equals(0) for entry in known.flat)
    else:
        zero = y.info.offset if operation == "Div" else 0  # The others ignore the offset.
        has_zero = bool(np.isin(_values(site, y), zero).any())
    if has_zero:
        text = f"in TFLite, {site.layer.title} cannot divide by 0, but {y.name} holds a 0"
        site.report(Code.FIELD_VALUE, text, clashes=[y.at()])


def exponent(site: Site) -> None:
    y = site.input("input1")
    if y.dtype in INTEGERS and (least := _values(site, y).min(initial=0)) < 0:
        text = f"in TFLite, an integer exponent cannot be negative, but {y.name} holds {least}"
        site.report(Code.FIELD_VALUE, text, clashes=[y.at()])


def has_roots(site: Site) -> None:
    x = site.input()
    if x.info.is_quantized and (_values(site, x) < np.min(x.info.offset)).any():
        rule = f"in TFLite, a quantized {site.layer.title} takes no negative value"
        site.report(Code.FIELD_VALUE, f"{rule}, but {x.name} holds one", clashes=[x.at()])


def comparable_scales(site: Site) -> None:
    for x in site.inputs:
        if x.info.is_quantized and x.dtype.bits == 8 and np.max(x.info.scale) >= 1:
            text = (
                "LiteRT compares 8-bit values wrongly if a scale is 1 or more, and armviz does "
                f"not, but {x.name} is {x.info.formula}"
            )
            site.report(Code.RUNTIME_DEPARTS, text, clashes=[x.at()], severity=Severity.Warning)


def assumes_scales(site: Site) -> None:
    if (x := site.input()).dtype in INTEGERS and x.dtype.bits <= 16:
        text = (
            f"LiteRT's {site.layer.title} takes 8- and 16-bit data to have a scale, and is wrong "
            f"without one, though armviz is not: {x.name} is {x.dtype}"
        )
        site.report(Code.RUNTIME_DEPARTS, text, clashes=[x.at()], severity=Severity.Warning)


def hard_swish_scales(site: Site) -> None:
    x, output = site.input(), site.output
    if x.info.is_quantized and np.max(x.info.scale) >= 128 * np.min(output.scale):
        site.report(
            Code.QUANTIZATION,
            "in TFLite, the input's scale of HARD_SWISH must be under 128 times the output's, "
            f"but {x.name} is {x.info.formula} and the output is {output.formula}",
        )


def positive_beta(site: Site) -> None:
    beta = getattr(site.layer, "beta", 1)
    if site.input().info.is_quantized and beta <= 0:
        text = f"in TFLite, a quantized Softmax needs a positive beta, but has {beta:g}"
        site.report(Code.FIELD_VALUE, text, field="beta", suggest=[{"beta": 1}])


def powers_of_two(site: Site) -> None:
    for field in ("fft_height", "fft_width"):
        if (length := getattr(site.layer, field)) & (length - 1):
            text = f"in TFLite, {field} must be a power of two, but is {length}"
            above = 1 << length.bit_length()
            repairs = [{field: above}, {field: above // 2}]
            site.report(Code.FIELD_VALUE, text, field=field, suggest=repairs)


def requantization(site: Site) -> None:
    x, output = site.input(), site.output
    if x.dtype is output.dtype is DataType.QSymmS16 and (x.info.offset, output.offset) != (0, 0):
        site.report(
            Code.QUANTIZATION,
            f"in TFLite, QUANTIZE from 16 to 16 bits needs offsets of 0, but {x.name} is "
            f"{x.info.formula} and the output is {output.formula}",
            clashes=[x.at()] if x.info.offset else [],
        )
    elif output.is_per_axis and x.dtype not in FLOATS:
        text = f"in TFLite, only floats are quantized per channel, but {x.name} is {x.dtype}"
        site.report(Code.QUANTIZATION, text)


# Weights


def symmetric_weights(site: Site) -> None:
    """Kernels refuse such an offset, or leave it out of their sums."""
    for weights in (x for x in site.inputs if x.slot.endswith("weights")):
        stored, offsets = weights.dtype.numpy, np.ravel(weights.info.offset)
        if stored.kind == "i" and offsets.any():
            rule = f"in TFLite, {stored} weights must have offset 0"
            text = f"{rule}, but {weights.name} has {offsets[offsets != 0][0]}"
            site.report(Code.QUANTIZATION, text, clashes=[weights.at()])


def matrix_offset(site: Site) -> None:
    """FULLY_CONNECTED takes an offset into account if it is the only one, and all is quantized."""
    if site.input().dtype in FLOATS or site.input("weights").info.is_per_axis:
        symmetric_weights(site)


def one_uint8_scale(site: Site) -> None:
    weights = site.input("weights")
    if weights.dtype is DataType.QAsymmU8 and weights.info.is_per_axis:
        text = f"in TFLite, uint8 weights have one scale, but {weights.name} has "
        site.report(Code.QUANTIZATION, text + weights.info.formula, clashes=[weights.at()])


def matrices(site: Site) -> None:
    for x in site.inputs:
        if x.rank < 2:
            text = f"in TFLite, BATCH_MATMUL needs at least 2 axes, but {x}"
            site.report(Code.RANK, text, clashes=[x.at()])
    x, y = site.inputs
    if y.info.is_per_axis and x.dtype not in FLOATS:
        text = f"in TFLite, a quantized BATCH_MATMUL needs one scale for {y.name}"
        site.report(Code.QUANTIZATION, f"{text}, not {y.info.formula}", clashes=[y.at()])


def lookup_table(site: Site) -> None:
    table = site.input("table")
    if table.rank < 2:
        text = f"in TFLite, the table of EMBEDDING_LOOKUP needs at least 2 axes, but {table}"
        site.report(Code.RANK, text, clashes=[table.at()])
    elif site.output.dtype in FLOATS and np.any(table.info.offset):
        text = f"in TFLite, a table that is dequantized needs offset 0, but {table.name} is "
        site.report(Code.QUANTIZATION, text + table.info.formula, clashes=[table.at()])


def lstm_types(site: Site) -> None:
    is_float, first = site.input().dtype in FLOATS, site.input("input_to_forget_weights")
    first.require_type(types_named("f32 q8 qu8" if is_float else "q8"))
    for x in site.inputs:
        if x.slot.endswith("bias"):
            x.require_type(types_named("f32" if is_float else "i32 i64"))
        elif x.slot.endswith("norm_weights"):
            x.require_type(types_named("f32" if is_float else "q16"))
        elif x.slot.startswith("cell_to") and not is_float:
            x.require_type(types_named("q16"))
        elif x.slot.endswith("weights") and x.dtype.numpy != first.dtype.numpy:
            site.common_type([first, x], ANY)


# Shapes


def fed_value(site: Site) -> None:
    """The kernel copies the bytes of the value that it fills with."""
    x = site.feeds.get("pad_value") or site.feeds.get("value")
    if x is not None and x.dtype is site.output.dtype and not x.info.same_encoding(site.output):
        text = (
            f"in TFLite, the {x.slot} of {site.layer.title} needs the output's scale and offset, "
            f"but {x.name} is {x.info.formula} and the output is {site.output.formula}"
        )
        site.report(Code.QUANTIZATION, text, clashes=[x.at()])


def fed_target(site: Site) -> None:
    if (x := site.feeds.get("target_shape")) is not None:
        x.require_type(types_named("i32"))


def _is_below(a: Any, b: Any) -> bool:
    """For numbers of any type, and formulas."""
    if not (is_formula(a) or is_formula(b)):
        return bool(a < b)
    if not all(isinstance(each, int | Dim) for each in (a, b)):
        raise NotKnown
    return Size(a).is_below(b)


def reaches_limit(site: Site) -> None:
    values = [x.partial_value for x in site.inputs]
    start, limit, delta = (None if value is None else value.item() for value in values)
    if None in (start, limit, delta):
        return
    if _is_below(limit, start) if _is_below(0, delta) else _is_below(start, limit):
        text = f"in TFLite, a range must go towards its limit, but goes from {start} to {limit}"
        site.report(Code.FIELD_VALUE, f"{text} in steps of {delta}", slot="delta")


def last_or_from_start(site: Site) -> None:
    if (axis := getattr(site.layer, "axis", -1)) < -1:
        text = f"in TFLite, the only negative axis of {site.layer.title} is -1, but it is {axis}"
        site.report(Code.AXIS, text, field="axis", suggest=[{"axis": axis + site.input().rank + 1}])


def axes_from_start(site: Site) -> None:
    for field in ("time_axis", "batch_axis"):
        if (axis := getattr(site.layer, field)) < 0:
            text = f"in TFLite, {field} cannot be negative, but is {axis}"
            repair = {field: axis + site.input().rank}
            site.report(Code.AXIS, text, field=field, suggest=[repair])


def has_axes(site: Site) -> None:
    if not (x := site.input()).rank:
        text = f"in TFLite, {site.layer.title} needs at least 1 axis, but {x}"
        site.report(Code.RANK, text, clashes=[x.at()])
