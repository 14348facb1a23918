"""Elementwise operations on the formulas that a model's own shape arithmetic works with.

Each gives a number, a formula, or None where it cannot be sure of the result.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

from armviz.core.choice import Choice
from armviz.core.dims.dim import Dim, Whole, is_unwieldy, maximum, minimum
from armviz.core.dims.inquiry import current_domain
from armviz.core.dims.quotient import Quotient, as_quotient
from armviz.core.dims.relations import Sign, Truth, clause_of
from armviz.core.tensors.dtypes import INDICES, DataType
from armviz.kernels.elementwise import (
    BinaryFunction,
    BinaryOperation,
    ComparisonOperation,
    LogicalBinaryOperation,
    UnaryFunction,
    UnaryOperation,
)

_WIDE_FLOATS = frozenset({DataType.Float32, DataType.Float64})


def apply_to_entries(operation: Choice, dtype: DataType, *entries: Any) -> Any:
    """`dtype` is that of the inputs."""
    if dtype is DataType.Boolean:
        return _ON_TRUTHS[operation](*entries) if operation in _ON_TRUTHS else None
    given = [quotient for quotient in map(as_quotient, entries) if quotient is not None]
    if len(given) < len(entries) or not (dtype in INDICES or dtype in _WIDE_FLOATS):
        return None
    is_whole = all(each.denominator == 1 for each in given) and operation in _ON_WHOLES
    if is_whole and (operation is not BinaryOperation.Div or dtype in INDICES):
        return current_domain().computed(_ON_WHOLES[operation], *(x.numerator for x in given))
    if operation in _COMPARISONS:
        if any(not each.is_exact for each in given):
            return None
        a, b = given
        return _COMPARISONS[operation](a.numerator * b.denominator - b.numerator * a.denominator)
    result = _ON_QUOTIENTS[operation](*given) if operation in _ON_QUOTIENTS else None
    if not isinstance(result, Quotient):
        return result
    return None if is_unwieldy(result.numerator) else result.as_entry()


def reduced_entries(reduction: str, dtype: DataType, entries: Iterable[Any]) -> Any:
    """The Sum, Prod, Max or Min of one or more entries."""
    operation = _REDUCTIONS.get(reduction)
    return reduce(partial(apply_to_entries, operation, dtype), entries) if operation else None


def floor_of(entry: Any) -> Whole | None:
    return entry.rounded_down() if isinstance(entry, Quotient) else entry


def converted(entry: Any, dtype: DataType) -> Any:
    """An entry after a Cast. Narrow types would round or wrap large sizes."""
    if isinstance(entry, Truth):
        return entry if dtype is DataType.Boolean else None
    if dtype in _WIDE_FLOATS or entry is None:
        return entry
    if isinstance(entry, Quotient):
        is_positive = current_domain().never_negative(entry.numerator)
        return entry.rounded_down() if dtype in INDICES and is_positive else None
    if dtype is DataType.Boolean:
        return _verdict(entry, "≠")
    return entry if dtype in INDICES else None


def _verdict(gap: Whole, sign: Sign) -> bool | Truth:
    verdict = current_domain().relate(gap, sign)
    return verdict if isinstance(verdict, bool) else Truth(frozenset([verdict]))


def _not(a: Truth | None) -> Truth | None:
    if a is None or len(a.clause) > 1:
        return None
    return Truth(frozenset(relation.negation for relation in a.clause))


def _and(a: Truth | bool | None, b: Truth | bool | None) -> Truth | bool | None:
    if False in (a, b):
        return False
    return b if a in (True, b) else a if b is True else None


def _or(a: Truth | bool | None, b: Truth | bool | None) -> Truth | bool | None:
    if isinstance(a, Truth) and isinstance(b, Truth):
        clause = clause_of(a.clause | b.clause)
        return True if clause is None else Truth(clause)
    if True in (a, b):
        return True
    return b if a is False else a if b is False else None


def _sign(size: Whole) -> int | None:
    """1 if it is never negative, and -1 if never positive."""
    return next((sign for sign in (1, -1) if current_domain().never_negative(size * sign)), None)


def _truncating_divide(a: Whole, b: Whole) -> Whole | None:
    if b == 0:
        return None
    if a // b * b == a:
        return a // b
    up, down = _sign(a), _sign(b)
    if down is None:
        return None
    if up is None:  # Down if it is positive, and else up.
        return maximum(a // (b * down), minimum(-(-a // (b * down)), 0)) * down
    return (a * up) // (b * down) * up * down


def _truncating_remainder(a: Whole, b: Whole) -> Whole | None:
    quotient = _truncating_divide(a, b)
    return None if quotient is None else a - quotient * b


def _power(base: Whole, exponent: Whole) -> Whole | None:
    return {1: base, 2: base * base}.get(exponent) if not isinstance(exponent, Dim) else None


def _divide(a: Quotient, b: Quotient) -> Quotient | None:
    if not (a.is_exact and b.is_exact and current_domain().never_negative(b.numerator - 1)):
        return None
    return Quotient(a.numerator * b.denominator, a.denominator * b.numerator)


def _multiply(a: Quotient, b: Quotient) -> Quotient | None:
    product = Quotient(a.numerator * b.numerator, a.denominator * b.denominator)
    if a.is_exact and b.is_exact:
        return product
    is_scaling = any(
        x.denominator == 1 and isinstance(y.numerator, int) for x, y in ((a, b), (b, a))
    )
    return Quotient(product.numerator, product.denominator, is_rough=True) if is_scaling else None


def _add(a: Quotient, b: Quotient, sign: int = 1) -> Quotient | None:
    if a.is_rough or b.is_rough or not (a.is_exact or b.is_exact):
        return None
    numerator = a.numerator * b.denominator + b.numerator * a.denominator * sign
    return Quotient(numerator, a.denominator * b.denominator)


_REDUCTIONS = {
    "Sum": BinaryOperation.Add,
    "Prod": BinaryOperation.Mul,
    "Max": BinaryOperation.Maximum,
    "Min": BinaryOperation.Minimum,
}
_ON_WHOLES: dict[Choice, Callable[..., Any]] = {
    BinaryOperation.Add: operator.add,
    BinaryOperation.Sub: operator.sub,
    BinaryOperation.Mul: operator.mul,
    BinaryOperation.Div: _truncating_divide,
    BinaryOperation.FloorDiv: lambda a, b: None if b == 0 else a // b,
    BinaryOperation.Maximum: maximum,
    BinaryOperation.Minimum: minimum,
    BinaryOperation.Power: _power,
    BinaryFunction.FloorMod: lambda a, b: None if b == 0 else a % b,
    BinaryFunction.TruncateMod: _truncating_remainder,
    UnaryOperation.Abs: lambda a: maximum(a, -a),
    UnaryOperation.Neg: operator.neg,
    UnaryOperation.Ceil: lambda a: a,
    UnaryFunction.Round: lambda a: a,
    UnaryFunction.Square: lambda a: a * a,
    UnaryFunction.Sign: lambda a: 1 if _verdict(a - 1, "≥") is True else None,
}
_COMPARISONS: dict[Choice, Callable[[Whole], bool | Truth]] = {
    ComparisonOperation.Equal: lambda gap: _verdict(gap, "="),
    ComparisonOperation.NotEqual: lambda gap: _verdict(gap, "≠"),
    ComparisonOperation.Greater: lambda gap: _verdict(gap - 1, "≥"),
    ComparisonOperation.GreaterOrEqual: lambda gap: _verdict(gap, "≥"),
    ComparisonOperation.Less: lambda gap: _verdict(-gap - 1, "≥"),
    ComparisonOperation.LessOrEqual: lambda gap: _verdict(-gap, "≥"),
}
_ON_TRUTHS: dict[Choice, Callable[..., Any]] = {
    LogicalBinaryOperation.LogicalAnd: _and,
    LogicalBinaryOperation.LogicalOr: _or,
    UnaryOperation.LogicalNot: _not,
}
_ON_QUOTIENTS: dict[Choice, Callable[..., Any]] = {
    BinaryOperation.Add: _add,
    BinaryOperation.Sub: lambda a, b: _add(a, b, -1),
    BinaryOperation.Mul: _multiply,
    BinaryOperation.Div: _divide,
    UnaryOperation.Neg: lambda a: _add(Quotient(0), a, -1),
    UnaryOperation.Ceil: Quotient.rounded_up,
}
