"""Checking a whole graph against Arm NN's limits, parsers and bugs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from armviz.analysis.armnn import bugs, limits, parsers
from armviz.core.inference.diagnostics import Code, Diagnostic, Fault
from armviz.core.inference.operand import NotKnown
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.network import Network, reachable

ARMNN_CODES = (Code.ARMNN_REFUSES, Code.ARMNN_MISCOMPUTES)

_EXISTENCE_RULES = (parsers.unknown_operator, limits.unknown_layer)
"""All that is asked of a layer that has an error already."""
_RULES = (
    *_EXISTENCE_RULES,
    limits.settings,
    limits.ranks,
    limits.types,
    limits.weights,
    limits.geometry,
    parsers.tflite_options,
    bugs.in_workloads,
)
_FOUND: WeakKeyDictionary[Site, list[Diagnostic]] = WeakKeyDictionary()
"""An edit replaces only the sites that it affects, so the others' findings still hold."""


def armnn_diagnostics(network: Network) -> list[Diagnostic]:
    """For each layer, the first reason to refuse it, or else each way it would be miscomputed."""
    sites, kept = network.sites, _kept_layers(network)
    first = next((sites[node.name] for node in network if node.origin and node.inputs), None)
    found = _diagnostics(first, parsers.second_subgraph(first)) if first else []
    for node in network:
        site = sites[node.name]
        if node.name not in kept:
            found += _diagnostics(site, parsers.unknown_operator(site))
        elif own := _local_findings(site):
            found += own
        elif site.inputs and not site.diagnostics:
            found += _diagnostics(site, _in_context(network, site))
    return found


def _kept_layers(network: Network) -> set[str]:
    """A parser connects no tensor to a field, and the optimizer drops what then leads nowhere."""
    sites = network.sites
    if not any(site.feeds for site in sites.values()):
        return set(sites)
    ends = output_layers(network).union(name for name in sites if not network.consumers(name))
    return reachable(ends, lambda name: [o.source.layer for o in sites[name].inputs if o.source])


def _local_findings(site: Site) -> list[Diagnostic]:
    if (found := _FOUND.get(site)) is None:
        rules = _EXISTENCE_RULES if site.errors else _RULES
        found = _FOUND[site] = _diagnostics(site, _apply(rules, site))
    return found


def _apply(rules: Iterable[Callable[[Site], Iterable[Fault]]], site: Site) -> Iterator[Fault]:
    for rule in rules:
        with suppress(NotKnown):
            yield from rule(site)


def _in_context(network: Network, site: Site) -> Iterator[Fault]:
    with suppress(NotKnown):
        yield from parsers.computed_fields(network, site)
        yield from bugs.in_graph(network, site)


def _diagnostics(site: Site, faults: Iterable[Fault]) -> list[Diagnostic]:
    found = list(faults)
    if not found:
        return []
    refusals = [fault for fault in found if fault.code is Code.ARMNN_REFUSES]
    blank = Site(site.node, site.options)
    for fault in refusals[:1] or found:
        blank.record(fault)
    return blank.diagnostics
