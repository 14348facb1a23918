"""Sliders over a field's likely values.

The browser snaps a slider to its step and range whenever it is drawn, and reports the result as
if it had been dragged there. So a slider holds a whole position within its range, never a value.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from armviz.core.layer.fields import Field

Ends: TypeAlias = tuple[float, float]

_FEWEST_POSITIONS, _FARTHEST = 50, 10**18


class SliderScale:
    """What a slider's positions stand for: multiples of a power of ten."""

    def __init__(self, whole: bool, span_for: Callable[[float], Ends]) -> None:
        self._whole, self._span_for = whole, span_for
        self._span: Ends = (math.inf, -math.inf)
        self._exponent = 0

    @property
    def ends(self) -> tuple[int, int]:
        low, high = map(self._nearest, self._span)
        return low, max(high, low + 1)

    def value_at(self, position: int) -> float:
        exact = f"{position}e{self._exponent}"
        return int(position * 10**self._exponent) if self._whole else float(exact)

    def position_of(self, value: float | None) -> int:
        """The nearest position. If the value is past an end, the scale stretches to take it."""
        value = 0 if value is None or math.isnan(value) else min(max(value, -_FARTHEST), _FARTHEST)
        # The ends stay put while the value is between them, or the handle would run away.
        if not self._span[0] <= value <= self._span[1]:
            low, high = self._span_for(value)
            self._span = low, high = min(low, value), max(high, value)
            exponent = math.floor(math.log10(((high - low) or 1) / _FEWEST_POSITIONS))
            self._exponent = max(exponent, 0) if self._whole else exponent
        return self._nearest(value)

    def reach(self, slider: Any) -> None:
        """Give a slider these ends, but never so that its handle would be past one."""
        low, high = self.ends
        slider.min = min(low, slider.value)
        slider.max = max(high, slider.value)

    def _nearest(self, value: float) -> int:
        return round(value / 10.0**self._exponent)


def likely_span(field: Field, value: float, rank: int, size: int) -> Ends:
    """`rank` is the first input's, and `size` that of the axis which the value belongs to, or 0."""
    if field.param.span is not None:
        return field.param.span
    if field.param.is_axis:
        return -rank - 1, rank + 1
    high = max(8 if field.base is int else 1, 2 * abs(value), min(size, 62) + 2 * bool(size))
    return -high if field.param.low is None else min(field.param.low, 0), high
