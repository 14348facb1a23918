"""The one broadcasting rule: NumPy's. Shapes line up at their last axes, and a 1 stretches."""

from collections.abc import Sequence

from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.shapes import differ
from armviz.core.tensors.sizes import AxisTerm, FieldTerm, Size
from armviz.core.text import listing

Named = tuple[Operand | str, Sequence[Size]]
"""Sizes with their owner, for messages: an input, or text such as "the target is 2×3"."""


def broadcast_inputs(site: Site, inputs: Sequence[Operand]) -> list[Size]:
    """The sizes that whole inputs broadcast to."""
    sizes = broadcast(site, [(x, x.sizes) for x in inputs if x.has_rank])
    if not all(x.has_rank for x in inputs):
        raise NotKnown
    return sizes


def broadcast(site: Site, shapes: Sequence[Named], what: str = "sizes") -> list[Size]:
    """The sizes that the shapes broadcast to. An axis that clashes comes back unknown."""
    rank = max((len(sizes) for _, sizes in shapes), default=0)
    result = []
    clashes: list[tuple[tuple[Operand | str, Size], ...]] = []
    for axis in range(-rank, 0):
        column = [(owner, sizes[axis]) for owner, sizes in shapes if len(sizes) >= -axis]
        # A known size other than 1 decides. Failing that, an unknown one does: it may not be 1.
        firm = [entry for entry in column if entry[1].value not in (1, None)]
        leader = (firm or [entry for entry in column if entry[1].value is None] or column)[0]
        odd = [entry for entry in firm if entry[1].value != leader[1].value]
        if odd:
            clashes.append((leader, odd[0]))
        result.append(Size(None) if odd else leader[1])
    if clashes:
        _report(site, clashes, what)
    return result


def stretches_to(sizes: list[Size], target: list[Size]) -> bool:
    """Whether sizes can broadcast to a target that does not itself stretch."""
    pairs = zip(reversed(sizes), reversed(target), strict=False)
    odd = any(own.differs_from(1) and own.differs_from(wanted) for own, wanted in pairs)
    return not odd and len(sizes) <= len(target)


def check_stretches(site: Site, small: Operand, target: Operand) -> None:
    """Broadcasting in one direction: `small` must stretch to `target`, which keeps its shape."""
    if not (small.has_rank and target.has_rank):
        return
    extra = target.rank - small.rank
    axes = [
        axis
        for axis, size in enumerate(small.shape if extra >= 0 else ())
        if size != 1 and differ(size, target.shape[axis + extra])
    ]
    if axes or extra < 0:
        pairs = [clash for axis in axes for clash in (small.at(axis), target.at(axis + extra))]
        site.report(
            Code.BROADCAST,
            f"{small.slot} must broadcast to the shape of {target.slot}, but {small} and {target}",
            clashes=pairs or [small.at(), target.at()],
        )


def _report(site: Site, clashes: list[tuple[tuple[Operand | str, Size], ...]], what: str) -> None:
    owners = dict.fromkeys(str(owner) for pair in clashes for owner, _ in pair)
    blamed = [size for pair in clashes for _, size in pair]
    site.report(
        Code.BROADCAST,
        f"{what}, lined up at the last axis, must be equal or 1, but {listing(owners)} "
        f"({listing(f'{a} against {b}' for (_, a), (_, b) in clashes)})",
        field=next((size.field for size in blamed if isinstance(size, FieldTerm)), None),
        clashes=[
            owner.at(size.axis if isinstance(size, AxisTerm) else None)
            for pair in clashes
            for owner, size in pair
            if isinstance(owner, Operand)
        ],
    )
