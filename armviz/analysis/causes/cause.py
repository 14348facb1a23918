"""Why a fault happened: the inputs that clash, and the way back to what made them so."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from armviz.analysis.causes.baked import constants_behind
from armviz.analysis.causes.derivations import (
    Aspect,
    Derivation,
    Property,
    operand_in,
    placed_step,
    properties_of,
    site_of,
    size_step,
    within,
)
from armviz.analysis.causes.lineage import leading_to, reach_in, trace
from armviz.analysis.causes.narration import chain, encoding, name_of, sentence, setting
from armviz.analysis.causes.roots import SIZE_CODES, Roots, roots_of
from armviz.analysis.explain.axes import axis_labels
from armviz.core.execution.paths import LayerPath, network_in, site_at
from armviz.core.inference.diagnostics import Clash, Code, Diagnostic
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network, reachable
from armviz.core.ir.signatures import signature_network
from armviz.core.tensors.shapes import Dims, Shape, clashing_axes, format_shape
from armviz.core.text import listing

_MOST_OPERANDS = 6
_MOST_SENTENCES = 6
_MOST_CONSTANTS = 4
_ASPECTS = {
    Code.RANK: Aspect.RANK,
    Code.AXIS: Aspect.RANK,
    Code.FIELD_LENGTH: Aspect.RANK,
    Code.INPUT_TYPE: Aspect.TYPE,
    Code.OUTPUT_TYPE: Aspect.TYPE,
    Code.QUANTIZATION: Aspect.SCALE,
}
_OWN_FAULTS = {
    Code.UNCONNECTED,
    Code.CYCLE,
    Code.INPUT_COUNT,
    Code.DECLARED_SHAPE,
    Code.UNDECLARED_SHAPE,
    Code.FIELD_VALUE,
    Code.FIELD_CONFLICT,
    Code.UNSUPPORTED,
    Code.ARMNN_REFUSES,
    Code.ARMNN_MISCOMPUTES,
    Code.LAYER_BUG,
}
"""Faults in which no input has a part, unless they name one."""


@dataclass(frozen=True)
class CauseOperand:
    """A shape that takes part in a fault."""

    name: str
    """The layer that gives it."""
    slot: str
    """The slot that it arrives in; "declared" or "inferred" for the layer's own output."""
    shape: Shape
    labels: list[str]
    clashing: tuple[int, ...]
    sizes: Dims
    """The shape, with a formula for each size that has no number."""
    prefix: LayerPath = ()
    """The signature and subgraph that hold the layer."""

    @property
    def path(self) -> LayerPath:
        return (*self.prefix, self.name)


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
    own = list(_own_steps(site, prefix)) if fault.code is Code.DECLARED_SHAPE else []
    starts = within(prefix, (p for x, axis in blamed for p in _properties(fault, x, axis)))
    context = [*(p for step in own for p in step.sources), *within(prefix, _context(site, fault))]
    steps = trace(network, [*starts, *context])
    roots = roots_of(network, diagnostic, steps)
    leads = [leading_to(steps, each) for each in (roots.properties, _inputs_among(network, steps))]
    if not own and leads[0].isdisjoint(starts):  # A bias is blamed, but the input was edited.
        starts += [prop for prop in context if prop in leads[0]]
        blamed += [(x, None) for x in site.inputs if any(p.handle == x.source for p in starts)]

    told = [*own, *(steps[prop] for prop in dict.fromkeys(starts) if prop in steps)]
    operands = _operands(network_in(network, prefix), site, fault, blamed)
    sentences = [
        *roots.sentences,
        *_sentences(network, steps, _news(told, roots, leads[0]), operands, leads),
        *_advice(network, prefix, site, fault),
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


def blamed_inputs(site: Site, diagnostic: Diagnostic) -> Iterator[tuple[Operand, int | None]]:
    """The inputs that a fault names, with their axes; or else those that may have caused it."""
    clashes = diagnostic.clashes
    if not clashes and diagnostic.code not in _OWN_FAULTS:
        slots = [diagnostic.slot] if diagnostic.slot else [o.slot for o in site.data_inputs]
        clashes = tuple(map(Clash, slots))
    for slot, axis in clashes:
        if (operand := operand_in(site, slot)) and operand.source:
            rank = operand.fact.info.rank
            yield operand, axis % rank if rank and axis is not None else None


def blamed_operands(site: Site, diagnostic: Diagnostic) -> list[Operand]:
    """The same inputs, each once."""
    return [*dict.fromkeys(operand for operand, _ in blamed_inputs(site, diagnostic))]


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


def _own_steps(site: Site, prefix: LayerPath = ()) -> Iterator[Derivation]:
    """How a layer arrives at the sizes that contradict its declarations."""
    for index, sizes in enumerate(site.sizes):
        declared, inferred = site.facts[index].info.shape, site.inferred_shape(index)
        if sizes is None or declared is None or inferred is None:
            continue
        if len(declared) == len(inferred):
            for axis in clashing_axes(declared, inferred):
                prop = Property(site.node.name, index, Aspect.SIZE, axis, prefix)
                yield placed_step(size_step(site, prop, sizes[axis]))
        else:
            ranks = [p for operand in site.data_inputs for p in properties_of(operand, Aspect.RANK)]
            prop = Property(site.node.name, index, Aspect.VALUE, prefix=prefix)
            yield Derivation(prop, within(prefix, ranks))


def _inputs_among(network: Network, steps: dict[Property, Derivation]) -> Iterator[Property]:
    ends = (prop for prop, step in steps.items() if not step.sources)
    return (prop for prop in ends if isinstance(site_of(network, prop).layer, Input))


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


def _advice(outer: Network, prefix: LayerPath, site: Site, diagnostic: Diagnostic) -> list[str]:
    """What the faulty layer itself brings to the fault."""
    network = network_in(outer, prefix)
    name, field = short_name(network, site.node.name), diagnostic.field_name
    if field in site.feeds and (feed := site.feeds[field].source):
        reading = f"{name} reads {field} from {short_name(network, feed)}"
        behind = constants_behind(outer, _fixed_entries(outer, prefix, site.feeds[field]))
        texts = {each.text: None for each in behind if each.path != (*prefix, feed.layer)}
        return [
            f"{reading}, where {listing(texts, most=_MOST_CONSTANTS)}." if texts else f"{reading}."
        ]
    if field in site.layer.fields():
        return [f"{setting(network, site, field)}."]
    author = "The file" if site.node.claim else "The graph"
    match diagnostic.code:
        case Code.DECLARED_SHAPE:
            return [
                f"{author} declares {format_shape(info.shape)} for {name}, but its inputs and "
                f"fields give {format_shape(site.inferred_shape(index))}."
                for index, info in enumerate(site.outputs)
                if info.shape != site.inferred_shape(index)
            ]
        case Code.OUTPUT_TYPE | Code.QUANTIZATION if declared := site.node.declaration(0):
            if all(operand.is_data for operand in blamed_operands(site, diagnostic)):
                return [f"{author} declares {name} as {encoding(declared)}."]
        case Code.UNCONNECTED if lost := site.node.inputs.get(diagnostic.slot or ""):
            producer = short_name(network, lost.layer)
            return [f"{producer} has too few outputs: give it more, or connect another."]
        case Code.UNCONNECTED:
            return [f"Nothing feeds {name}.{diagnostic.slot}: connect a layer to it."]
        case Code.CYCLE:
            return [f"{name}.{diagnostic.slot} waits for {name} itself: connect an earlier layer."]
    return []


def _fixed_entries(network: Network, prefix: LayerPath, feed: Operand) -> list[Property]:
    """The entries of a computed list of sizes that follow no input."""
    own = within(prefix, properties_of(feed, Aspect.VALUE))
    steps = trace(network, own)
    following = leading_to(steps, _inputs_among(network, steps))
    return [prop for prop in own if prop not in following]


def _operands(
    network: Network, site: Site, diagnostic: Diagnostic, blamed: list[tuple[Operand, int | None]]
) -> list[CauseOperand]:
    if diagnostic.code is Code.DECLARED_SHAPE:
        return _declared_and_inferred(network, site)
    axes: dict[Operand, set[int | None]] = {}
    for operand, axis in blamed:
        axes.setdefault(operand, set()).add(axis)
    sources = {o: o.source for o in islice(axes, _MOST_OPERANDS) if o.source}
    labels = {operand: axis_labels(network, source) for operand, source in sources.items()}
    # Inputs that should have one shape have one layout, even if only one of them shows it.
    layouts = {len(own): own for o, own in labels.items() if o.is_data and "".join(own).isalpha()}
    for operand, own in labels.items():
        if operand.is_data and "".join(own).isdigit():
            labels[operand] = layouts.get(len(own), own)
    return [
        CauseOperand(
            source.layer,
            operand.slot,
            network.info(source).shape,
            labels[operand],
            tuple(sorted(axis for axis in axes[operand] if axis is not None)),
            network.info(source).sizes,
        )
        for operand, source in sources.items()
    ]


def _declared_and_inferred(network: Network, site: Site) -> list[CauseOperand]:
    own = [step.prop for step in _own_steps(site)]
    if not own:
        return []
    handle = own[0].handle
    axes = tuple(p.axis for p in own if p.handle == handle and p.axis is not None)
    declared, inferred = network.info(handle).shape, site.inferred_shape(handle.index)
    labels = axis_labels(network, handle)
    numbers = [str(axis) for axis in range(len(inferred or ()))]
    stated, found = network.info(handle).sizes, site.inferred_dims(handle.index)
    return [
        CauseOperand(handle.layer, "declared", declared, labels, axes, stated),
        CauseOperand(handle.layer, "inferred", inferred, labels if axes else numbers, axes, found),
    ]
