"""Checking a whole graph against Arm NN's parsers, layers, optimizer and CpuRef backend."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from armviz.analysis.armnn import (
    cpuref,
    limits,
    onnx_parser,
    optimizer,
    parsers,
    tflite_misread,
    tflite_unreadable,
)
from armviz.analysis.armnn.findings import Finding
from armviz.analysis.armnn.neighbours import Neighbours
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import NotKnown
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of, output_layers
from armviz.core.ir.network import Network, reachable
from armviz.core.layer.node import Handle
from armviz.layers.standin import StandIn

ARMNN_CODES = (Code.ARMNN_REFUSES, Code.ARMNN_MISCOMPUTES)


class _Checks(NamedTuple):
    parsing: tuple[Callable[[Neighbours, Site], Iterable[Finding]], ...]
    """A parser meets every operator, even one that no output needs."""
    alone: tuple[Callable[[Site], Iterable[Finding]], ...]
    """Of a layer that the optimizer keeps."""
    in_graph: tuple[Callable[[Neighbours, Site], Iterable[Finding]], ...]
    """The same, for the rules that look at its neighbours."""


_ALONE = (
    limits.settings,
    limits.sizes,
    limits.ranks,
    cpuref.types,
    limits.scales,
    limits.weights,
    limits.geometry,
    optimizer.softmax_scale,
    cpuref.workload_bugs,
)
_IN_GRAPH = (optimizer.folds, cpuref.large_integers, cpuref.float16_overflow)
_WITHOUT_PARSER = _Checks((), _ALONE, (parsers.fed_fields, *_IN_GRAPH))
_BY_DIALECT = {
    "TFLite": _Checks(
        (
            tflite_unreadable.spelling,
            tflite_unreadable.constants,
            tflite_unreadable.fused_activation,
            tflite_unreadable.forms,
        ),
        (tflite_misread.open_sizes, tflite_misread.scales, tflite_misread.settings, *_ALONE),
        (tflite_misread.unread_inputs, tflite_misread.floor_div, *_IN_GRAPH),
    ),
    "ONNX": _Checks(
        (onnx_parser.tensors, onnx_parser.unreadable),
        (onnx_parser.misread, *_ALONE),
        (onnx_parser.misconnected, *_IN_GRAPH),
    ),
}


class _Verdict(NamedTuple):
    diagnostics: list[Diagnostic]
    is_kept: bool
    producers: list[Site]
    """The other sites that it rests on."""

    def holds(self, network: Network, is_kept: bool) -> bool:
        sites = network.sites
        return is_kept == self.is_kept and all(sites.get(p.node.name) is p for p in self.producers)


_VERDICTS: WeakKeyDictionary[Site, _Verdict] = WeakKeyDictionary()
"""An edit replaces only the sites that it affects, so the others' findings still hold."""


def armnn_diagnostics(network: Network) -> list[Diagnostic]:
    """For each layer, the first reason to refuse it, or else each way it would be miscomputed."""
    sites, kept = network.sites, _kept_layers(network)
    first = next((sites[node.name] for node in network if node.origin and node.inputs), None)
    found = _diagnostics(first, tflite_unreadable.second_subgraph(first)) if first else []
    for node in network:
        found += _check(network, sites[node.name], node.name in kept)
    found += _unread_outputs(network, kept)
    refused = {each.layer for each in found if each.code is Code.ARMNN_REFUSES}
    for name in inputs_of(network):
        if name not in kept and refused.isdisjoint(reachable([name], network.consumers)):
            found.append(_diagnostic(sites[name], optimizer.unused_input()))
    return found


def first_limit(site: Site) -> str | None:
    """Why Arm NN would refuse or miscompute one of its own layers, whatever its neighbours."""
    return next((found.fault.text for found in _apply((limits.unknown_layer, *_ALONE), site)), None)


def first_parser_limit(network: Network, site: Site) -> str | None:
    """The same of a layer that is about to join a network, and reaches Arm NN through a parser."""
    checks = _BY_DIALECT[site.dialect.name]
    findings = chain(
        parsers.unknown_operator(site),
        _apply(checks.parsing, Neighbours(network), site),
        _apply((limits.unknown_layer, *checks.alone), site),
        _apply([tflite_misread.floor_div], Neighbours(network), site),
    )
    return next((found.fault.text for found in findings), None)


def _kept_layers(network: Network) -> set[str]:
    """A parser connects no tensor to a field, and the optimizer drops what then leads nowhere."""
    sites = network.sites
    ends = output_layers(network) or {name for name in sites if not network.consumers(name)}
    return reachable(ends, lambda name: [o.source.layer for o in sites[name].inputs if o.source])


def _unread_outputs(network: Network, kept: set[str]) -> list[Diagnostic]:
    sites = [network.sites[name] for name in network.in_order(kept)]
    if not network.outputs or not (several := [site for site in sites if len(site.facts) > 1]):
        return []
    read = {*network.outputs.values(), *(x.source for site in sites for x in site.inputs)}
    return [
        _diagnostic(site, finding)
        for site in several
        if not site.errors
        for finding in _apply(
            [cpuref.unread_outputs],
            site,
            [Handle(site.node.name, index) in read for index in range(len(site.facts))],
        )
    ]


def _check(network: Network, site: Site, is_kept: bool) -> list[Diagnostic]:
    if (known := _VERDICTS.get(site)) and known.holds(network, is_kept):
        return known.diagnostics
    around = Neighbours(network)
    found = _diagnostics(site, _findings(around, site, is_kept))
    if not around.looked_downstream:
        _VERDICTS[site] = _Verdict(found, is_kept, around.producers)
    return found


def _findings(around: Neighbours, site: Site, is_kept: bool) -> Iterator[Finding]:
    yield from parsers.unknown_operator(site)
    if is_kept:
        yield from limits.unknown_layer(site)
    if site.errors or isinstance(site.layer, StandIn):
        return
    checks = _BY_DIALECT.get(site.dialect.name, _WITHOUT_PARSER)
    yield from _apply(checks.parsing, around, site)
    if is_kept:
        yield from _apply(checks.alone, site)
        yield from _apply(checks.in_graph, around, site)


def _apply(checks: Iterable[Callable[..., Iterable[Finding]]], *about: Any) -> Iterator[Finding]:
    for check in checks:
        with suppress(NotKnown):
            yield from check(*about)


def _diagnostics(site: Site, findings: Iterable[Finding]) -> list[Diagnostic]:
    mistakes = []
    for finding in findings:
        if finding.is_refusal:
            return [_diagnostic(site, finding)]
        mistakes.append(_diagnostic(site, finding))
    return mistakes


def _diagnostic(site: Site, finding: Finding) -> Diagnostic:
    blank = Site(site.node, site.options)
    blank.record(finding.fault)
    return replace(blank.diagnostics[0], rule=finding.rule)
