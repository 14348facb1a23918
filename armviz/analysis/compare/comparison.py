"""Comparing a graph, layer by layer, with another graph or with its format's runtime."""

from collections.abc import Iterator, Mapping
from functools import partial

from armviz.analysis.compare import noise
from armviz.analysis.compare.changes import changed_outputs, changes
from armviz.analysis.compare.differences import Outputs, row_of
from armviz.analysis.compare.feeding import Inputs, fed, fed_alike
from armviz.analysis.compare.pairing import (
    counterpart,
    is_only_converted,
    original,
    pair_layers,
    pair_outputs,
)
from armviz.analysis.compare.results import Comparison, Row
from armviz.analysis.compare.runtimes import runtime_tensors
from armviz.analysis.replaying import Replay
from armviz.core.execution.run import Progress, Run
from armviz.core.ir.boundary import inputs_of, output_layers
from armviz.core.ir.constants import weight_layers
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import Shape, is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen


def compare(
    a: Network, b: Network, inputs: Inputs = None, progress: Progress | None = None
) -> Comparison:
    """What differs between two graphs, and by how much their values do on the same real data."""
    pairs = pair_layers(a, b)
    runs = (Run(each, progress=progress, use_samples=True) for each in fed_alike(a, b, inputs))
    first, second = map(Replay, runs)
    weights, known = weight_layers(a), {*pairs.values(), *weight_layers(b)}
    layers = [node.name for node in a if node.name not in weights]
    is_noisy = _differ_in_precision(a, b, pairs)

    def diverges(name: str, ours: Outputs, theirs: Outputs) -> bool:
        if not noise.differ(ours, theirs):
            return False
        return not is_noisy or noise.differ_beyond_noise(first, second, name, pairs)

    notes = {name: list(changes(a, b, name, pairs)) for name in layers if name in pairs}
    rows = [
        row_of(name, other, first.of(name), second.of(other), partial(diverges, name), notes[name])
        for name, other in ((name, pairs[name]) for name in notes)
        if notes[name] or name not in first.constants or not a.consumers(name)
    ]
    rows += _output_rows(first, second, pairs, is_noisy)
    changed = {*filter(notes.get, notes), *changed_outputs(a, b, pairs)}
    return Comparison(
        added=[node.name for node in b if node.name not in known],
        removed=[name for name in layers if name not in pairs],
        changed=[name for name in notes if name in changed],
        rows=rows,
        sizes=_sizes_set(a, first.network),
    )


def _output_rows(
    first: Replay, second: Replay, pairs: Mapping[str, str], is_noisy: bool
) -> Iterator[Row]:
    """A row for each result that no pair of layers accounts for."""
    a, b = first.network, second.network

    def diverges(handle: Handle, twin: Handle, ours: Outputs, theirs: Outputs) -> bool:
        if is_only_converted(a, handle, b, twin, pairs):
            return noise.conversion_loses(first, handle) or noise.conversion_loses(second, twin)
        return noise.exceeds_noise(ours, theirs) if is_noisy else noise.differ(ours, theirs)

    matched = pair_outputs(a, b, pairs)
    ends = {n.name: Handle(n.name) for n in a if n.inputs and not a.consumers(n.name)}
    for name, handle in (a.outputs or ends).items():
        if name not in matched:
            if original(a, handle).layer not in pairs:
                note = "the other graph lacks this result"
                yield Row(handle.layer, "", None, None, note, diverges=True)
        elif (twin := b.outputs[matched[name]]) != counterpart(handle, pairs):
            values, judge = (first.at(handle), second.at(twin)), partial(diverges, handle, twin)
            yield row_of(handle.layer, twin.layer, *values, judge, [f"as the output {name}"])


