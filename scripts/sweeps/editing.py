"""Seeded random edits that leave a graph valid, for testing the writers of every format."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import armviz as av
from armviz import layers as L
from armviz.core.ir.constants import constant_layers, holder_of
from armviz.core.ir.network import Network
from armviz.core.layer.fields import Field
from armviz.core.layer.node import Node
from armviz.core.tensors.dtypes import FLOATS, stored_range
from armviz.core.tensors.shapes import is_known
from scripts.sweeps.cases import Arrays

MOST_TRIES = 200
MOST_ELEMENTS = 2**22
"""Of a tensor that an edit makes or grows."""
_PARTIAL_FUNCTIONS = ("Celu", "Div", "FloorDiv", "FloorMod", "Log", "Power", "Rsqrt", "Sqrt")
"""They may give NaN, which an output that is not a float would hide."""


class Edited(NamedTuple):
    graph: av.Graph
    change: str
    """The kind of the last edit: a key of `EDITS`."""
    about: str
    feeds: Arrays
    outputs: Arrays
    """What `graph.run(feeds)` gives."""


class NoSuchEditError(Exception):
    """The graph has no place for this edit."""


def edited(
    graph: av.Graph, rng: Generator, accepts: Callable[[av.Graph], bool] = lambda _: True
) -> Edited:
    """A copy after one to three edits. It is valid, gives finite values, and passes `accepts`.

    The graph's input sizes must be set. If no edit works, the change is "none".
    """
    feeds = random_feeds(graph, rng)
    result, wanted = Edited(graph, "none", "", feeds, {}), rng.integers(1, 4)
    for attempt in range(MOST_TRIES):
        if attempt % 10 == 0:  # Staying with a kind gives those that often fail their share.
            change = pick(rng, EDITS)
        with suppress(NoSuchEditError, av.ArmvizError):
            draft = result.graph.clone()
            about = EDITS[change](draft, rng)
            if (
                draft.outputs
                and _is_modest(graph, draft)
                and draft.validate().ok
                and accepts(draft)
            ):
                feeds = random_feeds(draft, rng)
                outputs = dict(draft.run(feeds).outputs)
                if all(np.isfinite(y).all() for y in outputs.values() if y.dtype.kind == "f"):
                    about = f"{result.about}; {about}".removeprefix("; ")
                    result, change = Edited(draft, change, about, feeds, outputs), pick(rng, EDITS)
                    if not (wanted := wanted - 1):
                        break
    return result if result.outputs else result._replace(outputs=dict(graph.run(feeds).outputs))


def random_feeds(graph: av.Graph, rng: Generator) -> Arrays:
    """Plain integers may be indices or sizes, so an input keeps its own, or else gets 0 and 1."""
    network, feeds = graph.snapshot(), {}
    for name, info in graph.inputs.items():
        own = network[name].data
        if not is_known(info.shape):
            raise NoSuchEditError(f"{name} has an open size")
        if info.is_quantized or info.dtype in FLOATS:
            feeds[name] = _random_data(rng, info)
        elif own is not None and own.array.shape == info.shape:
            feeds[name] = own.array
        else:
            feeds[name] = rng.integers(2, size=info.shape).astype(info.dtype.numpy)
    return feeds


def pick(rng: Generator, among: Any) -> Any:
    if not (options := list(among)):
        raise NoSuchEditError
    return options[rng.integers(len(options))]


def _random_data(rng: Generator, info: av.TensorInfo) -> np.ndarray:
    if info.dtype in FLOATS:
        return rng.uniform(-1, 1, info.shape).astype(info.dtype.numpy)
    return rng.integers(*stored_range(info.dtype), info.shape, endpoint=True).astype(
        info.dtype.numpy
    )


def _is_modest(original: av.Graph, graph: av.Graph) -> bool:
    def largest(each: av.Graph) -> int:
        sites = each.snapshot().sites.values()
        return max((info.size or 0 for site in sites for info in site.outputs), default=0)

    return largest(graph) <= max(MOST_ELEMENTS, 2 * largest(original))


def _operators(network: Network) -> list[Node]:
    constant = constant_layers(network)
    return [n for n in network if n.name not in constant and not n.layer.is_boundary]


def _tensor(network: Network, rng: Generator) -> av.Handle:
    constant = constant_layers(network)
    node = pick(rng, (n for n in network if n.name not in constant and n.layer.output_count()))
    return av.Handle(node.name, int(rng.integers(node.layer.output_count())))


def _end_at(graph: av.Graph, name: str) -> None:
    """If an edit broke the layers after this one, drop those and give its output instead."""
    if graph.validate().ok:
        return
    with graph.editing() as network:
        network.remove(*network.descendants(name) - {name})
        network.set_output(name, av.Handle(name))
    _prune(graph)


def _prune(graph: av.Graph) -> None:
    with graph.editing() as network:
        ends = [source.layer for source in network.outputs.values()]
        needed = network.ancestors(*ends, *(n.name for n in network if n.layer.is_state))
        network.remove(*(node.name for node in network if node.name not in needed))


# The edits. Each changes the graph and says how.


def _field(graph: av.Graph, rng: Generator) -> str:
    node = pick(rng, _operators(graph.snapshot()))
    idle = node.layer.idle_fields()
    field = pick(rng, (f for f in node.layer.fields().values() if f.name not in idle))
    value = _nearby(rng, field, old := getattr(node.layer, field.name))
    may_hide_nan = value in _PARTIAL_FUNCTIONS and graph[node.name].outputs[0].dtype not in FLOATS
    if value == old or may_hide_nan:
        raise NoSuchEditError
    graph.edit(node.name, **{field.name: value})
    _end_at(graph, node.name)
    return f"{node.name}.{field.name} became {value}"


def _nearby(rng: Generator, field: Field, value: Any) -> Any:
    if isinstance(value, tuple):
        at = pick(rng, range(len(value)))
        return (*value[:at], _nearby(rng, field, value[at]), *value[at + 1 :])
    if issubclass(field.base, Enum):
        return pick(rng, field.param.choices or field.base)
    if field.base is bool:
        return not value
    if field.base is int:
        return (value or 0) + pick(rng, (-1, 1, 1, 2))
    if field.base is float:
        return float(np.float32((value or 1) * pick(rng, (0.25, 0.5, 2))))
    raise NoSuchEditError


def _weights(graph: av.Graph, rng: Generator) -> str:
    network = graph.snapshot()
    held = filter(None, (holder_of(network, av.Handle(node.name)) for node in network))
    name, (info, array) = pick(
        rng, (h for h in held if h.data.info.is_quantized or h.data.info.dtype in FLOATS)
    )
    if info.dtype in FLOATS:
        most = np.finfo(np.float16 if array.itemsize == 2 else array.dtype).max
        changed = np.clip(array * rng.uniform(0.5, 1.5, array.shape), -most, most)
    else:
        changed = np.clip(array + rng.integers(-3, 4, array.shape), *stored_range(info.dtype))
    graph.set_data(name, changed.astype(array.dtype), info)
    return f"{name} got other values"


def _new_layer(graph: av.Graph, rng: Generator) -> str:
    source = _tensor(graph.snapshot(), rng)
    info = graph.snapshot().info(source)
    if not (is_known(info.shape) and info.shape):
        raise NoSuchEditError
    layer, others = pick(rng, _NEW_LAYERS)(rng, info)
    others = [source if other is None else other for other in others]
    declared = [info.with_shape(None)] * layer.output_count() if info.is_quantized else None
    name = graph.snapshot().fresh_name(f"new_{layer.title.lower()}")
    graph.add(layer, source, *others, name=name, outputs=declared)
    with graph.editing() as network:
        network.replace_uses(source, av.Handle(name))
        if len(network.descendants(name)) == 1 and av.Handle(name) not in network.outputs.values():
            network.set_output(name, av.Handle(name))
    _end_at(graph, name)
    return f"{layer!r} was put after {source}"


def _removal(graph: av.Graph, rng: Generator) -> str:
    network = graph.snapshot()
    node = pick(rng, _operators(network))
    source = pick(rng, network.site(node.name).data_inputs).source
    with graph.editing() as draft:
        draft.replace_uses(av.Handle(node.name), source)
    _prune(graph)
    return f"{node.name} was removed"


def _input_size(graph: av.Graph, rng: Generator) -> str:
    name, info = pick(rng, graph.inputs.items())
    axis = pick(rng, range(info.rank or 0))
    old = info.shape[axis]
    new = pick(rng, {old + 1, old * 2, max(old // 2, 1)} - {old})
    shapes = {
        other: (*each.shape[:axis], new, *each.shape[axis + 1 :])
        for other, each in graph.inputs.items()
        if each.shape[axis : axis + 1] == (old,)
    }
    graph.restore(av.resize_inputs(graph, shapes).snapshot())
    return f"axis {axis} of {name} became {new}"


def _cut(graph: av.Graph, rng: Generator) -> str:
    network = graph.snapshot()
    last = pick(rng, _operators(network)).name
    before = network.ancestors(last) - constant_layers(network) - {last}
    first = pick(rng, network.in_order(before))
    part = av.cut(graph, inputs=[first], outputs=[last])
    if not all(info.is_quantized or info.dtype in FLOATS for info in network.site(first).outputs):
        given = graph.run(random_feeds(graph, rng))[av.Handle(first)]  # Sizes, perhaps.
        for name in part.inputs.keys() - graph.inputs.keys():
            part.set_data(name, given)
    graph.restore(part.snapshot())
    return f"it was cut from {first} to {last}"


def _new_output(graph: av.Graph, rng: Generator) -> str:
    source = _tensor(graph.snapshot(), rng)
    graph.output(source, f"extra_{len(graph.outputs)}")
    return f"{source} became an output"


EDITS: Mapping[str, Callable[[av.Graph, Generator], str]] = {
    "field": _field,
    "weights": _weights,
    "new layer": _new_layer,
    "removed layer": _removal,
    "input size": _input_size,
    "new output": _new_output,
    "cut": _cut,
}

# New layers, each with its inputs after the first. None stands for the first again.

_New = tuple[av.Layer, list[av.Tensor | None]]


def _like(rng: Generator, x: av.TensorInfo, shape: tuple[int, ...], gain: float) -> av.Tensor:
    if x.is_quantized:
        offset = 128 if x.dtype == "QAsymmU8" else 0
        info = av.TensorInfo(shape, x.dtype, gain / stored_range(x.dtype)[1], offset)
        return av.Tensor.of(_random_data(rng, info), info)
    return av.Tensor.of(rng.uniform(-gain, gain, shape).astype(x.dtype.numpy))


def _axis(rng: Generator, x: av.TensorInfo) -> int:
    return int(rng.integers(x.rank))


def _window(rng: Generator, x: av.TensorInfo) -> dict[str, Any]:
    """Channels are taken to be on the side where the size differs from its neighbour's."""
    if x.rank != 4:
        raise NoSuchEditError
    stride, layout = pick(rng, (1, 1, 2)), "NHWC" if x.shape[1] == x.shape[2] else "NCHW"
    padding = pick(rng, ("Same", "Same", "Valid"))
    return {"data_layout": layout, "padding": padding, "stride_x": stride, "stride_y": stride}


