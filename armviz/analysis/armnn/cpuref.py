"""The types that Arm NN's CpuRef backend lacks, and where its workloads give other values."""

from collections.abc import Iterator, Sequence

import numpy as np

from armviz import layers as L
from armviz.analysis.armnn.findings import Finding, Rule, mistake, refusal
from armviz.analysis.armnn.neighbours import Neighbours
from armviz.analysis.armnn.parsers import as_parsed, is_tflite, needs_parser
from armviz.core.inference.diagnostics import Code, Fault, Severity
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import DataType, describe_types

_F = frozenset({DataType.Float32, DataType.Float16})
_Q = frozenset({DataType.QAsymmU8, DataType.QAsymmS8, DataType.QSymmS8, DataType.QSymmS16})
_I = frozenset({DataType.Signed32})
_B = frozenset({DataType.Boolean})
_ALL = _F | _Q | _I | _B | {DataType.Signed64}

_TYPES = {
    kind: types
    for types, kinds in {
        _F: "Floor InstanceNormalization LogSoftmax",
        _F | _I: "Fill",
        _F | _Q | _I: "BroadcastTo Cast Concat ElementwiseBinary Gather GatherNd Reduce ReverseV2 "
        "Shape Slice Stack Tile",
        _F | _Q | _I | {DataType.Signed64}: "ArgMinMax",
        _F | _Q | _I | _B: "Comparison ElementwiseUnary ExpandDims Flatten Reshape Squeeze",
        _B: "LogicalBinary",
        _ALL: "Constant Input Rank",
    }.items()
    for kind in kinds.split()
}
"""What CpuRef takes as data, where that is not just floats and quantized types."""

_TAKE_PLAIN_INT8 = (L.Cast, L.Dequantize, L.Quantize, L.ReverseV2, L.Shape, L.Tile)
_TAKE_SYMMETRIC_INT8 = (
    *_TAKE_PLAIN_INT8,
    *(L.ChannelShuffle, L.Constant, L.Convolution2d, L.Convolution3d, L.Rank),
)
_THROUGH_FLOAT32 = (L.Concat, L.Gather, L.GatherNd, L.Reduce, L.ReverseV2, L.Stack, L.Tile)
_EXACT_IN_FLOAT32 = 2**24
_INFINITE_IN_FLOAT16 = 65520


def types(site: Site) -> Iterator[Finding]:
    layer, kind = site.layer, site.layer.kind
    allowed = _TYPES.get("Reshape" if _moves_nothing(site) else kind, _F | _Q)
    if isinstance(layer, L.Constant) and site.output.dtype is DataType.Boolean:
        yield refusal(Rule.TYPE, "Arm NN's Constant cannot hold Boolean data")
    if (fused := getattr(layer, "fused_activation", None)) and site.output.dtype in _I:
        text = f"Arm NN makes an Activation of the fused {fused}, and that does not take Signed32"
        yield refusal(Rule.FUSED_INTEGERS, text, field="fused_activation")
    for x in site.data_inputs:
        if as_parsed(site, x.dtype) not in allowed:
            text = f"Arm NN's {kind} takes {describe_types(allowed)}, but {x.name} is {x.dtype}"
            yield refusal(Rule.TYPE, text, clashes=[x.at()])
        elif x.dtype is DataType.Signed8 and not isinstance(layer, _TAKE_PLAIN_INT8):
            text = f"Arm NN's {kind} takes 8-bit data only with a scale, but {x.name} has none"
            yield refusal(Rule.TYPE, text, clashes=[x.at()])
        elif _lacks_symmetric_int8(site, x):
            text = f"Arm NN's {kind} takes QAsymmS8 data, but {x.name} is QSymmS8"
            yield refusal(Rule.TYPE, text, clashes=[x.at()])
    chooses_type = isinstance(layer, L.Fill | L.Cast | L.Shape) or layer.is_boundary
    given = _I if isinstance(layer, L.Shape) else allowed
    if chooses_type and site.facts[0].typed and as_parsed(site, site.output.dtype) not in given:
        text = f"Arm NN's {kind} gives {describe_types(given)}, not {site.output.dtype}"
        yield refusal(Rule.TYPE, text)
    indices = site.operands.get("indices") or site.operands.get("axes")
    if indices and as_parsed(site, indices.dtype) is not DataType.Signed32:
        text = f"Arm NN's {indices.slot} are Signed32, but {indices.name} is {indices.dtype}"
        yield refusal(Rule.TYPE, text, clashes=[indices.at()])


def _lacks_symmetric_int8(site: Site, x: Operand) -> bool:
    """The TFLite parser reads int8 data with one scale as QAsymmS8."""
    is_kept = x.dtype is DataType.QSymmS8 and not needs_parser(site)
    return is_kept and not isinstance(site.layer, _TAKE_SYMMETRIC_INT8)


def _moves_nothing(site: Site) -> bool:
    """The optimizer makes a Reshape of a Transpose that moves only axes of size 1."""
    if not isinstance(site.layer, L.Transpose) or site.layer.dim_mappings is None:
        return False
    shape = site.input().shape
    order = [axis % len(shape) for axis in site.layer.dim_mappings if shape[axis] != 1]
    return order == sorted(order)


