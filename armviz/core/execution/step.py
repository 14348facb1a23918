"""Computing one layer from its producers' values, and what may block that."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armviz.core.budget import require_room, room_for
from armviz.core.cache import CACHE, CacheEntry, cached_on_site
from armviz.core.errors import BlockedError, DataError
from armviz.core.inference.declarations import per_axis_problem
from armviz.core.inference.known_values import SMALL
from armviz.core.inference.operand import Fact
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.inference.workload import Workload, run_afresh, run_workload
from armviz.core.ir.constants import gives_constants
from armviz.core.ir.network import Network
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import Conversion
from armviz.core.tensors.shapes import Shape, compatible, format_shape
from armviz.core.tensors.tensor import frozen

Results: TypeAlias = dict[str, tuple[Array, ...]]
Runner: TypeAlias = Callable[[list[Any]], tuple[Array, ...]]
"""From one stored input a slot, of the inferred shapes, to the stored outputs."""

_workload_of = cached_on_site(Workload)


class StepInput(NamedTuple):
    """Where a slot's values come from, and the shape that inference expects of them."""

    position: int
    layer: str
    output: int
    shape: Shape


class Step:
    """The computing of one layer."""

    def __init__(self, network: Network, site: Site) -> None:
        self.name, self.site = site.node.name, site
        self.is_constant = entry_of(network, self.name).is_constant
        self.sources = [
            StepInput(position, x.source.layer, x.source.index, x.fact.info.shape)
            for position, x in enumerate(site.operands.values())
            if x and x.source
        ]
        self.run = _recalling(site) or _computing(network, site)
        self.is_kept = True
        """Whether the values go into the cache, or only on to later steps."""
        self.last_uses: list[str] = []
        """The layers whose values nothing needs after this step."""

    def compute(self, results: Results) -> tuple[Array, ...]:
        site = self.site
        inputs: list[Any] = [None] * len(site.operands)
        as_inferred = not site.provisional
        for position, layer, output, shape in self.sources:
            inputs[position] = array = results[layer][output]
            if array.shape != shape:
                as_inferred = False
        if as_inferred:
            return self.run(inputs)
        stored = {slot: results[x.layer][x.index] for slot, x in site.node.inputs.items() if x}
        return _run_with_data(site, stored)


def _computing(network: Network, site: Site) -> Runner:
    workload = _workload_of(site)
    conversions = dict(workload.conversions)
    for position, (producer, in_steps) in workload.decoded.items():
        if (entry := network.cached[producer]).is_constant:
            conversions[position] = partial(_decode_once, entry, in_steps, conversions[position])
    return partial(workload.run, site, conversions)


def _recalling(site: Site) -> Runner | None:
    """Inference has already done the arithmetic on shapes, which is most of an exported model."""
    given = [x.fact for x in site.operands.values() if x]
    if not (given and all(map(_is_small_and_known, (*site.facts, *given)))):
        return None
    outputs = tuple(np.asarray(fact.value) for fact in site.facts)
    expected = [np.asarray(fact.value).tobytes() for fact in given]

    def recall(inputs: list[Any]) -> tuple[Array, ...]:
        is_same = [x.tobytes() for x in inputs if x is not None] == expected
        return outputs if is_same else run_afresh(site, inputs)

    return recall


def _is_small_and_known(fact: Fact) -> bool:
    return fact.value is not None and fact.value.size <= SMALL and fact.value.dtype != object


def _decode_once(entry: CacheEntry, in_steps: bool, decode: Conversion, stored: Array) -> Array:
    if (real := entry.decoded.get(in_steps)) is None:
        entry.decoded[in_steps] = real = frozen(decode(stored))
        CACHE.charge(entry, real.nbytes)
    return real


def with_data(site: Site, stored: Mapping[str, Array]) -> Site:
    """Run the rules again now that sizes and fed fields are known."""
    node = site.node
    if node.claim is not None:  # What a file says of a size that data decides is only a hint.
        node = node.without_shapes()
    given = {
        o.slot: Fact(o.fact.info.with_shape(stored[o.slot].shape), value=stored[o.slot])
        for o in site.inputs_and_feeds
    }
    site = infer(node, given, site.options, fold=False)
    check_runnable(site, node.name)
    return site


def _run_with_data(site: Site, stored: Mapping[str, Array]) -> tuple[Array, ...]:
    site = with_data(site, stored)
    values = run_workload(site, stored)
    _check_declared(site, values)
    return values


def _check_declared(site: Site, values: tuple[Array, ...]) -> None:
    """Only the workload can check a declared size that the data decides."""
    for info, value in zip(site.outputs, values, strict=True) if site.provisional else ():
        if not compatible(info.shape, value.shape):
            raise DataError(
                f"{site.node.name}: the output is declared {format_shape(info.shape)}, "
                f"but this data gives {format_shape(value.shape)}."
            )
        if problem := per_axis_problem(info.with_shape(value.shape)):
            raise DataError(f"{site.node.name}: {problem.format(output='its data')}.")


def entry_of(network: Network, name: str) -> CacheEntry:
    """A layer's cache entry, made if need be. Its producers must have theirs."""
    cached = network.cached
    if (entry := cached.get(name)) is not None:
        return entry
    is_constant = gives_constants(network[name], lambda p: p in cached and cached[p].is_constant)
    return cached.setdefault(name, CacheEntry(is_constant))


def check_unblocked(site: Site, target: str) -> None:
    if site.diagnostics and (errors := site.errors):
        raise BlockedError(f"{target} has no value because of this fault: {errors[0].message}")


def check_runnable(site: Site, target: str) -> None:
    check_unblocked(site, target)
    for shape, itemsize in _allocations(site):
        require_room(shape, itemsize, site.node.name)


@cached_on_site
def room_of(site: Site) -> float:
    """The bytes of the largest output; infinite if a fault blocks the layer."""
    if site.errors:
        return math.inf
    return max((room_for(*each) for each in _allocations(site)), default=0)


def _allocations(site: Site) -> list[tuple[Shape, int]]:
    """The shape and item size of each output, as computed. A Constant allocates nothing."""
    infos = site.outputs if site.inputs or not site.operands else []
    return [(info.shape, max(info.dtype.numpy.itemsize, 4)) for info in infos]
