"""The smallest part of a graph that shows a fault, or that holds one layer, with its data."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, cast

from numpy.typing import ArrayLike

from armviz.analysis.compare.feeding import fed_alike
from armviz.analysis.conditions.looking import SampleRun
from armviz.core.errors import RunError, UsageError
from armviz.core.execution.paths import LayerPath, network_at
from armviz.core.execution.rounds import inner_run
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.boundary import Constant, Input, inputs_of
from armviz.core.ir.constants import constant_layers
from armviz.core.ir.network import Network, reachable
from armviz.core.ir.state import NextState, State
from armviz.core.layer.node import Handle, Node
from armviz.core.samples.patterns import Sample
from armviz.core.tensors.tensor import Tensor
from armviz.rewrites.cutting.parts import input_for, part_of

Inputs = Mapping[str, ArrayLike] | None
Diagnose = Callable[[Network], Iterable[Diagnostic]]

_MOST_SHRUNK = 200
"""A part with more layers is not shrunk one layer at a time."""


class Part(NamedTuple):
    network: Network
    made_up: list[str]
    """The inputs whose data is a sample, since the graph gives no values there."""


def part_around(network: Network, path: LayerPath, also: Iterable[str], inputs: Inputs) -> Part:
    """A layer with its weights, and with the conversions that a runtime would fuse into it."""
    cutter = _Cutter(network, path, inputs)
    inner, name = cutter.network, path[-1]
    if not any(inner[name].sources()):
        raise UsageError(f"{name} computes nothing, so it cannot be a model of its own.")
    members = {name, *also}
    before = [each for each in inner.producers(name) if inner[each].layer.converts_type]
    if before:
        members.update(before, (x for x in inner.consumers(name) if inner[x].layer.converts_type))
    return cutter.with_data(cutter.part(members, fixes_sizes=True))


def part_showing(network: Network, fault: Diagnostic, diagnose: Diagnose, inputs: Inputs) -> Part:
    """The faulty layer and as few others as the fault needs, at fixed sizes if it shows there."""
    for depth in range(0, len(fault.inner) + 1, 2):  # A fault in a subgraph may need its holder.
        cutter = _Cutter(network, path := fault.path[: len(fault.path) - depth], inputs)
        if part := _smallest(cutter, path[-1], fault, diagnose):
            return cutter.with_data(part)
    raise UsageError(f"The graph no longer has this fault: {fault.message}")


def _smallest(
    cutter: "_Cutter", name: str, fault: Diagnostic, diagnose: Diagnose
) -> Network | None:
    network = cutter.network

    def showing(members: Collection[str]) -> Network | None:
        for fixes_sizes in (True, False):
            part = cutter.part(members, fixes_sizes)
            if any(found.layer == name and _is_alike(found, fault) for found in diagnose(part)):
                return part
        return None

    members = [network[name].name]
    while (part := showing(members)) is None:
        near = (x for each in members for x in (*network.producers(each), *network.consumers(each)))
        if len(members) == len(network):
            return None
        grown = [*dict.fromkeys([*members, *near])]
        members = grown if grown != members else [*{**dict.fromkeys(members), **network.sites}]
    for spare in members[:0:-1] if len(members) <= _MOST_SHRUNK else ():
        if smaller := showing(fewer := [each for each in members if each != spare]):
            part, members = smaller, fewer
    return part


def _is_alike(a: Diagnostic, b: Diagnostic) -> bool:
    same_place = a.inner != b.inner or (a.slot, a.field_name) == (b.slot, b.field_name)
    return same_place and (a.code, a.rule, a.severity) == (b.code, b.rule, b.severity)


class _Cutter:
    """Makes parts of the network that holds a path's layer."""

    def __init__(self, network: Network, path: LayerPath, inputs: Inputs) -> None:
        self.network = network_at(network, path)
        self._constants = constant_layers(self.network)
        run = SampleRun(fed_alike(network, network, inputs)[0])
        try:
            self._run = inner_run(run, path[:-1])
        except RunError:  # No data comes this way.
            self._run = SampleRun(self.network)
        self._tensors: dict[str, Handle] = {}
        """What each input of a part stands for."""

    def part(self, members: Collection[str], fixes_sizes: bool) -> Network:
        network = self.network
        layers = reachable(members, self._companions) - inputs_of(network).keys()
        read = {x: None for name in network.in_order(layers) for x in network[name].sources()}
        entries = {x: self._entry(x, fixes_sizes) for x in read if x.layer not in layers}
        entries |= {
            x: self._entry(x, fixes_sizes)
            for x in map(Handle, inputs_of(network))
            if x.layer in members
        }
        results = (
            Handle(name, index)
            for name in network.in_order(layers)
            if not network[name].layer.is_state and not layers.intersection(network.consumers(name))
            for index in range(network[name].layer.output_count())
        )
        return part_of(network, layers, entries, {str(result): result for result in results})

    def _companions(self, name: str) -> list[str]:
        """What no input can stand for: weights, state, and tensors whose type is not known."""
        network = self.network
        sources = [
            x.source.layer
            for x in network.site(name).inputs_and_feeds
            if x.source
            if not x.fact.typed
            or x.source.layer in self._constants
            or isinstance(network[x.source.layer].layer, State)
        ]
        updates = (x for x in network.consumers(name) if isinstance(network[x].layer, NextState))
        return [*sources, *(() if name in self._constants else updates)]

    def _entry(self, tensor: Handle, fixes_sizes: bool) -> Node:
        """An Input; or a Constant, for what shapes alone decide."""
        sized = self._run.network if fixes_sizes else self.network
        name, fact = str(tensor), sized.site(tensor.layer).facts[tensor.index]
        if fact.array is not None and fact.array.dtype != object:
            return Node(name, Constant(), data=Tensor(fact.info, fact.array))
        self._tensors[name] = tensor
        node = input_for(sized if fact.typed else self.network, tensor, name)
        if not fixes_sizes:
            return node
        shape = fact.info.shape
        if shape is None or None in shape:
            with suppress(RunError):
                shape = self._run[tensor].shape
        layer = cast(Input, node.layer).resized(shape)
        return replace(node, layer=layer, made_for=node.made_for and layer)

    def with_data(self, part: Network) -> Part:
        """Each input holds what reaches it in the whole graph, or else a sample."""
        made_up, samples = [], SampleRun(part)
        for name, layer in inputs_of(part).items():
            try:
                data = self._run.tensor(self._tensors[name])
            except RunError:
                made_up.append(name)
                data = None
                with suppress(RunError):
                    data = samples.tensor(name)
            part.update(replace(part[name], layer=layer.replace(sample=Sample.Given), data=data))
        return Part(part, made_up)
