"""How a rule's comparison is answered when the answer depends on the names.

Rules are written for numbers: `if a.differs_from(b): report(...)`. With formulas, such a question
is noted and answered as hoped. The engine then runs the rule again with the other answer, and if
that ends in a fault, it has found a condition.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from armviz.core.dims.dim import Whole
from armviz.core.dims.domain import ANY_SIZES, Domain
from armviz.core.dims.relations import Clause, Sign, clause_of

_MOST_QUESTIONS = 400


@dataclass(slots=True)
class Inquiry:
    """One run of a rule. It answers the comparisons made inside its `with` block."""

    domain: Domain
    answers: Mapping[Clause, bool] = field(default_factory=dict)
    is_over: Callable[[], bool] = lambda: True
    """Once there is a fault, the questions only serve its wording."""
    asked: list[Clause] = field(default_factory=list)
    """In order, the open questions that `answers` lacks."""
    open_count: int = 0
    read_number: bool = False
    """The rule got None for the number of a size that is a formula."""
    read_values: bool = False
    """The rule got None for the values of a tensor that holds formulas."""
    _token: Any = None

    def __enter__(self) -> Self:
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _CURRENT.reset(self._token)

    @property
    def is_endless(self) -> bool:
        return self.open_count > _MOST_QUESTIONS

    def answer(self, clause: Clause) -> bool:
        self.open_count += 1
        if self.is_endless:
            raise EndlessInquiryError
        if clause not in self.answers and not self.is_over():
            if not self.domain.lacks(clause):
                return True
            if clause not in self.asked:
                self.asked.append(clause)
        return self.answers.get(clause, True)


class EndlessInquiryError(Exception):
    """A rule asks on and on, as in `while size > 1`, or has too many cases to try."""


_CURRENT: ContextVar[Inquiry | None] = ContextVar("inquiry", default=None)


def current_inquiry() -> Inquiry | None:
    return _CURRENT.get()


def current_domain() -> Domain:
    inquiry = _CURRENT.get()
    return ANY_SIZES if inquiry is None else inquiry.domain


def holds(*options: tuple[Whole, Sign]) -> bool:
    """Whether any of these gaps compares so with 0. If that is open, the hope is that one does."""
    inquiry, domain = _CURRENT.get(), current_domain()
    verdicts = [domain.relate(gap, sign) for gap, sign in options]
    if True in verdicts or (clause := clause_of(verdicts)) is None:
        return True
    return bool(clause) and (inquiry is None or inquiry.answer(clause))
