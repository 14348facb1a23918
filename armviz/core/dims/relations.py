"""Statements about named sizes: a relation compares two formulas, and a clause offers several."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, Literal, NamedTuple, TypeAlias

from armviz.core.dims.dim import (
    Atom,
    Dim,
    Whole,
    as_dim,
    constant_term,
    linear_in,
    sides,
    substituted,
)

Sign: TypeAlias = Literal["=", "≠", "≥"]


class Relation(NamedTuple):
    """`gap = 0`, `gap ≠ 0` or `gap ≥ 0`. `relate` makes them, in one form each."""

    gap: Dim
    sign: Sign

    @property
    def negation(self) -> "Relation":
        if self.sign != "≥":
            return Relation(self.gap, "≠" if self.sign == "=" else "=")
        gap = -self.gap - 1
        assert isinstance(gap, Dim)
        return Relation(gap, "≥")

    def holds(self, sizes: Mapping[str, Any]) -> Any:
        """None if a name is missing. Arrays of sizes give an array."""
        if (gap := self.gap.evaluate(sizes)) is None:
            return None
        return gap >= 0 if self.sign == "≥" else gap == 0 if self.sign == "=" else gap != 0

    def __str__(self) -> str:
        no = "not " if self.sign == "≠" else ""
        if self.sign != "≥" and (division := self._division()):
            return f"{division[0]} is {no}a multiple of {division[1]}"
        constant = constant_term(self.gap)
        left, right = sides(self.gap - constant)
        if right == 0 or left == 0:
            limit = "" if self.sign != "≥" else "at least " if right == 0 else "at most "
            return f"{left or right} is {no}{limit}{-constant if right == 0 else constant}"
        if self.sign == "≥":
            return f"{right} is at most {left + constant}"
        if len(str(left)) > len(str(right)):
            left, right, constant = right, left, -constant
        return f"{left} {self.sign} {right - constant}"

    def _division(self) -> tuple[Whole, ...] | None:
        """`a` and `b`, if the gap is the remainder of `a / b`."""
        for atom in (each for each in sorted(self.gap.atoms) if each.kind == "floor"):
            a, b = atom.operands
            for dividend in (a, a - b + 1):  # The second is a ceiling.
                if relate(dividend - b * as_dim(atom), self.sign) == self:
                    return dividend, b
        return None


Clause: TypeAlias = frozenset[Relation]
"""At least one of these holds."""


@dataclass(frozen=True, slots=True)
class Truth:
    """An entry of a Boolean tensor that compares formulas. It is true where the clause holds."""

    clause: Clause

    def __repr__(self) -> str:
        return f"({clause_text(self.clause)})"


@lru_cache(maxsize=4096)
def relate(gap: Whole, sign: Sign) -> Relation | bool:
    """The relation in its canonical form, or its truth if that does not depend on the names."""
    if isinstance(gap, int):
        return gap >= 0 if sign == "≥" else (gap == 0) == (sign == "=")
    factor = math.gcd(*(c for monomial, c in gap.terms.items() if monomial))
    if sign != "≥":
        if constant_term(gap) % factor:
            return sign == "≠"
        if (order := _as_order(gap)) is not None:
            return relate(order if sign == "=" else -order - 1, "≥")
        factor *= 1 if gap.terms[max(gap.terms)] > 0 else -1
    reduced = gap // factor
    assert isinstance(reduced, Dim)
    return Relation(reduced, sign)


def _as_order(gap: Dim) -> Whole | None:
    """`min(a, b) = a` only says that `b − a` is not negative."""
    for atom in (each for each in sorted(gap.atoms) if each.kind in ("min", "max")):
        slope, rest = linear_in(gap, atom) or (None, 0)
        for a, b in (atom.operands, atom.operands[::-1]) if isinstance(slope, int) else ():
            if slope is not None and slope * a + rest == 0:
                return b - a if atom.kind == "min" else a - b
    return None


def clause_of(options: Iterable[Relation | bool]) -> Clause | None:
    """None if it always holds. An empty clause never does."""
    listed = list(options)
    relations = frozenset(each for each in listed if isinstance(each, Relation))
    if True in listed or any(each.negation in relations for each in relations):
        return None
    return relations


def names_in(clause: Clause) -> frozenset[Atom]:
    return frozenset().union(*(relation.gap.names for relation in clause))


def satisfied(clause: Clause, sizes: Mapping[str, Any]) -> Any:
    """Whether a clause holds, where every name in it has a size. Arrays give an array."""
    verdicts = (relation.holds(sizes) for relation in clause)
    return reduce(lambda a, b: a | b, (False if v is None else v for v in verdicts), False)


def with_sizes(clause: Clause, sizes: Mapping[Atom, Whole]) -> Clause | None:
    return clause_of(relate(substituted(gap, sizes), sign) for gap, sign in clause)


def clause_text(clause: Clause) -> str:
    """`total = past + seq, or total is 1`."""
    return ", or ".join(map(str, sorted(clause, key=lambda r: (-len(r.gap.names), str(r)))))
