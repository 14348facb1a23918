"""The inputs that clash in a fault."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from armviz.analysis.causes.derivations import (
    Aspect,
    Derivation,
    Property,
    operand_in,
    placed_step,
    properties_of,
    size_step,
    within,
)
from armviz.analysis.explain.axes import axis_labels
from armviz.core.execution.paths import LayerPath
from armviz.core.inference.diagnostics import Clash, Code, Diagnostic
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import Dims, Shape, clashing_axes

_MOST_OPERANDS = 6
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


def own_steps(site: Site, prefix: LayerPath = ()) -> Iterator[Derivation]:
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


def cause_operands(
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
    own = [step.prop for step in own_steps(site)]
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
