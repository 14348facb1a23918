"""How a rule's comparison is answered when the answer depends on the names.

Rules are written for numbers: `if a.differs_from(b): report(...)`. With formulas, such a question
is noted and answered as hoped. The engine then runs the rule again with the other answer, and if
that ends in a fault, it has found a condition.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from armviz.core.dims.dim import Whole
from armviz.core.dims.domain import ANY_SIZES, Domain
from armviz.core.dims.relations import Clause, Sign, clause_of


@dataclass
class Inquiry:
    """One run of a rule."""

    domain: Domain
    answers: Mapping[Clause, bool] = field(default_factory=dict)
    is_over: Callable[[], bool] = lambda: True
    """Once there is a fault, the questions only serve its wording."""
    asked: list[Clause] = field(default_factory=list)
    """In order, the open questions that `answers` lacks."""


_CURRENT: ContextVar[Inquiry] = ContextVar("inquiry")
_IDLE = Inquiry(ANY_SIZES)


@contextmanager
def conducting(inquiry: Inquiry) -> Iterator[Inquiry]:
    token = _CURRENT.set(inquiry)
    try:
        yield inquiry
    finally:
        _CURRENT.reset(token)


def current_domain() -> Domain:
    return _CURRENT.get(_IDLE).domain


def holds(*options: tuple[Whole, Sign]) -> bool:
    """Whether any of these gaps compares so with 0. If that is open, the hope is that one does."""
    inquiry = _CURRENT.get(_IDLE)
    clause = clause_of(inquiry.domain.relate(gap, sign) for gap, sign in options)
    if clause is None or not clause:
        return clause is None
    if clause not in inquiry.answers and not inquiry.is_over():
        if not inquiry.domain.lacks(clause):
            return True
        if clause not in inquiry.asked:
            inquiry.asked.append(clause)
    return inquiry.answers.get(clause, True)
