"""The steps that lead from cached values to those asked for. Runs on other data reuse them."""

import math
from collections.abc import Iterable, Set
from functools import cache, cached_property

import numpy as np

from armviz.core.budget import memory_budget
from armviz.core.cache import CacheEntry
from armviz.core.collector import collector_paused
from armviz.core.execution.step import Results, Step, check_runnable, room_of
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import is_known

_MOST_PLANS = 256
_FEW_BYTES = 16 * 10**6
"""Inner values that take no more than this in all are worth keeping, though nobody asked."""


class Plan:
    """Steps in order. Making one raises if a fault or the memory budget blocks any of them."""

    def __init__(
        self, network: Network, missing: list[str], targets: tuple[str, ...], transient: Set[str]
    ) -> None:
        keep_freed_memory()
        sites = [network.sites[name] for name in missing]
        self._budget, self._missing = memory_budget(), missing
        for site in sites:
            if room_of(site) > memory_budget():
                check_runnable(site, targets[0])
        self.steps = [Step(network, site) for site in sites]
        if transient:
            self._leave_uncached(network, transient)
        last_user = {x.layer: step for step in self.steps for x in step.site.node.sources()}
        for name in last_user.keys() - targets:
            last_user[name].last_uses.append(name)
        self._given = [*{*last_user, *targets}.difference(missing)]

    def _leave_uncached(self, network: Network, names: Set[str]) -> None:
        """All but what a layer outside the plan reads, so that the next output starts from that."""
        due: dict[str, int] = {}
        for position, step in reversed([*enumerate(self.steps)]):
            consumers = network.consumers(step.name)
            step.is_kept = step.name not in names or not all(name in due for name in consumers)
            # Files list all weights first. Each waits for its first use, so that few are alive.
            waits = step.is_constant and not step.is_kept
            due[step.name] = min(due[name] for name in consumers) if waits else position
        self.steps.sort(key=lambda step: due[step.name])

    def start(self, cached: dict[str, CacheEntry]) -> Results | None:
        """The cached values that the steps start from. None if other steps are needed now."""
        if self._budget != memory_budget():
            return None
        for entry in filter(None, map(cached.get, self._missing)):
            if entry.values is not None and not entry.from_samples:
                return None
        results = {}
        for name in self._given:
            given = cached.get(name)
            if given is None or given.from_samples or (values := given.values) is None:
                return None
            results[name] = values
        return results


class Planner:
    """Makes plans, and keeps them for all the runs that share one inference."""

    def __init__(self, fed: Network | None = None) -> None:
        """`fed` is the network of runs that are given data, whose values serve no other run."""
        self._fed = fed
        self._plans: dict[tuple[str, ...], Plan] = {}

    def steps(
        self, network: Network, targets: tuple[str, ...], use_samples: bool
    ) -> tuple[Results, list[Step]]:
        """The cached values to start from, and the steps in order."""
        plan = None if use_samples else self._plans.get(targets)
        if plan and (results := plan.start(network.cached)) is not None:
            return results, plan.steps
        results, missing = find_uncached(network, targets, use_samples)
        if not missing:
            return results, []
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        only_outputs = self._fed is not None and output_layers(network).issuperset(targets)
        transient = self._transient if only_outputs else set()
        with collector_paused():
            self._plans[targets] = plan = Plan(network, missing, targets, transient)
        return results, plan.steps

    @cached_property
    def _transient(self) -> set[str]:
        """The layers whose values are not worth their memory to someone who reads only outputs.

        Those are the inner values, and the real values of 8-bit weights, which are quick to redo.
        """
        network = self._fed
        assert network is not None
        outputs, inner, widened = output_layers(network), {}, {}
        for name, site in network.sites.items():
            if name in outputs or site.errors or not site.inputs:
                continue
            if (shared := network.cached.get(name)) is None:  # The runs' data reaches it.
                is_sized = all(is_known(info.shape) for info in site.outputs)
                inner[name] = room_of(site) if is_sized else math.inf
            elif shared.is_constant and _widens_bytes(site):
                widened[name] = room_of(site)
        large = (rooms for rooms in (inner, widened) if sum(rooms.values()) > _FEW_BYTES)
        return {name for rooms in large for name in rooms}


@cache
def keep_freed_memory() -> None:
    """Once glibc has freed so large a block, it keeps twice that for reuse. Otherwise each run
    gets new pages from the system, and their faults take up to half its time."""
    np.empty(31 * 2**20, np.uint8)


def _widens_bytes(site: Site) -> bool:
    layer = site.layer
    return layer.converts_type and layer.is_pointwise and site.input().dtype.numpy.char in "bB"


def find_uncached(
    network: Network, targets: Iterable[str], use_samples: bool
) -> tuple[Results, list[str]]:
    """The cached values to start from, and the layers to compute from them, in order."""
    results: Results = {}
    missing: set[str] = set()
    needed = list(targets)
    for name in needed:  # The list grows as the walk goes on.
        if name in missing or name in results:
            continue
        entry = network.cached.get(name)
        values = entry.values if entry and (use_samples or not entry.from_samples) else None
        if values is not None:
            results[name] = values
        else:
            missing.add(name)
            needed += [source.layer for source in network[name].sources()]
    return results, network.in_order(missing)
