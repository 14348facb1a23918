"""Finding an earlier layer to blame, where one graph is a conversion or rewrite of the other.

A converter adds and drops layers, and a layer may differ only until a later one undoes that. So
such a layer is blamed only if the next pair agrees once it is put right.
"""

from collections.abc import Container, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from armviz.analysis.compare.matching.layouts import Order, possible_orders
from armviz.analysis.compare.matching.units import Unit
from armviz.analysis.compare.measuring.links import Links, Outcome
from armviz.analysis.compare.measuring.sides import Stored
from armviz.analysis.compare.measuring.trials import Trial
from armviz.core.errors import RunError

_MOST_TRIED = 12


class Suspect(NamedTuple):
    name: str
    graph: str
    """For a layer that one graph alone has, "first" or "second". Empty for a pair of layers."""
    put_right: tuple[Stored, Stored]
    """For each graph, the values that it would give."""


def find_culprit(
    links: Links,
    failed: Outcome,
    order: Order | None,
    unsettled: Mapping[str, Outcome],
    paired: Container[Unit],
) -> tuple[Suspect, Outcome] | None:
    """The layer at fault, and the outcome without that fault. `unsettled` holds the earlier pairs
    that differ."""
    for suspect in islice(_suspects(links, failed, unsettled, paired), _MOST_TRIED):
        outcome = links.attempt(failed.ends, order, suspect.put_right)
        if outcome.fault is None:
            return suspect, outcome
    return None


def is_only_rearranged(outcome: Outcome) -> bool:
    """Whether two layers give the same values in another order, as a Flatten of NHWC does."""
    if outcome.trials is None or not outcome.ends.ours.core.layer.moves_data():
        return False
    (first, second), (ours, theirs) = outcome.trials, outcome.ends.tensors[0]
    try:
        return np.array_equal(np.sort(first.real(ours), None), np.sort(second.real(theirs), None))
    except RunError:
        return False


def _suspects(
    links: Links, failed: Outcome, unsettled: Mapping[str, Outcome], paired: Container[Unit]
) -> Iterator[Suspect]:
    for name in failed.layers:
        if name in unsettled and (differing := unsettled[name].links):
            ours, theirs = links.shared(differing)
            own = {link.ours: links.a.run[link.ours] for link in differing}
            yield Suspect(name, "", (own | ours, theirs))
    if failed.trials and links.judge.is_conversion:
        first, second = failed.trials
        yield from (Suspect(n, "second", ({}, values)) for n, values in _bypasses(second, paired))
        yield from (Suspect(n, "first", (values, {})) for n, values in _bypasses(first, paired))


def _bypasses(trial: Trial, paired: Container[Unit]) -> Iterator[tuple[str, Stored]]:
    """Each layer that one graph alone has, with its input in place of its output: as it is, or
    in the layout that the output should have had."""
    side = trial.side
    for name in trial.region.layers:
        unit = side.units.owners.get(name)
        if not unit or unit.result != name or unit in paired or len(unit.producers) != 1:
            continue
        source = next(each for each in side.sources(unit) if each.layer not in side.units.constants)
        try:
            real = trial.real(source)
        except RunError:
            real = side.real(source)
        shape = side.run[unit.exits[0][0]].shape
        moved = [real.transpose(n) if n else real for n in possible_orders(real.shape, shape)]
        for values in [each.reshape(shape) for each in moved] or [real]:
            yield unit.name, {handle: side.stored(handle, values) for handle in unit.exits[0]}
