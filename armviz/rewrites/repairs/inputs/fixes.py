"""Trying the proposals for a cause at the inputs, once for all of its faults."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeAlias

from armviz.analysis.causes.input_edits import (
    InputEdit,
    Root,
    errors_due_to,
    errors_in,
    input_edits,
    root_of,
    undone,
)
from armviz.analysis.causes.named_sizes import pinned_sizes
from armviz.analysis.causes.roots import baked_names, described
from armviz.analysis.swallowed_sizes import swallowed_sizes
from armviz.core.errors import ArmvizError
from armviz.core.execution.run import Progress
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.edits import Fix, SetFields
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.text import listing
from armviz.rewrites.repairs.inputs import adapters, sizes
from armviz.rewrites.resizing.resize import ResizeInputs

_Test: TypeAlias = Callable[[Network], bool]
_Choices: TypeAlias = Iterable[Iterable[Fix]]
"""Ways to repair, best first. Of each, the first proposal that works is offered."""

_BOTH = (Root.ENCODING, Root.SHAPE)


def input_fixes(network: Network, diagnostic: Diagnostic, progress: Progress | None) -> list[Fix]:
    """Those that leave no fault which the same cause brought, and bring no other."""

    def shared(key: Hashable, choices: _Choices, works: _Test) -> list[Fix]:
        if (key := (input_fixes, key)) not in network.memo:
            trials = ((_tried(network, fix, works, progress) for fix in each) for each in choices)
            network.memo[key] = [fix for each in trials for fix in islice(filter(None, each), 1)]
        return [*network.memo[key]]

    if diagnostic.code is Code.BAKED_SIZE and (names := baked_names(network, diagnostic)):
        choices = sizes.freed(network, names), sizes.fixed(network, names)
        return shared((*names,), choices, _unpins(network, names))
    if diagnostic.code is Code.CHANGED_BATCH:
        return shared(
            diagnostic.code, _choices(network, Root.SHAPE, progress), _keeps_batch(network)
        )
    if diagnostic.is_error and diagnostic.identity in (due := _errors_due_to_both(network)):
        joined = _choices_for_both(network, progress)
        if fixes := shared("both", joined, _mends(network, due)):
            return fixes
    if root := root_of(network, diagnostic):
        return shared(
            root, _choices(network, root, progress), _mends(network, errors_due_to(network, root))
        )
    if diagnostic.code is Code.ELEMENT_COUNT and network[diagnostic.layer].origin:
        return shared(None, [sizes.followed_batch(network)], lambda trial: not errors_in(trial))
    return []


def _choices(network: Network, root: Root, progress: Progress | None) -> _Choices:
    edits = input_edits(network)[root]
    if root is Root.NAMED_SIZES:
        return sizes.followed_names(network), sizes.nearest_named(network)
    if root is Root.ENCODING:
        return adapters.converted(network, edits), _restored(network, edits)
    return _followed(network, progress), _restored(network, edits)


def _followed(network: Network, progress: Progress | None) -> Iterator[Fix]:
    edits = input_edits(network)[Root.SHAPE]
    yield from adapters.rearranged(network, edits)
    yield from sizes.followed(network, edits)
    yield from sizes.followed_nearby(network, edits, progress)


@cached_on_network
def _errors_due_to_both(network: Network) -> Counter[object]:
    """Those of an edit of both type and shape. Empty if undoing one half would mend them all."""
    edits = input_edits(network)
    if not {*_BOTH} <= edits.keys():
        return Counter()
    halves = [undone(network, edits[root]) for root in _BOTH]
    left = errors_in(undone(halves[0], input_edits(halves[0])[Root.SHAPE]))
    needs_both = all(errors_in(half) - left for half in halves)
    return errors_in(network) - left if needs_both else Counter()


def _choices_for_both(network: Network, progress: Progress | None) -> _Choices:
    """The conversion goes in first, since a layer that rearranges keeps the type it is given."""

    def kept() -> Iterator[Fix]:
        for first in adapters.converted(network, input_edits(network)[Root.ENCODING]):
            with suppress(ArmvizError):
                first.apply(converted := network.clone())
                yield from (first.then(x, "; ") for x in _followed(converted, progress))

    encoding, shape = (next(_restored(network, input_edits(network)[root])) for root in _BOTH)
    return kept(), [encoding.then(shape, "; ")]


def _restored(network: Network, edits: list[InputEdit]) -> Iterator[Fix]:
    each = (
        f"{short_name(network, edit.name)} to {described(edit.as_it_was(network), edit.root)}"
        for edit in edits
    )
    undoing = tuple(SetFields(edit.name, edit.undoing) for edit in edits)
    yield Fix(f"Restore {listing(each, most=2)}", undoing)


def _mends(network: Network, due: Counter[object]) -> _Test:
    return lambda trial: errors_in(trial) <= errors_in(network) - due


def _keeps_batch(network: Network) -> _Test:
    return lambda trial: errors_in(trial) <= errors_in(network) and not [*swallowed_sizes(trial)]


def _unpins(network: Network, names: list[str]) -> _Test:
    return lambda trial: (
        errors_in(trial) <= errors_in(network) and pinned_sizes(trial).keys().isdisjoint(names)
    )


def _tried(network: Network, fix: Fix, works: _Test, progress: Progress | None) -> Fix | None:
    trial = network.clone()
    try:
        for edit in fix.edits:
            if progress:
                progress(0, 1)
            watched = replace(edit, progress=progress) if isinstance(edit, ResizeInputs) else edit
            watched.apply(trial)
    except ArmvizError:
        return None
    if not works(trial):
        return None
    if any(isinstance(edit, ResizeInputs) for edit in fix.edits):
        return replace(fix, edits=(Rehearsed(fix, _contents(network), trial.clone()),))
    return fix


@dataclass(frozen=True)
class Rehearsed:
    """A slow fix with its trial's result, which serves for the network that it was tried on."""

    fix: Fix
    contents: object
    result: Network

    def apply(self, network: Network) -> None:
        if _contents(network) == self.contents:
            network.restore(self.result)
        else:
            self.fix.apply(network)


def _contents(network: Network) -> object:
    """Nodes are immutable, and equal only to themselves."""
    return [*network], network.outputs, network.options, network.signature, network.other_signatures
