"""The layers of a file that a reader takes for one: an operator's steps, and a QDQ pair's layer."""

from collections.abc import Container, Sequence

from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.ir.scopes import next_step
from armviz.core.layer.traits import PRODUCTS
from armviz.core.tensors.dtypes import ANY, BOOLEAN, FLOATS, NARROW, DataType
from armviz.view.graph.groups.flow import Labels
from armviz.view.graph.groups.group import Member

_CODES = {dtype for dtype in ANY - FLOATS - BOOLEAN if dtype in NARROW or dtype.bits <= 16}


def operator_labels(network: Network, layers: Sequence[str]) -> Labels:
    """For each layer that is part of a larger operator, one layer of that operator."""
    sites = network.sites
    own, labels = set(layers), dict[Member, str]()
    for name in reversed(layers):
        if (head := next_step(network, network[name])) and head in own:
            labels[name] = labels.setdefault(head, head)
    for name in layers:
        if _quantizes(sites[name]) and name not in labels and network.producers(name):
            wrapped, conversions = _wrapping(network, name)
            if wrapped and wrapped in own:
                label = labels.setdefault(wrapped, wrapped)
                labels |= {each: label for each in conversions if each not in labels}
    return labels


def main_layer(network: Network, layers: Sequence[str]) -> str:
    """The one that does the work."""

    def rank(name: str) -> tuple[bool, ...]:
        layer = network[name].layer
        is_minor = layer.converts_type or layer.is_state or layer.moves_data()
        return layer.family in PRODUCTS, not is_minor, not layer.converts_type

    return max(reversed(layers), key=rank)


def _wrapping(network: Network, quantizer: str) -> tuple[str | None, list[str]]:
    """The layer that a Quantize belongs to, if a Dequantize goes with it, and those conversions."""
    sites, source = network.sites, next(network[quantizer].sources()).layer
    after = [each for each in network.consumers(quantizer) if _dequantizes(sites[each])]
    if not network[source].inputs:  # An input's pair goes with the layer that reads it.
        readers = [reader for each in after for reader in network.consumers(each)]
        return next(iter(readers), None), [quantizer, *after]
    before = [
        each
        for each in network.producers(source)
        if _dequantizes(sites[each]) and network.consumers(each) == (source,)
    ]
    return source if before or after else None, [*before, quantizer, *after]


def _quantizes(site: Site) -> bool:
    return _is_conversion(site, FLOATS, _CODES)


def _dequantizes(site: Site) -> bool:
    return _is_conversion(site, _CODES, FLOATS)


def _is_conversion(site: Site, old: Container[DataType], new: Container[DataType]) -> bool:
    """In a file. Whoever adds one by hand wants to see it."""
    if not (site.layer.converts_type and site.node.origin and site.inputs) or site.facts[1:]:
        return False
    return site.inputs[0].fact.info.dtype in old and site.output.dtype in new
