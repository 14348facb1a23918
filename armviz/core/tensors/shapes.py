"""Shapes, in which any size, or the rank itself, may be unknown."""

import math
import operator
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias, TypeGuard, TypeVar, cast

from armviz.core.dims.dim import Dim, bracketed, named
from armviz.core.dims.notation import parse_formula
from armviz.core.errors import UsageError

Shape: TypeAlias = tuple[int | None, ...] | None
Dims: TypeAlias = tuple[int | Dim | None, ...] | None
"""A shape in which a size may also be a formula."""
ShapeLike: TypeAlias = Iterable[Any] | str | None
AnyShape = TypeVar("AnyShape", Shape, Dims)
Entry = TypeVar("Entry")

MAX_RANK = 32

_X_AS_NAME = re.compile(r"(?<![\d?e\s])\s*x")
"""An x that follows no number, `?` or `none`, and so does not mean "times"."""
_SEPARATOR = re.compile(
    r"\s*[,;×]\s*(?![^(]*\))|\s+x\s+"  # but not the comma in min(a, b)
    r"|(?<=[\dA-Z?)])x(?=[\w?(])|(?<=[\w)])x(?=[\dA-Z?(])(?![A-Z][a-z])"  # NxHx3, but not max_len
    r"|(?<=[\w?)])\s+(?=[\w?(])(?![^“]*”)"
)


def parse_numbers(text: str) -> list[int | None]:
    """Whole numbers as people type them: `1x224x3`, `1, 224, 3`, `[1 224 3]`; `?` is unknown."""
    plain = text.lower().replace("−", "-")
    words = re.findall(r"[^\s,;x×*()\[\]]+", plain)
    try:
        if _X_AS_NAME.search(plain):
            raise ValueError
        return [None if word in ("?", "none") else int(word) for word in words if word != "scalar"]
    except ValueError:
        raise UsageError(f"{text!r} is not a list of whole numbers, like 1x224x224x3.") from None


def as_shape(value: ShapeLike) -> Shape:
    """A shape from a sequence or text. `None` and -1 both mean an unknown size."""
    if has_formulas(dims := as_dims(value)):
        raise UsageError(f"{value!r} is not a shape of numbers, like (1, 224, 224, 3).")
    return numbers_of(dims)


def as_dims(value: ShapeLike) -> Dims:
    """Like `as_shape`, but a size may be a name or a formula: `("N", 3)`, or `"N x 2*seq"`."""
    if value is None:
        return None
    try:
        dims = tuple(map(_read_size, parse_sizes(value) if isinstance(value, str) else value))
    except (TypeError, ValueError) as error:
        reason = f" {error}" if isinstance(error, UsageError) else ""
        raise UsageError(f"{value!r} is not a shape, like (1, 224, 224, 3).{reason}") from None
    if any(isinstance(size, int) and size < 0 for size in dims):
        raise UsageError(f"A size cannot be negative, but the shape is {format_shape(dims)}.")
    if len(dims) > MAX_RANK:
        raise UsageError(f"A tensor has at most {MAX_RANK} axes, but this has {len(dims)}.")
    return dims


def parse_sizes(text: str) -> list[int | Dim | None]:
    """Sizes as people type them, some of which may be names or formulas."""
    with suppress(UsageError):
        return [*parse_numbers(text)]
    text = text.strip()
    is_wrapped = re.fullmatch(r"\[.*\]|\((?:[^()]|\([^()]*\))*\)", text)
    words = _SEPARATOR.split((text[1:-1] if is_wrapped else text).strip(" ,"))
    return [_read_size(word.strip("'\"")) for word in words]


def _read_size(size: Any) -> int | Dim | None:
    if isinstance(size, str):
        word = size.strip()
        if word in ("?", "None"):
            return None
        size = named(word) if word.isidentifier() else parse_formula(word)
    return size if isinstance(size, Dim) else None if size in (None, -1) else operator.index(size)


def has_formulas(dims: Dims) -> bool:
    return dims is not None and Dim in map(type, dims)


def numbers_of(dims: Dims) -> Shape:
    """The shape, with None for each formula. Without any, it is the same tuple."""
    if dims is None or Dim not in map(type, dims):
        return cast(Shape, dims)
    return tuple([None if isinstance(size, Dim) else size for size in dims])


def as_literal(dims: Dims) -> tuple[int | str | None, ...] | None:
    """With formulas as text, so that its `repr` is Python that `as_dims` reads back.

    A formula that has no such text, as when data decides it, becomes unknown.
    """
    return None if dims is None else tuple(_as_text(n) if isinstance(n, Dim) else n for n in dims)


def _as_text(size: Dim) -> str | None:
    with suppress(UsageError):
        return str(size) if _read_size(str(size)) == size else None
    return None


def format_shape(shape: Iterable[object] | None) -> str:
    """`1×?×3`, or `batch×(past + seq)`."""
    if shape is None:
        return "[?]"
    return "×".join("?" if size is None else bracketed(size) for size in shape) or "scalar"


def format_list(entries: Iterable[object]) -> str:
    """`[1, ?, 3]`: a list field, or a tensor of sizes."""
    return f"[{', '.join('?' if entry is None else str(entry) for entry in entries)}]"


def is_known(shape: Shape) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def element_count(shape: Shape) -> int | None:
    return math.prod(shape) if is_known(shape) else None


def without_ones(shape: Iterable[Entry]) -> tuple[Entry, ...]:
    return tuple(size for size in shape if size != 1)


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


def merge(a: AnyShape, b: AnyShape) -> AnyShape:
    """All that two compatible shapes tell. Where both tell a size, the first counts."""
    if a is None or b is None or a == b:
        return b if a is None else a
    return cast(AnyShape, tuple(y if x is None else x for x, y in zip(a, b, strict=True)))


def agreement(a: AnyShape, b: AnyShape) -> AnyShape:
    """What holds whichever of two shapes is the right one."""
    if a is None or b is None or len(a) != len(b):
        return None
    return cast(AnyShape, tuple(x if x == y else None for x, y in zip(a, b, strict=True)))
