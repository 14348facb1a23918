"""Comparing a graph, layer by layer, with another graph or with its format's runtime."""

from collections.abc import Callable, Mapping
from functools import partial

from armviz.analysis import noise
from armviz.analysis.changes import changes, weights_of
from armviz.analysis.differences import Comparison, Row, differences
from armviz.analysis.feeding import Inputs, fed, fed_alike
from armviz.analysis.pairing import inputs_of, pair_layers
from armviz.analysis.replaying import Replay
from armviz.analysis.runtimes import runtime_tensors
from armviz.core.execution import Run
from armviz.core.network import Network
from armviz.core.node import Handle
from armviz.core.shapes import format_shape
from armviz.core.tensor import Tensor, frozen

__all__ = ["Comparison", "Row", "compare", "compare_with_runtime"]

Outputs = list[Tensor]


def compare(a: Network, b: Network, inputs: Inputs = None) -> Comparison:
    """What differs between two graphs, and by how much their values do on the same real data."""
    pairs = pair_layers(a, b)
    first, second = (Replay(Run(each, improvise=True)) for each in fed_alike(a, b, inputs))
    weights, known = weights_of(a), {*pairs.values(), *weights_of(b)}
    layers = [node.name for node in a if node.name not in weights]
    is_noisy = _differ_in_precision(a, b, pairs)

    def diverges(name: str, ours: Outputs, theirs: Outputs) -> bool:
        if not noise.differ(ours, theirs):
            return False
        return not is_noisy or noise.differ_beyond_noise(first, second, name, pairs)

    notes = {name: list(changes(a, b, name, pairs)) for name in layers if name in pairs}
    rows = [
        _row(name, other, first.of(name), second.of(other), partial(diverges, name), notes[name])
        for name, other in ((name, pairs[name]) for name in notes)
        if notes[name] or first.is_varying(name) or not a.consumers(name)
    ]
    return Comparison(
        added=[node.name for node in b if node.name not in known],
        removed=[name for name in layers if name not in pairs],
        changed=[name for name, found in notes.items() if found],
        rows=rows,
    )


def compare_with_runtime(network: Network, source: bytes, inputs: Inputs = None) -> Comparison:
    """Compare with LiteRT or ONNX Runtime running `source`, the file that the graph came from.

    Each layer is fed the runtime's own values, so its error is its own and never an earlier one.
    """
    own = Replay(Run(fed(network, inputs), improvise=True))
    network, rows = own.network, []
    theirs = _runtime_values(own, source)
    for node in network:
        indices = [n for n in range(node.layer.output_count()) if Handle(node.name, n) in theirs]
        if not indices or node.origin is None:
            continue
        known = {slot: theirs[each] for slot, each in node.inputs.items() if each in theirs}
        other, results = node.origin.tensors[indices[0]], own.replayed(node.name, known)
        if isinstance(results, str):
            rows.append(Row(node.name, other, None, None, f"no value: {results}"))
        else:
            ours = [results[index] for index in indices]
            expected = [theirs[Handle(node.name, index)] for index in indices]
            diverges = partial(noise.differ_from_runtime, network, node.name)
            rows.append(_row(node.name, other, ours, expected, diverges, []))
    return Comparison([], [], [], rows)


def _runtime_values(own: Replay, source: bytes) -> dict[Handle, Tensor]:
    network = own.network
    feeds = [own.run[name] for name in inputs_of(network)]
    arrays = runtime_tensors(network.options.dialect.name, source, feeds)
    values = {}
    for node in network:
        if node.origin and not node.origin.subgraph and node.inputs and own.is_varying(node.name):
            infos = network.sites[node.name].outputs
            for index, (name, info) in enumerate(zip(node.origin.tensors, infos, strict=False)):
                if (array := arrays.get(name)) is not None:
                    tensor = Tensor(info.with_shape(array.shape), frozen(array))
                    values[Handle(node.name, index)] = tensor
    return values


def _differ_in_precision(a: Network, b: Network, pairs: Mapping[str, str]) -> bool:
    """Whether one graph stores some tensor in another type, or converts one more."""
    unpaired = [n for n in a if n.name not in pairs]
    unpaired += map(b.__getitem__, {node.name for node in b} - {*pairs.values()})
    return any(node.layer.converts_type for node in unpaired) or any(
        x.typed and y.typed and x.info.dtype is not y.info.dtype
        for name, other in pairs.items()
        for x, y in zip(a.sites[name].facts, b.sites[other].facts, strict=False)
    )


def _row(
    name: str,
    other: str,
    ours: Outputs | str,
    theirs: Outputs | str,
    diverges: Callable[[Outputs, Outputs], bool],
    notes: list[str],
) -> Row:
    if isinstance(ours, str) or isinstance(theirs, str):
        note = "; ".join([f"no value: {ours if isinstance(ours, str) else theirs}", *notes])
        return Row(name, other, None, None, note, diverges=type(ours) is not type(theirs))
    for x, y in zip(ours, theirs, strict=False):
        if x.array.shape != y.array.shape:
            shapes = f"{format_shape(x.array.shape)} against {format_shape(y.array.shape)}"
            return Row(name, other, None, None, "; ".join([shapes, *notes]), diverges=True)
    found = differences(ours, theirs)
    largest = max((each.largest for each in found), default=0.0)
    relative = max((each.relative for each in found), default=0.0)
    return Row(
        name, other, largest, relative, "; ".join(notes), bool(largest) and diverges(ours, theirs)
    )