def _fused(rng: Generator) -> str | None:
    return pick(rng, (None, None, "ReLu", "ReLu6"))


def _activation(rng: Generator, x: av.TensorInfo) -> _New:
    functions = ("ReLu", "BoundedReLu", "Sigmoid", "TanH", "LeakyReLu", "HardSwish", "Elu")
    return L.Activation(function=pick(rng, functions)), []


def _arithmetic(rng: Generator, x: av.TensorInfo) -> _New:
    operation = pick(rng, ("Add", "Sub", "Mul", "Maximum", "Minimum"))
    other = pick(rng, (None, _like(rng, x, x.shape[-1:], 1), _like(rng, x, (), 1)))
    return L.ElementwiseBinary(operation=operation, fused_activation=_fused(rng)), [other]


def _convolution(rng: Generator, x: av.TensorInfo) -> _New:
    window, size = _window(rng, x), pick(rng, (1, 2, 3))
    is_last = window["data_layout"] == "NHWC"
    channels = x.shape[3 if is_last else 1]
    shape = (channels, size, size, channels) if is_last else (channels, channels, size, size)
    if np.prod(shape) > MOST_ELEMENTS:
        raise NoSuchEditError
    kind = pick(rng, (L.Convolution2d, L.DepthwiseConvolution2d, L.TransposeConvolution2d))
    shape = (1, size, size, channels) if kind is L.DepthwiseConvolution2d else shape
    return kind(**window, fused_activation=_fused(rng)), [_like(rng, x, shape, channels**-0.5)]


