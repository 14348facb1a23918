"""Counts a sweep's results, in all and by operator and kind of change."""

from collections import Counter, defaultdict

from scripts.sweeps.cases import Outcome
from scripts.sweeps.harness import Result

TARGET = 0.99
"""The part of the runtime's refusals that armviz must catch."""


class Tally:
    def __init__(self) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.asides: dict[str, Counter[Outcome]] = defaultdict(Counter)
        self.operators: set[str] = set()
        self.changes: Counter[str] = Counter()
        self._by_operator: dict[Outcome, Counter[str]] = defaultdict(Counter)
        self._by_change: dict[Outcome, Counter[str]] = defaultdict(Counter)

    def add(self, result: Result) -> None:
        case, outcome = result.case, result.outcome
        self.operators.add(case.operator)
        self.changes[case.change] += 1
        counts = self.asides[result.runtime.aside or ""] if result.is_aside else self.outcomes
        counts[outcome] += 1
        if result.is_failure:
            self._by_operator[outcome][case.operator] += 1
            self._by_change[outcome][case.change] += 1

    def meets_targets(self) -> bool:
        forbidden = (Outcome.FALSE_ALARM, Outcome.WRONG_VALUES, Outcome.CRASHED)
        return _caught(self.outcomes) >= TARGET and not any(map(self.outcomes.get, forbidden))

    @property
    def agreement(self) -> float:
        """The part of the models on which armviz and the runtime agree."""
        agreed = sum(count for outcome, count in self.outcomes.items() if not outcome.is_failure)
        return agreed / max(self.outcomes.total(), 1)

    def __str__(self) -> str:
        everything = sum(self.asides.values(), self.outcomes)
        lines = [
            f"{everything.total():,} models of {len(self.operators)} operators",
            f"Changes: {_counts(self.changes)}",
            _counts(self.outcomes),
            *(f"Set aside, {why}: {_counts(counts)}" for why, counts in self.asides.items()),
        ]
        for outcome in self._by_operator:
            lines.append(f"{outcome}, by operator: {_counts(self._by_operator[outcome])}")
            lines.append(f"{outcome}, by change: {_counts(self._by_change[outcome])}")
        lines.append(f"Agreed on {self.agreement:.2%} of models")
        lines.append(f"Caught {_caught(self.outcomes):.2%} of refusals")
        if self.asides:
            lines.append(f"Caught {_caught(everything):.2%} with those set aside")
        return "\n".join(lines)


def _caught(counts: Counter[Outcome]) -> float:
    refused = counts[Outcome.CAUGHT] + counts[Outcome.MISSED]
    return counts[Outcome.CAUGHT] / refused if refused else 1.0


def _counts(counts: Counter[str] | Counter[Outcome]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
