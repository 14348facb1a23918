"""Trying proposals, and ranking those that work."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from armviz.analysis.armnn import ARMNN_CODES, armnn_diagnostics
from armviz.analysis.causes.input_edits import Root, errors_due_to, root_of
from armviz.analysis.size_faults import size_faults
from armviz.core.errors import ArmvizError
from armviz.core.execution.paths import Inside, LayerPath, network_at, site_at
from armviz.core.execution.run import Progress
from armviz.core.inference.counts import is_open
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import Fact
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.edits import Fix, SetData, SetFields
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.ir.signatures import signature_network
from armviz.layers.shape.reshape import EnsureShape
from armviz.rewrites.repairs import (
    armnn,
    connections,
    constants,
    declarations,
    detours,
    encodings,
    fields,
    insertions,
    sizes,
)
from armviz.rewrites.repairs.inputs import input_fixes
from armviz.rewrites.repairs.placing import Proposer, edits_by_place, locally
from armviz.rewrites.repairs.retraining import needs_retraining
from armviz.rewrites.repairs.spelling import records

_PROPOSERS: tuple[Proposer, ...] = (
    locally(records.mended),
    locally(connections.restored),
    locally(constants.made_up_again),
    locally(declarations.adopted),
    fields.reverted,
    sizes.restored,
    locally(fields.suggested),
    locally(encodings.rescaled),
    locally(encodings.recast),
    locally(detours.in_another_type),
    locally(encodings.retyped),
    locally(constants.counted_from_end),
    locally(insertions.rearranged),
    sizes.matched,
    locally(connections.reconnected),
    locally(insertions.padded_or_cropped),
    locally(fields.other_axes),
)
_LAST_RESORTS: tuple[Proposer, ...] = (locally(declarations.released), constants.refitted)

_MOST_FIXES = 4
_MOST_OF_A_KIND = 3
_MOST_TRIALS_OF_A_KIND = 24
_MOST_FOLLOW_UPS = 2
_MOST_PATCHED = 2
"""If an edit of the inputs causes more errors, only the fixes that mend them all are offered."""
_RETRAINING = ", which needs retraining"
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
    retrains: bool
    open_sizes: int
    """How many the layer's holders leave to the run."""


def find_fixes(
    network: Network, diagnostic: Diagnostic, progress: Progress | None = None
) -> list[Fix]:
    """The fixes that remove a fault and bring no other on its layer, best first.

    `progress` is called before each trial, and may raise to stop the search.
    """
    if (name := diagnostic.signature) is not None:
        own = find_fixes(
            signature_network(network, name), replace(diagnostic, signature=None), progress
        )
        return [replace(x, edits=tuple(Inside((name,), edit) for edit in x.edits)) for x in own]
    root = root_of(network, diagnostic)
    fixes = input_fixes(network, diagnostic, progress)
    if not fixes:
        return [outcome.fix for outcome in _Search(network, diagnostic, progress).best()]
    if root is Root.NAMED_SIZES and _has_edited_layers(network):  # Any size may have suited them.
        fixes[:0] = _Search(network, diagnostic, progress).clean(fields.reverted)
    if root is None or errors_due_to(network, root).total() > _MOST_PATCHED:
        return fixes[:_MOST_FIXES]
    patches = [each for each in _Search(network, diagnostic, progress).best() if each.is_clean]
    if network[diagnostic.layer].origin:
        patches = [*filter(_is_honest_patch, patches)]
    fixes += [each.fix for each in patches if not _resizes_input(network, each.fix)]
    return [*{fix.title: fix for fix in fixes}.values()][:_MOST_FIXES]


@cached_on_network
def _has_edited_layers(network: Network) -> bool:
    claims = ((site.node.claim, site.layer) for site in network.sites.values() if not site.feeds)
    return any(claim and claim.descriptor != layer for claim, layer in claims)


def _resizes_input(network: Network, fix: Fix) -> bool:
    return not _fields_set(fix).isdisjoint((name, "shape") for name in inputs_of(network))


def _is_honest_patch(outcome: Outcome) -> bool:
    """It says that it needs retraining, or only stores a constant anew. Others hide the fault."""
    stores = all(isinstance(edit, SetData) for _, edit in edits_by_place(outcome.fix))
    return outcome.retrains or (stores and not outcome.fix.changes_results)


