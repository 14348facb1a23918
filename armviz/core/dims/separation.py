"""An equation in two names that says no more than one equation for each of them.

Cutting a picture into windows needs `H·W = 49·⌊H/7⌋·⌊W/7⌋`, which only says that 7 divides both.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from armviz.core.dims.dim import Atom, Whole, terms_of
from armviz.core.dims.relations import Clause, names_in, with_sizes
from armviz.core.dims.solving import extent, may_overflow

_MOST_PERIOD = 256
_MOST_DEGREE = 2


def separated(clause: Clause, least: Callable[[Atom], int]) -> list[Clause]:
    """Clauses that hold just where this one does, for names from their `least` values up.

    With each name's remainder fixed, the gap is a polynomial of the quotients. So a few periods
    of it show for which remainders it is always 0, and for which never.
    """
    (gap, sign), *others = clause
    names = sorted(names_in(clause))
    if others or sign != "=" or len(names) != 2 or not _is_low_polynomial(gap, names):
        return [clause]
    period, _ = extent([gap])
    count = (_MOST_DEGREE + 1) * period
    if not 1 < period <= _MOST_PERIOD or may_overflow(16 * gap, max(map(least, names)) + count):
        return [clause]
    values = [least(name) + np.arange(count) for name in names]
    grid = gap.evaluate(dict(zip(names, np.ix_(*values), strict=True)))
    differences = _forward_differences(grid.reshape(-1, period, _MOST_DEGREE + 1, period))
    always = (differences == 0).all((0, 2))
    never = (differences * np.sign(differences[:1, :, :1]) >= 0).all((0, 2))
    never &= differences[0, :, 0] != 0
    fitting = always.any(1), always.any(0)
    if not (always.any() and (always | never).all() and (always == np.outer(*fitting)).all()):
        return [clause]
    fixed = zip(names, values, fitting, strict=True)
    halves = (with_sizes(clause, {name: int(own[fits.argmax()])}) for name, own, fits in fixed)
    return [half for half in halves if half is not None]


def _forward_differences(grid: NDArray[np.int64]) -> NDArray[np.int64]:
    """Newton's coefficients along axes 0 and 2. If they share a sign, so do all later values."""
    for order in range(1, _MOST_DEGREE + 1):
        grid[order:] = np.diff(grid[order - 1 :], axis=0)
        grid[:, :, order:] = np.diff(grid[:, :, order - 1 :], axis=2)
    return grid


def _is_low_polynomial(size: Whole, names: list[Atom]) -> bool:
    return all(_degree(size, name) <= _MOST_DEGREE for name in names)


def _degree(size: Whole, name: Atom) -> float:
    """Infinite with a min, a max or a division by a formula."""

    def of_atom(atom: Atom) -> float:
        if not atom.operands:
            return atom == name
        a, b = atom.operands
        return _degree(a, name) if atom.kind == "floor" and isinstance(b, int) else np.inf

    return max(sum(map(of_atom, monomial)) for monomial in terms_of(size))
