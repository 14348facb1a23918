"""Trying proposals, and ranking those that work."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypeAlias

from armviz.analysis.armnn import ARMNN_CODES, armnn_diagnostics
from armviz.core.errors import ArmvizError
from armviz.core.execution.run import Progress
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.edits import Fix, SetFields
from armviz.core.ir.network import Network
from armviz.rewrites.repairs import (
    armnn,
    connections,
    constants,
    declarations,
    detours,
    encodings,
    fields,
    insertions,
    records,
    sizes,
)

Proposer: TypeAlias = Callable[[Network, Diagnostic], Iterable[Fix]]

_PROPOSERS: tuple[Proposer, ...] = (
    records.mended,
    connections.restored,
    constants.made_up_again,
    declarations.adopted,
    fields.reverted,
    sizes.restored,
    fields.suggested,
    encodings.rescaled,
    encodings.recast,
    detours.in_another_type,
    encodings.retyped,
    constants.counted_from_end,
    insertions.rearranged,
    sizes.matched,
    connections.reconnected,
    insertions.padded_or_cropped,
    fields.other_axes,
)
_LAST_RESORTS: tuple[Proposer, ...] = (declarations.released, constants.refitted)

_MOST_FIXES = 4
_MOST_OF_A_KIND = 3
_MOST_TRIALS_OF_A_KIND = 24
_MOST_FOLLOW_UPS = 2
_EFFORT = 2400
"""How many layers the trials may infer after one clean fix. With n such fixes, it is 1/n²."""


class Outcome(NamedTuple):
    """A proposal that removed the fault and broke nothing before the faulty layer."""

    fix: Fix
    network: Network
    uncovered: list[Diagnostic]
    """New errors on the faulty layer."""
    alike: list[Diagnostic]
    """Errors of the same kind that the layer still has."""
    errors: int
    is_clean: bool
    """Whether there is no new error anywhere."""


def find_fixes(
    network: Network, diagnostic: Diagnostic, progress: Progress | None = None
) -> list[Fix]:
    """The fixes that remove a fault and bring no other on its layer, best first.

    `progress` is called before each trial, and may raise to stop the search.
    """
    search = _Search(network, diagnostic, progress)
    return [outcome.fix for outcome in search.best(_MOST_FOLLOW_UPS)]


class _Search:
    def __init__(self, network: Network, diagnostic: Diagnostic, progress: Progress | None) -> None:
        self._network, self._diagnostic, self._progress = network, diagnostic, progress
        self._before = Counter(map(_identity, self._problems(network)))
        self._tried: set[str] = set()
        self._unfinished: list[Outcome] = []
        self._effort = 0

    def best(self, follow_ups: int) -> list[Outcome]:
        if _identity(self._diagnostic) not in self._before:
            return []
        if self._diagnostic.code in ARMNN_CODES:
            return self._exact(follow_ups)
        found = self._successes(_PROPOSERS)
        found[:0] = islice(self._outcomes(records.newer_opset), 1)  # It changes no layer.
        if not any(outcome.is_clean for outcome in found):
            found += self._successes([fields.guessed])
            found += islice(self._outcomes(constants.clamped), 1)
        if sum(outcome.is_clean for outcome in found) < 2:
            found += self._successes(_LAST_RESORTS)
        if follow_ups and not found:
            found += self._finished(follow_ups - 1)
        found = found or [outcome for outcome in self._unfinished if not outcome.uncovered]
        found.sort(key=lambda outcome: outcome.errors)
        harmless = [outcome for outcome in found if outcome.errors <= self._before.total()]
        return (harmless or found)[:_MOST_FIXES]

    def _exact(self, follow_ups: int) -> list[Outcome]:
        found = self._successes([armnn.restated, armnn.rewritten])
        if follow_ups and not found:
            found += self._finished(follow_ups - 1)
        found = found or self._unfinished
        return [outcome for outcome in found if not outcome.fix.changes_results][:_MOST_FIXES]

    def _successes(self, proposers: Iterable[Proposer]) -> list[Outcome]:
        found: list[Outcome] = []
        for proposer in proposers:
            for outcome in islice(self._outcomes(proposer), _MOST_OF_A_KIND):
                found.append(outcome)
                if self._effort * sum(each.is_clean for each in found) ** 2 > _EFFORT:
                    return found
        return found

    def _outcomes(self, proposer: Proposer) -> Iterator[Outcome]:
        for fix in islice(proposer(self._network, self._diagnostic), _MOST_TRIALS_OF_A_KIND):
            if outcome := self._try(fix):
                if outcome.uncovered or outcome.alike:
                    self._unfinished.append(outcome)
                else:
                    yield outcome

    def _finished(self, follow_ups: int) -> Iterator[Outcome]:
        """A rule may stop at one fault and hide the next: join a fix for each."""
        for first, repaired, uncovered, alike, *_ in self._unfinished[:_MOST_OF_A_KIND]:
            search = _Search(repaired, (uncovered + alike)[0], self._progress)
            for second, *_ in search.best(follow_ups)[:1]:
                outcome = self._try(_joined(first, second))
                if outcome and not outcome.uncovered:
                    yield outcome

    def _try(self, fix: Fix) -> Outcome | None:
        if fix.title in self._tried:
            return None
        if self._progress:
            self._progress(len(self._tried), len(self._tried) + 1)
        self._tried.add(fix.title)
        trial, name = self._network.clone(), self._diagnostic.layer
        try:
            fix.apply(trial)
        except ArmvizError:
            return None
        problems = self._problems(trial)
        sites = self._network.sites
        self._effort += sum(site is not sites.get(layer) for layer, site in trial.sites.items())
        after, fault = Counter(map(_identity, problems)), _identity(self._diagnostic)
        if after[fault] >= self._before[fault]:
            return None
        gained = after - self._before
        new = [found for found in problems if _identity(found) in gained]
        # A fault upstream would only hide this one.
        if new and {found.layer for found in new} & trial.ancestors(*trial.producers(name)):
            return None
        uncovered = [found for found in new if found.layer == name]
        alike = [f for f in problems if f.layer == name and f.code is self._diagnostic.code]
        if not sites[name].errors and sites[name].outputs != trial.sites[name].outputs:
            fix = replace(fix, changes_results=True)
        return Outcome(fix, trial, uncovered, alike, len(problems), not new)

    def _problems(self, network: Network) -> list[Diagnostic]:
        code = self._diagnostic.code
        problems = [
            found for found in network.diagnostics() if found.is_error or found.code is code
        ]
        return problems + armnn_diagnostics(network) if code in ARMNN_CODES else problems


def _joined(first: Fix, second: Fix) -> Fix:
    changes = first.changes_results or second.changes_results
    if (earlier := _fields_set(first)) and earlier <= _fields_set(second):
        return replace(second, changes_results=changes)
    title = f"{first.title}, then {second.title[0].lower()}{second.title[1:]}"
    return Fix(title, first.edits + second.edits, changes)


def _fields_set(fix: Fix) -> set[tuple[str, str]]:
    return {(e.layer, name) for e in fix.edits if isinstance(e, SetFields) for name in e.fields}


def _identity(found: Diagnostic) -> object:
    """What stays the same about a fault while its numbers change."""
    return found.layer, found.code, found.rule, found.field_name, found.slot, found.clashes
