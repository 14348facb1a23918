"""Formulas for a user's rule that computes with plain numbers, as in `site.input().shape[0] // 2`.

In place of each number that it lacks, the rule gets an object that acts as one. If it does what
only a real number can, it runs again with None for those sizes, and counts as not fully checked.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from armviz.core.dims.dim import Dim
from armviz.core.dims.inquiry import current_inquiry
from armviz.core.inference.diagnostics import Fault
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.traits import Slot
from armviz.core.tensors.sizes import Size, product
from armviz.core.tensors.tensor import TensorInfo

_RULES = ("output_shape", "output_shapes", "output_type", "output_types")


class NeedsNumbers(BaseException):
    """A rule cannot work with formulas. It is no `Exception`, which the rule might catch."""


def has_users_rules(layer: Layer) -> bool:
    return not layer.is_built_in() and not all(
        getattr(layer, name).__module__.startswith("armviz.") for name in _RULES
    )


def on_formulas(rule: Callable[[Site], Any], site: Site) -> Any:
    """Raises `NeedsNumbers` if the rule does."""
    try:
        return _unwrapped(_watched(rule, site, _FormulaOperand))
    except (Fault, NotKnown):
        raise
    except Exception:
        raise NeedsNumbers from None


def on_unknowns(rule: Callable[[Site], Any], site: Site) -> Any:
    """A rule that then stumbles over None has no fault: it waits for the numbers."""
    try:
        return _watched(rule, site, _UnknownOperand)
    except TypeError:
        if site.skips_checks:
            raise NotKnown from None
        raise


def _watched(rule: Callable[[Site], Any], site: Site, view: type["_UnknownOperand"]) -> Any:
    """Run a rule on this view of its inputs, and note if it asked in vain for a number."""
    inquiry, operands = current_inquiry(), site.operands
    assert inquiry is not None
    site.operands = {slot: x and view(site, x) for slot, x in operands.items()}
    inquiry.read_number = False
    try:
        return rule(site)
    finally:
        site.operands = operands
        site.skips_checks |= inquiry.read_number


def _unwrapped(result: Any) -> Any:
    if type(result) is _Number:
        return result.size
    if isinstance(result, str | TensorInfo | Size) or not hasattr(result, "__iter__"):
        return result
    return [*map(_unwrapped, result)]


class _UnknownOperand(Operand):
    __slots__ = ("_site",)

    def __init__(self, site: Site, operand: Operand) -> None:
        super().__init__(Slot(operand.slot, data=operand.is_data), operand.source, operand.fact)
        self._site = site

    @property
    def shape(self) -> tuple[Any, ...]:
        self._site.skips_checks |= self.fact.info.has_formulas
        return super().shape

    @property
    def known_shape(self) -> tuple[Any, ...]:
        if None in (shape := self.shape):
            raise NotKnown
        return shape

    @property
    def info(self) -> TensorInfo:
        """Its `shape` and `size` have None for a formula."""
        self._site.skips_checks |= self.fact.info.has_formulas
        return super().info


class _FormulaOperand(_UnknownOperand):
    __slots__ = ()

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(
            _Number(size) if isinstance(size.dim, Dim) else size.dim for size in self.sizes
        )


def _refuse(*_: object) -> NoReturn:
    raise NeedsNumbers


def _size_of(value: object) -> Size:
    if type(value) is _Number:
        return value.size
    return value if isinstance(value, Size) else Size(operator.index(value))  # type: ignore[arg-type]


def _number(size: Size) -> "int | _Number":
    if size.dim is None:
        raise NeedsNumbers
    return _Number(size) if isinstance(size.dim, Dim) else size.dim


def _floor_divide(a: Size, b: Size) -> Size:
    if b.equals(0):
        raise ZeroDivisionError
    return a // b


def _remainder(a: Size, b: Size) -> Size:
    return a - _floor_divide(a, b) * b


def _arithmetic(operation: Callable[[Size, Size], Size]) -> tuple[Any, Any]:
    """An operator, and its reflection. With a `Size`, the result is a `Size`."""

    def apply(a: object, b: object) -> object:
        result = operation(_size_of(a), _size_of(b))
        return result if isinstance(b, Size) else _number(result)

    return apply, lambda a, b: apply(b, a)


class _Number:
    """A formula that acts as an `int`. Its comparisons are those of `Size`."""

    def __init__(self, size: Size) -> None:
        self.size = size

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For a rule that tells a known size from None by `isinstance(size, int)`."""
        return int

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __mod__, __rmod__ = _arithmetic(_remainder)
    __floordiv__, __rfloordiv__ = _arithmetic(_floor_divide)
    __index__ = __int__ = __float__ = __hash__ = _refuse

    def __neg__(self) -> object:
        return _number(0 - self.size)

    def __pow__(self, exponent: int) -> object:
        return _number(product([self.size] * exponent)) if 0 <= exponent <= 8 else _refuse()

    def __divmod__(self, other: object) -> tuple[object, object]:
        return self // other, self % other

    def __truediv__(self, other: object) -> "_Ratio":
        divisor = _size_of(other)
        return _refuse() if divisor.equals(0) else _Ratio(self.size, divisor)

    def __eq__(self, other: object) -> bool:
        return other is not None and not self.size.differs_from(_size_of(other))

    def __lt__(self, other: object) -> bool:
        return self.size.is_below(_size_of(other))

    def __gt__(self, other: object) -> bool:
        return _size_of(other).is_below(self.size)

    def __le__(self, other: object) -> bool:
        return not self > other

    def __ge__(self, other: object) -> bool:
        return not self < other

    def __bool__(self) -> bool:
        return self != 0

    def __repr__(self) -> str:
        return str(self.size)


@dataclass(frozen=True, eq=False)
class _Ratio:
    """The result of `/`, which serves only for `math.floor` and `math.ceil`."""

    dividend: Size
    divisor: Size

    __eq__ = __bool__ = __int__ = __float__ = _refuse

    def __add__(self, other: object) -> "_Ratio":
        return _Ratio(self.dividend + _size_of(other) * self.divisor, self.divisor)

    def __floor__(self) -> object:
        return _number(self.dividend // self.divisor)

    def __ceil__(self) -> object:
        return _number(self.dividend.ceil_div(self.divisor))
