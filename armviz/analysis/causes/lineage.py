"""Where a tensor's size, rank, type or scale comes from, traced back from layer to layer."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping

from armviz.analysis.causes.derivations import Derivation, Property, derivation, site_of
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network, cached_on_network, reachable

_NEAR = 64
_STEPS_A_LAYER = 16


def trace(
    network: Network, starts: Iterable[Property], near: float = _NEAR
) -> dict[Property, Derivation]:
    """The steps behind these properties, nearest first.

    After `near` steps, layers that only pass a property on are skipped, so that a fault at the end
    of a long chain costs no more than one at its start.
    """
    steps, waiting = dict[Property, Derivation](), deque(starts)
    while waiting:
        prop = waiting.popleft()
        if prop not in steps and (step := derivation(network, prop)):
            if len(steps) > near and step.passes_on and step.carried:
                origin = origin_of(network, step.carried)
                step = step._replace(sources=[origin], carried=origin)
            steps[prop] = step
            waiting += step.sources
    return steps


@cached_on_network
def reach_in(network: Network) -> int:
    """How many layers to look at one by one for a fault's repair. Many faults share a budget."""
    return max(_NEAR, _STEPS_A_LAYER * len(network) // max(len(network.errors()), 1))


def origin_of(network: Network, prop: Property) -> Property:
    """Where a property was last changed. Each layer on the way is passed once for all faults."""
    origins, passed = _origins(network), dict[Property, None]()
    while prop not in origins and prop not in passed:
        if not ((step := derivation(network, prop)) and step.passes_on and step.carried):
            break
        passed[prop], prop = None, step.carried
    origins.update(dict.fromkeys(passed, origin := origins.get(prop, prop)))
    return origin


@cached_on_network
def _origins(network: Network) -> dict[Property, Property]:
    return {}


def leading_to(steps: Mapping[Property, Derivation], roots: Iterable[Property]) -> set[Property]:
    """These roots, and the properties that rest on any of them."""
    readers = defaultdict(list)
    for step in steps.values():
        for source in step.sources:
            readers[source].append(step.prop)
    return reachable(roots, readers.__getitem__)


def inputs_among(network: Network, steps: Mapping[Property, Derivation]) -> Iterator[Property]:
    ends = (prop for prop, step in steps.items() if not step.sources)
    return (prop for prop in ends if isinstance(site_of(network, prop).layer, Input))
