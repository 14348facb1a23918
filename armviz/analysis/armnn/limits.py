"""The layers, settings, ranks and types that Arm NN and its CpuRef backend lack."""

from collections.abc import Iterator

from armviz import layers as L
from armviz.analysis.armnn.findings import mistake, refusal
from armviz.analysis.armnn.parsers import is_parsed, is_tflite, needs_parser
from armviz.core.inference.declarations import declared_shape
from armviz.core.inference.diagnostics import Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.tensors.dtypes import DataType, describe_types
from armviz.core.tensors.shapes import format_shape, is_known
from armviz.layers._rules.weights import Weighted

_MAX_RANK = 5

_F = frozenset({DataType.Float32, DataType.Float16})
_BYTES = frozenset({DataType.QAsymmU8, DataType.QAsymmS8, DataType.QSymmS8})
_Q = _BYTES | {DataType.QSymmS16}
_I = frozenset({DataType.Signed32})
_B = frozenset({DataType.Boolean})
_ALL = _F | _Q | _I | _B | {DataType.Signed64, DataType.BFloat16}

_TYPES = {
    kind: types
    for types, kinds in {
        _F: "Floor InstanceNormalization LogSoftmax",
        _F | _I: "Fill",
        _F | _Q | _I: "ArgMinMax BroadcastTo Cast Concat ElementwiseBinary Gather GatherNd Reduce "
        "ReverseV2 Slice Stack Tile",
        _F | _Q | _I | _B: "Comparison ElementwiseUnary ExpandDims Flatten Reshape Squeeze",
        _B: "LogicalBinary",
        _ALL: "Constant Input Rank Shape",
    }.items()
    for kind in kinds.split()
}
"""What CpuRef takes as data, where that is not just floats and quantized types."""

_AS_PARSED = {
    DataType.Unsigned8: DataType.QAsymmU8,
    DataType.Signed8: DataType.QAsymmS8,
    DataType.Signed16: DataType.QSymmS16,
}
_UP_TO_RANK_4 = (L.L2Normalization, L.Mean, L.Reduce, L.ReverseV2, L.Slice, L.Stack, L.StridedSlice)
_ONLY_RANK_4 = (L.BatchNormalization, L.InstanceNormalization, L.Normalization)
_NOT_ON_CPU_REF = (L.Merge, L.Switch, L.QuantizedLstm, L.StandIn)
_AFTER_23_08 = (L.BroadcastTo, L.ScatterNd)
_MISSING_SETTINGS = {"batch_dims", "groups", "indices", "last_wins", "order"}
_MISSING_SETTINGS |= {"dilation_x", "dilation_y", "dilation_z"}
"""Extra fields that no rewriting into Arm NN's own can express."""


def unknown_layer(site: Site) -> Iterator[Fault]:
    layer = site.layer
    if is_parsed(site):
        return
    if not layer.in_armnn:
        yield refusal(f"Arm NN has no {layer.title} layer")
    elif isinstance(layer, _AFTER_23_08):
        yield refusal(f"Arm NN gained {layer.kind} only after 23.08")
    elif isinstance(layer, _NOT_ON_CPU_REF):
        yield refusal(f"Arm NN's CpuRef backend cannot run a {layer.kind}")
    elif choice := _missing_choice(layer):
        yield refusal(f"Arm NN 23.08's {layer.kind} has no {choice}")


def _missing_choice(layer: Layer) -> str | None:
    if isinstance(layer, L.Activation) and (
        layer.function == "Gelu" or not layer.function.in_armnn
    ):
        return layer.function
    return next((v for v in vars(layer).values() if v in ("FloorDiv", "Lp")), None)


def settings(site: Site) -> Iterator[Fault]:
    layer = site.layer
    for name, field in layer.fields().items():
        value = getattr(layer, name)
        if not field.param.extra or name not in _MISSING_SETTINGS or value == field.default:
            continue
        if name != "groups":
            yield refusal(f"Arm NN's {layer.kind} has no {name}, which is {value}", field=name)
        elif is_tflite(site):
            text = f"Arm NN never checks the weights' channels, and runs {value} groups as one"
            yield mistake(text, field=name)
        elif not (is_parsed(site) and site.input("weights").shape[1] == 1):
            yield refusal(f"Arm NN has no grouped convolution, but groups is {value}", field=name)


