"""What Arm NN's ONNX parser cannot read, or reads wrongly."""

from collections.abc import Iterator, Sequence
from typing import Any

from armviz import layers as L
from armviz.analysis.armnn.findings import Finding, Rule, mistake, refusal
from armviz.analysis.armnn.neighbours import Neighbours
from armviz.analysis.armnn.parsers import (
    computed_feeds,
    computed_field,
    field_tensors,
    is_parsed,
    negative_axes,
    open_axes,
    operator_of,
)
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import DataType, describe_types
from armviz.core.tensors.shapes import format_shape
from armviz.layers._rules.windows import Sliding

_TYPES = frozenset({DataType.Float32, DataType.Signed32, DataType.Signed64})
_TAKE_INTEGERS = frozenset({"Concat", "Gather", "Shape", "Unsqueeze"})
_TAKE_IMAGES = frozenset({"AveragePool", "Conv", "GlobalAveragePool", "MaxPool"})
_NEED_CONSTANT_WEIGHTS = frozenset({"BatchNormalization", "Conv"})
_FIRST_WEIGHTS = {"BatchNormalization": 1, "Conv": 1, "Gemm": 1, "MatMul": 0}
"""The position from which an operator's inputs may be initializers."""


def tensors(around: Neighbours, site: Site) -> Iterator[Finding]:
    """The types, ranks and computed weights that stop the parser."""
    operator = operator_of(site)
    if site.layer.is_boundary:
        allowed = _TYPES - {DataType.Signed32} if operator == "Constant" else _TYPES
        if site.facts[0].typed and site.output.dtype not in allowed:
            text = f"Arm NN's ONNX parser reads {describe_types(allowed)}, not {site.output.dtype}"
            yield refusal(Rule.TENSOR_TYPE, text)
    if not (site.inputs and is_parsed(site)):
        return
    x = site.input()
    if x.dtype in _TYPES - {DataType.Float32} and operator not in _TAKE_INTEGERS:
        text = f"Arm NN's ONNX parser takes only Float32 for {operator}, but {x.name} is {x.dtype}"
        yield refusal(Rule.TENSOR_TYPE, text, clashes=[x.at()])
    if operator in _TAKE_IMAGES and x.has_rank and x.rank != 4:
        text = f"Arm NN's ONNX parser needs 4 axes for {operator}, but {x}"
        yield refusal(Rule.PARSED_RANK, text, clashes=[x.at()])
    for held in site.inputs[1:] if operator in _NEED_CONSTANT_WEIGHTS else ():
        if not _is_held(around, held):
            text = f"Arm NN's ONNX parser needs {held.slot} to be constant, but it is {held.name}"
            yield refusal(Rule.COMPUTED_WEIGHTS, text, slot=held.slot)


def unreadable(around: Neighbours, site: Site) -> Iterator[Finding]:
    """The forms of an operator that stop the parser."""
    if not (site.inputs and is_parsed(site)):
        return
    x = site.input()
    match layer := site.layer:
        case L.Activation(function="BoundedReLu") if not _has_bound_attributes(site, layer):
            text = "Arm NN's ONNX parser reads Clip's bounds only from attributes, as in opset 10"
            yield refusal(Rule.CLIP_BOUNDS, text)
        case L.Convolution2d() if 1 < layer.groups != x.known_shape[1]:
            text = f"Arm NN needs 1 group or one for each channel, but groups is {layer.groups}"
            yield refusal(Rule.GROUPS, f"{text} and {x}", field="groups")
        case L.Convolution2d() if layer.groups > 1 and (bias := site.optional("bias")):
            text = f"Arm NN's ONNX parser aborts on a depthwise Conv's bias, here {bias.name}"
            yield refusal(Rule.DEPTHWISE_BIAS, text, slot=bias.slot)
        case L.Pooling2d() if layer.indices:
            yield refusal(Rule.SETTING, "Arm NN's Pooling2d gives no indices", field="indices")
        case L.Flatten() if layer.axis == x.rank:
            text = f"Arm NN's ONNX parser needs an axis below the rank, but it is {layer.axis}"
            yield refusal(Rule.FLATTEN_AXIS, f"{text} and {x}", field="axis")
        case L.ExpandDims():
            yield from _unsqueeze(around, site, layer)
        case L.BatchMatMul():
            yield from _matmul(around, site)
        case L.ElementwiseBinary():
            yield from _add(around, site)
        case L.Gemm() if len(site.inputs) == 3:
            yield from _gemm_bias(around, site, site.inputs[2])
        case L.Reshape() if not _is_held(around, x):
            yield from _reshape(around, site)


