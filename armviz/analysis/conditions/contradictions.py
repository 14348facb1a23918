"""Proving that no sizes satisfy some conditions on several names."""

from contextlib import suppress
from functools import lru_cache

from armviz.core.dims.dim import Atom, Whole, is_unwieldy, linear_in
from armviz.core.dims.domain import domain_of
from armviz.core.dims.relations import Clause, clause_of, names_in, relate, with_sizes

_MOST_CLAUSES = 64


@lru_cache(maxsize=16)
def contradiction(clauses: tuple[Clause, ...]) -> tuple[Clause, ...]:
    """Some that cannot all hold, with none to spare. Empty if there is no proof of that."""
    if all(len(names_in(clause)) == 1 for clause in clauses) or not _refuted(frozenset(clauses)):
        return ()
    kept = frozenset(clauses)
    for clause in clauses[::-1][:_MOST_CLAUSES]:
        if _refuted(kept - {clause}):
            kept -= {clause}
    return tuple(clause for clause in clauses if clause in kept)


def _refuted(clauses: frozenset[Clause]) -> bool:
    """Each equation removes a name, until one name is left or the bounds clash."""
    if frozenset() in clauses or domain_of(clauses).is_empty:
        return True
    if solved := _solved_name(clauses):
        name, value = solved
        with suppress(ZeroDivisionError):
            rest = [with_sizes(clause, {name: value}) for clause in clauses]
            rest.append(clause_of([relate(value - 1, "≥")]))  # A name is at least 1.
            if _refuted(frozenset(clause for clause in rest if clause is not None)):
                return True
    domain = domain_of(clauses)
    return any(
        all(domain.relate(*relation) is False for relation in clause)
        for clause in domain.joint[:_MOST_CLAUSES]
    )


def _solved_name(clauses: frozenset[Clause]) -> tuple[Atom, Whole] | None:
    """A name that an equation gives in terms of the others."""
    certain = (relation for clause in clauses if len(clause) == 1 for relation in clause)
    for gap in sorted((r.gap for r in certain if r.sign == "="), key=lambda gap: gap.key):
        for name in sorted(gap.names & gap.atoms):
            slope, rest = linear_in(gap, name) or (0, 0)
            is_apart = isinstance(rest, int) or name not in rest.names
            if slope in (1, -1) and is_apart and not is_unwieldy(rest):
                return name, -slope * rest
    return None
