"""Checking a whole graph against Arm NN's parsers, layers, optimizer and CpuRef backend."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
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
from armviz.core.ir.boundary import Input, output_layers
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


class Verdict(NamedTuple):
    diagnostics: list[Diagnostic]
    is_kept: bool
    producers: list[Site]
    """The other sites that it rests on."""
    read: list[str]
    """The layers whose readers it rests on."""

    def holds(self, network: Network, is_kept: bool) -> bool:
        sites = network.sites
        return is_kept == self.is_kept and all(sites.get(p.node.name) is p for p in self.producers)


_VERDICTS: WeakKeyDictionary[Site, Verdict] = WeakKeyDictionary()
"""An edit replaces only the sites that it affects, so the others' findings still hold."""


def armnn_diagnostics(network: Network) -> list[Diagnostic]:
    """For each layer, the first reason to refuse it, or else each way it would be miscomputed."""
    names = [node.name for node in network]
    return diagnostics_of(network, names, kept_layers(network), first_operator(network))


def diagnostics_of(
    network: Network, names: Sequence[str], kept: Container[str], first: str | None
) -> list[Diagnostic]:
    """Those of some layers. `first` is the one that answers for the whole file."""
    sites = network.sites

    def of_file(name: str) -> list[Diagnostic]:
        return _diagnostics(sites[name], tflite_unreadable.second_subgraph(sites[name]))

    def is_refused(name: str) -> bool:
        own = verdict_on(network, sites[name], name in kept).diagnostics
        own = of_file(name) + own if name == first else own
        return any(each.code is Code.ARMNN_REFUSES for each in own)

    found = of_file(first) if first and first in names else []
    for name in names:
        found += verdict_on(network, sites[name], name in kept).diagnostics
    for name in names:
        if len(sites[name].facts) > 1 and name in kept:
            found += _unread_outputs(network, sites[name], kept)
    for name in names:
        if name not in kept and isinstance(sites[name].layer, Input):
            later = reachable([name], lambda x: () if is_refused(x) else network.consumers(x))
            if not any(map(is_refused, later)):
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


def first_operator(network: Network) -> str | None:
    return next((node.name for node in network if node.origin and node.inputs), None)


def kept_layers(network: Network) -> set[str]:
    """The optimizer drops what leads nowhere."""
    sites = network.sites
    return reachable(ends_among(network, sites), lambda name: connected_to(sites[name]))


def ends_among(network: Network, names: Iterable[str]) -> list[str]:
    """The layers that give outputs. If none is marked, those that nothing reads."""
    outputs = output_layers(network)
    return [x for x in names if (x in outputs if outputs else not network.consumers(x))]


def connected_to(site: Site) -> list[str]:
    """A layer's producers, as Arm NN has them: a parser connects no tensor to a field."""
    return [x.source.layer for x in site.inputs if x.source]


def _unread_outputs(network: Network, site: Site, kept: Container[str]) -> list[Diagnostic]:
    if site.errors or not network.outputs:
        return []
    readers = (network.site(name) for name in network.consumers(site.node.name) if name in kept)
    read = {*network.outputs.values(), *(x.source for reader in readers for x in reader.inputs)}
    is_read = [Handle(site.node.name, index) in read for index in range(len(site.facts))]
    return [_diagnostic(site, found) for found in _apply([cpuref.unread_outputs], site, is_read)]


def verdict_on(network: Network, site: Site, is_kept: bool) -> Verdict:
    if (known := _VERDICTS.get(site)) and known.holds(network, is_kept):
        return known
    around = Neighbours(network)
    found = _diagnostics(site, _findings(around, site, is_kept))
    verdict = Verdict(found, is_kept, around.producers, around.read)
    if not around.read:
        _VERDICTS[site] = verdict
    return verdict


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
