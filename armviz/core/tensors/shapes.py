"""Shapes, in which any size, or the rank itself, may be unknown."""

import math
import operator
import re
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeGuard

from armviz.core.errors import UsageError

Shape: TypeAlias = tuple[int | None, ...] | None
ShapeLike: TypeAlias = Iterable[Any] | str | None

MAX_RANK = 32


def parse_numbers(text: str) -> list[int | None]:
    """Whole numbers as people type them: `1x224x3`, `1, 224, 3`, `[1 224 3]`; `?` is unknown."""
    words = re.findall(r"[^\s,;x×*()\[\]]+", text.lower().replace("−", "-"))
    try:
        return [None if word in ("?", "none") else int(word) for word in words if word != "scalar"]
    except ValueError:
        raise UsageError(f"{text!r} is not a list of whole numbers, like 1x224x224x3.") from None


def as_shape(value: ShapeLike) -> Shape:
    """A shape from a sequence or text. `None` and -1 both mean an unknown size."""
    if value is None:
        return None
    try:
        sizes: Iterable[Any] = parse_numbers(value) if isinstance(value, str) else value
        shape = tuple(None if size in (None, -1) else operator.index(size) for size in sizes)
    except (TypeError, ValueError):
        raise UsageError(f"{value!r} is not a shape, like (1, 224, 224, 3).") from None
    if any(size is not None and size < 0 for size in shape):
        raise UsageError(f"A size cannot be negative, but the shape is {format_shape(shape)}.")
    if len(shape) > MAX_RANK:
        raise UsageError(f"A tensor has at most {MAX_RANK} axes, but this has {len(shape)}.")
    return shape


def format_shape(shape: Iterable[int | None] | None) -> str:
    if shape is None:
        return "[?]"
    return "×".join("?" if size is None else str(size) for size in shape) or "scalar"


def format_list(entries: Iterable[object]) -> str:
    """`[1, ?, 3]`: a list field, or a tensor of sizes."""
    return f"[{', '.join('?' if entry is None else str(entry) for entry in entries)}]"


def is_known(shape: Shape) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def element_count(shape: Shape) -> int | None:
    return math.prod(shape) if is_known(shape) else None


def differ(a: int | None, b: int | None) -> bool:
    """Whether two sizes are known to be different."""
    return a is not None and b is not None and a != b


def clashing_axes(a: Iterable[int | None], b: Iterable[int | None]) -> list[int]:
    return [axis for axis, sizes in enumerate(zip(a, b, strict=True)) if differ(*sizes)]


def compatible(a: Shape, b: Shape) -> bool:
    """Whether one tensor could have both shapes."""
    if a == b or a is None or b is None:
        return True
    return len(a) == len(b) and not clashing_axes(a, b)


def merge(a: Shape, b: Shape) -> Shape:
    """All that two compatible shapes tell."""
    if a is None or b is None:
        return b if a is None else a
    return a if a == b else tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def agreement(a: Shape, b: Shape) -> Shape:
    """What holds whichever of two shapes is the right one."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))
