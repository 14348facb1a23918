"""One layer of a run, with the links between its inputs and its outputs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from armviz.analysis.tracing.masks import checked_index
from armviz.analysis.tracing.moved import FILLED, Moved, first_numbers, origins
from armviz.analysis.tracing.separable import Separable
from armviz.core.budget import require_room
from armviz.core.cache import CACHE, CacheEntry, cached_on_site
from armviz.core.errors import ArmvizError, NotFoundError, UsageError, WorkloadBugError
from armviz.core.execution.run import Run
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.node import Handle
from armviz.core.reading import WHOLE, Index, Margins, Reading, Taps
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import is_known
from armviz.core.text import suggestion

Linkage: TypeAlias = Separable | Moved

_separable_links: Callable[[Site], dict[int, dict[str, Separable]]] = cached_on_site(lambda _: {})
_entries: Callable[[Site | CacheEntry], dict[str, CacheEntry]] = cached_on_site(lambda _: {})


class TracedLayer:
    """A layer whose sizes are all known. Values are computed only if a size or link needs them."""

    def __init__(self, run: Run, name: str) -> None:
        self.run, self.name, self.site = run, name, run.settled_site(name)
        self.layer = self.site.layer
        self.operands = {x.slot: x for x in self.site.inputs_and_feeds}
        for operand in self.operands.values():
            require_room(operand.known_shape, 1, operand.name)

    def stored(self, operand: Operand) -> Array:
        assert operand.source is not None
        return self.run[operand.source] if operand.value is None else operand.value

    def output_shape(self, output: int) -> Index:
        """The shape that the layer's hooks see. A declared one may have more axes of size 1."""
        shape = self.site.inferred_shape(output)
        return shape if is_known(shape) else shape_of(self.run, Handle(self.name, output))

    def links(self, output: int) -> dict[str, Linkage]:
        """By slot. Those whose values the output never reads are left out."""
        cached = _separable_links(self.site)
        if output not in cached:
            target = self.output_shape(output)
            with blaming(self.site, "reading"):
                cached[output] = {
                    slot: Separable(reading, self.operands[slot].known_shape, target)
                    for slot, reading in self._readings(output).items()
                }
        return {**self.moves(output), **cached[output]}

    def _readings(self, output: int) -> dict[str, Reading]:
        given, moves = self.layer.reading(self.site, output), self.layer.moves_data()
        if not isinstance(given, Mapping | None):
            raise TypeError(f"it must give a Reading for each slot, not {type(given).__name__}")
        readings = {}
        for slot, x in self.operands.items():
            if moves and x.is_data:
                continue
            if slot in self.site.feeds or given is None:
                readings[slot] = Reading([WHOLE] * x.rank, exact=slot in self.site.feeds)
            elif slot in given:
                readings[slot] = self._checked(given[slot], x, len(self.output_shape(output)))
        return readings

    def _checked(self, reading: Reading, x: Operand, output_rank: int) -> Reading:
        """A layer written in a notebook may get its rules wrong."""
        rank = x.rank if reading.shape is None else len(reading.shape)
        axes = [rule.axis if isinstance(rule, Taps) else rule for rule in reading.axes]
        if len(axes) != rank or not set(axes) <= {WHOLE, *range(output_rank)}:
            raise UsageError(
                f"{self.name}: {self.layer.kind}.reading needs a rule for each of the {rank} axes "
                f"of {x.slot}, on output axes from 0 to {output_rank - 1}, but gives {axes}."
            )
        return reading

    def moves(self, output: int) -> dict[str, Moved]:
        """The links to the data inputs, if the layer only moves them."""
        if not self.layer.moves_data():
            return {}
        pickers = [x for x in self.site.inputs if not x.is_data]

        def work_out() -> tuple[Array, ...]:
            for shape in (*(x.known_shape for x in self.site.inputs), self.output_shape(output)):
                require_room(shape, 8, f"tracing {self.name}")
            return origins(self.site, {x.slot: self.stored(x) for x in pickers})

        moved = self.kept("origins", work_out, by_data=any(x.value is None for x in pickers))
        return {
            slot: Moved(moved[output], first, self.operands[slot].known_shape)
            for slot, first in first_numbers(self.site).items()
        }

    def kept(
        self, what: str, work_out: Callable[[], tuple[Array, ...]], *, by_data: bool
    ) -> tuple[Array, ...]:
        """Cache arrays until the layer is edited or, with `by_data`, until its values change."""
        owner: Site | CacheEntry = self.site
        if by_data or self.site is not self.run.network.site(self.name):
            self.run.compute([self.name])
            owner = self.run.network.cached[self.name]
        entry = _entries(owner).setdefault(what, CacheEntry(is_constant=not by_data))
        if (arrays := entry.values) is None:
            entry.values = arrays = work_out()
            CACHE.charge(entry, sum(array.nbytes for array in arrays))
        return arrays

    def margins(self) -> Margins | None:
        return _margins_of(self.site)

    def interior(self) -> tuple[slice, ...]:
        """The part of the output that is not padding, in a layer that only moves data."""
        border = self.margins()
        widths = border.widths if border else {}
        sides = ((size, *widths.get(n, (0, 0))) for n, size in enumerate(self.output_shape(0)))
        return tuple(slice(before, max(size - after, 0)) for size, before, after in sides)


