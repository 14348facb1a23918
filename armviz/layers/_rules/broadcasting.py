"""The one broadcasting rule: NumPy's. Shapes line up at their last axes, and a 1 stretches."""

from collections.abc import Sequence

from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.sizes import AxisTerm, FieldTerm, Size, any_equal, plainest
from armviz.core.text import listing

Named = tuple[Operand | str, Sequence[Size]]
"""Sizes with their owner, for messages: an input, or text such as "the target is 2×3"."""
_Owned = tuple[Operand | str, Size]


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
    clashes: list[tuple[_Owned, _Owned]] = []
    for axis in range(-rank, 0):
        column = [(owner, sizes[axis]) for owner, sizes in shapes if len(sizes) >= -axis]
        size, clash = _stretched(column)
        result.append(size)
        clashes += [clash] if clash else []
    if clashes:
        _report(site, clashes, what)
    return result


def can_broadcast(a: Size, b: Size) -> bool:
    return any_equal((a, b), (a, 1), (b, 1))


def stretched(a: Size, b: Size) -> Size:
    """What two sizes that can broadcast give. One that is surely not 1 decides."""
    if b.dim == 1 or a.dim == b.dim:
        return a
    firm = [size for size in (a, b) if size.value == 0 or size.is_surely_at_least(2)]
    if firm or a.dim == 1:
        return plainest(firm or [b])
    if a.is_surely_at_least(1) and b.is_surely_at_least(1):
        larger = a.at_least(b)
        return next((size for size in (a, b) if size.dim == larger.dim), larger)
    unknown = next((size for size in (a, b) if size.dim is None), None)
    return unknown or a.at_least(b).at_most(a * b)  # A 1 stretches to 0 too.


def _stretched(column: list[_Owned]) -> tuple[Size, tuple[_Owned, _Owned] | None]:
    """The size of one axis, or else two of its entries that clash."""
    owner, size = column[0]
    for other_owner, other in column[1:]:
        if other.dim == size.dim:
            continue
        if not can_broadcast(size, other):
            return Size(None), ((owner, size), (other_owner, other))
        size = stretched(size, other)
        owner = other_owner if size is other else owner
    return size, None


def stretches_to(sizes: list[Size], target: list[Size]) -> bool:
    """Whether sizes can broadcast to a target that does not itself stretch."""
    pairs = zip(reversed(sizes), reversed(target), strict=False)
    return len(sizes) <= len(target) and not any(own.differs_from(1, to) for own, to in pairs)


def check_stretches(site: Site, small: Operand, target: Operand) -> None:
    """Broadcasting in one direction: `small` must stretch to `target`, which keeps its shape."""
    if not (small.has_rank and target.has_rank):
        return
    extra = target.rank - small.rank
    axes = [
        axis
        for axis, size in enumerate(small.sizes if extra >= 0 else ())
        if size.differs_from(1, target.dims[axis + extra])
    ]
    if axes or extra < 0:
        pairs = [clash for axis in axes for clash in (small.at(axis), target.at(axis + extra))]
        site.report(
            Code.BROADCAST,
            f"{small.slot} must broadcast to the shape of {target.slot}, but {small} and {target}",
            clashes=pairs or [small.at(), target.at()],
        )


def _report(site: Site, clashes: list[tuple[_Owned, _Owned]], what: str) -> None:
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