def _is_held(around: Neighbours, operand: Operand) -> bool:
    """Whether the parser has the tensor's data. It passes a constant on through a Reshape."""
    while operator_of(site := around.producer(operand)) == "Reshape" and not site.errors:
        operand = site.input()
    return around.is_constant(operand)


def _is_constant_node(around: Neighbours, operand: Operand) -> bool:
    return around.producer(operand).node.operator == "Constant"


def _states_shape(site: Site) -> bool:
    """Whether the file gives every size of the output, which the parser then holds it to."""
    return open_axes(site) == ()


def _other_shape(
    site: Site, rule: Rule, text: str, shape: Sequence[int], **details: Any
) -> Finding:
    """Arm NN infers another shape, and notices only if the file states the right one."""
    found = refusal if _states_shape(site) else mistake
    shapes = f"{format_shape(tuple(shape))}, not {format_shape(site.output.shape)}"
    return found(rule, f"{text}, so it infers {shapes}", **details)


def _has_bound_attributes(site: Site, layer: L.Activation) -> bool:
    is_bounded = (layer.a, layer.b) != (float("inf"), float("-inf"))
    return is_bounded and not site.feeds and not field_tensors(site)


def _unsqueeze(around: Neighbours, site: Site, layer: L.ExpandDims) -> Iterator[Finding]:
    yield from (computed_field(site, feed) for feed in computed_feeds(around, site))
    if field_tensors(site):
        text = "Arm NN's ONNX parser cannot read axes from a tensor's raw data"
        if shape := site.input().known_shape:
            yield mistake(Rule.UNSQUEEZE_AXES, f"{text}, so {format_shape(shape)} stays as it is")
        else:
            yield refusal(Rule.UNSQUEEZE_AXES, f"{text}, so {site.input().name} stays a scalar")
    elif min(layer.axes, default=0) < 0:
        yield negative_axes(site, "axes", site.input().rank + len(layer.axes))


def _reshape(around: Neighbours, site: Site) -> Iterator[Finding]:
    """The parser loses a constant target. For a computed one it guesses a vector or a matrix."""
    feeds = computed_feeds(around, site)
    if feeds and feeds[0].known_shape[0] > 2:
        text = f"Arm NN's ONNX parser takes a computed shape of 1 or 2 entries, but {feeds[0]}"
        yield refusal(Rule.COMPUTED_FIELD, text, slot=feeds[0].slot)
    elif feeds and open_axes(site) is None:
        x, result = site.input().known_shape, site.output.shape
        if result and len(result) == 2 and result[0] != x[0]:
            text = f"Arm NN's ONNX parser never reads {feeds[0].name}, and keeps the batch, {x[0]}"
            yield mistake(Rule.RESHAPE_TARGET, f"{text}, but the output is {format_shape(result)}")
    elif not _states_shape(site):
        yield refusal(
            Rule.RESHAPE_TARGET,
            "Arm NN's ONNX parser takes a Reshape's sizes only from its output's declared shape, "
            f"but the file does not state {format_shape(site.output.shape)}",
        )


def _matmul(around: Neighbours, site: Site) -> Iterator[Finding]:
    """The parser makes a FullyConnected of it, with its first constant as the weights."""
    x, y = site.inputs
    reads = "Arm NN's ONNX parser reads MatMul as a FullyConnected"
    if not (_is_held(around, x) or _is_held(around, y)):
        text = f"{reads}, but neither {x.name} nor {y.name} is constant"
        yield refusal(Rule.COMPUTED_WEIGHTS, text, slot=y.slot)
    elif _is_held(around, x):
        text = f"{reads} whose weights are {x.name}, and so swaps the factors"
        fits = x.rank == y.rank == 2 and not (_is_constant_node(around, x) or _is_held(around, y))
        fits &= not _states_shape(site) or y.shape[:1] + x.shape[1:] == site.output.shape
        yield (mistake if fits else refusal)(Rule.MATMUL_FORM, text, clashes=[x.at()])
    elif x.rank < 2 or y.rank != 2:
        text = f"{reads} of matrices, but {x} and {y}"
        yield refusal(Rule.MATMUL_FORM, text, clashes=[x.at(), y.at()])
    elif x.rank > 2 and not all(map(_states_shape, _fused_adds(around, site) or [site])):
        text = f"{reads} and, as the file states no output shape, leaves {x.name}'s rows flattened"
        yield mistake(Rule.MATMUL_FORM, text, clashes=[x.at()])


