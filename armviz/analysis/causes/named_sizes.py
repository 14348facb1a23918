"""The part that named sizes have in a fault: the conditions that they break or are pinned by."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from armviz.analysis.causes.baked import Baked, baked_in
from armviz.analysis.conditions.merging import Condition, conditions_of
from armviz.core.dims.dim import named
from armviz.core.dims.solving import Allowed
from armviz.core.execution.paths import LayerPath
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.ir.sizing import sizes_of
from armviz.core.text import listing


class Pin(NamedTuple):
    """The one value that a name may have, and the condition that leaves no other."""

    value: int
    condition: Condition


class Breach(NamedTuple):
    """How named sizes are at odds with the graph, and the layers that the sentence names."""

    names: tuple[str, ...]
    paths: list[LayerPath]
    sentence: str


@cached_on_network
def pinned_sizes(network: Network) -> dict[str, Pin]:
    """The names that have one value left, but for a 1 that passes by broadcasting."""
    pins = {}
    for condition in conditions_of(network):
        test = condition.test
        if isinstance(test, Allowed) and test.low == test.high and set(test.strays) <= {1}:
            pins[condition.names[0]] = Pin(test.low, condition)
    return pins


def holder_of_size(network: Network, condition: Condition, size: int) -> Baked | None:
    return baked_in(network.unsized(), condition.path, size)


@cached_on_network
def breaches(network: Network) -> list[Breach]:
    sizes = sizes_of(network)
    broken = (each for each in conditions_of(network) if each.holds(sizes) is False)
    return [*_disagreements(network), *(_breach(network, each) for each in broken)]


def pinning(network: Network, name: str) -> Breach:
    """Why a size that is free has only one value."""
    value, condition = pinned_sizes(network)[name]
    inputs, holder = _inputs_with(network, name), holder_of_size(network, condition, value)
    sentence = f"{named(name)} is free in the input {short_name(network, inputs[0])}, "
    sentence += f"but {holder.text}." if holder else f"but only {value} works."
    return Breach((name,), _paths(inputs, holder), sentence)


def _breach(network: Network, condition: Condition) -> Breach:
    sizes, test, layer = sizes_of(network), condition.test, short_name(network, condition.layer)
    inputs = [*dict.fromkeys(_inputs_with(network, name)[0] for name in condition.names)]
    values = condition.given(sizes)
    places = f"input{'s' * (len(inputs) > 1)} {listing(short_name(network, x) for x in inputs)}"
    sentence, holder = f"{values} in the {places}, but {layer} needs that {condition}", None
    if isinstance(test, Allowed) and test.high is not None:
        holder = holder_of_size(network, condition, test.high)
        if holder and (test.low == test.high or test.high in holder.numbers):
            sentence += f", because {holder.text}"
        else:
            holder = None
    return Breach(condition.names, _paths(inputs, holder), f"{sentence}.")


def _disagreements(network: Network) -> Iterator[Breach]:
    """An edit of one input's shape sets a name in that input alone."""
    places: dict[str, dict[int, str]] = {}
    for name, layer in inputs_of(network).items():
        for axis, formula in layer.formulas.items():
            if formula.atom and (size := (layer.shape or ())[axis]) is not None:
                places.setdefault(str(formula.atom), {}).setdefault(size, name)
    for name, inputs in places.items():
        if len(inputs) > 1:
            each = (f"{n} in the input {short_name(network, x)}" for n, x in inputs.items())
            sentence = f"{named(name)} is {listing(each, 'but')}."
            yield Breach((name,), _paths(inputs.values()), sentence)


def _inputs_with(network: Network, size: str) -> list[str]:
    """First those in which it is set."""
    found = [
        ((layer.shape or ())[axis] is None, name)
        for name, layer in inputs_of(network).items()
        for axis, formula in layer.formulas.items()
        if size in formula.names
    ]
    return [name for _, name in sorted(found, key=lambda each: each[0])]


def _paths(inputs: Iterable[str], holder: Baked | None = None) -> list[LayerPath]:
    return [*((name,) for name in inputs), *([holder.path] if holder else [])]
