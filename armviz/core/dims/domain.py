"""What a layer may assume of the names, because the layers before it need as much."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache

from armviz.core.dims.bounds import Bounds
from armviz.core.dims.dim import (
    COMPOUNDS,
    Atom,
    Dim,
    Whole,
    as_dim,
    common_factor,
    is_unwieldy,
    linear_in,
    sides,
    substituted,
    terms_of,
)
from armviz.core.dims.relations import Clause, Relation, Sign, clause_of, names_in, relate
from armviz.core.dims.separation import separated
from armviz.core.dims.solving import Allowed, UnsolvedError, solve

_MOST_LIMITS = 8


class Domain:
    """The values of the names that satisfy some clauses. `domain_of` makes one of each."""

    def __init__(self, clauses: frozenset[Clause]) -> None:
        self.clauses = clauses
        self._by_name: dict[Atom, frozenset[Clause]] = defaultdict(frozenset)
        self.joint: list[Clause] = []
        """The clauses that `allowed` does not express."""
        for clause in sorted(clauses, key=lambda each: sorted(r.gap.key + r.sign for r in each)):
            name, *others = names_in(clause)
            if others:
                self.joint.append(clause)
            else:
                self._by_name[name] |= {clause}
        self.allowed: dict[Atom, Allowed | None] = {}
        """The values of each name that has clauses of its own. None if there is none."""
        for name, own in self._by_name.items():
            try:
                self.allowed[name] = solve(name, own)
            except UnsolvedError:
                self.joint += own
        solved = {name: allowed for name, allowed in self.allowed.items() if allowed}
        self._bounds = Bounds({n: (a.least, a.high or math.inf) for n, a in solved.items()})
        self._multiples = {n: a.multiple for n, a in solved.items() if a.multiple > 1}
        certain = [relation for clause in self.joint if len(clause) == 1 for relation in clause]
        self._limits = [r.gap for r in certain if r.sign == "≥"][:_MOST_LIMITS]
        self._equal = _eliminations(r.gap for r in certain if r.sign == "=")
        self._expanded: dict[Dim, Whole] = {}
        self._simplified: dict[Dim, Whole] = {}
        self._computed: dict[object, Whole | None] = {}
        self._proven: dict[Dim, bool] = {}
        self._related: dict[tuple[Whole, Sign], Relation | bool] = {}
        self._lacking: dict[Clause, bool] = {}

    @property
    def is_empty(self) -> bool:
        """Whether some name is known to have no value left."""
        return None in self.allowed.values()

    def never_negative(self, size: Whole) -> bool:
        if isinstance(size, int):
            return size >= 0
        if size not in self._proven:
            plain = self.expanded(size)
            gaps = (plain - self._plain(limit) for limit in self._limits)
            proves = self._bounds.never_negative
            self._proven[size] = proves(plain) or any(map(proves, gaps))
        return self._proven[size]

    def relate(self, gap: Whole, sign: Sign) -> Relation | bool:
        """A comparison with 0: its truth if that is provable here, or else its simplest form."""
        if (gap, sign) not in self._related:
            self._related[gap, sign] = self._relate(gap, sign)
        return self._related[gap, sign]

    def _relate(self, gap: Whole, sign: Sign) -> Relation | bool:
        gap = self.expanded(gap)
        if isinstance(gap, int):
            return relate(gap, sign)
        if self.never_negative(-gap - 1):
            return sign == "≠"
        if self.never_negative(gap - (sign != "≥")):
            return sign != "="
        shared = common_factor(gap)
        if isinstance(shared, Dim):
            positive = (atom for atom in shared.atoms if self._bounds.range_of(atom)[0] > 0)
            gap //= math.prod(map(as_dim, positive))
        return relate(self._contracted(gap), sign)

    def lacks(self, clause: Clause) -> bool:
        """Whether a clause rules out more than is ruled out already."""
        if clause not in self._lacking:
            self._lacking[clause] = self._lacks(clause)
        return self._lacking[clause]

    def _lacks(self, clause: Clause) -> bool:
        if any(known <= clause for known in self.clauses):
            return False
        if clause_of(self.relate(*relation) for relation in clause) is None:
            return False
        name, *others = names_in(clause)
        own = self._by_name.get(name, frozenset())
        with suppress(UnsolvedError):
            return bool(others) or solve(name, own | {clause}) != solve(name, own)
        return True

    def news_in(self, clauses: Iterable[Clause]) -> list[Clause]:
        """What these clauses add, in parts that each have as few names as they can."""
        parts = (part for clause in clauses for part in separated(clause, self._least))
        return [*filter(self.lacks, parts)]

    def _least(self, name: Atom) -> int:
        return int(self._bounds.range_of(name)[0])

    def narrowed(self, clauses: Iterable[Clause]) -> "Domain":
        return domain_of(self.clauses.union(clauses))

    def computed(self, operation: Callable[..., Whole | None], *sizes: Whole) -> Whole | None:
        """An operation's result in its plainest form. None if it has none, or is unwieldy."""
        key = operation, *sizes
        if key not in self._computed:
            result = operation(*map(self.expanded, sizes))
            is_lost = result is None or is_unwieldy(result)
            self._computed[key] = None if is_lost else self.simplified(result or 0)
        return self._computed[key]

    def simplified(self, size: Whole) -> Whole:
        """The plainest formula that is equal here: `H` for `8·⌊H/8⌋`, if 8 divides H."""
        if isinstance(size, int):
            return size
        if size not in self._simplified:
            self._simplified[size] = self._contracted(self.expanded(size))
        return self._simplified[size]

    def expanded(self, size: Whole) -> Whole:
        """The form in which equal formulas look alike: `8·⌊H/8⌋` for `H`, if 8 divides H."""
        if isinstance(size, int):
            return size
        if size not in self._expanded:
            self._expanded[size] = size  # What a proof about its own parts sees meanwhile.
            self._expanded[size] = self._plain(size, settle=True)
        return self._expanded[size]

    def _plain(self, size: Whole, settle: bool = False) -> Whole:
        if isinstance(size, Dim) and not size.names.isdisjoint(self._equal):
            with suppress(ZeroDivisionError):
                size = substituted(size, self._equal)
        return size if isinstance(size, int) else size.rebuilt(lambda a: self._atom(a, settle))

    def _atom(self, atom: Atom, settle: bool) -> Whole:
        low, high = self._bounds.range_of(atom)
        if low == high:
            return int(low)
        if not atom.operands:
            step = self._multiples.get(atom, 1)
            return as_dim(atom) // step * step
        a, b = (self._plain(each, settle) for each in atom.operands)
        if atom.kind == "floor":
            return as_dim(atom) if b == 0 else a // b
        for greater, lesser in ((a, b), (b, a)) if settle else ():
            if self.never_negative(greater - lesser):
                return greater if atom.kind == "max" else lesser
        return COMPOUNDS[atom.kind](a, b)

    def _contracted(self, size: Whole) -> Whole:
        """Give each `⌊H/8⌋` in a product an even share of the product's coefficient."""
        if not self._multiples:
            return size
        total: Whole = 0
        for monomial, coefficient in terms_of(size).items():
            steps = [step for atom in monomial if (step := self._step_of(atom))]
            share = _even_share(coefficient, steps)
            factors = (self._contracted_atom(atom, share) for atom in monomial)
            total += math.prod(factors, start=coefficient // share ** len(steps))
        return total

    def _contracted_atom(self, atom: Atom, share: int) -> Whole:
        if step := self._step_of(atom):
            return atom.operands[0] // (step // share)
        if atom.kind in ("min", "max"):
            return COMPOUNDS[atom.kind](*map(self._contracted, atom.operands))
        return as_dim(atom)

    def _step_of(self, atom: Atom) -> int:
        """8 for `⌊H/8⌋` where that has no remainder, and 0 for any other atom."""
        name, step = atom.operands if atom.kind == "floor" else (0, 0)
        if not (isinstance(name, Dim) and name.atom and isinstance(step, int)):
            return 0
        return step if self._multiples.get(name.atom, 1) % step == 0 else 0


@lru_cache(maxsize=1024)
def domain_of(clauses: frozenset[Clause]) -> Domain:
    return Domain(clauses)


def meet(domains: Iterable[Domain | None]) -> Domain | None:
    """What all of them assume. None stands for a tensor with no formula, and is the default."""
    common = None
    for domain in domains:
        if domain is not None and domain is not common:
            common = domain if common is None else common.narrowed(domain.clauses)
    return common


def _even_share(coefficient: int, steps: list[int]) -> int:
    """The greatest divisor of all the steps that the coefficient holds once for each of them."""
    common = math.gcd(coefficient, *steps) if steps else 1
    divisors = (n for n in range(common, 0, -1) if common % n == 0)
    return next(n for n in divisors if coefficient % n ** len(steps) == 0)


def _eliminations(gaps: Iterable[Dim]) -> dict[Atom, Whole]:
    """From equations such as `total − past − seq = 0`, the names that others decide."""
    equal: dict[Atom, Whole] = {}
    for gap in (substituted(each, equal) for each in gaps):
        if not isinstance(gap, Dim):
            continue
        for name in sorted(gap.names & gap.atoms, key=lambda n: (n.kind == "count", n))[::-1]:
            slope, rest = linear_in(gap, name) or (0, 0)
            value = -slope * rest
            is_free = isinstance(value, Dim) and name not in value.names and not value.rests_on_data
            if slope in (1, -1) and is_free and sides(value)[1] == 0:
                equal = {n: substituted(v, {name: value}) for n, v in equal.items()}
                equal[name] = value
                break
    return equal


ANY_SIZES = domain_of(frozenset())
