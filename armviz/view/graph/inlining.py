"""Which layers get no card of their own, so that only the data path is drawn."""

from armviz.core.inference.site import Site
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.constants import weight_layers
from armviz.core.ir.network import Network
from armviz.core.tensors.dtypes import INTEGERS


def inlined_layers(network: Network, *, shape_chains: bool) -> dict[str, str]:
    """Weights with their conversions and, if asked, shape arithmetic; each with its host card."""
    sites, shown, weights = network.sites, output_layers(network), weight_layers(network)
    order = [n.name for n in network if network.consumers(n.name) and n.name not in shown]
    arithmetic: set[str] = set()
    for name in order if shape_chains else ():
        if name not in weights and _is_arithmetic(sites[name], arithmetic):
            arithmetic.add(name)
    hosts: dict[str, str] = {}
    for name in reversed(order):
        consumers = network.consumers(name)
        only_feeds_inlined = _is_known(sites[name]) and all(each in hosts for each in consumers)
        if name in weights or name in arithmetic or only_feeds_inlined:
            hosts[name] = hosts.get(consumers[0], consumers[0])
    return {name: host for name, host in hosts.items() if host not in hosts}


def _is_known(site: Site) -> bool:
    return bool(site.facts) and all(fact.value is not None for fact in site.facts)


def _is_arithmetic(site: Site, arithmetic: set[str]) -> bool:
    """Whether inference knows the layer's value from shapes."""
    if not site.inputs or not _is_known(site):
        return False
    measures = site.output.dtype in INTEGERS and all(x.fact.value is None for x in site.inputs)
    return measures or any(source.layer in arithmetic for source in site.node.sources())
