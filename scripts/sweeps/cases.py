"""What a sweep provides: cases, and the answers of the runtime and of armviz."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

import numpy as np

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Case:
    operator: str
    change: str
    """The kind of change, such as "rank". Results are tallied by it."""
    model: bytes
    feeds: Arrays
    about: str = ""
    """The change itself: "input 1 became int32"."""


@dataclass(frozen=True)
class Answer:
    refusal: str | None = None
    """The error, if there is one."""
    outputs: Arrays = field(default_factory=dict)
    """Empty if nothing was computed."""
    aside: str | None = None
    """From a runtime: why its answer does not settle the case, which is then tallied apart.

    For example "breaks the format's rules", of a model that it runs all the same.
    """
    kind: str = ""
    """The kind of refusal, where a sweep tells them apart. Both answers must then have one kind."""


class Outcome(StrEnum):
    CAUGHT = "caught"
    MISSED = "missed"
    AGREED = "agreed"
    NOT_COMPUTED = "accepted, not computed"
    FALSE_ALARM = "false alarm"
    WRONG_KIND = "wrong kind"
    WRONG_VALUES = "wrong values"
    CRASHED = "armviz crashed"

    @property
    def is_failure(self) -> bool:
        return self not in (Outcome.CAUGHT, Outcome.AGREED, Outcome.NOT_COMPUTED)


class Sweep(Protocol):
    """A module of this package. It may also have `meets_targets(tally)`, to set its own.

    With `excuse(case, runtime, ours)`, it may set a disagreement aside after a closer look.
    """

    def make_case(self, rng: np.random.Generator, number: int) -> Case:
        """`number` counts from 0, so that a sweep can take its operators in turn."""

    def ask_runtime(self, case: Case) -> Answer:
        """A crash or a hang counts as a refusal. An exception is the sweep's own bug."""

    def ask_armviz(self, case: Case, runtime: Answer) -> Answer:
        """The verdict must not rest on `runtime`, which only tells whether values are needed."""

    def difference(self, case: Case, actual: Arrays, expected: Arrays) -> str | None:
        """How armviz's outputs differ from the runtime's, if they do."""
