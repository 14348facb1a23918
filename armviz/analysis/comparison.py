"""Comparing a graph, layer by layer, with another graph or with its format's runtime."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from armviz.analysis.changes import changes, varying_layers, weights_of
from armviz.analysis.differences import Comparison, Difference, Row
from armviz.analysis.feeding import Inputs, reencoded, run_on, runs_on
from armviz.analysis.pairing import inputs_of, pair_layers
from armviz.analysis.runtimes import runtime_tensors
from armviz.core.boundary import Constant
from armviz.core.dtypes import FLOATS, DataType
from armviz.core.encoding import decode
from armviz.core.errors import RunError
from armviz.core.execution import Run
from armviz.core.network import Network
from armviz.core.node import Handle, Node, Options
from armviz.core.shapes import format_shape
from armviz.core.tensor import Tensor, frozen

__all__ = ["Comparison", "Row", "compare", "compare_with_runtime"]

_ROUNDING = 1e-5
"""Of the range: what two orders of float32 arithmetic may differ by."""
_NEGLIGIBLE = 1e-6
"""Fast approximations, as of Sigmoid, are this far off however small their result is."""
_OTHER_KERNELS = 1e-3
_OTHER_KERNELS_IN_FEW_BITS = 2e-2
_QUANTIZATION_NOISE = 0.1
"""Of the signal, beyond one step: what rounding a layer's inputs and weights may add."""


def compare(a: Network, b: Network, inputs: Inputs = None) -> Comparison:
    """What differs between two graphs, and by how much their values do on the same real data."""
    pairs = pair_layers(a, b)
    first, second = map(_Values, runs_on(a, b, pairs, inputs))
    weights, varying = weights_of(a), varying_layers(a)
    is_converted = any(_types(a, name) != _types(b, other) for name, other in pairs.items())
    rows, changed = [], []
    for name in (node.name for node in a if node.name in pairs and node.name not in weights):
        notes = list(changes(a, b, name, pairs))
        changed += [name] if notes else []
        if notes or name in varying or not a.consumers(name):
            row = _row(name, pairs[name], first.of(name), second.of(pairs[name]))
            if is_converted and row.diverges and row.max_error is not None:
                row = replace(row, diverges=_is_beyond_noise(first, second, name, pairs))
            rows.append(replace(row, note="; ".join(filter(None, [row.note, *notes]))))
    known = {*pairs.values(), *weights_of(b)}
    added = [node.name for node in b if node.name not in known]
    removed = [node.name for node in a if node.name not in pairs and node.name not in weights]
    return Comparison(added, removed, changed, rows)


def compare_with_runtime(network: Network, source: bytes, inputs: Inputs = None) -> Comparison:
    """Compare with LiteRT or ONNX Runtime running `source`, the file that the graph came from.

    Each layer is fed the runtime's own values, so its error is its own and never an earlier one.
    """
    own = _Values(run_on(network, inputs))
    network, varying = own.run.network, varying_layers(network)
    feeds = [own.run[name] for name in inputs_of(network)]
    by_name = runtime_tensors(network.options.dialect.name, source, feeds)
    theirs = {
        handle: Tensor(network.info(handle).with_shape(array.shape), frozen(array))
        for node in network
        if node.origin and node.inputs and node.name in varying and not node.origin.subgraph
        for index, name in enumerate(node.origin.tensors[: node.layer.output_count()])
        if (array := by_name.get(name)) is not None and (handle := Handle(node.name, index))
    }
    rows = []
    for name in dict.fromkeys(handle.layer for handle in theirs):
        node = network[name]
        indices = [n for n in range(node.layer.output_count()) if Handle(name, n) in theirs]
        known = {slot: theirs[each] for slot, each in node.inputs.items() if each in theirs}
        results, expected = own.replayed(name, known), [theirs[Handle(name, n)] for n in indices]
        results = results if isinstance(results, str) else [results[n] for n in indices]
        other = node.origin.tensors[indices[0]] if node.origin else name
        row = _row(name, other, results, expected)
        if row.max_error is not None and row.relative_error is not None:
            is_off = row.max_error > 1.01 * _step(expected) + _NEGLIGIBLE
            row = replace(row, diverges=is_off and row.relative_error > _leeway(network, name))
        rows.append(replace(row, diverges=False) if isinstance(results, str) else row)
    return Comparison([], [], [], rows)