def _product_and_bias(around: Neighbours, site: Site) -> tuple[Operand, Operand] | None:
    """The inputs of an Add that the parser fuses with the MatMul before it."""
    if operator_of(site) == "Add" and not site.errors:
        for product, bias in (site.inputs, site.inputs[::-1]):
            is_initializer = around.is_constant(bias) and not _is_constant_node(around, bias)
            if is_initializer and operator_of(around.producer(product)) == "MatMul":
                return product, bias
    return None


def _fused_adds(around: Neighbours, site: Site) -> list[Site]:
    return [each for each in around.readers(site) if _product_and_bias(around, each)]


def _is_row(bias: Operand, columns: int | None) -> bool:
    return (bias.shape or (1,)) == (*[1] * (bias.rank - 1), columns)


def _add(around: Neighbours, site: Site) -> Iterator[Finding]:
    if operands := _product_and_bias(around, site):
        product, bias = operands
        if product.shape and not _is_row(bias, product.shape[-1]):
            text = f"Arm NN's ONNX parser makes {bias.name} the bias of {product.name}"
            needs = f"which needs one row of {product.shape[-1]}, but {bias}"
            yield refusal(Rule.BIAS_SHAPE, f"{text}, {needs}", clashes=[bias.at()])
    else:
        yield from (_scalar(site, x) for x in site.inputs if x.rank == 0)


def _scalar(site: Site, x: Operand) -> Finding:
    text = f"Arm NN's ONNX parser takes no scalar in {operator_of(site)}, but {x.name} is one"
    return refusal(Rule.SCALAR, text, clashes=[x.at()])


def _gemm_bias(around: Neighbours, site: Site, bias: Operand) -> Iterator[Finding]:
    columns, is_held = site.known_output_shape()[-1], _is_held(around, bias)
    text = f"Arm NN's ONNX parser needs a vector of {columns} for Gemm's bias, but {bias}"
    if bias.rank == 0 and is_held:
        yield _scalar(site, bias)
    elif not _is_row(bias, (bias.shape or (1,))[-1]) or (bias.rank > 1 and not is_held):
        yield refusal(Rule.BIAS_SHAPE, text, clashes=[bias.at()])
    elif not _is_row(bias, columns):
        yield mistake(Rule.BIAS_SHAPE, f"{text}, so it reads past the end", clashes=[bias.at()])


def misread(site: Site) -> Iterator[Finding]:
    """What the parser makes other layers of than the file means."""
    match layer := site.layer:
        case L.Activation(function="LeakyReLu") if layer.a:
            text = f"Arm NN's ONNX parser drops LeakyRelu's alpha, {layer.a:g}, and computes a Relu"
            yield mistake(Rule.ACTIVATION_FIELDS, text, field="a")
        case L.Activation(function="TanH"):
            text = "Arm NN's ONNX parser leaves a and b of a·tanh(b·x) at 0, so every result is 0"
            yield mistake(Rule.ACTIVATION_FIELDS, text)
        case L.Pooling2d() | L.Convolution2d():
            yield from _window(site, layer)
        case L.Shape() if site.known_output_shape() != (rank := (site.input().rank,)):
            text = "Arm NN's ONNX parser ignores Shape's start and end"
            yield _other_shape(site, Rule.SHAPE_RANGE, text, rank)
        case L.Gather() if (indices := site.input("indices")).rank == 0 and site.input().rank > 1:
            text = f"Arm NN gives a scalar for a scalar index such as {indices.name}"
            yield refusal(Rule.SCALAR, f"{text}, but {site.input()}", clashes=[indices.at()])


