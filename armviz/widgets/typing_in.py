"""Lists as people type them into a box, and as the box shows them."""

import re
from collections.abc import Callable
from typing import Any

from armviz.core.errors import UsageError
from armviz.core.fields import Field
from armviz.core.shapes import parse_numbers


def parse_list(text: str, base: Callable[[str], Any]) -> list[Any]:
    if base is int:
        return parse_numbers(text)
    words = re.findall(r"[^\s,;()\[\]'\"]+", text.replace("−", "-"))
    if (
        base is float
        and re.search(r"\d,\d", text)
        and re.search(r"\d[\s;]+-?\d|^\s*-?0,\d+\s*$", text)
    ):
        raise UsageError(f"{text!r} is ambiguous: write decimals with a point, as in 0.5, 0.25.")
    try:
        return [float(word) for word in words] if base is float else words
    except ValueError:
        raise UsageError(f"{text!r} is not a list of numbers, like 0.5, 0.25.") from None


def parse_value(field: Field, text: str) -> Any:
    """A field's value from text. Nothing at all leaves an optional field out."""
    if field.optional and text.strip() in ("", "None"):
        return None
    if field.depth == 0:
        return text
    if field.depth == 1:
        return parse_list(text, field.base)
    rows = re.split(r"[;\n]|[)\]]\s*,?\s*[(\[]", text)
    return [row for row in (parse_list(row, field.base) for row in rows) if row]


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, tuple | list):
        return str(value)
    if any(isinstance(item, tuple | list) for item in value):
        return "; ".join(map(as_text, value))
    return ", ".join("?" if item is None else str(item) for item in value) if value else "[]"
