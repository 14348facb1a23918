"""What a graph costs: parameters, multiply-accumulates and memory. It needs shapes, not values.

A cost that depends on named sizes which are not set is a formula of their names.
"""

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

from armviz.analysis.conditions.choosing import sample_sizes
from armviz.analysis.conditions.merging import needs_of
from armviz.analysis.coverage import causes_of_unknowns, own_cause
from armviz.core.dims.dim import Dim, Whole, maximum
from armviz.core.dims.domain import Domain, domain_of
from armviz.core.dims.relations import satisfied
from armviz.core.execution.subgraph import subgraphs_of
from armviz.core.inference.operand import NotKnown, known_dims
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.constants import constant_layers
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import INDICES, DataType
from armviz.core.tensors.sizes import Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers.control._base import Caller
from armviz.layers.standin import StandIn


@dataclass(frozen=True, slots=True)
class LayerCost:
    """None stands for a figure that cannot be told; `uncounted` says why."""

    parameters: int | None
    """The elements of the weights that the layer reads. Lists of sizes or axes do not count."""
    macs: "Whole | None"
    activation_bytes: "Whole | None"
    """The size of its outputs."""


@dataclass(frozen=True, slots=True)
class Costs:
    layers: dict[str, LayerCost]
    """In order. Constants, and layers that only prepare them, count as their consumers' weights."""
    parameters: int
    """Weights that several layers share count once."""
    constant_bytes: int
    macs: Whole
    activation_bytes: Whole
    peaks: tuple[Whole, ...]
    """The activation memory alive at each step that is the fullest for some named sizes.

    Those that are greatest at large sizes come first.
    """
    complete: bool
    """False if some figures are unknown, so that the totals are lower bounds."""

    @property
    def peak_bytes(self) -> Whole:
        """The most that is alive at once, if each tensor is freed after its last use."""
        return reduce(maximum, self.peaks)


def costs_of(network: Network) -> Costs:
    constant = constant_layers(network)
    weights: dict[Handle | None, int | None] = {}
    layers: dict[str, LayerCost] = {}
    nested: list[Costs] = []
    for node in (node for node in network if node.name not in constant):
        site = network.sites[node.name]
        own = weights_of(site, constant)
        inner = [costs_of(held.network) for held in subgraphs_of(node.layer).values()]
        parameters = Size(_sum([*own.values(), *(each.parameters for each in inner)])).value
        layers[node.name] = LayerCost(parameters, macs_of(site), _output_bytes(site))
        weights |= own
        nested += inner
    held = (network[name].data for name in constant)
    return Costs(
        layers,
        parameters=sum(filter(None, weights.values())) + sum(each.parameters for each in nested),
        constant_bytes=sum(data.info.nbytes or 0 for data in held if data)
        + sum(each.constant_bytes for each in nested),
        macs=sum(cost.macs or 0 for cost in layers.values()),
        activation_bytes=sum(cost.activation_bytes or 0 for cost in layers.values()),
        peaks=_greatest(network, _live_bytes(network, layers)),
        complete=not any(None in (cost.macs, cost.activation_bytes) for cost in layers.values()),
    )


def uncounted(network: Network, costs: Costs, figure: str) -> dict[str, str]:
    """The layers whose `LayerCost` lacks a figure, each with the reason."""
    causes = causes_of_unknowns(network)

    def reason(site: Site) -> str:
        name, layer = short_name(network, site.node.name, 60), site.layer
        has_inputs = all(_element_count(operand.fact.info) is not None for operand in site.inputs)
        if site.errors or isinstance(layer, StandIn):
            return own_cause(network, site)
        if figure == "macs" and has_inputs and isinstance(layer, Caller):
            return f"The data decides what runs inside {name}, or how often."
        if figure == "macs" and not _counts_macs(layer):
            return f"{layer.kind} does not define macs."
        if figure == "macs" and has_inputs and site.domain and site.node.name not in causes:
            return f"{layer.kind} counts its macs only once the named sizes are set."
        return causes.get(site.node.name) or own_cause(network, site)

    lacking = (name for name, cost in costs.layers.items() if getattr(cost, figure) is None)
    return {name: reason(network.sites[name]) for name in lacking}


def weights_of(site: Site, constant: set[str]) -> dict[Handle | None, int | None]:
    """The sizes of the constant inputs, but for indices, sizes, masks and variables' values."""
    sizes = {}
    for operand in () if site.layer.is_state else site.inputs:
        info = operand.fact.info
        is_index = info.dtype in INDICES and not info.is_quantized and "bias" not in operand.slot
        is_constant = operand.source and operand.source.layer in constant
        if is_constant and not is_index and info.dtype is not DataType.Boolean:
            sizes[operand.source] = info.size
    return sizes


