"""Formulas in floating-point tensors, where exporters work out sizes like `floor(height · 0.5)`."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from armviz.core.dims.dim import Whole

_CHECKED_SIZES = 2**16


@dataclass(frozen=True, slots=True)
class Quotient:
    """A formula that may not be whole. The denominator is positive."""

    numerator: Whole
    denominator: Whole = 1
    is_rough: bool = False
    """The float may lie a little above it, so only its floor is sure."""

    def rounded_down(self) -> Whole:
        return self.numerator // self.denominator

    def rounded_up(self) -> Whole | None:
        return None if self.is_rough else -(-self.numerator // self.denominator)

    def as_entry(self) -> "Whole | Quotient":
        """A whole formula, if that is what it comes to."""
        whole = self.rounded_down()
        return whole if not self.is_rough and whole * self.denominator == self.numerator else self

    @property
    def is_exact(self) -> bool:
        """Whether a float holds it without rounding, so that it can be scaled again."""
        denominator = self.denominator
        return isinstance(denominator, int) and denominator.bit_count() == 1 and not self.is_rough


def as_quotient(entry: float | Whole | Quotient | None) -> Quotient | None:
    if not isinstance(entry, float):
        return entry if entry is None or isinstance(entry, Quotient) else Quotient(entry)
    fraction = as_fraction(entry)
    if fraction is None:
        return None
    return Quotient(fraction.numerator, fraction.denominator, is_rough=fraction != entry)


@lru_cache(maxsize=256)
def as_fraction(factor: float) -> Fraction | None:
    """The fraction that a factor stands for, if sizes times either round down alike in float32."""
    if not abs(factor) < 2**24:
        return None
    fraction, sizes = Fraction(factor).limit_denominator(4096), np.arange(_CHECKED_SIZES)
    if fraction == factor:
        return fraction
    rounded = np.floor(sizes.astype(np.float32) * np.float32(factor))
    agrees = np.array_equal(rounded, sizes * fraction.numerator // fraction.denominator)
    return fraction if agrees else None
