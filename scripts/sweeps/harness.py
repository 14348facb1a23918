"""Runs a sweep: makes each case, asks the runtime and armviz, and judges their answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from scripts.sweeps.cases import Answer, Case, Outcome, Sweep
from scripts.sweeps.isolation import DiedError, Isolated, RaisedError


@dataclass(frozen=True, repr=False)
class Result:
    label: str
    """SEED:NUMBER, from which the case can be made again."""
    case: Case
    runtime: Answer
    outcome: Outcome
    detail: str
    """What armviz said, or how its values differ."""

    @property
    def is_aside(self) -> bool:
        """Whether it is tallied apart. Nothing excuses a crash."""
        return self.runtime.aside is not None and self.outcome is not Outcome.CRASHED

    @property
    def is_failure(self) -> bool:
        return self.outcome.is_failure and not self.is_aside

    def __repr__(self) -> str:
        case, aside = self.case, f" ({self.runtime.aside})" if self.runtime.aside else ""
        why = " ".join((self.detail or self.runtime.refusal or "").split())
        return f"{self.label} {self.outcome}{aside}: {case.operator}, {case.about}: {why[-300:]}"

    def in_full(self) -> str:
        case, runtime = self.case, self.runtime
        lines = [
            f"{self.label}: {case.operator}, {case.change}: {case.about}",
            *(f"input {name}: {x.dtype} {x.shape}" for name, x in case.feeds.items()),
            f"runtime: {runtime.refusal or 'runs it'}",
            f"armviz: {self.detail or 'no error'}",
            f"{self.outcome} ({runtime.aside})" if runtime.aside else self.outcome,
        ]
        return "\n".join(lines)


def run_sweep(sweep: Sweep, seed: int, numbers: Iterable[int]) -> Iterator[Result]:
    """A case depends only on the seed and its number."""
    with Isolated(sweep.ask_runtime) as ask_runtime, Isolated(sweep.ask_armviz) as ask_armviz:
        for number in numbers:
            case = sweep.make_case(np.random.default_rng([seed, number]), number)
            try:
                runtime = ask_runtime(case)
            except DiedError as death:
                runtime = Answer(str(death))
            try:
                ours = ask_armviz(case, runtime)
                outcome, detail = _judge(sweep, case, runtime, ours)
                if outcome.is_failure and not runtime.aside and hasattr(sweep, "excuse"):
                    runtime = replace(runtime, aside=sweep.excuse(case, runtime, ours))
            except (DiedError, RaisedError) as error:
                outcome, detail = Outcome.CRASHED, str(error)
            yield Result(f"{seed}:{number}", case, runtime, outcome, detail)


def failures(sweep: Sweep, seed: int, models: int) -> list[Result]:
    """For tests: the cases of a short sweep on which armviz is wrong."""
    return [result for result in run_sweep(sweep, seed, range(models)) if result.is_failure]


def _judge(sweep: Sweep, case: Case, runtime: Answer, ours: Answer) -> tuple[Outcome, str]:
    if ours.refusal and runtime.refusal and ours.kind != runtime.kind:
        return Outcome.WRONG_KIND, ours.refusal
    if ours.refusal is not None:
        return Outcome.FALSE_ALARM if runtime.refusal is None else Outcome.CAUGHT, ours.refusal
    if runtime.refusal is not None:
        return Outcome.MISSED, ""
    if not ours.outputs:
        return Outcome.NOT_COMPUTED, ""
    if difference := sweep.difference(case, ours.outputs, runtime.outputs):
        return Outcome.WRONG_VALUES, difference
    return Outcome.AGREED, ""
