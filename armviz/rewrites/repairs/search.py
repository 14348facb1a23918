"""Trying proposals, and ranking those that work."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from armviz.analysis.armnn import ARMNN_CODES
from armviz.analysis.causes.input_edits import Root, errors_due_to, root_of
from armviz.core.execution.paths import Inside, LayerPath, network_at, site_at
from armviz.core.execution.run import Progress
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.edits import Fix, SetData, SetFields
from armviz.core.ir.network import Network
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
from armviz.rewrites.repairs.effects import effect_of, is_present, open_sizes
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
    connections.outputs_dropped,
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
    growth: int
    """How many more problems the network then has."""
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
    if root is Root.NAMED_SIZES:  # Any size may have suited a layer before it was edited.
        fixes[:0] = _Search(network, diagnostic, progress).clean(fields.reverted)
    if root is None or errors_due_to(network, root).total() > _MOST_PATCHED:
        return fixes[:_MOST_FIXES]
    patches = [each for each in _Search(network, diagnostic, progress).best() if each.is_clean]
    if network[diagnostic.layer].origin:
        patches = [*filter(_is_honest_patch, patches)]
    fixes += [each.fix for each in patches if not _resizes_input(network, each.fix)]
    return [*{fix.title: fix for fix in fixes}.values()][:_MOST_FIXES]


def _resizes_input(network: Network, fix: Fix) -> bool:
    return not _fields_set(fix).isdisjoint((name, "shape") for name in inputs_of(network))


def _is_honest_patch(outcome: Outcome) -> bool:
    """It says that it needs retraining, or only stores a constant anew. Others hide the fault."""
    stores = all(isinstance(edit, SetData) for _, edit in edits_by_place(outcome.fix))
    return outcome.retrains or (stores and not outcome.fix.changes_results)


class _Search:
    def __init__(self, network: Network, diagnostic: Diagnostic, progress: Progress | None) -> None:
        self._network, self._diagnostic, self._progress = network, diagnostic, progress
        self._tried: set[str] = set()
        self._unfinished: list[Outcome] = []
        self._effort = 0

    def clean(self, proposer: Proposer) -> list[Fix]:
        return [outcome.fix for outcome in self._successes([proposer]) if outcome.is_clean]

    def best(self, follow_ups: int = _MOST_FOLLOW_UPS) -> list[Outcome]:
        fault = self._diagnostic
        if not is_present(self._network, fault) or self._is_obstacle():
            return []
        if fault.code in ARMNN_CODES:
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
        found.sort(key=lambda outcome: (outcome.retrains, outcome.growth, outcome.open_sizes))
        harmless = [outcome for outcome in found if outcome.growth <= 0]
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
            search = _Search(repaired.clone(), (uncovered + alike)[0], self._progress)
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
        fault, path = self._diagnostic, self._diagnostic.path
        if (effect := effect_of(self._network, fix, fault)) is None:
            return None
        self._effort += len(effect.reached)
        if not effect.removes(self._network, fault):
            return None
        trial, new, left = effect.trial, effect.new.get(path[0], ()), effect.left[path[0]]
        uncovered = [found for found in new if _overlap(found.path, path)]
        alike = [found for found in left if found.path == path and found.code is fault.code]
        old = site_at(self._network, path)
        is_sound = not old.errors and path[-1] in network_at(trial, path)  # It may be replaced.
        if is_sound and old.outputs != site_at(trial, path).outputs:
            fix = replace(fix, changes_results=True)
        retrains = needs_retraining(self._network, fault, fix)
        holders = (site_at(trial, path[:end]) for end in range(1, len(path), 2))
        left_open = open_sizes(fact for holder in holders for fact in holder.facts)
        return Outcome(
            fix, trial, uncovered, alike, effect.growth, not effect.new, retrains, left_open
        )


def _overlap(a: LayerPath, b: LayerPath) -> bool:
    """Whether two layers are the same, or one holds the other."""
    return a[: len(b)] == b[: len(a)]


def _with_remark(outcome: Outcome) -> Outcome:
    fix = outcome.fix
    if not outcome.retrains or fix.title.endswith(_RETRAINING):
        return outcome
    return outcome._replace(fix=replace(fix, title=fix.title + _RETRAINING))


def _joined(first: Fix, second: Fix) -> Fix:
    """A second fix that sets all the first one's fields again takes its place."""
    both = first.then(second)
    if (earlier := _fields_set(first)) and earlier <= _fields_set(second):
        return replace(second, changes_results=both.changes_results)
    return both


def _fields_set(fix: Fix) -> set[LayerPath]:
    """The path of each layer, with the field after it."""
    edits = ((prefix, x) for prefix, x in edits_by_place(fix) if isinstance(x, SetFields))
    return {(*prefix, edit.layer, name) for prefix, edit in edits for name in edit.fields}