def ranks(site: Site) -> Iterator[Fault]:
    layer = site.layer
    for info in site.outputs:
        has = f"the output is {format_shape(info.shape)}"
        if info.shape is not None and len(info.shape) > _MAX_RANK:
            yield refusal(f"Arm NN's tensors have at most {_MAX_RANK} axes, but {has}")
        elif info.size == 0:
            yield refusal(f"Arm NN has no empty tensors, but {has}")
        elif not site.operands and not is_known(info.shape):
            yield refusal(f"Arm NN needs every size of an input, but {has}", field="shape")
    for x in site.data_inputs:
        if isinstance(layer, _UP_TO_RANK_4) and x.rank > 4:
            yield refusal(f"Arm NN's {layer.kind} takes at most 4 axes, but {x}", clashes=[x.at()])
        elif isinstance(layer, _ONLY_RANK_4) and x.rank != 4:
            yield refusal(f"Arm NN's {layer.kind} needs 4 axes, but {x}", clashes=[x.at()])
    if isinstance(layer, L.Comparison | L.LogicalBinary | L.BatchMatMul):
        x, y = site.inputs[:2]
        if max(x.rank, 1) != max(y.rank, 1) and not (is_parsed(site) and not is_tflite(site)):
            text = f"Arm NN's {layer.kind} needs inputs of one rank, but {x} and {y}"
            yield refusal(text, clashes=[x.at(), y.at()])
    elif isinstance(layer, L.FullyConnected):
        x = site.input()
        if x.rank < 2 or (x.rank not in (2, 4) and not is_parsed(site)):
            yield refusal(f"Arm NN's FullyConnected needs 2 or 4 axes, but {x}", clashes=[x.at()])


def types(site: Site) -> Iterator[Fault]:
    kind = site.layer.kind
    allowed = _TYPES.get(kind, _F | _Q)
    for x in site.data_inputs:
        if _as_parsed(site, x.dtype) not in allowed:
            text = f"Arm NN's {kind} takes {describe_types(allowed)}, but {x.name} is {x.dtype}"
            yield refusal(text, clashes=[x.at()])
    chooses_type = isinstance(site.layer, L.Fill | L.Cast) or site.layer.is_boundary
    if chooses_type and site.facts[0].typed and _as_parsed(site, site.output.dtype) not in allowed:
        yield refusal(f"Arm NN's {kind} gives {describe_types(allowed)}, not {site.output.dtype}")
    if isinstance(site.layer, L.Dequantize) and (x := site.input()).info.is_per_axis:
        yield refusal(f"Arm NN cannot dequantize {x.name}'s per-axis scales", clashes=[x.at()])
    indices = site.operands.get("indices")
    keeps_type = is_tflite(site) or not needs_parser(site)  # The ONNX parser narrows indices.
    if indices and indices.dtype is not DataType.Signed32 and keeps_type:
        text = f"Arm NN's indices are Signed32, but {indices.name} is {indices.dtype}"
        yield refusal(text, clashes=[indices.at()])


def _as_parsed(site: Site, dtype: DataType) -> DataType:
    return _AS_PARSED.get(dtype, dtype) if needs_parser(site) else dtype


def weights(site: Site) -> Iterator[Fault]:
    if not isinstance(site.layer, Weighted):
        return
    x, held, bias = site.input(), site.operands.get("weights"), site.operands.get("bias")
    if held and held.dtype is not x.dtype and not {held.dtype, x.dtype} <= _BYTES:
        # The TFLite parser dequantizes these for a float input, but not a depthwise layer's.
        is_converted = isinstance(site.layer, L.Convolution2d | L.FullyConnected)
        if not (is_converted and x.dtype in _F and held.dtype in _BYTES):
            text = f"Arm NN needs {x.dtype} weights for {x.name}, but {held.name} is {held.dtype}"
            yield refusal(text, clashes=[held.at()])
    if bias and bias.dtype is DataType.Signed64:
        text = f"Arm NN's quantized bias is Signed32, but {bias.name} is Signed64"
        yield refusal(text, clashes=[bias.at()])


def geometry(site: Site) -> Iterator[Fault]:
    layer = site.layer
    if isinstance(layer, L.Fill) and not needs_parser(site):
        if not is_known(declared_shape(site)):
            yield refusal("Arm NN never reads Fill's sizes, so its output shape must be declared")
    elif isinstance(layer, L.TransposeConvolution2d):
        x, result = site.input().known_shape, site.known_output_shape()
        axes, kernels = layer.data_layout.spatial_axes(4), layer.kernel_shape(site)
        for along, axis, kernel in zip(layer.directions, axes, kernels, strict=True):
            full = (x[axis] - 1) * getattr(layer, along.stride) + kernel
            if full < result[axis] or (layer.padding is L.Padding.Valid and full != result[axis]):
                yield refusal(
                    f"Arm NN needs the output's {along.name} to follow from the input, the stride "
                    f"and the kernel, which give {full}, but it is {result[axis]}",
                    field="output_shape",
                    suggest=[{"output_shape_enabled": False}],
                )
