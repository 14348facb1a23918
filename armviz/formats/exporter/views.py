"""Arm NN's Concat places each input at an origin. Other formats join only side by side."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import inf
from typing import TypeVar

from armviz.core.inference.site import Site
from armviz.formats.exporter.refusals import Inexpressible

T = TypeVar("T")


def joined_views(
    site: Site,
    origins: Sequence[Sequence[int]],
    parts: Sequence[T],
    join: Callable[[int, list[T]], T],
) -> T:
    """`parts` stand for the site's inputs, and `join` concatenates some along an axis."""
    shapes = [x.known_shape for x in site.inputs]

    def joined(views: list[int]) -> T:
        """They are parted, again and again, at the planes that cut through none of them."""
        if len(views) == 1:
            return parts[views[0]]
        for axis in range(len(shapes[0])):
            spans = {n: (origins[n][axis], origins[n][axis] + shapes[n][axis]) for n in views}
            starts = {start for start, _ in spans.values()}
            planes = sorted(at for at in starts if not any(a < at < b for a, b in spans.values()))
            if len(planes) > 1:
                bands = pairwise([*planes, inf])
                groups = ([n for n in views if low <= spans[n][0] < high] for low, high in bands)
                return join(axis, [*map(joined, groups)])
        raise Inexpressible("its views interlock, and this format joins tensors only side by side")

    return joined([n for n, shape in enumerate(shapes) if 0 not in shape] or [0])
