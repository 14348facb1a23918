"""Sizes that satisfy a graph's conditions: the nearest to some that are wanted, or small ones."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from itertools import count, islice

import numpy as np

from armviz.analysis.conditions.merging import needs_of
from armviz.core.dims.dim import named
from armviz.core.dims.domain import Domain, domain_of
from armviz.core.dims.relations import Clause, names_in, satisfied
from armviz.core.dims.solving import Allowed
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.ir.sizing import sizes_of
from armviz.core.tensors.dtypes import Array

_REACHES = (1, 64, 256, 4096)
"""How many values of each name to try. A short reach first keeps all names near their wishes."""
_MOST_TRIES = 2000
_PICTURE, _LENGTH = 64, 8


def sample_sizes(
    network: Network, sizes: Mapping[str, int | None] | None = None
) -> dict[str, int] | None:
    """A size for every name: its own, or that in `sizes`, and else a small one that works."""
    sizes = sizes_of(network) if sizes is None else sizes
    given = {name: size for name, size in sizes.items() if size is not None}
    wanted: dict[str, int] = {}
    for layer in inputs_of(network).values():
        for axis, formula in layer.formulas.items():
            for name in sorted(formula.names):
                wanted.setdefault(str(name), _usual_size(layer, axis))
    return nearest_sizes(network, wanted | given, fixed=given)


@cached_on_network
def nearest_shapes(network: Network) -> dict[str, tuple[int | None, ...]] | None:
    """For the inputs that must change, the shapes nearest to their own at which no layer fails."""
    upstream = network.ancestors(*network.faulty_layers())
    inputs = {name: layer for name, layer in inputs_of(network).items() if name in upstream}
    opened, wanted = network.clone(), dict[str, int]()
    for name, layer in inputs.items():
        names = [f"{name} {axis}" for axis in range(len(layer.shape or ()))]
        wanted |= {n: size for n, size in zip(names, layer.shape or (), strict=True) if size}
        dims = layer.sizes and tuple(
            named(n) if n in wanted else size for n, size in zip(names, layer.sizes, strict=True)
        )
        opened.update(replace(network[name], layer=layer.resized(dims)))
    if opened.errors():
        return None
    if (found := nearest_sizes(opened, wanted)) is None:
        return None
    shapes = {
        name: tuple(
            found.get(f"{name} {axis}", size) for axis, size in enumerate(layer.shape or ())
        )
        for name, layer in inputs.items()
    }
    return {name: shape for name, shape in shapes.items() if shape != (inputs[name].shape or ())}


def nearest_sizes(
    network: Network, wanted: Mapping[str, int], fixed: Container[str] = ()
) -> dict[str, int] | None:
    """Sizes for these names that satisfy their conditions. None if the search finds none."""
    clauses = frozenset(clause for clause in needs_of(network) if names_in(clause) <= wanted.keys())
    domain = domain_of(clauses)
    if None in domain.allowed.values():
        return None
    for reach in _REACHES:
        options = {
            name: np.array([size] if name in fixed else _near(domain, name, size, reach))
            for name, size in wanted.items()
        }
        if found := next(_assignments(options, [*clauses], {}, count()), None):
            return found
    return None if wanted else {}


def _near(domain: Domain, name: str, size: int, reach: int) -> list[int]:
    allowed = next((own for atom, own in domain.allowed.items() if atom == name), None)
    return [*islice((allowed or Allowed()).near(size), reach)]


def _assignments(
    options: Mapping[str, Array],
    clauses: list[Clause],
    chosen: dict[str, int],
    tries: Iterator[int],
) -> Iterator[dict[str, int]]:
    """Each name in turn takes the values that satisfy the clauses which it completes."""
    name = next((name for name in options if name not in chosen), None)
    if name is None:
        yield chosen
        return
    values = options[name]
    with np.errstate(all="ignore"):
        for clause in clauses:
            if names_in(clause) - chosen.keys() == {name}:
                passes = satisfied(clause, {**chosen, name: values})
                values = values[np.broadcast_to(passes, values.shape)]
    is_tied = any(name in names and len(names) > 1 for names in map(names_in, clauses))
    for value in values[: None if is_tied else 1].tolist():
        if next(tries) > _MOST_TRIES:
            return
        yield from _assignments(options, clauses, {**chosen, name: value}, tries)


def _usual_size(layer: Input, axis: int) -> int:
    shape = layer.shape or ()
    if axis == 0 and len(shape) > 1:
        return 1
    is_picture = len(shape) == 4 and len(layer.formulas.keys() - {0}) > 1
    return _PICTURE if is_picture else _LENGTH