def workload_bugs(site: Site) -> Iterator[Finding]:
    match layer := site.layer:
        case L.Pad(padding_mode=L.PaddingMode.Constant) if site.input().rank == 5:
            text = f"Arm NN's Pad never copies an input with 5 axes, and {site.input()}"
            yield mistake(Rule.PAD_RANK_5, f"{text}, so all is the pad value")
        case L.StridedSlice() if layer.new_axis_mask and not is_tflite(site):
            text = f"Arm NN ignores new_axis_mask, which is {layer.new_axis_mask}"
            yield mistake(Rule.SLICE_MASKS, text, field="new_axis_mask")
        case L.Splitter() if layer.has_overlap:
            text = "Arm NN gives an element that views share only to the first of them"
            yield mistake(Rule.OVERLAPPING_VIEWS, text, field="view_origins")
        case L.Activation(function="SoftReLu") if site.node.origin and not needs_parser(site):
            text = "Arm NN reads the SoftReLu of an .armnn file as a Sigmoid"
            yield mistake(Rule.SOFT_RELU, text, field="function")
        case L.Normalization():
            yield from _normalization(site, layer)
        case L.DetectionPostProcess(use_regular_nms=False) if is_tflite(site):
            if (count := layer.max_classes_per_detection) > 1:
                text = f"Arm NN's fast NMS mixes up the boxes if each has {count} classes, not 1"
                yield mistake(Rule.DETECTION_CLASSES, text, field="max_classes_per_detection")
        case L.Cast() if (x := site.input().info).dtype in _I and x.is_quantized:
            text = f"Arm NN's Cast applies the scale of Signed32 data, and {site.input().name} is"
            yield mistake(Rule.CAST_SCALE, f"{text} {x.formula}")
        case L.Cast() if needs_parser(site) and site.input().dtype in _F:
            if as_parsed(site, dtype := site.output.dtype) in _Q:
                text = f"Arm NN's Cast to {dtype} rounds, so 2.7 becomes 3 and not 2"
                yield mistake(Rule.CAST_ROUNDING, text)


def _normalization(site: Site, layer: L.Normalization) -> Iterator[Finding]:
    rule, x = Rule.NORMALIZATION, site.input().info
    if layer.norm_method_type == "LocalContrast":
        yield mistake(rule, "Arm NN writes nothing for LocalContrast", field="norm_method_type")
    if layer.norm_channel_type == "Within" and layer.data_layout.channels_last:
        yield mistake(rule, "Arm NN's Within reads NHWC data as NCHW", field="data_layout")
    if not site.output.same_encoding(x):
        text = f"Arm NN stores a Normalization's output like its input, as {x.formula}"
        yield mistake(rule, f"{text}, but it is {site.output.formula}")


def unread_outputs(site: Site, is_read: Sequence[bool]) -> Iterator[Finding]:
    """An output that nothing reads gets the memory of the next one that is read."""
    layer = site.layer
    if isinstance(layer, L.UnidirectionalSequenceLstm) and not layer.output_only:
        if any(is_read[:2]):
            text = "Arm NN never writes this LSTM's final states, but the graph reads them"
            yield mistake(Rule.FINAL_STATE, text)
        return
    following = None
    for index in reversed(range(len(is_read))):
        if is_read[index]:
            following = index
        elif following and _overwrites(site, index, following):
            text = f"nothing reads output {index}, so Arm NN gives it the memory of output"
            yield mistake(Rule.UNREAD_OUTPUT, f"{text} {following}, which it overwrites")
            return


def _overwrites(site: Site, unread: int, read: int) -> bool:
    """Whether the workload still writes the one after it has begun the other."""
    match layer := site.layer:
        case L.Splitter(view_origins=None):  # It goes row by row, so a narrower view lags.
            first, second = site.outputs[unread].size, site.outputs[read].size
            has_rows = any(size != 1 for size in site.input().shape[: layer.axis])
            return has_rows and (first or 0) < (second or 0)
        case L.Splitter():
            return True
        case L.Lstm():
            return unread == 1 and not needs_parser(site)
        case L.DetectionPostProcess():
            return read != 3  # The count is written last.
    return False


def large_integers(around: Neighbours, site: Site) -> Iterator[Finding]:
    if not (isinstance(site.layer, _THROUGH_FLOAT32) and site.output.dtype is DataType.Signed32):
        return
    for x in site.data_inputs:
        if (largest := _largest_known(around, x)) > _EXACT_IN_FLOAT32:
            text = f"Arm NN moves {x.name} through float32, which rounds values above 2^24"
            yield mistake(Rule.LARGE_INTEGERS, f"{text} such as {largest:.0f}", clashes=[x.at()])


def float16_overflow(around: Neighbours, site: Site) -> Iterator[Finding]:
    """CpuRef never stores an infinite Float16. Unless the data at hand shows one, it only may."""
    if not (isinstance(site.layer, L.Cast) and site.output.dtype is DataType.Float16):
        return
    x, rule = site.input(), Rule.FLOAT16_OVERFLOW
    text = f"CpuRef gives ±65504, and not infinity, where {x.name} is too large for Float16"
    if (largest := _largest_known(around, x)) >= _INFINITE_IN_FLOAT16:
        yield mistake(rule, f"{text}, as {largest:g} is", clashes=[x.at()])
    elif x.dtype.bits > 16 and not around.is_constant(x):
        yield Finding(rule, Fault(Code.RUNTIME_DEPARTS, text, severity=Severity.Warning))


def _largest_known(around: Neighbours, x: Operand) -> float:
    """In size, among the values of a constant or the data that an input holds."""
    held = around.producer(x).node.data
    values = x.value if held is None else held.array
    return 0 if values is None else np.nanmax(np.abs(values, dtype=float), initial=0)