def _pooling(rng: Generator, x: av.TensorInfo) -> _New:
    kind, size = pick(rng, ("Max", "Average")), pick(rng, (2, 3))
    return L.Pooling2d(**_window(rng, x), pool_type=kind, pool_width=size, pool_height=size), []


def _dense(rng: Generator, x: av.TensorInfo) -> _New:
    weights = _like(rng, x, (3, x.shape[-1]), x.shape[-1] ** -0.5)
    return L.FullyConnected(transpose_weight_matrix=True, keep_num_dims=True), [weights]


def _pad(rng: Generator, x: av.TensorInfo) -> _New:
    mode = pick(rng, ("Constant", "Constant", "Reflect", "Symmetric"))
    return L.Pad(pad_list=rng.integers(2, size=(x.rank, 2)), padding_mode=mode), []


def _strided_slice(rng: Generator, x: av.TensorInfo) -> _New:
    begin, stride = rng.integers(x.shape) // 2, rng.integers(1, 3, x.rank)
    return L.StridedSlice(begin=begin, end=x.shape, stride=stride), []


_NEW_LAYERS: list[Callable[[Generator, av.TensorInfo], _New]] = [
    _activation,
    _arithmetic,
    _convolution,
    _pooling,
    _dense,
    _pad,
    _strided_slice,
    lambda rng, x: (L.ElementwiseUnary(operation=pick(rng, ("Abs", "Neg", "Sin"))), []),
    lambda rng, x: (L.Softmax(), []),
    lambda rng, x: (L.Reshape(target_shape=(-1, *x.shape[pick(rng, (1, 2)) :])), []),
    lambda rng, x: (L.Transpose(dim_mappings=rng.permutation(x.rank)), []),
    lambda rng, x: (L.Concat(concat_axis=_axis(rng, x)), [None]),
    lambda rng, x: (L.Stack(axis=_axis(rng, x)), [None]),
    lambda rng, x: (L.Splitter(axis=_axis(rng, x)), []),
    lambda rng, x: (L.Mean(axis=[_axis(rng, x)], keep_dims=pick(rng, (True, False))), []),
    lambda rng, x: (L.Slice(begin=rng.integers(x.shape), size=[-1] * x.rank), []),
]
