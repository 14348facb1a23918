"""Sizes that remember their arithmetic.

A shape rule computes with `Size` as it would with `int`. The result holds the number, or None if
a term was unknown, and also the formula. Explanations and cause paths read that formula, so they
cannot drift from the result.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import TypeAlias

SizeLike: TypeAlias = "Size | int | None"
Sizes: TypeAlias = "Iterable[SizeLike] | None"
Token: TypeAlias = "str | Term"

_PRECEDENCE = {"+": 1, "−": 1, "×": 2}
_BRACKETS = {"floor": ("⌊", "⌋"), "ceil": ("⌈", "⌉")}


class Size:
    """A whole number, perhaps unknown, with the operation that made it."""

    __slots__ = ("operands", "operation", "value")

    def __init__(
        self, value: int | None, operation: str = "", operands: tuple["Size", ...] = ()
    ) -> None:
        self.value = value
        self.operation = operation
        self.operands = operands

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
        return _combine("floor", lambda a, b: a // b if b else None, self, other)

    def ceil_div(self, other: SizeLike) -> "Size":
        return _combine("ceil", lambda a, b: -(-a // b) if b else None, self, other)

    def at_least(self, other: SizeLike) -> "Size":
        return _combine("max", max, self, other)

    def at_most(self, other: SizeLike) -> "Size":
        return _combine("min", min, self, other)

    def is_below(self, other: SizeLike) -> bool:
        """Whether this is known to be less than `other`."""
        limit = value_of(other)
        return self.value is not None and limit is not None and self.value < limit

    def differs_from(self, other: SizeLike) -> bool:
        """Whether this is known not to equal `other`."""
        value = value_of(other)
        return self.value is not None and value is not None and self.value != value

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
        return "?" if self.value is None else str(self.value)

    def __repr__(self) -> str:
        return f"Size({self.working})"


class Term(Size):
    """A number that a rule read."""

    __slots__ = ()

    def tokens(self) -> Iterator[Token]:
        yield self


class AxisTerm(Term):
    """The size of one axis of an input."""

    __slots__ = ("axis", "slot")

    def __init__(self, value: int | None, slot: str, axis: int) -> None:
        self.value, self.operation, self.operands = value, "", ()
        self.slot, self.axis = slot, axis


class EntryTerm(Term):
    """One element of a small integer input, such as Fill's shape."""

    __slots__ = ("position", "slot")

    def __init__(self, value: int | None, slot: str, position: int) -> None:
        super().__init__(value)
        self.slot, self.position = slot, position


class FieldTerm(Term):
    """A descriptor field, or the entry at `index` in it."""

    __slots__ = ("field", "index", "label")

    def __init__(
        self, value: int | None, field: str, index: tuple[int, ...] = (), label: str = ""
    ) -> None:
        self.value, self.operation, self.operands = value, "", ()
        self.field, self.index, self.label = field, index, label


class Overridable(Size):
    """A size worked out from others only while a field is left out. A repair may set the field."""

    __slots__ = ("override",)

    def __init__(self, size: Size, field: str) -> None:
        super().__init__(size.value, size.operation, size.operands)
        self.override = FieldTerm(size.value, field, ())


def as_size(size: SizeLike) -> Size:
    return size if isinstance(size, Size) else Size(None if size is None else int(size))


def value_of(size: SizeLike) -> int | None:
    return size.value if isinstance(size, Size) else size


def total(sizes: Iterable[Size]) -> Size:
    return _fold(operator.add, list(sizes), 0)


def product(sizes: Iterable[Size]) -> Size:
    return _fold(operator.mul, list(sizes), 1)


def _fold(combine: Callable[[Size, Size], Size], sizes: list[Size], empty: int) -> Size:
    if len(sizes) > 8:  # Halving keeps the formula of a 1,000-input Concat shallow.
        middle = len(sizes) // 2
        return combine(_fold(combine, sizes[:middle], empty), _fold(combine, sizes[middle:], empty))
    return reduce(combine, sizes) if sizes else Size(empty)


def _combine(
    operation: str, compute: Callable[[int, int], int | None], a: SizeLike, b: SizeLike
) -> Size:
    left, right = as_size(a), as_size(b)
    if left.value is None or right.value is None:
        return Size(None, operation, (left, right))
    return Size(compute(left.value, right.value), operation, (left, right))