@contextmanager
def blaming(site: Site, hook: str) -> Iterator[None]:
    """Name the tracing hook in any exception that it causes, since a user may have written it."""
    try:
        yield
    except ArmvizError:
        raise
    except Exception as error:
        text = f"{site.node.name}: tracing with {site.layer.kind}.{hook} raised {error!r}."
        raise WorkloadBugError(text) from error


def shape_of(run: Run, handle: Handle) -> Index:
    """A tensor's shape, from its values only if data decides it."""
    site = run.network.site(handle.layer)
    shape = site.facts[handle.index].info.shape
    return shape if is_known(shape) else run[handle].shape


def reached(run: Run, layer_name: str, slot: str, index: Any) -> list[Array]:
    """For one input element, a Boolean mask of the elements that read it, for each output."""
    traced = TracedLayer(run, layer_name)
    if (operand := traced.operands.get(slot)) is None:
        hint = suggestion(str(slot), traced.operands)
        raise NotFoundError(f"{layer_name} has no input in a slot {slot!r}. {hint}")
    index, masks = checked_index(index, operand.known_shape, operand.name), []
    for output in range(len(traced.site.facts)):
        shape = shape_of(run, Handle(layer_name, output))
        require_room(shape, 1, layer_name)
        link = traced.links(output).get(slot)
        masks.append(link.reached_by(index).reshape(shape) if link else np.zeros(shape, bool))
    return masks


def provenance(run: Run, handle: str | Handle) -> Array | None:
    """Which data input each element is from, or -1 for padding, mirrored or not.

    None unless the layer only moves data, and pads it or has several data inputs.
    """
    handle = run.handle(handle)
    if not run.network[handle.layer].layer.moves_data():
        return None
    traced = TracedLayer(run, handle.layer)
    links, pads = [*traced.moves(handle.index).values()], traced.margins()
    if not links or not (pads or len(links) > 1 or (links[0].origins == FILLED).any()):
        return None
    inputs, inside = np.full(links[0].origins.shape, FILLED), traced.interior() if pads else ()
    firsts = [link.first for link in links]
    inputs[inside] = np.searchsorted(firsts, links[0].origins[inside], "right") - 1
    return inputs.reshape(shape_of(run, handle))


def margins(run: Run, layer_name: str) -> dict[int, tuple[int, int]]:
    """The padding that a windowed layer assumes before and after each axis of its first input."""
    site = run.settled_site(layer_name)
    border = None if site.layer.moves_data() else _margins_of(site)
    return border.widths if border else {}


def _margins_of(site: Site) -> Margins | None:
    with blaming(site, "margins"):
        given = site.layer.margins(site)
        return given and Margins(dict(given.widths), given.verb)
