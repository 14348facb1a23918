"""Which layers get no card of their own, so that only the data path is drawn."""

from collections.abc import Iterable

from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant
from armviz.core.ir.network import Network
from armviz.core.tensors.dtypes import INTEGERS


def inlined_layers(network: Network, *, shape_chains: bool) -> dict[str, str]:
    """Weights with their conversions and, if asked, shape arithmetic; each with its host card."""
    sites = network.sites
    shown = {source.layer for source in network.outputs.values()}
    order = [n.name for n in network if network.consumers(n.name) and n.name not in shown]
    weights: set[str] = set()
    arithmetic: set[str] = set()
    for name in order:
        site = sites[name]
        producers = [source.layer for source in site.node.sources()]
        if _is_weight(site, producers, weights):
            weights.add(name)
        elif shape_chains and _is_arithmetic(site, producers, arithmetic):
            arithmetic.add(name)
    hosts: dict[str, str] = {}
    for name in reversed(order):
        consumers = network.consumers(name)
        only_feeds_inlined = _is_known(sites[name]) and all(each in hosts for each in consumers)
        if name in weights or name in arithmetic or only_feeds_inlined:
            hosts[name] = hosts.get(consumers[0], consumers[0])
    return {name: host for name, host in hosts.items() if host not in hosts}


def _is_weight(site: Site, producers: list[str], weights: set[str]) -> bool:
    if not producers:
        return isinstance(site.layer, Constant)
    return site.layer.converts_type and weights.issuperset(producers)


def _is_known(site: Site) -> bool:
    return bool(site.facts) and all(fact.value is not None for fact in site.facts)


def _is_arithmetic(site: Site, producers: Iterable[str], arithmetic: set[str]) -> bool:
    """Whether inference knows the layer's value from shapes."""
    if not site.inputs or not _is_known(site):
        return False
    measures = site.output.dtype in INTEGERS and all(x.fact.value is None for x in site.inputs)
    return measures or not arithmetic.isdisjoint(producers)
