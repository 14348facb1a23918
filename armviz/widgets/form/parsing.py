"""Numbers and lists as people type them into a box, and as the box shows them."""

import math
import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from armviz.core.errors import UsageError
from armviz.core.layer.fields import Field
from armviz.core.tensors.shapes import parse_numbers

_MOST_DIGITS = 20
"""Of a whole number: those of the largest that 64 bits hold."""


def parse_number(text: str, base: type) -> float:
    """Exactly the number that was typed, in any notation, or else an error that says why not."""
    text = text.strip()
    if "," in text:
        raise UsageError(f"{text!r} is ambiguous: write one number, with a point for decimals.")
    try:
        exact = Decimal(text.replace("−", "-"))
        nearest = float(exact)
    except (InvalidOperation, ValueError):
        raise UsageError(f"{text!r} is not a number." if text else "A number is needed.") from None
    is_whole = exact.is_finite() and exact == exact.to_integral_value()
    if is_whole and (base is int or nearest != exact) and exact.adjusted() < _MOST_DIGITS:
        return int(exact)
    if base is int:
        raise UsageError(f"{text} is {'too large' if is_whole else 'not a whole number'}.")
    if exact.is_finite() and exact and not 0 < abs(nearest) < math.inf:
        raise UsageError(f"{text} is too {'large' if nearest else 'small'}.")
    return nearest


def parse_list(text: str, base: Callable[[str], Any]) -> list[Any]:
    if base is int:
        return parse_numbers(text)
    if base is not float:  # An entry may be empty, or hold spaces: batch, , past + seq
        inner = text.strip(" []")
        return [word.strip(" '\"") for word in inner.split(",")] if inner else []
    if re.search(r"\d,\d", text) and re.search(r"\d[\s;]+[-−]?\d|^\s*[-−]?0,\d+\s*$", text):
        raise UsageError(f"{text!r} is ambiguous: write decimals with a point, as in 0.5, 0.25.")
    return [parse_number(word, float) for word in re.findall(r"[^\s,;()\[\]]+", text)]


def parse_value(field: Field, text: str) -> Any:
    """A field's value from text. Nothing at all leaves out a field that may be left out."""
    if field.optional and (field.depth or not field.required) and text.strip() in ("", "None"):
        return None
    if field.depth == 0:
        return text if field.base is str else parse_number(text, field.base)
    if field.depth == 1:
        return parse_list(text, field.base)
    rows = re.split(r"[;\n]|[)\]]\s*,?\s*[(\[]", text)
    return [row for row in (parse_list(row, field.base) for row in rows) if row]


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return _shortest(value)
    if not isinstance(value, tuple | list):
        return str(value)
    if any(isinstance(item, tuple | list) for item in value):
        return "; ".join(map(as_text, value))
    return ", ".join("?" if item is None else as_text(item) for item in value) if value else "[]"


@np.errstate(over="ignore")
def _shortest(value: float) -> str:
    """A file's float32 reads 0.01, as its author wrote it, and not 0.009999999776482582."""
    if value.is_integer() and abs(value) < 1e16:
        return f"{value:.0f}"
    return str(np.float32(value)) if float(np.float32(value)) == value else str(value)
