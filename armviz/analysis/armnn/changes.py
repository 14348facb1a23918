"""Checking against Arm NN only the layers whose findings an edit can change."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from armviz.analysis.armnn.checking import (
    connected_to,
    diagnostics_of,
    ends_among,
    first_operator,
    kept_layers,
    verdict_on,
)
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.boundary import inputs_of, output_layers
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.ir.trial import Trial


class _Survey(NamedTuple):
    kept: set[str]
    first: str | None
    dropped_inputs: set[str]
    """Their findings rest on all that they feed."""
    asking: dict[str, list[str]]
    """For each layer, those whose rules look at it as a producer."""
    asking_readers: dict[str, list[str]]
    """For each layer, those whose rules look at what reads it."""


@cached_on_network
def _survey(network: Network) -> _Survey:
    kept, asking, asking_readers = kept_layers(network), defaultdict(list), defaultdict(list)
    for name, site in network.sites.items():
        verdict = verdict_on(network, site, name in kept)
        for producer in verdict.producers:
            asking[producer.node.name].append(name)
        for each in verdict.read:
            asking_readers[each].append(name)
    dropped = inputs_of(network).keys() - kept
    return _Survey(kept, first_operator(network), dropped, asking, asking_readers)


class _Kept:
    """The layers that the optimizer keeps, as a difference from those before an edit."""

    def __init__(self, before: set[str]) -> None:
        self._before, self.flipped = before, set[str]()

    def __contains__(self, name: object) -> bool:
        return (name in self._before) != (name in self.flipped)

    def settle(self, trial: Trial, names: Iterable[str]) -> None:
        """Judge these layers again, readers first, and the producers of each that flips."""
        seen = {name for name in names if name in trial}
        waiting = sorted((-trial.position(name), name) for name in seen)
        while waiting:
            _, name = heapq.heappop(waiting)
            readers = (trial.site(each) for each in trial.consumers(name) if each in self)
            is_read = any(name in connected_to(reader) for reader in readers)
            if (is_read or bool(ends_among(trial, [name]))) != (name in self):
                self.flipped.add(name)
                for producer in set(trial.producers(name)) - seen:
                    seen.add(producer)
                    heapq.heappush(waiting, (-trial.position(producer), producer))


def armnn_diagnostics_at(network: Network, layers: Collection[str]) -> list[Diagnostic]:
    """After the first call on a network, this costs only as much as these layers."""
    return _at(network, layers, _survey(network).kept, _survey(network).first)


def armnn_changes(network: Network, trial: Trial) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """The findings before and after a trial's edits, of each layer where the two may differ."""
    survey, changed = _survey(network), trial.changed()
    both = [(x, name) for x in (network, trial) for name in changed if name in x]
    read = {producer for x, name in both for producer in x.producers(name)}
    if trial.outputs != network.outputs:
        read |= output_layers(network) | output_layers(trial)
    kept = _Kept(survey.kept)
    kept.settle(trial, changed | read)
    layers = changed.union(
        read,
        kept.flipped,
        survey.dropped_inputs,
        *map(trial.producers, kept.flipped),
        *(survey.asking.get(name, ()) for name in changed),
        *(survey.asking_readers.get(name, ()) for name in read),
    )
    return armnn_diagnostics_at(network, layers), _at(trial, layers, kept, survey.first)


def armnn_grounds(network: Network, name: str) -> set[str]:
    """The other layers that Arm NN's rules look at to judge one."""
    verdict = verdict_on(network, network.site(name), name in _survey(network).kept)
    readers = map(network.consumers, verdict.read)
    return {site.node.name for site in verdict.producers}.union(*readers)


def _at(
    network: Network, layers: Iterable[str], kept: set[str] | _Kept, first: str | None
) -> list[Diagnostic]:
    names = network.in_order(name for name in layers if name in network)
    return diagnostics_of(network, names, kept, first)