def _window(site: Site, layer: L.Pooling2d | L.Convolution2d) -> Iterator[Finding]:
    is_pool = isinstance(layer, L.Pooling2d)
    drops_dilations = is_pool or getattr(layer, "groups", 1) > 1
    if layer.padding is L.Padding.Explicit and not (drops_dilations and _has_odd_window(layer)):
        return
    windows, shape = layer.windows(site), list(site.known_output_shape())
    for axis, (along, w) in enumerate(zip(layer.directions, windows, strict=True), 2):
        extent = (w.kernel - 1) * w.dilation + 1
        if layer.padding.is_same and (shape[axis] - 1) * w.stride + extent < w.size:
            yield mistake(
                Rule.SAME_PADDING,
                f"Arm NN's ONNX parser gets a negative padding for the {along.name}, {w.size}, "
                f"from a window of {extent} and a stride of {w.stride}",
                field="padding",
            )
            return
        extent = w.kernel if drops_dilations else extent
        shape[axis] = (w.size + w.before + w.after - extent) // w.stride + 1
    dilations = [w.dilation if w.kernel > 1 else 1 for w in windows]
    if drops_dilations and max(dilations) > 1:
        owner = "a pool" if is_pool else "a depthwise Conv"
        rule, text = Rule.DILATION, f"drops the dilations of {owner}, {dilations}"
        field = layer.directions[dilations.index(max(dilations))].dilation
    elif tuple(shape) != site.output.shape:
        rule, text, field = Rule.CEIL_MODE, "ignores ceil_mode", "output_shape_rounding"
    else:
        return
    if tuple(shape) == site.output.shape:
        yield mistake(rule, f"Arm NN's ONNX parser {text}", field=field)
    else:
        yield _other_shape(site, rule, f"Arm NN's ONNX parser {text}", shape, field=field)


def _has_odd_window(layer: Sliding) -> bool:
    is_dilated = any(getattr(layer, along.dilation) > 1 for along in layer.directions)
    return is_dilated or getattr(layer, "output_shape_rounding", None) == "Ceiling"


def misconnected(around: Neighbours, site: Site) -> Iterator[Finding]:
    """The parser makes a layer for a constant only in some slots, and in some makes a second."""
    operator = operator_of(site)
    if not is_parsed(site):
        return
    if operator == "Reshape":
        if _is_held(around, x := site.input()) and around.is_output(site):
            text = f"Arm NN's ONNX parser makes no layer to reshape the constant {x.name}"
            yield refusal(Rule.CONSTANT_SOURCE, f"{text}, so this output has no source")
        return
    for position, x in enumerate(site.inputs):
        if operator == "Add":
            yield from _added_twice(around, site, x)
        elif _is_constant_node(around, x):
            is_depthwise = getattr(site.layer, "groups", 1) > 1
            if operator in ("Conv", "MatMul") and position > is_depthwise:
                yield _constant_node(operator, x)
        elif _is_held(around, x) and position < _FIRST_WEIGHTS.get(operator, len(site.inputs)):
            text = f"Arm NN's ONNX parser connects no initializer to {operator}'s {x.slot}"
            yield refusal(Rule.CONSTANT_SOURCE, f"{text}, but {x.name} is one", slot=x.slot)


def _constant_node(operator: str, x: Operand) -> Finding:
    text = f"Arm NN's ONNX parser needs an initializer for {operator}'s {x.slot}"
    return refusal(Rule.CONSTANT_SOURCE, f"{text}, but {x.name} is a Constant node", slot=x.slot)


def _is_widened(add: Site, x: Operand) -> bool:
    return max(x.rank, 1) < max(each.rank for each in add.inputs)


def _added_twice(around: Neighbours, site: Site, x: Operand) -> Iterator[Finding]:
    """Each Add makes its own layer for a constant or a reshaped input, named after the tensor."""
    is_widened = _is_widened(site, x)
    if not (is_widened or _is_held(around, x)):
        return
    if _is_constant_node(around, x) and not is_widened:
        yield _constant_node("Add", x)
    adds = [
        add.node.name
        for add in around.readers(around.producer(x))
        if operator_of(add) == "Add" and not add.errors and not _product_and_bias(around, add)
        if _is_widened(add, x) == is_widened
    ]
    if site.node.name in adds[1:]:
        text = f"Arm NN's ONNX parser cannot give {x.name} to a second Add, but {adds[0]} has it"
        yield refusal(Rule.CONSTANT_SOURCE, text, slot=x.slot)
