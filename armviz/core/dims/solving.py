"""The values of one name that some clauses allow.

Formulas of one name repeat with a period once past their constants, so trying each value up to
there settles all the others.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from armviz.core.dims.dim import Atom, Whole, terms_of
from armviz.core.dims.relations import Clause, satisfied
from armviz.core.text import listing

_MOST_VALUES = 2**21
_MOST_PERIOD = 2**14
_FEW = 4


@dataclass(frozen=True)
class Allowed:
    """Each value from `low` to `high` whose remainder is among `residues`; and the `strays`."""

    low: int = 1
    high: int | None = None
    period: int = 1
    residues: frozenset[int] = frozenset([0])
    strays: tuple[int, ...] = ()
    """Values below `low`. Most often it is a 1, which broadcasts."""

    def __contains__(self, value: int) -> bool:
        is_inside = self.low <= value <= (value if self.high is None else self.high)
        return value in self.strays or (is_inside and value % self.period in self.residues)

    @property
    def least(self) -> int:
        return min((*self.strays, self.low))

    @property
    def multiple(self) -> int:
        """The greatest number that divides them all."""
        return math.gcd(self.period, *self.residues, *self.strays)

    def near(self, wanted: int) -> Iterator[int]:
        """The values, nearest first; of two as near, the greater."""
        centre = max(self.least, wanted if self.high is None else min(wanted, self.high))
        distance = 0
        while self.high is None or distance <= max(centre, self.high - centre):
            pair = dict.fromkeys((centre + distance, centre - distance))
            yield from (value for value in pair if value in self)
            distance += 1

    def parts(self) -> list["Allowed"]:
        """The same values as separate demands: a pattern, a least value and a greatest."""
        if self.low == self.high or self.strays:
            return [self]
        pattern = replace(self, low=1, high=None)
        parts = [pattern] if self.period > 1 else []
        parts += [Allowed(self.low)] if self.low > next(pattern.near(1)) else []
        return parts + ([] if self.high is None else [Allowed(high=self.high)])

    def refusals(self, whole: "Allowed") -> list[int]:
        """The values that this part of `whole` refuses, and that lie nearest to those allowed."""
        step = whole.period
        if self.period > 1 or self.low == self.high:
            near = range(max(whole.low - (self.low == self.high), 1), whole.low + step + 1)
            return [value for value in near if value not in self]
        beyond = (
            range(self.low - step, self.low)
            if self.high is None
            else range(self.high + 1, self.high + step + 1)
        )
        return [value for value in beyond if value % step in whole.residues or self.strays]

    def __str__(self) -> str:
        """What follows "height is"."""
        if self.low == self.high:
            return _runs((*self.strays, self.low))
        demands = [self._pattern_text()] if self.period > 1 else []
        has_low = self.low > next(replace(self, low=1, high=None, strays=()).near(1))
        if has_low and self.high is not None:
            demands.append(f"from {self.low} to {self.high}")
        elif has_low or self.high is not None:
            demands.append(f"at least {self.low}" if has_low else f"at most {self.high}")
        text = " and ".join(reversed(demands))
        return f"{text}, or is {_runs(self.strays)}" if self.strays else text

    def _pattern_text(self) -> str:
        multiple, count = f"a multiple of {self.period}", len(self.residues)
        if self.residues == {0}:
            return multiple
        for below in range(count):
            if self.residues == {n % self.period for n in range(-below, count - below)}:
                slack = {"less": below, "more": count - 1 - below}
                return f"{multiple}, or up to " + " or ".join(
                    f"{n} {way}" for way, n in slack.items() if n
                )
        return f"{multiple} plus {_runs(sorted(self.residues))}"


class UnsolvedError(Exception):
    """The clauses' numbers are too large to try every value."""


@lru_cache(maxsize=1024)
def solve(name: Atom, clauses: frozenset[Clause]) -> Allowed | None:
    """None if no value satisfies them all."""
    gaps = [relation.gap for clause in clauses for relation in clause]
    period, reach = extent(gaps)
    if period > _MOST_PERIOD or reach + 2 * period > _MOST_VALUES:
        raise UnsolvedError
    values = np.arange(name.kind == "name", reach + 2 * period)
    if any(may_overflow(gap, reach + 2 * period) for gap in gaps):
        raise UnsolvedError
    with np.errstate(all="ignore"):
        for clause in clauses:
            values = values[satisfied(clause, {name: values})]
    return _described(values, period, values[-1] >= reach + period) if values.size else None


def extent(sizes: Iterable[Whole]) -> tuple[int, int]:
    """The period of these formulas, and a value of the name past which only that matters."""
    period, reach = 1, 1
    for size in (each for each in sizes if not isinstance(each, int)):
        own = 1
        for atom in (each for each in size.atoms if each.operands):
            a, b = atom.operands
            inner, inner_reach = extent([a, b, a - b])
            own = math.lcm(own, inner * (b if atom.kind == "floor" and isinstance(b, int) else 1))
            reach = max(reach, inner_reach + (abs(a) if isinstance(a, int) else 0))
        period = math.lcm(period, own)
        reach += own * sum(map(abs, size.terms.values()))
    return period, reach


def may_overflow(size: Whole, most: int) -> bool:
    """Whether 64 bits may be too few to evaluate a formula for names up to `most`."""

    def magnitude(size: Whole) -> int:
        return sum(
            abs(coefficient) * math.prod(sum(map(magnitude, a.operands)) or most for a in monomial)
            for monomial, coefficient in terms_of(size).items()
        )

    return magnitude(size) >= 2**62


def _described(values: NDArray[np.int64], period: int, is_endless: bool) -> Allowed:
    """Sorted values as the shortest pattern that their last period follows."""
    last = int(values[-1])
    if not is_endless and len(values) <= _FEW and last - values[0] >= len(values):
        return Allowed(last, last, strays=tuple(values[:-1].tolist()))
    window = np.arange(
        last - period + 1 if is_endless else max(last - period + 1, values[0]), last + 1
    )
    inside = np.isin(window, values[-period:])
    for step in (n for n in range(1, period + 1) if period % n == 0):
        residues = np.unique(window[inside] % step)
        if np.array_equal(np.isin(window % step, residues), inside):
            break
    every = np.arange(last + 1)
    odd = np.flatnonzero(np.isin(every % step, residues) != np.isin(every, values))
    start = int(np.searchsorted(values, odd[-1] + 1 if odd.size else 0))
    strays, high = tuple(values[:start].tolist()), None if is_endless else last
    return Allowed(int(values[start]), high, step, frozenset(residues.tolist()), strays)


def _runs(values: Iterable[int]) -> str:
    """`1, 4 to 9 or 12`."""
    words: list[object] = []
    for _, pairs in groupby(enumerate(values), lambda pair: pair[1] - pair[0]):
        run = [value for _, value in pairs]
        words += run if len(run) < 3 else [f"{run[0]} to {run[-1]}"]
    return listing(words, "or", most=8)
