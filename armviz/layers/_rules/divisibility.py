"""The rule for a size that must divide into equal parts."""

from collections.abc import Mapping, Sequence
from typing import Any

from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.tensors.sizes import Size


def divided(
    site: Site,
    size: Size,
    parts: Size,
    *,
    rule: str,
    field: str,
    axis: int,
    slot: str | None = None,
    suggest: Sequence[Mapping[str, Any]] = (),
) -> Size:
    """`size / parts` for an axis of an input. A remainder is reported, and gives unknown."""
    if parts.value == 0 or not size.is_indivisible_by(parts):
        return size // parts
    x = site.input(slot)
    site.report(
        Code.DIVISIBLE,
        f"{rule}, but {parts.working} does not divide {size.working} (axis {axis}; {x})",
        field=field,
        clashes=[x.at(axis)],
        suggest=suggest,
    )
    return Size(None)


def nearest_divisors(size: int | None, near: int, power: int = 1) -> list[int]:
    """The two numbers closest to `near` whose power divides `size`."""
    candidates = {1, *range(max(near - 64, 1), near + 64)}
    divisors = [n for n in candidates if size is not None and size % n**power == 0]
    return sorted(divisors, key=lambda n: (abs(n - near), -n))[:2]
