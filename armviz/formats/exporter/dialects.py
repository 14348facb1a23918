"""Taking a graph into another dialect, where its values stay the same."""

from collections.abc import Callable, Iterator
from itertools import zip_longest

import numpy as np

from armviz import layers as L
from armviz.core.execution.subgraph import Subgraph, subgraphs_of
from armviz.core.inference.declarations import declarations_in_force
from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_read, encoding_written
from armviz.core.ir.network import Network
from armviz.core.layer.dialect import Dialect, Options
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import FLOATS, QUANTIZED, DataType
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.exporter.refusals import Refusals


def _rescales(site: Site) -> bool:
    is_splitter = isinstance(site.layer, L.Splitter)
    return is_splitter and not all(map(site.input().info.same_encoding, site.outputs))


def _rounds_in_float32(site: Site) -> bool:
    match layer := site.layer:
        case L.Fill() if site.output.dtype not in (DataType.Float32, DataType.Float16):
            return float(np.float32(layer.value)) != layer.value
        case L.Cast():
            return site.output.dtype in QUANTIZED
    return False


def _is_open_float_range(site: Site) -> bool:
    is_open = isinstance(site.layer, L.Range) and not is_known(site.output.shape)
    return is_open and site.output.dtype in FLOATS


def _is_open_backward_slice(site: Site) -> bool:
    if not isinstance(site.layer, L.StridedSlice) or is_known(site.output.shape):
        return False
    steps = zip_longest(site.layer.begin, site.layer.stride or (), fillvalue=1)
    return any(_may_be_below(begin, -1) and _may_be_below(step, 0) for begin, step in steps)


def _may_be_below(entry: object, limit: int) -> bool:
    """An entry of a field that a tensor feeds may be a formula, or unknown."""
    return not isinstance(entry, int) or entry < limit


_POLICIES: dict[str, tuple[Callable[[Site], bool], str]] = {
    "rescales_parts": (_rescales, "whether parts are brought to their own scales"),
    "float32_arithmetic": (_rounds_in_float32, "how its values are rounded"),
    "float64_ranges": (_is_open_float_range, "how the length of a range is rounded"),
    "clamps_slice_start": (_is_open_backward_slice, "where a backward slice starts"),
}
"""The policies that can change values while every shape and type stays: where, and what."""


def in_dialect(network: Network, dialect: Dialect, refusals: Refusals) -> Network:
    """The same graph under another dialect's rules, with no record of its source file.

    A layer that would be invalid there, or give other values, is added to `refusals`.
    """
    if network.options.dialect is dialect:
        return network
    return _Conversion(network, dialect, refusals).network


class _Conversion:
    def __init__(self, source: Network, dialect: Dialect, refusals: Refusals) -> None:
        self._source, self._refusals = source, refusals
        self.network = Network(Options(dialect=dialect))
        self.moved: dict[Handle, Handle] = {}
        """The outputs that now come from a Reshape, to keep their shapes."""
        self._refused: set[str] = set()
        for node in source:
            self._add(source.sites[node.name])
        self.network.outputs = {name: self.now(old) for name, old in source.outputs.items()}

    def now(self, handle: Handle) -> Handle:
        return self.moved.get(handle, handle)

    def _add(self, old: Site) -> None:
        node = old.node
        inputs = {
            slot: self.now(source)
            for slot, source in node.inputs.items()
            if source and source.layer in self.network  # Only a cycle reads a later layer.
        }
        subgraphs = {
            field: self._subgraph(node.name, field, held)
            for field, held in subgraphs_of(node.layer).items()
        }
        layer = node.layer.replace(**subgraphs)
        self.network.add(Node(node.name, layer, inputs, _declarations(old), data=node.data))
        new = self.network.site(node.name)
        if old.errors or self._refused.intersection(self._source.producers(node.name)):
            self._refused.add(node.name)  # What differs here only follows from that.
        elif reason := next(_differences(old, new), None):
            self._refusals.add(node.name, reason)
            if old.outputs != new.outputs or new.errors:
                self._refused.add(node.name)
        else:
            self._keep_shapes(old, new)

    def _subgraph(self, holder: str, field: str, held: Subgraph) -> Subgraph:
        inner = Refusals(self._refusals.suffix)
        converted = _Conversion(held.network, self.network.options.dialect, inner)
        with self._refusals.at(holder):
            inner.raise_within(field)
        return Subgraph(converted.network, held.inputs, tuple(map(converted.now, held.outputs)))

    def _keep_shapes(self, old: Site, new: Site) -> None:
        for index, (was, now) in enumerate(zip(old.outputs, new.outputs, strict=True)):
            if was.shape != now.shape and is_known(was.shape):
                source = Handle(old.node.name, index)
                name = self.network.fresh_name(self._source.fresh_name(f"{source}_reshape"))
                self.network.add(Node(name, L.Reshape(target_shape=was.shape), {"input": source}))
                self.moved[source] = Handle(name)


def _declarations(site: Site) -> tuple[TensorInfo | None, ...]:
    """The types and scales as they were settled, and the shapes that no rule gives."""
    if not site.inputs and not isinstance(site.layer, L.StandIn):
        return tuple(declarations_in_force(site))
    return tuple(
        fact.info.with_shape(None if is_known(site.inferred_shape(index)) else fact.info.shape)
        if fact.typed
        else None
        for index, fact in enumerate(site.facts)
    )


def _differences(old: Site, new: Site) -> Iterator[str]:
    source, target = old.dialect, new.dialect
    for found in new.errors:
        yield f"in {target}, {found.text.removeprefix(f'in {target}, ')}"
    for index, (was, now) in enumerate(zip(old.outputs, new.outputs, strict=True)):
        if not was.same_encoding(now) or not _same_but_for_ones(was, now):
            yield f"it gives {was} in {source}, but would give {now} in {target}"
        if not encoding_written(old, index).same_encoding(encoding_written(new, index)):
            yield f"{source} and {target} store its output with different scales"
    for x, y in zip(old.inputs, new.inputs, strict=True):
        if not encoding_read(old, x).same_encoding(encoding_read(new, y)):
            yield f"{source} and {target} read {x.name} with different scales"
    for policy, (matters, what) in _POLICIES.items():
        if getattr(source, policy) != getattr(target, policy) and matters(old):
            yield f"{source} and {target} differ in {what}"


def _same_but_for_ones(was: TensorInfo, now: TensorInfo) -> bool:
    """As where only one dialect has scalars. A Reshape makes up for that."""
    if not (is_known(was.shape) and is_known(now.shape)):
        return was.shape == now.shape
    return [n for n in was.shape if n != 1] == [n for n in now.shape if n != 1]
