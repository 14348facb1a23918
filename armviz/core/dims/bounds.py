"""Proving that a formula is never negative, given the range of each name. A proof may be missed."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import TypeAlias

from armviz.core.dims.dim import Atom, Dim, Whole, as_dim, is_unwieldy, linear_in, terms_of

Range: TypeAlias = tuple[float, float]
"""The least and the greatest value. Each is a whole number or infinite."""

_MOST_ATOMS = 10
"""Each min or max doubles the cases to try."""
_MOST_CASES = 200
"""For one proof."""
_MOST_FACTORS = 5
"""In a product that is multiplied out, where each doubles the terms."""


class Bounds:
    def __init__(self, ranges: Mapping[Atom, Range]) -> None:
        self._ranges = dict(ranges)
        self._proven: dict[Dim, bool] = {}

    def never_negative(self, size: Whole) -> bool:
        return self._proves(size, count())

    def _proves(self, size: Whole, cases: Iterator[int]) -> bool:
        if isinstance(size, int):
            return size >= 0
        if (proven := self._proven.get(size)) is None:
            if next(cases) > _MOST_CASES:
                return False
            proven = self._proven[size] = self._least(size) >= 0 or self._by_cases(size, cases)
        return proven

    def range_of(self, atom: Atom) -> Range:
        if atom not in self._ranges:
            self._ranges[atom] = self._work_out(atom)
        return self._ranges[atom]

    def _work_out(self, atom: Atom) -> Range:
        if not atom.operands:
            return int(atom.kind == "name"), math.inf
        (a, most_a), (b, most_b) = ((self._least(x), -self._least(-x)) for x in atom.operands)
        if atom.kind != "floor":
            pick = min if atom.kind == "min" else max
            return pick(a, b), pick(most_a, most_b)
        if a < 0 and self.never_negative(atom.operands[0]):
            a = 0
        if b < 0 or (a < 0 and b != most_b):
            return -math.inf, math.inf
        return _floor(a, most_b), _floor(most_a, max(b, 1))

    def _least(self, size: Whole) -> float:
        """Write each atom as its least value plus a rest; then each negative term at its worst."""
        if isinstance(size, int):
            return size
        ranges = {atom: self.range_of(atom) for atom in size.atoms}
        if any(low == -math.inf for low, _ in ranges.values()):
            return -math.inf
        if max(map(len, size.terms)) <= _MOST_FACTORS:
            size = size.rebuilt(lambda atom: as_dim(atom) + int(ranges[atom][0]))
            ranges = {a: (0, _sum([high, -low])) for a, (low, high) in ranges.items()}
        elif any(low < 0 for low, _ in ranges.values()):
            return -math.inf
        return _sum(
            _product([coefficient, *(ranges[atom][coefficient < 0] for atom in monomial)])
            for monomial, coefficient in terms_of(size).items()
        )

    def _by_cases(self, size: Dim, cases: Iterator[int]) -> bool:
        """Take the outermost floor, min or max away, and prove what that leaves."""
        compounds = [atom for atom in size.atoms if atom.operands]
        if not 0 < len(compounds) <= _MOST_ATOMS or is_unwieldy(size):
            return False
        atom = max(compounds, key=lambda each: (len(each), each))
        if (parts := linear_in(size, atom)) is None:
            return False
        (slope, rest), (a, b) = parts, atom.operands
        rises, falls = self._proves(slope, cases), self._proves(-slope, cases)
        if atom.kind != "floor":
            proofs = (self._proves(slope * each + rest, cases) for each in (a, b))
            return any(proofs) if (rises if atom.kind == "max" else falls) else all(proofs)
        if not ((rises or falls) and self._proves(b - 1, cases)):
            return False
        # b·⌊a/b⌋ lies from a − b + 1 to a, and a whole number above −1 is not negative.
        return self._proves(slope * (a - b + 1 if rises else a) + b * rest + b - 1, cases)


# Arithmetic with infinity. It never turns a whole number into a float, which could overflow.


def _sum(numbers: Iterable[float]) -> float:
    listed = list(numbers)
    return next(filter(_is_infinite, listed), None) or sum(listed)


def _product(numbers: list[float]) -> float:
    finite = math.prod(number for number in numbers if not _is_infinite(number))
    if finite and any(map(_is_infinite, numbers)):
        return math.inf if finite > 0 else -math.inf
    return finite


def _floor(a: float, b: float) -> float:
    return a if _is_infinite(a) else 0 if _is_infinite(b) else a // max(b, 1)


def _is_infinite(number: float) -> bool:
    return isinstance(number, float)
