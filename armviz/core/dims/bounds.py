"""Proving that a formula is never negative, given the range of each name. A proof may be missed."""

import math
from collections.abc import Mapping
from typing import TypeAlias

from armviz.core.dims.dim import Atom, Dim, Whole, as_dim, linear_in, terms_of

Range: TypeAlias = tuple[float, float]
"""The least and the greatest value. Each is a whole number or infinite."""

_MOST_ATOMS = 10
"""Each min or max doubles the cases to try."""


class Bounds:
    def __init__(self, ranges: Mapping[Atom, Range]) -> None:
        self._ranges = dict(ranges)
        self._proven: dict[Dim, bool] = {}

    def never_negative(self, size: Whole) -> bool:
        if isinstance(size, int):
            return size >= 0
        if (proven := self._proven.get(size)) is None:
            proven = self._proven[size] = self._least(size) >= 0 or self._by_cases(size)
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
        shifted = size.rebuilt(lambda atom: as_dim(atom) + int(ranges[atom][0]))
        least: float = 0
        for monomial, coefficient in terms_of(shifted).items():
            widths = [ranges[atom][1] - ranges[atom][0] for atom in monomial]
            if (coefficient < 0 or not monomial) and all(widths):
                least += coefficient * math.prod(widths)
        return least

    def _by_cases(self, size: Dim) -> bool:
        """Take the outermost floor, min or max away, and prove what that leaves."""
        compounds = [atom for atom in size.atoms if atom.operands]
        if not 0 < len(compounds) <= _MOST_ATOMS:
            return False
        atom = max(compounds, key=lambda each: (len(each), each))
        if (parts := linear_in(size, atom)) is None:
            return False
        (slope, rest), (a, b) = parts, atom.operands
        rises, falls = self.never_negative(slope), self.never_negative(-slope)
        if atom.kind != "floor":
            cases = (self.never_negative(slope * each + rest) for each in (a, b))
            return any(cases) if (rises if atom.kind == "max" else falls) else all(cases)
        if not ((rises or falls) and self.never_negative(b - 1)):
            return False
        # b·⌊a/b⌋ lies from a − b + 1 to a, and a whole number above −1 is not negative.
        return self.never_negative(slope * (a - b + 1 if rises else a) + b * rest + b - 1)


def _floor(a: float, b: float) -> float:
    return a if math.isinf(a) else 0 if math.isinf(b) else a // max(b, 1)