def macs_of(site: Site) -> "Whole | None":
    infos = (*site.outputs, *(operand.fact.info for operand in site.inputs))
    if site.errors or not _counts_macs(site.layer):
        return None
    try:
        if isinstance(site.layer, Caller):
            return _inner_macs(site, site.layer)
        if None in map(_element_count, infos):
            return None
        if not site.layer.is_built_in() and any(info.has_formulas for info in infos):
            return _own_formula(site)
        return Size(site.layer.macs(site)).dim
    except NotKnown:
        return None


def _own_formula(site: Site) -> Dim | None:
    """A user's count may be written for numbers, and meet None in a shape."""
    try:
        count = site.layer.macs(site)
    except (TypeError, ValueError):
        return None
    return count if isinstance(count, Dim) else None


def _counts_macs(layer: Layer) -> bool:
    """The default of 0 is a count only in armviz's own layers."""
    if layer.is_built_in():
        return not isinstance(layer, StandIn)
    return type(layer).macs is not Layer.macs


def _inner_macs(site: Site, layer: Caller) -> "Whole | None":
    each = {
        _sum(macs_of(call.sites[name]) for name in call.sites.keys() - constant_layers(call))
        for call in layer.calls(site)
    }
    if (repeats := layer.repeats(site)) == 0 or each == {0}:
        return 0
    once = each.pop() if len(each) == 1 else None
    return _unless_data_decides((Size(once) * repeats).dim)


def _sum(figures: Iterable["Whole | None"]) -> "Whole | None":
    listed = list(figures)
    return None if None in listed else sum(filter(None, listed))


def _unless_data_decides(figure: "Whole | None") -> "Whole | None":
    return None if isinstance(figure, Dim) and figure.rests_on_data else figure


def _element_count(info: TensorInfo) -> "Whole | None":
    if info.sizes is None or None in info.sizes:
        return None
    return _unless_data_decides(math.prod(known_dims(info.sizes)))


def _bytes(info: TensorInfo) -> "Whole | None":
    count = _element_count(info)
    return None if count is None else -(-count * info.dtype.bits // 8)


def _output_bytes(site: Site) -> "Whole | None":
    return _sum(_bytes(fact.info) if fact.typed else None for fact in site.facts)


def _live_bytes(network: Network, names: Iterable[str]) -> Iterator[Whole]:
    """At each step. The graph's inputs are alive from the start, and its outputs to the end."""
    steps = {name: step for step, name in enumerate(names)}
    last_use = {source: step for name, step in steps.items() for source in network[name].sources()}
    last_use |= dict.fromkeys(network.outputs.values(), len(steps))
    changes: list[Whole] = [0] * (len(steps) + 2)
    for name, step in steps.items():
        site = network.sites[name]
        first = 0 if isinstance(site.layer, Input) else step
        for index, fact in enumerate(site.facts):
            nbytes = _bytes(fact.info) or 0
            changes[first] += nbytes
            changes[max(last_use.get(Handle(name, index), step), step) + 1] -= nbytes
    return accumulate(changes)


def _greatest(network: Network, figures: Iterable[Whole]) -> tuple[Whole, ...]:
    """Without those that another is shown to match, at all sizes that the graph takes."""
    distinct = [*dict.fromkeys(figures)]
    numbers = [figure for figure in distinct if isinstance(figure, int)]
    if len(numbers) == len(distinct):
        return (max(numbers),)
    domain = domain_of(frozenset(needs_of(network)))
    points = _trial_sizes(network, domain)
    values = {
        n: [n if isinstance(n, int) else n.evaluate(at) or 0 for at in points] for n in distinct
    }

    def covers(a: Whole, b: Whole) -> bool:
        """A proof is slow, so it is tried only where some numbers agree with it."""
        return all(map(operator.ge, values[a], values[b])) and domain.never_negative(a - b)

    kept: list[Whole] = []
    for figure in sorted(distinct, key=lambda each: sum(values[each]), reverse=True):
        if not any(covers(other, figure) for other in kept):
            kept.append(figure)
    return tuple(kept)


def _trial_sizes(network: Network, domain: Domain) -> list[dict[str, int]]:
    """Small sizes, and multiples of them for all names and for each alone, where those work."""
    small = sample_sizes(network) or {}
    groups = [small.keys(), *([name] for name in small)]
    points = [small | {n: small[n] * k for n in names} for names in groups for k in (1, 4, 64)]
    return [at for at in points if all(satisfied(clause, at) for clause in domain.clauses)]
