"""Why a fault happened: the inputs that clash, and the way back to what made them so."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from armviz.analysis.causes.advice import advice
from armviz.analysis.causes.derivations import (
    Aspect,
    Derivation,
    Property,
    properties_of,
    within,
)
from armviz.analysis.causes.lineage import inputs_among, leading_to, reach_in, trace
from armviz.analysis.causes.narration import chain, name_of, sentence
from armviz.analysis.causes.operands import CauseOperand, blamed_inputs, cause_operands, own_steps
from armviz.analysis.causes.roots import SIZE_CODES, Roots, roots_of
from armviz.core.execution.paths import LayerPath, network_in, site_at
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network, reachable
from armviz.core.ir.signatures import signature_network

_MOST_SENTENCES = 6
_ASPECTS = {
    Code.RANK: Aspect.RANK,
    Code.AXIS: Aspect.RANK,
    Code.FIELD_LENGTH: Aspect.RANK,
    Code.INPUT_TYPE: Aspect.TYPE,
    Code.OUTPUT_TYPE: Aspect.TYPE,
    Code.QUANTIZATION: Aspect.SCALE,
}


class Trail(NamedTuple):
    paths: list[LayerPath]
    fields: list[tuple[LayerPath, str]]


@dataclass(frozen=True, repr=False)
class Cause:
    operands: list[CauseOperand]
    sentences: list[str]
    find_trail: Callable[[float], Trail] = field(compare=False)
    """Given how many steps to take one by one."""
    signature: LayerPath = ()
    """How its paths start: with the name of a signature that is not open."""

    @cached_property
    def _trail(self) -> Trail:
        """It is as long as the graph is deep, so it is found on first use."""
        return self.find_trail(math.inf)

    @cached_property
    def paths(self) -> list[LayerPath]:
        """From the faulty layer back to where each clashing size, rank, type or scale was set."""
        return [self.signature + path for path in self._trail.paths]

    @cached_property
    def path(self) -> list[str]:
        """The same layers by name. Those in a subgraph go by their outermost holder's."""
        return [*dict.fromkeys(path[0] for path in self._trail.paths)]

    @cached_property
    def fields(self) -> list[tuple[LayerPath, str]]:
        """The (path, field) pairs that set them, nearest first."""
        return [(self.signature + path, name) for path, name in self._trail.fields]

    @cached_property
    def settings(self) -> list[tuple[str, str]]:
        """The same as (layer, field) pairs. Those in a subgraph go by its holder and field."""
        pairs = ((path[0], (*path, name)[1]) for path, name in self._trail.fields)
        return [*dict.fromkeys(pairs)]

    def __str__(self) -> str:
        return "\n".join(self.sentences)

    def __repr__(self) -> str:
        return f"<Cause: {' '.join(self.sentences)}>"


def cause_of(network: Network, diagnostic: Diagnostic) -> Cause:
    signature, place = diagnostic.path[: diagnostic.signature is not None], diagnostic.path[:-1]
    network = signature_network(network, diagnostic.signature)
    diagnostic = replace(diagnostic, signature=None)
    prefix, fault = diagnostic.path[:-1], diagnostic.innermost
    site = site_at(network, diagnostic.path)
    blamed = list(blamed_inputs(site, fault))
    own = list(own_steps(site, prefix)) if fault.code is Code.DECLARED_SHAPE else []
    starts = within(prefix, (p for x, axis in blamed for p in _properties(fault, x, axis)))
    context = [*(p for step in own for p in step.sources), *within(prefix, _context(site, fault))]
    steps = trace(network, [*starts, *context])
    roots = roots_of(network, diagnostic, steps)
    leads = [leading_to(steps, each) for each in (roots.properties, inputs_among(network, steps))]
    if not own and leads[0].isdisjoint(starts):  # A bias is blamed, but the input was edited.
        starts += [prop for prop in context if prop in leads[0]]
        blamed += [(x, None) for x in site.inputs if any(p.handle == x.source for p in starts)]

    told = [*own, *(steps[prop] for prop in dict.fromkeys(starts) if prop in steps)]
    operands = cause_operands(network_in(network, prefix), site, fault, blamed)
    sentences = [
        *roots.sentences,
        *_sentences(network, steps, _news(told, roots, leads[0]), operands, leads),
        *advice(network, prefix, site, fault),
    ]
    find_trail = partial(_trail, network, diagnostic, own, [*starts, *context], roots)
    operands = [replace(operand, prefix=place) for operand in operands]
    return Cause(operands, sentences or [fault.code.meaning], find_trail, signature)


