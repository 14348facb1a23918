"""The layers, settings, ranks and weights that Arm NN lacks, however a model reaches it."""

from collections.abc import Iterator

import numpy as np

from armviz import layers as L
from armviz.analysis.armnn.findings import Finding, Rule, mistake, refusal
from armviz.analysis.armnn.parsers import is_parsed, is_tflite, needs_parser
from armviz.core.inference.declarations import declared_shape
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import with_entry
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import format_shape, is_known
from armviz.layers._rules.weights import Weighted

_MAX_RANK = 5
_BYTES = frozenset({DataType.QAsymmU8, DataType.QAsymmS8, DataType.QSymmS8})
_UP_TO_RANK_4 = (L.L2Normalization, L.Mean, L.Reduce, L.ReverseV2, L.Slice, L.Stack, L.StridedSlice)
_ONLY_RANK_4 = (L.BatchNormalization, L.InstanceNormalization, L.Normalization)
_MAY_GIVE_NOTHING = (L.Slice, L.Splitter, L.StridedSlice, L.Tile)
"""The TFLite parser lets these make an empty tensor, which nothing can then read."""
_NOT_ON_CPU_REF = (L.Merge, L.Switch, L.QuantizedLstm, L.StandIn)
_AFTER_23_08 = (L.BroadcastTo, L.ScatterNd)
_MISSING_SETTINGS = {"batch_dims", "indices", "last_wins", "order"}
_MISSING_SETTINGS |= {"dilation_x", "dilation_y", "dilation_z"}
"""Extra fields that no rewriting into Arm NN's own can express."""


def unknown_layer(site: Site) -> Iterator[Finding]:
    layer = site.layer
    if is_parsed(site):
        return
    if not layer.in_armnn:
        yield refusal(Rule.LAYER, f"Arm NN has no {layer.title} layer")
    elif isinstance(layer, _AFTER_23_08):
        yield refusal(Rule.LAYER, f"Arm NN gained {layer.kind} only after 23.08")
    elif isinstance(layer, L.StandIn) and layer.operator and layer.reason:
        yield refusal(Rule.LAYER, f"Arm NN cannot run this {layer.operator}: {layer.reason}")
    elif isinstance(layer, _NOT_ON_CPU_REF):
        yield refusal(Rule.WORKLOAD, f"Arm NN's CpuRef backend cannot run a {layer.kind}")
    elif choice := _missing_choice(layer):
        yield refusal(Rule.LAYER, f"Arm NN 23.08's {layer.kind} has no {choice}")


def _missing_choice(layer: Layer) -> str | None:
    if isinstance(layer, L.Activation) and (
        layer.function == "Gelu" or not layer.function.in_armnn
    ):
        return layer.function
    return next((v for v in vars(layer).values() if v in ("FloorDiv", "Lp")), None)


def settings(site: Site) -> Iterator[Finding]:
    layer, is_onnx = site.layer, is_parsed(site) and not is_tflite(site)
    for name, field in layer.fields().items():
        value = getattr(layer, name)
        if not field.param.extra or value == field.default or is_onnx:
            continue
        if name in _MISSING_SETTINGS:
            text = f"Arm NN's {layer.kind} has no {name}, which is {value}"
            yield refusal(Rule.SETTING, text, field=name)
        elif name == "groups" and is_tflite(site):
            text = f"Arm NN never checks the weights' channels, and runs {value} groups as one"
            yield mistake(Rule.GROUPS, text, field=name)
        elif name == "groups":
            text = f"Arm NN has no grouped convolution, but groups is {value}"
            yield refusal(Rule.GROUPS, text, field=name)


def sizes(site: Site) -> Iterator[Finding]:
    for x in site.data_inputs if is_tflite(site) else ():
        if x.info.size == 0:
            yield refusal(Rule.EMPTY_TENSOR, f"Arm NN has no empty tensors, but {x}")
    for info in site.outputs:
        has = f"the output is {format_shape(info.shape)}"
        if info.shape is not None and len(info.shape) > _MAX_RANK:
            yield refusal(Rule.RANK, f"Arm NN's tensors have at most {_MAX_RANK} axes, but {has}")
        elif info.size == 0 and not (is_tflite(site) and isinstance(site.layer, _MAY_GIVE_NOTHING)):
            yield refusal(Rule.EMPTY_TENSOR, f"Arm NN has no empty tensors, but {has}")
        elif not site.operands and not is_known(info.shape) and not _has_stored_sizes(site):
            text = f"Arm NN needs every size of an input, but {has}"
            yield refusal(Rule.UNKNOWN_SIZE, text, field="shape")


def _has_stored_sizes(site: Site) -> bool:
    """A .tflite file stores a number for each open size, and the parser takes that."""
    layer = site.layer
    if not (is_tflite(site) and isinstance(layer, L.Input)) or layer.shape is None:
        return False
    return all(size or axis in layer.resizable for axis, size in enumerate(layer.shape))


def ranks(site: Site) -> Iterator[Finding]:
    layer = site.layer
    for x in site.data_inputs:
        if isinstance(layer, _UP_TO_RANK_4) and x.rank > 4:
            yield _wrong_rank(layer, "takes at most 4", x)
        elif isinstance(layer, L.BatchNormalization) and x.rank == 5:
            text = f"Arm NN's BatchNormalization works on the first 4 axes alone, but {x}"
            yield mistake(Rule.RANK, text, clashes=[x.at()])
        elif isinstance(layer, _ONLY_RANK_4) and x.rank != 4:
            yield _wrong_rank(layer, "needs 4", x)
    if isinstance(layer, L.Comparison | L.LogicalBinary | L.BatchMatMul):
        x, y = site.inputs[:2]
        if max(x.rank, 1) != max(y.rank, 1) and not _takes_unequal_ranks(site, x, y):
            text = f"Arm NN's {layer.kind} needs inputs of one rank, but {x} and {y}"
            yield refusal(Rule.EQUAL_RANKS, text, clashes=[x.at(), y.at()])
    elif isinstance(layer, L.FullyConnected):
        x = site.input()
        if x.rank < 2 or (x.rank not in (2, 4) and not is_parsed(site)):
            yield _wrong_rank(layer, "needs 2 or 4", x)


