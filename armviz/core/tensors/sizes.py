"""Sizes that remember their arithmetic.

A shape rule computes with `Size` as it would with `int`. The result is a number, a formula of the
named sizes, or unknown, and it keeps the working that led to it. Explanations and cause paths read
that working, so they cannot drift from the result.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

from armviz.core.dims.dim import Dim, Whole, bracketed, maximum, minimum
from armviz.core.dims.inquiry import current_domain, current_inquiry, holds

SizeLike: TypeAlias = "Size | int | Dim | None"
Sizes: TypeAlias = "Iterable[SizeLike] | None"
Token: TypeAlias = "str | Term"

_PRECEDENCE = {"+": 1, "−": 1, "×": 2}
_BRACKETS = {"floor": ("⌊", "⌋"), "ceil": ("⌈", "⌉")}


class Size:
    """A whole number, perhaps unknown, with the operation that made it."""

    __slots__ = ("dim", "operands", "operation")

    def __init__(
        self, dim: Whole | None, operation: str = "", operands: tuple["Size", ...] = ()
    ) -> None:
        self.dim = dim
        self.operation = operation
        self.operands = operands

    @property
    def value(self) -> int | None:
        """The number, unless it is unknown or a formula."""
        if not isinstance(dim := self.dim, Dim):
            return dim
        if inquiry := current_inquiry():
            inquiry.read_number = True
        return None

    def __add__(self, other: SizeLike) -> "Size":
        return _combine("+", operator.add, self, other)

    def __radd__(self, other: int) -> "Size":
        return _combine("+", operator.add, other, self) if other else self

    def __sub__(self, other: SizeLike) -> "Size":
        return _combine("−", operator.sub, self, other)

    def __rsub__(self, other: int) -> "Size":
        return _combine("−", operator.sub, other, self)

    def __mul__(self, other: SizeLike) -> "Size":
        return _combine("×", operator.mul, self, other)

    def __rmul__(self, other: int) -> "Size":
        return _combine("×", operator.mul, other, self) if other != 1 else self

    def __floordiv__(self, other: SizeLike) -> "Size":
        return _combine("floor", _floor, self, other)

    def ceil_div(self, other: SizeLike) -> "Size":
        return _combine("ceil", _ceil, self, other)

    def at_least(self, other: SizeLike) -> "Size":
        return _combine("max", maximum, self, other)

    def at_most(self, other: SizeLike) -> "Size":
        return _combine("min", minimum, self, other)

    # Comparisons are false if a size is unknown. Where one depends on named sizes, the engine
    # tries both answers, and what leads to a fault becomes a condition.

    def is_below(self, other: SizeLike) -> bool:
        own, limit = self.dim, dim_of(other)
        if own is None or limit is None:
            return False
        gap = own - limit
        if not isinstance(gap, Dim):
            return gap < 0
        return not (current_domain().never_negative(gap) or holds((gap, "≥")))

    def differs_from(self, *others: SizeLike) -> bool:
        """Whether this equals none of the others."""
        if self.dim is None or self.dim in map(dim_of, others):
            return False
        return not any_equal(*[(self, other) for other in others])

    def is_indivisible_by(self, other: SizeLike) -> bool:
        """Whether `other` leaves a remainder. Only 0 is a multiple of 0."""
        return self.differs_from(0 if dim_of(other) == 0 else self // other * other)

    def equals(self, other: SizeLike) -> bool:
        own, dim = self.dim, dim_of(other)
        if own is None or dim is None:
            return False
        gap = own - dim
        return not holds((gap, "≠")) if isinstance(gap, Dim) else gap == 0

    def is_surely_at_least(self, other: SizeLike) -> bool:
        """Whether that is so for all named sizes. It picks a formula, and is never a condition."""
        own, limit = self.dim, dim_of(other)
        return not (own is None or limit is None) and current_domain().never_negative(own - limit)

    def tokens(self) -> Iterator[Token]:
        """The formula from left to right: its terms, and the text between them."""
        if not self.operands:
            yield str(self)
        elif self.operation in _PRECEDENCE:
            left, right = self.operands
            level = _PRECEDENCE[self.operation]
            yield from left._grouped(level)
            yield f" {self.operation} "
            yield from right._grouped(level + (self.operation == "−"))
        elif self.operation in _BRACKETS:
            (left, right), (opening, closing) = self.operands, _BRACKETS[self.operation]
            yield from (opening, *left._grouped(2), " / ", *right._grouped(3), closing)
        else:
            yield f"{self.operation}("
            for position, operand in enumerate(self.operands):
                yield from (", ", *operand.tokens()) if position else operand.tokens()
            yield ")"

    def _grouped(self, level: int) -> Iterator[Token]:
        if _PRECEDENCE.get(self.operation, 3) < level:
            yield from ("(", *self.tokens(), ")")
        else:
            yield from self.tokens()

    def terms(self) -> list["Term"]:
        return [token for token in self.tokens() if isinstance(token, Term)]

    @property
    def working(self) -> str:
        """`4 + 1 + 2 = 7`, or just `7` where there is nothing to work out."""
        return f"{''.join(map(str, self.tokens()))} = {self}" if self.operands else str(self)

    def __str__(self) -> str:
        return "?" if self.dim is None else str(self.dim)

    def __repr__(self) -> str:
        return f"Size({self.working})"


class Term(Size):
    """A number that a rule read."""

    __slots__ = ()

    def tokens(self) -> Iterator[Token]:
        yield self

    def __str__(self) -> str:
        return "?" if self.dim is None else bracketed(self.dim)


class AxisTerm(Term):
    """The size of one axis of an input."""

    __slots__ = ("axis", "slot")

    def __init__(self, dim: Whole | None, slot: str, axis: int) -> None:
        self.dim, self.operation, self.operands = dim, "", ()
        self.slot, self.axis = slot, axis


class EntryTerm(Term):
    """One element of a small integer input, such as Fill's shape."""

    __slots__ = ("position", "slot")

    def __init__(self, dim: Whole | None, slot: str, position: int) -> None:
        super().__init__(dim)
        self.slot, self.position = slot, position


