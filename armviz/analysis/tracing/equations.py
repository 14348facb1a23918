"""Equations that hold as printed: their numbers have as many digits as the result needs."""

from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Decimal
from typing import Any

import numpy as np

from armviz.analysis.tracing.calculator import calculate
from armviz.core.formulas import ELLIPSIS, PRECISIONS, number
from armviz.core.tensors.dtypes import INTEGERS, DataType, stored_range


def equation(side: Callable[[int], str], result: Any, dtype: DataType = DataType.Float32) -> str:
    """`round(4.882 / 0.02353) = 207`, from the left side at a number of digits.

    Where no digits help, since the layer truncates, wraps or rounds in `dtype`, it says that.
    """
    result, shown = np.asarray(result).item(), number(result)
    if (text := side(PRECISIONS[0])) == shown:
        return shown
    if ELLIPSIS in text:
        return f"{text} = {shown}"
    if enough := _shortest(side, result):
        return f"{enough} = {shown}"
    text = side(PRECISIONS[-1])
    if (value := calculate(text)) is None or _rounds_to(value, result):
        return f"{text} = {shown}"
    if _rounds_to(calculate(text, ROUND_HALF_EVEN), result):
        return f"{text.replace('round(', 'round_to_even(')} = {shown}"
    own = int(value) if isinstance(result, int) and value == int(value) else float(value)
    return f"{_shortest(side, own) or text} = {number(own)}, {_outcome(own, result, dtype)}"


def _shortest(side: Callable[[int], str], result: float) -> str | None:
    """A tie must be a true one, not one that leaving out digits makes."""
    for text in map(side, PRECISIONS):
        if (value := calculate(text)) is None:
            continue
        to_even = calculate(text, ROUND_HALF_EVEN) if "round(" in text else value
        if value == to_even and _rounds_to(value, result):
            return text
    return None


def _rounds_to(value: Decimal | None, result: float) -> bool:
    if value is None or isinstance(result, int):
        return value == result
    return number(result) in (number(float(value) * nudge) for nudge in (1 - 1e-12, 1 + 1e-12))


def _outcome(own: float, result: float, dtype: DataType) -> str:
    if dtype in INTEGERS:
        low, high = stored_range(dtype)
        if own < low == result or own > high == result:
            return f"clamped to {number(result)}"
    return f"but in {dtype} the layer gives {number(result)}"
