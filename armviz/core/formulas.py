"""Arithmetic on real numbers, as text. Long lists lose their middle."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Text = TypeVar("Text")

PRECISIONS = (3, 4, 5, 6, 7, 15)
"""The digits that a number may be written with. The first is the usual."""
ELLIPSIS = "…"
_HEAD, _TAIL, _MOST = 4, 2, 9
"""A list of more than `_MOST` terms shows only its head and its tail."""
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

_digits = ContextVar("digits", default=PRECISIONS[0])


def written(write: Callable[[], Text], digits: int) -> Text:
    """What `write` gives while each `number` has this many digits."""
    token = _digits.set(digits)
    try:
        return write()
    finally:
        _digits.reset(token)


def number(value: Any) -> str:
    """`0.333`, `−2`, `1500`, `true`. Never fewer digits than the whole part has."""
    value, digits = np.asarray(value).item(), _digits.get()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value).replace("-", "−")
    if digits > PRECISIONS[0] and abs(value) <= _LARGEST_FLOAT32:
        single = np.float32(value)
        value = float(str(single)) if float(single) == value else value  # 0.1, not 0.100000001
    is_long = 10**digits - 0.5 <= abs(value) < 1e7
    text = f"{value:.0f}" if is_long else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−").replace("inf", "∞").replace("nan", "NaN")


def factor(value: Any) -> str:
    """A number that follows an operator or takes a power: `2`, but `(−2)`."""
    text = number(value)
    return f"({text})" if text.startswith("−") else text


def filled(template: str, *values: Any, **named: Any) -> str:
    """`filled("{} / √{y}", 1, y=-2)` is `1 / √(−2)`. A sign that could mislead gets brackets."""
    unnamed = iter(values)

    def fill(field: re.Match[str]) -> str:
        before, after = template[: field.start()], template[field.end() :]
        opens = not before or before.endswith(("(", ", ", "|", "⌊", "⌈", "if ", "> ", "< "))
        is_plain = opens and not after.startswith(("²", "³", "^"))
        return (number if is_plain else factor)(named[field[1]] if field[1] else next(unnamed))

    return re.sub(r"{(\w*)}", fill, template)


def terms(count: int, term: Callable[[int], str], between: str = " + ") -> str:
    """Join `term(0)`, `term(1)` and so on. Adding `−2` reads as subtracting 2."""
    if count > _MOST:
        middle = f"{ELLIPSIS} {count - _HEAD - _TAIL:,} more {ELLIPSIS}"
        parts = [*map(term, range(_HEAD)), middle, *map(term, range(count - _TAIL, count))]
    else:
        parts = [*map(term, range(count))]
    return between.join(parts).replace(" + −", " − ")


def sum_of(values: ArrayLike, each: str = "{}") -> str:
    """`1 + 5 − 2`, or with `each="{}²"`, `1² + 5² + (−2)²`."""
    flat = np.ravel(values)
    return terms(flat.size, lambda n: filled(each, flat[n])) or "0"


def product_of(values: ArrayLike) -> str:
    """`2·(−3)·4`."""
    flat = np.ravel(values)
    return terms(flat.size, lambda n: (factor if n else number)(flat[n]), "·") or "1"


def weighted_sum(*factors: ArrayLike) -> str:
    """`0.25·3 + 0.75·7`, from the weights and the values. They broadcast."""
    columns = [each.ravel() for each in np.broadcast_arrays(*factors)]
    return terms(columns[0].size, lambda n: product_of([each[n] for each in columns])) or "0"


def plus(text: str, value: Any) -> str:
    """`text + 2` or `text − 2`."""
    return terms(2, [text, number(value)].__getitem__)


def scaled(by: Any, text: str) -> str:
    """`2·(text)`, or the text alone if the factor is 1."""
    return text if by == 1 else f"{number(by)}·({text})"


def mean_of(values: ArrayLike, each: str = "{}") -> str:
    """`(1 + 5 − 2) / 3`."""
    return f"({sum_of(values, each)}) / {np.size(values):,}"


def norm_of(values: ArrayLike, p: int) -> str:
    """`√(1² + 5²)`, and the like for other powers."""
    if p == 2:
        return f"√({sum_of(values, '{}²')})"
    if p == 1:
        return f"({sum_of(values, '|{}|')})"
    return f"({sum_of(values, f'|{{}}|^{p}')})^(1/{p})"


def call(function: str, values: ArrayLike) -> str:
    """`max(1, 5, 2, 4)`."""
    flat = np.ravel(values)
    return f"{function}({terms(flat.size, lambda n: number(flat[n]), ', ')})"


def applied(function: object, text: str) -> str:
    """`ReLu(text)`, or the text alone if there is no function."""
    return text if function is None else f"{function}({text})"