def _wrong_rank(layer: Layer, needs: str, x: Operand) -> Finding:
    return refusal(Rule.RANK, f"Arm NN's {layer.kind} {needs} axes, but {x}", clashes=[x.at()])


def _takes_unequal_ranks(site: Site, x: Operand, y: Operand) -> bool:
    """BatchMatMul looks for y's rows on x's axis, which passes where those sizes happen to fit."""
    layer = site.layer
    if not (isinstance(layer, L.BatchMatMul) and is_parsed(site)):
        return False
    if not is_tflite(site):  # The ONNX parser makes a FullyConnected of it.
        return True
    if min(x.rank, y.rank) < 2:
        return False
    *batch, rows, columns = y.shape
    shape = [*batch, columns, rows] if layer.transpose_y else y.shape
    return abs(x.rank - y.rank) == 1 and shape[x.rank - 2] == shape[-2]


def scales(site: Site) -> Iterator[Finding]:
    for x in site.data_inputs:
        if (count := np.size(x.info.scale)) > 1:
            text = f"Arm NN's {site.layer.kind} takes one scale for its data, but {x.name} has"
            yield refusal(Rule.PER_AXIS, f"{text} {count}", clashes=[x.at()])


def weights(site: Site) -> Iterator[Finding]:
    layer = site.layer
    if not isinstance(layer, Weighted):
        return
    x, held, bias = site.input(), site.input("weights"), site.optional("bias")
    # For a float input, the TFLite parser dequantizes the weights, but not a depthwise layer's.
    is_converted = is_tflite(site) and not isinstance(layer, L.DepthwiseConvolution2d)
    if is_converted and x.dtype is DataType.Float32 and held.dtype in _BYTES:
        return
    is_dense = isinstance(layer, L.FullyConnected)
    if is_dense and held.info.is_per_axis:
        count = np.size(held.info.scale)
        text = (
            f"Arm NN's FullyConnected takes one scale for its weights, but {held.name} has {count}"
        )
        yield refusal(Rule.PER_AXIS, text, clashes=[held.at()])
    if held.dtype is not x.dtype and not {held.dtype, x.dtype} <= _BYTES:
        text = f"Arm NN needs {x.dtype} weights for {x.name}, but {held.name} is {held.dtype}"
        yield refusal(Rule.WEIGHTS_TYPE, text, clashes=[held.at()])
    if bias is None:
        return
    if bias.dtype is DataType.Signed64:
        text = f"Arm NN's quantized bias is Signed32, but {bias.name} is Signed64"
        yield refusal(Rule.BIAS_TYPE, text, clashes=[bias.at()])
    ours, theirs = (np.size(each.info.scale) for each in (bias, held))
    if ours != theirs:
        text = f"Arm NN needs as many scales for {bias.name} as for {held.name}, {theirs}"
        yield refusal(Rule.PER_AXIS, f"{text}, but it has {ours}", clashes=[bias.at(), held.at()])


def geometry(site: Site) -> Iterator[Finding]:
    match layer := site.layer:
        case L.Fill() if not needs_parser(site) and not is_known(declared_shape(site)):
            text = "Arm NN never reads Fill's sizes, so its output shape must be declared"
            yield refusal(Rule.UNKNOWN_SIZE, text)
        case L.TransposeConvolution2d():
            yield from _transposed_size(site, layer)
        case L.StridedSlice():
            yield from _shrunk_axes(layer)


def _transposed_size(site: Site, layer: L.TransposeConvolution2d) -> Iterator[Finding]:
    x, result = site.input().known_shape, site.known_output_shape()
    axes, kernels = layer.data_layout.spatial_axes(4), layer.kernel_shape(site)
    for along, axis, kernel in zip(layer.directions, axes, kernels, strict=True):
        full = (x[axis] - 1) * getattr(layer, along.stride) + kernel
        if full < result[axis] or (layer.padding is L.Padding.Valid and full != result[axis]):
            # The TFLite parser's Same padding is then negative, and wraps round to that size.
            found = mistake if is_tflite(site) and layer.padding.is_same else refusal
            yield found(
                Rule.TRANSPOSED_SIZE,
                f"Arm NN needs the output's {along.name} to follow from the input, the stride "
                f"and the kernel, which give {full}, but it is {result[axis]}",
                field="output_shape",
            )


def _shrunk_axes(layer: L.StridedSlice) -> Iterator[Finding]:
    strides = layer.stride or (1,) * len(layer.begin)
    for axis, (begin, end, step) in enumerate(zip(layer.begin, layer.end, strides, strict=False)):
        if begin is None or end is None or not layer.shrink_axis_mask >> axis & 1:
            continue
        if abs(end - begin) > 1 or step < 0:
            repair = {
                "end": with_entry(layer.end, (axis,), begin + 1),
                "stride": with_entry(strides, (axis,), 1),
            }
            yield refusal(
                Rule.SHRUNK_AXIS,
                f"Arm NN shrinks an axis only if begin and end are at most 1 apart and the stride "
                f"is positive, but axis {axis} has {begin}:{end}:{step}",
                field="end",
                suggest=[repair],
            )
