"""Why a fault happened: the inputs that clash, and the way back to what made them so."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from armviz.analysis.causes.lineage import (
    Aspect,
    Derivation,
    Property,
    operand_in,
    properties_of,
    size_step,
    trace,
)
from armviz.analysis.causes.narration import chain, encoding, sentence, setting
from armviz.analysis.explain.axes import axis_labels
from armviz.core.inference.diagnostics import Clash, Code, Diagnostic
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network, reachable
from armviz.core.tensors.shapes import Shape, clashing_axes, format_shape

_MOST_OPERANDS = 6
_MOST_SENTENCES = 6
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


@dataclass(frozen=True, repr=False)
class Cause:
    operands: list[CauseOperand]
    path: list[str]
    """From the faulty layer back to where each clashing size, rank, type or scale was set."""
    settings: list[tuple[str, str]]
    """The (layer, field) pairs that set them, nearest first."""
    sentences: list[str]

    def __str__(self) -> str:
        return "\n".join(self.sentences)

    def __repr__(self) -> str:
        return f"<Cause: {' '.join(self.sentences)}>"


def cause_of(network: Network, diagnostic: Diagnostic) -> Cause:
    sites, site = network.sites, network.site(diagnostic.layer)
    blamed = list(blamed_inputs(site, diagnostic))
    own = list(_own_steps(site)) if diagnostic.code is Code.DECLARED_SHAPE else []
    starts = [prop for operand, axis in blamed for prop in _properties(diagnostic, operand, axis)]
    behind = [*starts, *(p for step in own for p in step.sources), *_context(site, diagnostic)]
    steps = trace(sites, behind)
    path = [site.node.name, *(prop.layer for prop in steps)]
    lost = site.node.inputs.get(diagnostic.slot or "")
    if diagnostic.code is Code.CYCLE:
        path += network.in_order(network.ancestors(*path) & network.descendants(*path))
    elif diagnostic.code is Code.UNCONNECTED and lost:
        path.append(lost.layer)  # It no longer has the output that is read.
    settings = [(site.node.name, diagnostic.field_name)] if diagnostic.field_name else []
    settings += [(s.prop.layer, field) for s in (*own, *steps.values()) for field in s.fields]
    told = [*own, *(steps[prop] for prop in dict.fromkeys(starts) if prop in steps)]
    operands = _operands(network, site, diagnostic, blamed)
    sentences = _sentences(network, steps, told, operands) + _advice(network, site, diagnostic)
    return Cause(
        operands,
        list(dict.fromkeys(path)),
        list(dict.fromkeys(settings)),
        sentences or [diagnostic.code.meaning],
    )


def blocked_layers(network: Network) -> set[str]:
    """The layers that have no error, but lack a value because of one upstream."""
    faulty = {found.layer for found in network.diagnostics() if found.is_error}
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
    axes = [axis for _, axis in diagnostic.clashes]
    is_whole_shape = diagnostic.code is Code.SHAPE_MISMATCH and None in axes
    is_output_size = diagnostic.code is Code.FIELD_VALUE and not (diagnostic.field_name or axes)
    if is_whole_shape or is_output_size:
        for operand in site.inputs:
            yield from properties_of(operand, Aspect.SIZE)


def _own_steps(site: Site) -> Iterator[Derivation]:
    """How a layer arrives at the sizes that contradict its declarations."""
    for index, sizes in enumerate(site.sizes):
        declared, inferred = site.facts[index].info.shape, site.inferred_shape(index)
        if sizes is None or declared is None or inferred is None:
            continue
        if len(declared) == len(inferred):
            for axis in clashing_axes(declared, inferred):
                prop = Property(site.node.name, index, Aspect.SIZE, axis)
                yield size_step(site, prop, sizes[axis])
        else:
            ranks = [p for operand in site.data_inputs for p in properties_of(operand, Aspect.RANK)]
            yield Derivation(Property(site.node.name, index, Aspect.VALUE), ranks)


def _sentences(
    network: Network,
    steps: dict[Property, Derivation],
    told: list[Derivation],
    operands: list[CauseOperand],
) -> list[str]:
    labels = {operand.name: operand.labels for operand in reversed(operands)}
    told = [step for step in told if step.prop.aspect is not Aspect.VALUE]
    if len(told) > 2:  # Among a whole shape's sizes, a batch of 1 is not news.
        told = [step for step in told if step.size is None or step.size.value != 1] or told
    chains = [chain(steps, step) for step in told[:_MOST_SENTENCES]]
    uses = Counter(step.prop for steps_back in chains for step in steps_back)
    forks = {prop for prop, count in uses.items() if count > 1}
    return [
        sentence(network, _subject(network, steps_back[0].prop, labels), steps_back, forks)
        for steps_back in chains
    ]


def _subject(network: Network, prop: Property, labels: dict[str, list[str]]) -> str:
    if prop.axis is None:
        return short_name(network, prop.handle)
    label = dict(enumerate(labels.get(prop.layer, ()))).get(prop.axis, str(prop.axis))
    return f"{label if label.isalpha() else f'Axis {label}'} of {short_name(network, prop.handle)}"


def _advice(network: Network, site: Site, diagnostic: Diagnostic) -> list[str]:
    """What the faulty layer itself brings to the fault."""
    name, field = short_name(network, site.node.name), diagnostic.field_name
    if field in site.feeds and (feed := site.feeds[field].source):
        return [f"{name} reads {field} from {short_name(network, feed)}."]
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
    return [
        CauseOperand(handle.layer, "declared", declared, labels, axes),
        CauseOperand(handle.layer, "inferred", inferred, labels if axes else numbers, axes),
    ]