def near_paths(network: Network, diagnostic: Diagnostic) -> list[LayerPath]:
    """As much of the cause's paths as a search for fixes may look at."""
    return cause_of(network, diagnostic).find_trail(reach_in(network)).paths


def _trail(
    network: Network,
    diagnostic: Diagnostic,
    own: list[Derivation],
    starts: list[Property],
    roots: Roots,
    near: float,
) -> Trail:
    path, fault, steps = diagnostic.path, diagnostic.innermost, trace(network, starts, near)
    wired = _miswired(network_in(network, path[:-1]), fault)
    paths = [path, *(prop.path for prop in steps), *roots.paths, *((*path[:-1], x) for x in wired)]
    fields = [(path, fault.field_name)] if fault.field_name else []
    fields += [(step.prop.path, each) for step in (*own, *steps.values()) for each in step.fields]
    return Trail([*dict.fromkeys(paths)], [*dict.fromkeys([*fields, *roots.settings])])


def _miswired(network: Network, fault: Diagnostic) -> list[str]:
    """The layers of a cycle, or the one that no longer has the output that is read."""
    if fault.code is Code.CYCLE:
        return network.in_order(network.ancestors(fault.layer) & network.descendants(fault.layer))
    lost = network[fault.layer].inputs.get(fault.slot or "")
    return [lost.layer] if lost and fault.code is Code.UNCONNECTED else []


def blocked_layers(network: Network) -> set[str]:
    """The layers that have no error, but lack a value because of one upstream."""
    faulty = network.faulty_layers()
    return reachable(faulty, network.consumers) - faulty


def _properties(diagnostic: Diagnostic, operand: Operand, axis: int | None) -> list[Property]:
    aspect = _ASPECTS.get(diagnostic.code, Aspect.SIZE) if axis is None else Aspect.SIZE
    return properties_of(operand, aspect, axis)


def _context(site: Site, diagnostic: Diagnostic) -> Iterator[Property]:
    """What else a fault depends on. It goes on the path, but gets no sentence."""
    for operand in site.feeds.values():
        yield from properties_of(operand, Aspect.VALUE)
    if (aspect := _ASPECTS.get(diagnostic.code)) in (Aspect.TYPE, Aspect.SCALE):
        for operand in site.data_inputs:
            yield from properties_of(operand, aspect)
    axes = [axis for _, axis in diagnostic.clashes]
    is_whole_shape = diagnostic.code is Code.SHAPE_MISMATCH and None in axes
    is_output_size = diagnostic.code is Code.FIELD_VALUE and not (diagnostic.field_name or axes)
    if is_whole_shape or is_output_size or diagnostic.code in SIZE_CODES:
        for operand in site.inputs:
            yield from properties_of(operand, Aspect.SIZE)


def _news(told: list[Derivation], roots: Roots, edited: set[Property]) -> list[Derivation]:
    """The steps that are worth a sentence. Of a whole shape's sizes, only some are."""
    told = [step for step in told if step.prop.aspect is not Aspect.VALUE]
    if len(told) > 2:
        others = [step for step in told if step.size is None or step.size.value != 1]
        touched = {step.prop.handle for step in told if step.prop in edited}
        told = [
            step
            for step in told
            if step.prop in edited or (step in others and step.prop.handle not in touched)
        ] or told
    stated = roots.properties if roots.sentences else ()
    return [s for s in told if s.prop.path not in roots.paths or s.prop not in stated]


def _sentences(
    network: Network,
    steps: dict[Property, Derivation],
    told: list[Derivation],
    operands: list[CauseOperand],
    leads: list[set[Property]],
) -> Iterator[str]:
    labels = {operand.name: operand.labels for operand in reversed(operands)}
    said = {step.prop for step in told[:_MOST_SENTENCES]}
    for step in told[:_MOST_SENTENCES]:
        steps_back = chain(steps, step, leads)
        yield sentence(network, _subject(network, step.prop, labels), steps_back, said)
        said.update(each.prop for each in steps_back)


def _subject(network: Network, prop: Property, labels: dict[str, list[str]]) -> str:
    if prop.axis is None:
        return name_of(network, prop)
    label = dict(enumerate(labels.get(prop.layer, ()))).get(prop.axis, str(prop.axis))
    return f"{label if label.isalpha() else f'Axis {label}'} of {name_of(network, prop)}"
