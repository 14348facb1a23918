"""The rule for inputs that must have one shape."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.sizes import Size
from armviz.core.text import listing


def shared_sizes(
    site: Site,
    inputs: Sequence[Operand],
    rule: str = "inputs must have one shape",
    free: Container[int] = (),
    suggest: Sequence[Mapping[str, Any]] = (),
) -> list[Size]:
    """The sizes that the inputs share. An axis that clashes, or is `free`, comes back unknown."""
    ranked = [x for x in inputs if x.has_rank]
    if not ranked:
        raise NotKnown
    first = ranked[0]
    for other in ranked:
        if other.rank != first.rank:
            text = f"{rule}, but {first} and {other} (rank {first.rank} and rank {other.rank})"
            raise Fault(Code.RANK, text, clashes=[first.at(), other.at()])
    shared = []
    clashes: dict[int, tuple[Operand, Operand]] = {}
    for axis in range(first.rank):
        known = [x for x in ranked if x.shape[axis] is not None] or ranked
        odd = [x for x in known if x.shape[axis] != known[0].shape[axis]]
        if odd and axis not in free:
            clashes[axis] = known[0], odd[0]
        shared.append(Size(None) if odd or axis in free else known[0].sizes[axis])
    if clashes:
        a, b = next(iter(clashes.values()))
        axes = [axis for axis, pair in clashes.items() if pair == (a, b)]
        site.report(
            Code.SHAPE_MISMATCH,
            f"{rule}, but {a} and {b} ({'axis' if len(axes) == 1 else 'axes'} {listing(axes)})",
            clashes=[x.at(axis) for axis in axes for x in (a, b)],
            suggest=suggest,
        )
    return shared