class _Search:
    def __init__(self, network: Network, diagnostic: Diagnostic, progress: Progress | None) -> None:
        self._network, self._diagnostic, self._progress = network, diagnostic, progress
        self._before = Counter(found.identity for found in self._problems(network))
        self._tried: set[str] = set()
        self._unfinished: list[Outcome] = []
        self._effort = 0

    def clean(self, proposer: Proposer) -> list[Fix]:
        return [outcome.fix for outcome in self._successes([proposer]) if outcome.is_clean]

    def best(self, follow_ups: int = _MOST_FOLLOW_UPS) -> list[Outcome]:
        if self._diagnostic.identity not in self._before or self._is_obstacle():
            return []
        if self._diagnostic.code in ARMNN_CODES:
            return self._exact(follow_ups)
        found = self._successes(_PROPOSERS)
        found[:0] = islice(self._outcomes(records.newer_opset), 1)  # It changes no layer.
        found = self._with_sizes_that_work(found)
        if not any(outcome.is_clean for outcome in found):
            found += self._successes([locally(fields.guessed)])
            found += islice(self._outcomes(locally(constants.clamped)), 1)
        if sum(outcome.is_clean for outcome in found) < 2:
            found += self._successes(_LAST_RESORTS)
        if follow_ups and not found:
            found += self._finished(follow_ups - 1)
        found = found or [outcome for outcome in self._unfinished if not outcome.uncovered]
        if any(each.is_clean and each.retrains for each in found):  # No broken one goes before it.
            found = [outcome for outcome in found if outcome.is_clean]
        found.sort(key=lambda outcome: (outcome.retrains, outcome.errors, outcome.open_sizes))
        harmless = [outcome for outcome in found if outcome.errors <= self._before.total()]
        return [*map(_with_remark, (harmless or found)[:_MOST_FIXES])]

    def _with_sizes_that_work(self, found: list[Outcome]) -> list[Outcome]:
        """An input size that suits this layer may fail at a later one."""
        failing = [
            each for each in found if not each.is_clean and _resizes_input(self._network, each.fix)
        ]
        if not failing:
            return found
        others = [each for each in found if not any(each is other for other in failing)]
        nearest = self._successes([sizes.nearest_inputs])
        return others + nearest if nearest else found

    def _is_obstacle(self) -> bool:
        """Whatever gets a tensor past a guard that resizing left makes the model wrong."""
        layer = site_at(self._network, self._diagnostic.path).layer
        is_guard = isinstance(layer, EnsureShape) and bool(layer.reason)
        return is_guard and self._diagnostic.code is Code.SHAPE_MISMATCH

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
        trial, path = self._network.clone(), self._diagnostic.path
        try:
            fix.apply(trial)
        except ArmvizError:
            return None
        problems = self._problems(trial)
        sites = self._network.sites
        self._effort += sum(site is not sites.get(layer) for layer, site in trial.sites.items())
        after, fault = Counter(found.identity for found in problems), self._diagnostic.identity
        if after[fault] >= self._before[fault]:
            return None
        gained = after - self._before
        new = [found for found in problems if found.identity in gained]
        if new and self._is_hidden(trial, new):
            return None
        uncovered = [found for found in new if _overlap(found.path, path)]
        alike = [f for f in problems if f.path == path and f.code is self._diagnostic.code]
        old = site_at(self._network, path)
        if path[-1] in network_at(trial, path):  # A fix may replace the layer.
            site = site_at(trial, path)
            if not old.errors and old.outputs != site.outputs:
                fix = replace(fix, changes_results=True)
            was, now = (_open_sizes(x.fact for x in each.inputs) for each in (old, site))
            if now > was and len(path) == 1:
                return None
        retrains = needs_retraining(self._network, self._diagnostic, fix)
        holders = (site_at(trial, path[:end]) for end in range(1, len(path), 2))
        left_open = _open_sizes(fact for holder in holders for fact in holder.facts)
        return Outcome(fix, trial, uncovered, alike, len(problems), not new, retrains, left_open)

    def _is_hidden(self, trial: Network, new: list[Diagnostic]) -> bool:
        """Whether there is a new fault upstream of the layer, or of a holder around it."""
        path = self._diagnostic.path
        for at in range(0, len(path), 2):
            inner, name = network_at(trial, path[: at + 1]), path[at]
            known = inner if name in inner else network_at(self._network, path[: at + 1])
            upstream = inner.ancestors(*filter(inner.__contains__, known.producers(name)))
            if any(f.path[:at] == path[:at] and f.path[at] in upstream for f in new):
                return True
        return False

    def _problems(self, network: Network) -> list[Diagnostic]:
        code = self._diagnostic.code
        problems = [
            found
            for found in network.diagnostics()
            if found.innermost.is_error or found.code is code
        ]
        if code is Code.NO_SIZE_WORKS:
            problems += (found for found in size_faults(network) if found.is_error)
        return problems + armnn_diagnostics(network) if code in ARMNN_CODES else problems


def _overlap(a: LayerPath, b: LayerPath) -> bool:
    """Whether two layers are the same, or one holds the other."""
    return a[: len(b)] == b[: len(a)]


def _open_sizes(facts: Iterable[Fact]) -> int:
    """Where branches or rounds disagree about a size, no rule can fault it. Nor is it mended."""
    return sum(is_open(size) for fact in facts for size in fact.info.sizes or ())


def _with_remark(outcome: Outcome) -> Outcome:
    fix = outcome.fix
    if not outcome.retrains or fix.title.endswith(_RETRAINING):
        return outcome
    return outcome._replace(fix=replace(fix, title=fix.title + _RETRAINING))


def _joined(first: Fix, second: Fix) -> Fix:
    changes = first.changes_results or second.changes_results
    if (earlier := _fields_set(first)) and earlier <= _fields_set(second):
        return replace(second, changes_results=changes)
    title = f"{first.title}, then {second.title[0].lower()}{second.title[1:]}"
    return Fix(title, first.edits + second.edits, changes)


def _fields_set(fix: Fix) -> set[LayerPath]:
    """The path of each layer, with the field after it."""
    edits = ((prefix, x) for prefix, x in edits_by_place(fix) if isinstance(x, SetFields))
    return {(*prefix, edit.layer, name) for prefix, edit in edits for name in edit.fields}