class _Values:
    """A run's tensors by layer; or, for a layer that has none, the reason."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._reasons: dict[str, str] = {}

    def of(self, name: str) -> list[Tensor] | str:
        network = self.run.network
        for producer in (name, *network.producers(name)):
            if producer in self._reasons:  # Asking the run would plan the whole graph again.
                return self._reasons.setdefault(name, self._reasons[producer])
        try:
            return _outputs(self.run, name)
        except RunError as error:
            return self._reasons.setdefault(name, str(error))

    def replayed(self, name: str, given: Mapping[str, Tensor]) -> list[Tensor] | str:
        """A layer's outputs with other tensors in some of its slots."""
        node = self.run.network[name]
        alone = Network(Options(dialect=self.run.network.options.dialect))
        inputs = {slot: Handle(f"{name}.{slot}") for slot, source in node.inputs.items() if source}
        declared = tuple(info and info.with_shape(None) for info in node.declared)
        try:
            for slot, source in node.inputs.items():
                if source is not None:
                    tensor = given.get(slot) or self.run.tensor(source)
                    alone.add(Node(inputs[slot].layer, Constant(), data=tensor))
            alone.add(replace(node, inputs=inputs, declared=declared, claim=None))
            return _outputs(Run(alone, improvise=True), name)
        except RunError as error:
            return str(error)


def _outputs(run: Run, name: str) -> list[Tensor]:
    return [run.tensor(Handle(name, n)) for n in range(len(run.network.site(name).facts))]


def _types(network: Network, name: str) -> list[DataType]:
    return [info.dtype for info in network.sites[name].outputs]


def _row(name: str, other: str, ours: list[Tensor] | str, theirs: list[Tensor] | str) -> Row:
    if isinstance(ours, str) or isinstance(theirs, str):
        reason = ours if isinstance(ours, str) else theirs
        return Row(name, other, None, None, f"no value: {reason}", type(ours) is not type(theirs))
    for x, y in zip(ours, theirs, strict=False):
        if x.array.shape != y.array.shape:
            shapes = f"{format_shape(x.array.shape)} against {format_shape(y.array.shape)}"
            return Row(name, other, None, None, shapes, diverges=True)
    found = _differences(ours, theirs)
    largest = max((each.largest for each in found), default=0.0)
    relative = max((each.relative for each in found), default=0.0)
    is_float = all(tensor.info.dtype in FLOATS for tensor in ours)
    return Row(name, other, largest, relative, diverges=relative > _ROUNDING * is_float)


def _differences(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> list[Difference]:
    return [
        Difference.between(decode(x.array, x.info), decode(y.array, y.info))
        for x, y in zip(ours, theirs, strict=False)
    ]


def _step(tensors: Iterable[Tensor]) -> float:
    return max((float(np.max(t.info.scale)) for t in tensors if t.info.is_quantized), default=0.0)


def _leeway(network: Network, name: str) -> float:
    site = network.sites[name]
    infos = [*site.outputs, *(operand.fact.info for operand in site.inputs)]
    if any(
        info.is_quantized or info.dtype in (DataType.Float16, DataType.BFloat16) for info in infos
    ):
        return _OTHER_KERNELS_IN_FEW_BITS
    return _OTHER_KERNELS if site.output.dtype in FLOATS else 0.0


def _is_beyond_noise(first: _Values, second: _Values, name: str, pairs: Mapping[str, str]) -> bool:
    """Noise piles up from layer to layer, so judge both layers on the same input values."""
    a, b = first.run.network, second.run.network
    ours, theirs = {}, {}
    for slot, twin in b[pairs[name]].inputs.items():
        source = a[name].inputs.get(slot)
        if source and twin and a.sites[source.layer].facts[source.index].value is None:
            x, y = first.run.tensor(source), second.run.tensor(twin)
            if pairs.get(source.layer) == twin.layer and x.array.shape == y.array.shape:
                theirs[slot] = reencoded(x, y.info)
                ours[slot] = reencoded(theirs[slot], x.info)
    expected, results = first.replayed(name, ours), second.replayed(pairs[name], theirs)
    if isinstance(expected, str) or isinstance(results, str):
        return True
    step = _step([*expected, *results])
    return any(
        d.rms > step + _QUANTIZATION_NOISE * d.signal for d in _differences(expected, results)
    )