def _differ_in_precision(a: Network, b: Network, pairs: Mapping[str, str]) -> bool:
    """Whether one graph stores some tensor in another type, or converts one more."""
    unpaired = [n for n in a if n.name not in pairs]
    unpaired += map(b.__getitem__, {node.name for node in b} - {*pairs.values()})
    return any(node.layer.converts_type for node in unpaired) or any(
        x.typed and y.typed and x.info.dtype is not y.info.dtype
        for name, other in pairs.items()
        for x, y in zip(a.sites[name].facts, b.sites[other].facts, strict=False)
    )


def _sizes_set(network: Network, with_data: Network) -> dict[str, Shape]:
    open_inputs = (n for n in inputs_of(network) if not is_known(network.info(Handle(n)).shape))
    shapes = {name: with_data.info(Handle(name)).shape for name in open_inputs}
    return {name: shape for name, shape in shapes.items() if is_known(shape)}


def compare_with_runtime(
    network: Network, source: bytes, inputs: Inputs = None, progress: Progress | None = None
) -> Comparison:
    """Compare with LiteRT or ONNX Runtime running `source`, the file that the graph came from.

    Each layer is fed the runtime's own values, so its error is its own and never an earlier one.
    """
    own = Replay(Run(fed(network, inputs), progress=progress, use_samples=True))
    network, rows = own.network, []
    feeds = [own.run[name] for name in inputs_of(network)]
    arrays = runtime_tensors(network.options.dialect.name, source, feeds)
    wanted = network.descendants(*inputs_of(network)) | output_layers(network)
    nodes = [node for node in network if node.inputs and node.name in wanted]
    theirs = _by_handle(network, nodes, arrays)
    for node in nodes:
        indices = [n for n in range(node.layer.output_count()) if Handle(node.name, n) in theirs]
        if not indices or node.origin is None:
            continue
        known = {slot: theirs[each] for slot, each in node.inputs.items() if each in theirs}
        other, results = node.origin.tensors[indices[0]], own.replayed(node.name, known)
        if isinstance(results, str):
            rows.append(Row(node.name, other, None, None, f"no value: {results}", obstacle=results))
        else:
            ours = [results[index] for index in indices]
            expected = [theirs[Handle(node.name, index)] for index in indices]
            diverges = partial(noise.differ_from_runtime, network, node.name)
            rows.append(row_of(node.name, other, ours, expected, diverges, []))
    rows += _moved_outputs(own, theirs, arrays)
    covered = network.ancestors(*(row.layer for row in rows))
    for node in nodes:
        # An operator that only stores a variable gives no tensor, so there is none to miss.
        if node.name not in covered and (node.origin is None or node.origin.tensors):
            reason = "The runtime has no tensor to compare with."
            rows.append(Row(node.name, "", None, None, "not in the runtime", obstacle=reason))
    return Comparison([], [], [], rows)


def _by_handle(
    network: Network, nodes: list[Node], arrays: Mapping[str, Array]
) -> dict[Handle, Tensor]:
    values = {}
    for node in nodes:
        if node.origin and not node.origin.subgraph:
            infos = network.sites[node.name].outputs
            for index, (name, info) in enumerate(zip(node.origin.tensors, infos, strict=False)):
                if (array := arrays.get(name)) is not None:
                    values[Handle(node.name, index)] = _tensor(array, info)
    return values


def _moved_outputs(
    own: Replay, theirs: Mapping[Handle, Tensor], arrays: Mapping[str, Array]
) -> Iterator[Row]:
    """A row for each output that has the name of another of the file's tensors than its own."""
    network = own.network
    for name, handle in network.outputs.items():
        origin = network[handle.layer].origin
        is_in_place = origin and origin.tensors[handle.index : handle.index + 1] == (name,)
        if name in arrays and not is_in_place:
            ours = [theirs[handle]] if handle in theirs else own.at(handle)
            expected = [_tensor(arrays[name], network.info(handle))]
            diverges = partial(noise.differ_from_runtime, network, handle.layer)
            yield row_of(handle.layer, name, ours, expected, diverges, [f"as the output {name}"])


def _tensor(array: Array, info: TensorInfo) -> Tensor:
    return Tensor(info.with_shape(array.shape), frozen(array))
