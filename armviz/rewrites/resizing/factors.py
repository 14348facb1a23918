"""Which entry of a Reshape's target stood for a size, found by matching equal products of axes.

An axis is kept as its factors in row-major order: after a flatten, 1936 is (H/8, W/8).
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeAlias

from armviz.core.dims.dim import Dim, Whole, as_dim, common_factor
from armviz.core.tensors.sizes import Size

Factors: TypeAlias = tuple[Whole, ...]
Known: TypeAlias = Mapping[Dim, Factors]
"""The order of the factors in each product that has been made so far."""
OldValue: TypeAlias = Callable[[Whole], int | None]


def factors_of(size: Whole, known: Known, old: OldValue) -> Factors:
    """A product of no known order is taken to have the batch first."""
    if isinstance(size, int):
        return (size,)
    if size in known:
        return known[size]
    shared = common_factor(size)
    units = [as_dim(a) for a in sorted(shared.atoms)] if isinstance(shared, Dim) else []
    batch = [unit for unit in units if old(unit) == 1]
    return (*batch, size // math.prod(batch))


def factors_in(size: Size, known: Known, old: OldValue) -> Factors:
    """Those of a size that a rule multiplied together, as Flatten does."""
    if size.operation != "×":
        return factors_of(size.dim or 0, known, old)
    return tuple(each for operand in size.operands for each in factors_in(operand, known, old))


def regroupings(
    factors: Sequence[Whole], target: Sequence[int], old: OldValue
) -> Iterator[list[Factors]]:
    """Each way to share factors out among axes of these old sizes, the likeliest first."""
    merged: list[Whole] = []
    for is_number, run in groupby(factors, lambda factor: isinstance(factor, int)):
        listed = [*run]
        merged += [math.prod(listed)] if is_number else listed
    return _fill(
        [(factor, old(factor) or 0) for factor in merged if factor != 1], [*target], (), old
    )


def _fill(
    waiting: list[tuple[Whole, int]], room: list[int], taken: Factors, old: OldValue
) -> Iterator[list[Factors]]:
    """`room[0]` is what the current axis still lacks, and `taken` what it has."""
    if not room:
        if not waiting:
            yield []
        return
    if not waiting:
        if math.prod(room) == 1:
            yield [taken, *[()] * len(room[1:])]
        return
    (factor, size), *rest = waiting
    if room[0] == 1:
        closed = ([taken, *axes] for axes in _fill(waiting, room[1:], (), old))
        if size != 1:
            yield from closed
            return
        # A batch of 1 between two axes may be in either. It likes an axis of its own best, and
        # the last axis, which most often holds the features, least.
        joined = _fill(rest, room, (*taken, factor), old)
        is_later = bool(taken) and (1 in room[1:2] or len(room) > 2)
        for options in (closed, joined) if is_later else (joined, closed):
            yield from options
    elif size and room[0] % size == 0:
        yield from _fill(rest, [room[0] // size, *room[1:]], (*taken, factor), old)
    elif size and size % room[0] == 0:
        for outer, inner in _splits(factor, room[0], size // room[0]):
            remaining = [(inner, size // room[0]), *rest]
            yield from _fill(remaining, [1, *room[1:]], (*taken, outer), old)


def _splits(factor: Whole, outer: int, inner: int) -> list[tuple[Whole, Whole]]:
    """Either part may be the one that varies. Most often it is the outer: the number of windows."""
    if isinstance(factor, int):
        return [(outer, inner)]
    if len(factor.names) > 1:  # Rows of a picture, perhaps, but which side is which is lost.
        return []
    splits = [(factor // inner, inner), (outer, factor // outer)]
    return sorted(splits, key=lambda split: split[0] * split[1] != factor)
