"""What a graph costs: parameters, multiply-accumulates and memory. It needs shapes, not values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

from armviz.core.boundary import Constant, Input
from armviz.core.dtypes import INDICES, DataType
from armviz.core.network import Network
from armviz.core.node import Handle
from armviz.core.shapes import is_known
from armviz.core.site import NotKnown, Operand, Site
from armviz.core.subgraph import Subgraph


@dataclass(frozen=True, slots=True)
class LayerCost:
    """None stands for a figure that an unknown size or a fault hides."""

    parameters: int
    """The elements of the weights that the layer reads. Lists of sizes or axes do not count."""
    macs: int | None
    activation_bytes: int | None
    """The size of its outputs."""


@dataclass(frozen=True, slots=True)
class Costs:
    layers: dict[str, LayerCost]
    """In order. Constants, and layers that only prepare them, count as their consumers' weights."""
    parameters: int
    """Weights that several layers share count once."""
    constant_bytes: int
    macs: int
    activation_bytes: int
    peak_bytes: int
    """The most activation memory alive at once, if each tensor is freed after its last use."""
    complete: bool
    """False if some figures are unknown, so that the totals are lower bounds."""


def costs_of(network: Network) -> Costs:
    sites = network.sites
    constant: set[str] = set()
    weights: dict[Handle | None, int] = {}
    layers: dict[str, LayerCost] = {}
    nested: list[Costs] = []
    for node in network:
        site, sources = sites[node.name], [source.layer for source in node.sources()]
        if isinstance(node.layer, Constant) or (sources and constant.issuperset(sources)):
            constant.add(node.name)
            continue
        own = {operand.source: operand.fact.info.size or 0 for operand in _weights(site, constant)}
        inner = [costs_of(v.network) for v in vars(node.layer).values() if isinstance(v, Subgraph)]
        parameters = sum(own.values()) + sum(each.parameters for each in inner)
        layers[node.name] = LayerCost(parameters, _macs(site), _output_bytes(site))
        weights |= own
        nested += inner
    held = (network[name].data for name in constant)
    return Costs(
        layers,
        parameters=sum(weights.values()) + sum(each.parameters for each in nested),
        constant_bytes=sum(data.array.nbytes for data in held if data)
        + sum(each.constant_bytes for each in nested),
        macs=sum(cost.macs or 0 for cost in layers.values()),
        activation_bytes=sum(cost.activation_bytes or 0 for cost in layers.values()),
        peak_bytes=_peak_bytes(network, layers),
        complete=not any(None in (cost.macs, cost.activation_bytes) for cost in layers.values()),
    )


def _weights(site: Site, constant: set[str]) -> Iterator[Operand]:
    for operand in site.inputs:
        info = operand.fact.info
        is_index = info.dtype in INDICES and not info.is_quantized and "bias" not in operand.slot
        is_constant = operand.source and operand.source.layer in constant
        if is_constant and not is_index and info.dtype is not DataType.Boolean:
            yield operand


def _macs(site: Site) -> int | None:
    infos = (*site.outputs, *(operand.fact.info for operand in site.inputs))
    if site.errors or not all(is_known(info.shape) for info in infos):
        return None
    try:
        return site.layer.macs(site)
    except NotKnown:
        return None


def _output_bytes(site: Site) -> int | None:
    sizes = [fact.info.nbytes if fact.typed else None for fact in site.facts]
    return None if None in sizes else sum(filter(None, sizes))


def _peak_bytes(network: Network, names: Iterable[str]) -> int:
    """The graph's inputs are alive from the start, and its outputs to the end."""
    steps = {name: step for step, name in enumerate(names)}
    last_use = {source: step for name, step in steps.items() for source in network[name].sources()}
    last_use |= dict.fromkeys(network.outputs.values(), len(steps))
    changes = [0] * (len(steps) + 2)
    for name, step in steps.items():
        site = network.sites[name]
        first = 0 if isinstance(site.layer, Input) else step
        for index, fact in enumerate(site.facts):
            nbytes = fact.info.nbytes or 0
            changes[first] += nbytes
            changes[max(last_use.get(Handle(name, index), step), step) + 1] -= nbytes
    return max(accumulate(changes))
