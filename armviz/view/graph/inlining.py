"""Which layers get no card of their own, so that only the data path is drawn."""

from collections.abc import Container

from armviz.core.inference.site import Site
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.constants import constant_layers, holder_of, weight_layers
from armviz.core.ir.network import Network
from armviz.core.tensors.dtypes import INTEGERS


def inlined_layers(network: Network, *, shape_chains: bool) -> dict[str, str]:
    """Weights with their conversions and, if asked, shape arithmetic and all else that a file does
    to prepare constants; each with its host card."""
    sites, shown, weights = network.sites, output_layers(network), weight_layers(network)
    order = [n.name for n in network if network.consumers(n.name) and n.name not in shown]
    constants = constant_layers(network) if shape_chains else set()
    arithmetic: set[str] = set()
    for name in order if shape_chains else ():
        if name not in weights and _is_arithmetic(sites[name], arithmetic):
            arithmetic.add(name)
    hosts: dict[str, str] = {}
    for name in reversed(order):
        site, consumers = sites[name], network.consumers(name)
        if (
            name in weights
            or name in arithmetic
            or (_is_known(site) and all(each in hosts for each in consumers))
            or (name in constants and _prepares_weights(network, site, hosts))
        ):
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


def _prepares_weights(network: Network, site: Site, inlined: Container[str]) -> bool:
    """Whether a file's constant layer only rearranges a weight, or no card reads it as data."""
    node = site.node
    if node.origin is None or site.errors:
        return False
    readers = (network.sites[name] for name in network.consumers(node.name) if name not in inlined)
    as_data = (x.source for reader in readers for x in reader.data_inputs if x.source)
    renames = node.layer.moves_data() and all(holder_of(network, x) for x in node.sources())
    return renames or all(source.layer != node.name for source in as_data)