class FieldTerm(Term):
    """A descriptor field, or the entry at `index` in it."""

    __slots__ = ("field", "index", "label")

    def __init__(
        self, dim: Whole | None, field: str, index: tuple[int, ...] = (), label: str = ""
    ) -> None:
        super().__init__(dim)
        self.field, self.index, self.label = field, index, label


class Overridable(Size):
    """A size worked out from others only while a field is left out. A repair may set the field."""

    __slots__ = ("override",)

    def __init__(self, size: Size, field: str) -> None:
        super().__init__(size.dim, size.operation, size.operands)
        self.override = FieldTerm(size.value, field, ())


def as_size(size: SizeLike) -> Size:
    if isinstance(size, Size):
        return size
    return Size(size if size is None or isinstance(size, Dim) else int(size))


def dim_of(size: SizeLike) -> Whole | None:
    return size.dim if isinstance(size, Size) else size


def any_equal(*pairs: tuple[SizeLike, SizeLike]) -> bool:
    """Whether the sizes of some pair may be equal, asked as one question."""
    gaps = []
    for first, second in pairs:
        a, b = dim_of(first), dim_of(second)
        if a is None or b is None or a == b:
            return True
        if isinstance(gap := a - b, Dim):
            gaps.append(gap)
    return bool(gaps) and holds(*((gap, "=") for gap in gaps))


def may_match(a: Sequence[SizeLike], b: Sequence[SizeLike]) -> bool:
    """Whether nothing that is known tells two shapes apart."""
    return len(a) == len(b) and all(map(any_equal, zip(a, b, strict=True)))


def plainest(sizes: Iterable[Size]) -> Size:
    """Of sizes that must be equal, the one to go on with: a number, or the shortest formula."""
    return min(sizes, key=_complexity)


def _complexity(size: Size) -> tuple[int, ...]:
    if isinstance(dim := size.dim, Dim):
        return 1, dim.rests_on_data, len(dim.key)
    return (2,) if dim is None else (0,)


def total(sizes: Iterable[Size]) -> Size:
    return _fold(operator.add, list(sizes), 0)


def product(sizes: Iterable[Size]) -> Size:
    return _fold(operator.mul, list(sizes), 1)


def _fold(combine: Callable[[Size, Size], Size], sizes: list[Size], empty: int) -> Size:
    if len(sizes) > 8:  # Halving keeps the formula of a 1,000-input Concat shallow.
        middle = len(sizes) // 2
        return combine(_fold(combine, sizes[:middle], empty), _fold(combine, sizes[middle:], empty))
    return reduce(combine, sizes) if sizes else Size(empty)


def _floor(a: Whole, b: Whole) -> Whole | None:
    return a // b if b else None


def _ceil(a: Whole, b: Whole) -> Whole | None:
    return -(-a // b) if b else None


def _combine(operation: str, compute: Callable[[Any, Any], Any], a: SizeLike, b: SizeLike) -> Size:
    left = a if isinstance(a, Size) else as_size(a)
    right = b if isinstance(b, Size) else as_size(b)
    x, y = left.dim, right.dim
    if x is None or y is None:
        return Size(None, operation, (left, right))
    is_formula = isinstance(x, Dim) or isinstance(y, Dim)
    result = current_domain().computed(compute, x, y) if is_formula else compute(x, y)
    return Size(result, operation, (left, right))
