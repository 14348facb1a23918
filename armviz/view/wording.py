"""Numbers and descriptors in few characters."""

import math
import re
from typing import Any

from armviz.core.dims.dim import Dim, Whole, bracketed, common_factor
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import Field, OnCard
from armviz.core.tensors.shapes import Dims, format_shape
from armviz.core.text import byte_size, shorten

_SHORTEST_CUT = 5
_LONGEST_COST = 200


def number(value: float, digits: int = 3) -> str:
    if isinstance(value, int):
        return str(int(value))
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if abs(value) < 1e5 and (value == round(value) or abs(value) >= 10 ** (digits - 1)):
        return str(round(value))
    return f"{value:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def quantity(value: float) -> str:
    """`1.2 M`."""
    for unit in ("", " k", " M", " G"):
        if abs(value) < 999.5:
            return f"{number(value)}{unit}"
        value /= 1000
    return f"{number(value)} T"


def count_text(figure: "Whole | None") -> str:
    if isinstance(figure, Dim):
        return _factored(figure)
    return "?" if figure is None else f"{figure:,}" if figure else ""


def memory_text(nbytes: "Whole | None") -> str:
    if isinstance(nbytes, Dim):
        return f"{_factored(nbytes)} B"
    return "?" if nbytes is None else byte_size(nbytes)


def _factored(formula: Dim) -> str:
    """`4608·batch·seq·(seq + 2304)`."""
    factor = common_factor(formula)
    factors = [each for each in (factor, formula // factor) if each != 1]
    return shorten("·".join(map(bracketed, factors)), _LONGEST_COST)


def brief_count(count: Whole) -> str:
    """`1.2 M`, or `10.6M·batch·seq + 4.61k·seq`."""
    if isinstance(count, int):
        return quantity(count)
    return re.sub(r"\b\d{4,}\b", lambda long: quantity(int(long[0])).replace(" ", ""), str(count))


def value_text(value: Any, digits: int = 3, most: int = 8) -> str:
    if isinstance(value, tuple | list):
        shown = [value_text(each, digits, most) for each in value[:most]]
        return f"[{', '.join(shown + ['…'] * (len(value) > most))}]"
    if isinstance(value, float):
        return number(value, digits)
    return "?" if value is None else str(value)


def brief_shape(sizes: Dims, width: int) -> str:
    """A shape in about so many characters. Its longest formulas are cut, so every axis shows."""
    words = [format_shape([size]) for size in sizes or ()]
    longest = max(map(len, words), default=0)
    while longest > _SHORTEST_CUT and sum(min(len(w), longest) + 1 for w in words) > width + 1:
        longest -= 1
    cut = [word if word.isdecimal() else _cut(word, longest) for word in words]
    return "×".join(cut) or format_shape(sizes)


def _cut(formula: str, width: int) -> str:
    closing = formula[-1] if formula[0] + formula[-1] in ("()", "⌊⌋", "⌈⌉", "“”") else ""
    return formula if len(formula) <= width else f"{formula[: width - 1 - len(closing)]}…{closing}"


def in_reading_order(layer: Layer) -> dict[str, Field]:
    """A layer's fields with the required ones first, since they say most about it."""
    return dict(sorted(layer.fields().items(), key=lambda item: not item[1].required))


def band(layer: Layer) -> str:
    """What the card shows as a second band: a fused activation."""
    fields = layer.fields()
    return " ".join(
        str(v) for k, v in layer.settings().items() if fields[k].param.card is OnCard.BAND
    )


def summary(layer: Layer, labels: list[str], skip: frozenset[str] = frozenset()) -> list[str]:
    """The fields worth showing on a card, as phrases: `H 2+2`, `Reflect`, `stride 2×2`."""
    groups: dict[str, list[Field]] = {}
    hidden = skip | layer.idle_fields()
    for name, field in in_reading_order(layer).items():
        if field.param.card in (OnCard.IF_SET, OnCard.ALWAYS) and name not in hidden:
            groups.setdefault(field.param.group or name, []).append(field)
    phrases = []
    for group, fields in groups.items():
        values = [getattr(layer, field.name) for field in fields]
        pairs = zip(fields, values, strict=True)
        if not any(v != f.default or f.param.card is OnCard.ALWAYS for f, v in pairs):
            continue
        if len(fields) == 1:
            phrases += _phrases(group, fields[0], values[0], labels)
        elif any(value is not None for value in values):
            phrases.append(
                f"{group} {('×' if len(fields) < 4 else ' ').join(map(value_text, values))}"
            )
    return phrases


def _phrases(name: str, field: Field, value: Any, labels: list[str]) -> list[str]:
    if value is None:
        return []
    if field.pairs and field.param.per_axis:
        names = labels if len(labels) == len(value) else map(str, range(len(value)))
        return [
            f"{axis if axis.isalpha() else f'axis {axis}:'} {before}+{after}"
            for axis, (before, after) in zip(names, value, strict=True)
            if before or after
        ] or [f"{name} all 0"]
    if isinstance(value, bool):
        return [name if value else f"no {name}"]
    return [str(value) if isinstance(value, str) else f"{name} {value_text(value)}"]


def percentage(share: float) -> str:
    return f"{number(100.0 * share)}%"
