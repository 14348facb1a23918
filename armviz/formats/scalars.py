"""Single numbers that a file holds in tensors and a layer holds in fields."""

import math

from armviz.core.dtypes import Array
from armviz.formats.importing import Operand, Unsupported


def exact_float(value: Array) -> float:
    """The one number in an array of any type."""
    if value.size != 1:
        raise Unsupported(f"it has {value.size} values where it needs one")
    number = value.item()
    if float(number) != number and not math.isnan(number):
        raise Unsupported(f"the value {number} is too large to hold exactly")
    return float(number)


def float_or_feed(operand: Operand | None) -> float | Operand | None:
    """What to give a float field: a constant's stored value, or else the tensor that feeds it."""
    return operand if operand is None or operand.value is None else exact_float(operand.value)
