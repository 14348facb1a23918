"""The rules for sizes on which a layer's inputs must agree."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from armviz.core.inference.diagnostics import Clash, Code, Fault
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.sizes import (
    AxisTerm,
    FieldTerm,
    Size,
    SizeLike,
    as_size,
    may_match,
    plainest,
)
from armviz.core.text import listing


class _Setting(NamedTuple):
    size: Size
    reason: str
    clash: Clash | None = None


class Agreement:
    """Sizes that several inputs share, such as an LSTM's units. The first to show one sets it."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._settings: dict[str, _Setting] = {}
        self._clashing: set[str] = set()

    def __getitem__(self, name: str) -> Size:
        """The size; unknown if no input shows it, or if two disagree."""
        known = name in self._settings and name not in self._clashing
        return self._settings[name].size if known else Size(None)

    def fix(self, name: str, size: SizeLike) -> None:
        """Set a size that fields, or other sizes, decide."""
        size = as_size(size)
        if size.dim is not None:
            self._settings[name] = _Setting(size, f"{name} is {size.working}")

    def match(self, operand: Operand | None, *axes: str | int) -> None:
        """Check an input, if it is connected. Each axis is a size's name, or a plain number."""
        if operand is None:
            return
        form = " × ".join(f"({axis})" if " + " in str(axis) else str(axis) for axis in axes)
        try:
            sizes = operand.require_rank(len(axes), form)
        except Fault as fault:
            self._site.record(fault)
            return
        for axis, (name, size) in enumerate(zip(axes, sizes, strict=True)):
            rule = f"{operand.slot} must be {form}, but {operand}"
            if isinstance(name, int):
                if size.differs_from(name):
                    self._site.report(Code.SHAPE_MISMATCH, rule, clashes=[operand.at(axis)])
            elif size.differs_from(self[name]):
                self._report(name, rule, operand.at(axis), size)
            elif (
                name not in self._settings
                or plainest([own := self._settings[name].size, size]) is not own
            ):
                reason = f"{name} is {size}, as {operand.slot} has it ({operand})"
                self._settings[name] = _Setting(size, reason, operand.at(axis))

    def _report(self, name: str, rule: str, clash: Clash, found: Size) -> None:
        size, reason, other = self._settings[name]
        field = next((term.field for term in size.terms() if isinstance(term, FieldTerm)), None)
        self._clashing.add(name)
        self._site.report(
            Code.SHAPE_MISMATCH,
            f"{rule} while {reason}",
            field=field,
            clashes=[clash, other] if other else [clash],
            suggest=[{field: found.value}] if field and isinstance(size, FieldTerm) else [],
        )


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
        if axis in free:
            shared.append(Size(None))
            continue
        column: dict[object, Operand] = {}  # The first to have each size.
        for x in ranked:
            column.setdefault(x.dims[axis], x)
        if len(column) == 1:
            shared.append(first.size_at(axis))
            continue
        owners = {x.size_at(axis): x for x in column.values()}
        leader = plainest(owners)
        if odd := next((size for size in owners if size.differs_from(leader)), None):
            clashes[axis] = owners[leader], owners[odd]
        shared.append(Size(None) if odd else leader)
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


def may_have(operand: Operand, sizes: Sequence[SizeLike]) -> bool:
    """Whether nothing that is known of an input rules out these sizes."""
    return not operand.has_rank or may_match(operand.sizes, sizes)


def clashes_in(*sizes: Size) -> list[Clash]:
    """The axes of the inputs that these sizes were worked out from."""
    terms = (term for size in sizes for term in size.terms())
    return [Clash(term.slot, term.axis) for term in terms if isinstance(term, AxisTerm)]
