"""Rules that no schema holds: those in the specification's prose, and ONNX Runtime's own."""

from collections.abc import Callable
from typing import Any

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.fields import with_entry
from armviz.core.tensors.dtypes import FLOATS
from armviz.layers._rules.windows import Padding

Limit = Callable[[Site, Any, int], None]
"""Of a site, its descriptor and its opset."""


def _pads_within_window(site: Site, pool: Any, opset: int) -> None:
    for along in pool.directions if pool.padding is Padding.Explicit else ():
        size = getattr(pool, f"pool_{along.name}")
        for side in (along.before, along.after):
            if (pad := getattr(pool, side)) >= size:
                text = (
                    f"ONNX Runtime needs each pad to be smaller than the window, but {side} is "
                    f"{pad} and the window's {along.name} is {size}"
                )
                site.report(Code.WINDOW, text, field=side, suggest=[{side: size - 1}])


def _added_within_stride(site: Site, layer: Any, opset: int) -> None:
    for index, (along, added) in enumerate(
        zip(layer.directions, layer.output_padding, strict=False)
    ):
        if added >= (step := max(getattr(layer, along.stride), getattr(layer, along.dilation))):
            text = (
                f"output_padding must be less than the stride or dilation, {step}, but is {added}"
            )
            repair = {"output_padding": with_entry(layer.output_padding, [index], step - 1)}
            site.report(Code.FIELD_VALUE, text, field="output_padding", suggest=[repair])


def _hidden_size_stated(site: Site, cell: Any, opset: int) -> None:
    if cell.hidden_size is None:
        size = site.input("recurrent_weights").shape[-1]
        text = "ONNX Runtime needs hidden_size to be stated, but it is left out"
        raise Fault(Code.ATTRIBUTE, text, field="hidden_size", suggest=[{"hidden_size": size}])


def _floats_need_fmod(site: Site, mod: Any, opset: int) -> None:
    if opset < 28 and mod.operation == "FloorMod" and (x := site.input()).dtype in FLOATS:
        text = f"before opset 28, a Mod of floats needs fmod = 1, but {x.name} is {x.dtype}"
        raise Fault(Code.ATTRIBUTE, text, field="operation", suggest=[{"operation": "TruncateMod"}])


def _one_input_scale(site: Site, product: Any, opset: int) -> None:
    for operand in filter(None, map(site.optional, ("input_scale", "input_zero_point"))):
        if operand.rank > 1 or operand.fact.info.size not in (1, None):
            text = f"ONNX Runtime needs one value for {operand.slot}, but {operand}"
            site.report(Code.QUANTIZATION, text, clashes=[operand.at()])


def _no_negative_axes(site: Site, transpose: Any, opset: int) -> None:
    if min(order := transpose.dim_mappings or [0]) < 0:
        text = f"ONNX counts the axes in perm from 0, but it is {list(order)}"
        repair = {"dim_mappings": [axis % len(order) for axis in order]}
        raise Fault(Code.AXIS, text, field="dim_mappings", suggest=[repair])


def _sizes_stated(site: Site, split: Any, opset: int) -> None:
    if -1 in (sizes := split.split_sizes or ()):
        text = f"ONNX needs every part's size stated, but split_sizes is {list(sizes)}"
        repair = {"split_sizes": [part.shape and part.shape[split.axis] for part in site.outputs]}
        raise Fault(Code.FIELD_VALUE, text, field="split_sizes", suggest=[repair])


def _some_classes(site: Site, one_hot: Any, opset: int) -> None:
    if one_hot.depth == 0:
        raise Fault(Code.FIELD_VALUE, "depth must be at least 1, but is 0", field="depth")


def _order_one_or_two(site: Site, normalization: Any, opset: int) -> None:
    if normalization.p > 2:
        text = f"in ONNX, p must be 1 or 2, but is {normalization.p}"
        raise Fault(Code.FIELD_VALUE, text, field="p", suggest=[{"p": 2}])


def _epsilon_from_zero(site: Site, normalization: Any, opset: int) -> None:
    if normalization.eps < 0:
        text = f"eps must be at least 0, but is {normalization.eps:g}"
        raise Fault(Code.FIELD_VALUE, text, field="eps", suggest=[{"eps": -normalization.eps}])


def _axis_from_zero(site: Site, layer: Any, opset: int) -> None:
    if opset < 11 and layer.axis < 0:
        text = f"before opset 11, axis cannot be negative, but is {layer.axis}"
        repair = {"axis": layer.axis + site.input().rank}
        raise Fault(Code.AXIS, text, field="axis", suggest=[repair])


_FUSED_NORMS = ("Skip", "SkipSimplified", "Embed", "QEmbed")
LIMITS: dict[str, Limit] = {
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _pads_within_window),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), _hidden_size_stated),
    "com.microsoft.DynamicQuantizeLSTM": _hidden_size_stated,
    "ConvTranspose": _added_within_stride,
    "QLinearMatMul": _one_input_scale,
    "Transpose": _no_negative_axes,
    "Split": _sizes_stated,
    "LpNormalization": _order_one_or_two,
    "OneHot": _some_classes,
    **{f"com.microsoft.{kind}LayerNormalization": _epsilon_from_zero for kind in _FUSED_NORMS},
    "Mod": _floats_need_fmod,
    "Flatten": _axis_from_zero,
}
