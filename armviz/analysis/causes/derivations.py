"""How one layer arrives at a size, rank, type, scale or value of its output."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, cast

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.dims.dim import Dim
from armviz.core.execution.paths import LayerPath, network_in, site_at
from armviz.core.inference.known_values import SMALL
from armviz.core.inference.operand import NOTHING_KNOWN, Operand
from armviz.core.inference.site import Site
from armviz.core.inference.workload import results_of
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.deferred import Held
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import AxisTerm, EntryTerm, FieldTerm, Size
from armviz.layers.control._base import Caller


class Aspect(Enum):
    SIZE = auto()
    RANK = auto()
    TYPE = auto()
    SCALE = auto()
    VALUE = auto()  # of a small integer tensor that a later layer reads as sizes

    __hash__ = object.__hash__  # Enum's own runs in Python, and a long path hashes thousands.


class Property(NamedTuple):
    """One aspect of one output of a layer."""

    layer: str
    output: int
    aspect: Aspect
    axis: int | None = None
    """Of a value: the position of one entry, or None for all."""
    prefix: LayerPath = ()
    """The subgraph that holds the layer."""

    @property
    def path(self) -> LayerPath:
        return (*self.prefix, self.layer)

    @property
    def handle(self) -> Handle:
        return Handle(self.layer, self.output)


class Derivation(NamedTuple):
    """How one layer arrives at a property of its output."""

    prop: Property
    sources: list[Property]
    """The properties of its inputs that it rests on."""
    carried: Property | None = None
    """The one among them that it starts from, if there is just one."""
    fields: tuple[str, ...] = ()
    """The fields that make it differ from that one."""
    passes_on: bool = False
    is_declared: bool = False
    size: Size | None = None


def properties_of(operand: Operand, aspect: Aspect, axis: int | None = None) -> list[Property]:
    """An input's property, if it is connected. Sizes and values give one for each of theirs."""
    if (source := operand.source) is None:
        return []
    if aspect is Aspect.VALUE and (count := len(_entries(operand.fact.value))):
        positions = range(count) if axis is None else [axis]
        return [Property(source.layer, source.index, aspect, each) for each in positions]
    if aspect is not Aspect.SIZE:
        return [Property(source.layer, source.index, aspect)]
    rank = operand.fact.info.rank or 0
    axes = range(rank) if axis is None or not rank else [axis % rank]
    return [Property(source.layer, source.index, aspect, each) for each in axes]


def within(prefix: LayerPath, props: Iterable[Property]) -> list[Property]:
    return [prop._replace(prefix=prefix) for prop in props] if prefix else [*props]


def site_of(network: Network, prop: Property) -> Site:
    return network_in(network, prop.prefix).sites[prop.layer]


def derivation(network: Network, prop: Property) -> Derivation | None:
    if prop.output >= len((site := site_of(network, prop)).facts):
        return None
    if step := crossing(network, site, prop):
        return step
    if prop not in (known := _derivations(site)):
        known[prop] = placed_step(_STEPS[prop.aspect](site, prop))
    return known[prop]


def placed_step(step: Derivation) -> Derivation:
    """With its sources in the subgraph of its own layer."""
    if not (prefix := step.prop.prefix):
        return step
    carried = step.carried and step.carried._replace(prefix=prefix)
    return step._replace(sources=within(prefix, step.sources), carried=carried)


def crossing(network: Network, site: Site, prop: Property) -> Derivation | None:
    """The step out of a subgraph from an argument, or into one from its holder's output."""
    if isinstance(site.layer, Caller):
        sources = [*_results_behind(site, site.layer, prop)]
    elif prop.prefix and not site.inputs:
        sources = [*_passed_behind(network, prop)]
    else:
        return None
    state = _state_of(site, prop)
    same = [x for x in sources if state is not None and _state_of(site_of(network, x), x) == state]
    size = formula_of(site, prop) if prop.aspect is Aspect.SIZE else None
    return Derivation(prop, same, same[0], passes_on=True, size=size) if same else None


def passed_as(network: Network, prefix: LayerPath, argument: str) -> Operand | None:
    """The input of a subgraph's holder that one of its arguments stands for."""
    site = site_at(network, prefix[:-1])
    return site.layer.passed(site, prefix[-1], argument) if isinstance(site.layer, Caller) else None


def _passed_behind(network: Network, prop: Property) -> list[Property]:
    site, axis = site_at(network, prop.prefix[:-1]), prop.axis
    if not (operand := passed_as(network, prop.prefix, prop.layer)):
        return []
    sliced = cast(Caller, site.layer).sliced_axis(site, operand)
    if prop.aspect is Aspect.SIZE and axis is not None and sliced is not None:
        axis += axis >= sliced
    return within(prop.prefix[:-2], properties_of(operand, prop.aspect, axis))


def _results_behind(site: Site, layer: Caller, prop: Property) -> Iterator[Property]:
    axis, stacked = prop.axis, layer.stacked_axis(site, prop.output)
    if prop.aspect is Aspect.SIZE and axis is not None and stacked is not None:
        if axis == stacked:
            return
        axis -= axis > stacked
    for field, result in layer.results_behind(site, prop.output).items():
        yield Property(result.layer, result.index, prop.aspect, axis, (*prop.path, field))


def _state_of(site: Site, prop: Property) -> object:
    """What a property is, or None if that is not known."""
    fact = site.facts[prop.output] if prop.output < len(site.facts) else NOTHING_KNOWN
    match prop.aspect:
        case Aspect.SIZE:
            return dict(enumerate(fact.info.sizes or ())).get(prop.axis or 0)
        case Aspect.RANK:
            return fact.info.rank
        case Aspect.VALUE:
            return _entries(fact.value) or None
    return fact.info.with_shape(None) if fact.typed else None


@cached_on_site
def _derivations(site: Site) -> dict[Property, Derivation]:
    """Many faults have most of their lineage in common."""
    return {}


def edited_fields(network: Network, step: Derivation) -> dict[str, object]:
    """The fields behind a step that are no longer the file's, with the values that they had."""
    site = site_of(network, step.prop)
    read, own = site.node.claim and site.node.claim.descriptor, site.node.layer
    if site.claim_holds or type(read) is not type(own) or read is own:
        return {}
    # An edit may also have stopped a layer from moving the axis.
    moving = _axis_fields(site) if step.passes_on and step.prop.aspect is Aspect.SIZE else ()
    before = {name: getattr(read, name) for name in step.fields or moving}
    return {name: value for name, value in before.items() if value != getattr(own, name)}


def formula_of(site: Site, prop: Property) -> Size | None:
    """The arithmetic behind the size that later layers see; None if it is a declared one."""
    if (axis := prop.axis) is None or prop.output >= len(site.facts):
        return None
    sizes, shape = site.sizes[prop.output], site.facts[prop.output].info.shape
    if sizes is None or shape is None or len(sizes) != len(shape) or axis >= len(sizes):
        return None
    return sizes[axis] if sizes[axis].value == shape[axis] else None


def operand_in(site: Site, slot: str) -> Operand | None:
    return site.operands.get(slot) or site.feeds.get(slot)


def size_step(site: Site, prop: Property, size: Size) -> Derivation:
    sources: list[Property] = []
    data: dict[Property, object] = {}
    fields: dict[str, None] = {}
    for term in parts_of(size):
        if isinstance(term, FieldTerm):
            if feeds := site.feeds and _feeds_of(site, term.field):
                sources += (read := _entries_fed(feeds, term))
                if term is size and len(read) == 1 and _holds(feeds, size):
                    return Derivation(prop, sources, read[0], passes_on=True, size=size)
            elif term.value or term is size:
                fields[term.field] = None
        elif isinstance(term, EntryTerm) and (operand := operand_in(site, term.slot)):
            sources += properties_of(operand, Aspect.VALUE, term.position)
        elif isinstance(term, AxisTerm) and (operand := operand_in(site, term.slot)):
            sources += (read := properties_of(operand, Aspect.SIZE, term.axis))
            if operand.is_data and read:
                data[read[0]] = term.dim
    carried = next(iter(data)) if len(data) == 1 else None
    if carried is not None and data[carried] == size.dim:
        moves = () if carried.axis == prop.axis else _axis_fields(site)
        return Derivation(prop, sources, carried, moves, passes_on=True, size=size)
    return Derivation(prop, sources, carried, tuple(fields), size=size)


def parts_of(size: Size) -> list[Size]:
    """A formula and each formula or term within it, from left to right."""
    parts, waiting = [], [size]
    while waiting:
        parts.append(part := waiting.pop())
        waiting += part.operands[::-1]
    return parts


def _feeds_of(site: Site, field: str) -> list[Operand]:
    return [o for slot, o in site.feeds.items() if slot == field or slot in site.layer.extra_feeds]


def _entries(value: Held | None) -> list[object]:
    """Those of a tensor that is small enough to hold sizes."""
    return [] if value is None or value.size > SMALL else np.ravel(value).tolist()


def _holds(feeds: list[Operand], size: Size) -> bool:
    return any(size.dim in _entries(feed.fact.value) for feed in feeds)


def _entries_fed(feeds: list[Operand], term: FieldTerm) -> list[Property]:
    """The entry in the term's position; or those that equal it; or else all."""
    equal = [
        prop
        for feed in feeds
        for position, entry in enumerate(_entries(feed.fact.value))
        if entry == term.dim
        for prop in properties_of(feed, Aspect.VALUE, position)
    ]
    placed = [prop for prop in equal if (prop.axis,) == term.index]
    return placed or equal or [prop for feed in feeds for prop in properties_of(feed, Aspect.VALUE)]


def _axis_fields(site: Site) -> tuple[str, ...]:
    """The fields that can add, drop or move an axis."""
    return tuple(
        name
        for name, field in site.layer.fields().items()
        if (field.param.is_axis or field.param.per_axis) and getattr(site.layer, name) is not None
    )


def _size_step(site: Site, prop: Property) -> Derivation:
    size = formula_of(site, prop)
    return Derivation(prop, [], is_declared=True) if size is None else size_step(site, prop, size)


def _rank_step(site: Site, prop: Property) -> Derivation:
    sizes, rank = site.sizes[prop.output], site.facts[prop.output].info.rank
    if sizes is None or len(sizes) != rank:
        return Derivation(prop, [], is_declared=True)
    copied = {size.slot for size in sizes if isinstance(size, AxisTerm)}
    listed = tuple({size.field: None for size in sizes if isinstance(size, FieldTerm)})
    keeps = site.layer.keeps_axes
    inputs = [o for o in site.inputs if o.slot in copied or (o.is_data and (keeps or not listed))]
    sources = [source for o in inputs for source in properties_of(o, Aspect.RANK)]
    alike = [s for o in inputs if o.fact.info.rank == rank for s in properties_of(o, Aspect.RANK)]
    if alike:
        return Derivation(prop, sources, alike[0], passes_on=True)
    sources += [source for o in site.feeds.values() for source in properties_of(o, Aspect.VALUE)]
    listed = tuple(field for field in listed if getattr(site.layer, field) is not None)
    return Derivation(prop, sources, fields=listed or _axis_fields(site))


def _encoding_step(site: Site, prop: Property) -> Derivation:
    info, is_type = site.facts[prop.output].info, prop.aspect is Aspect.TYPE
    for operand in site.data_inputs:
        given = operand.fact.info
        if given.dtype is info.dtype if is_type else given.same_encoding(info):
            sources = properties_of(operand, prop.aspect)
            return Derivation(prop, sources, next(iter(sources), None), passes_on=True)
    if site.node.declaration(prop.output) is not None:
        return Derivation(prop, [], is_declared=True)
    fields = [
        name
        for name in site.layer.fields()
        if (getattr(site.layer, name) is info.dtype if is_type else name in ("scale", "offset"))
    ]
    return Derivation(prop, [], fields=tuple(fields))


def _value_step(site: Site, prop: Property) -> Derivation:
    """Values come from other known values or, as with Shape, from an input's sizes."""
    value = site.facts[prop.output].value
    entry = None if prop.axis is None else _entries(value)[prop.axis]
    size = Size(entry) if isinstance(entry, int | Dim) else None
    if prop.axis is not None and (read := _entries_read(site, prop.output, prop.axis)):
        passes_on = len(read) == 1 and (site.layer.converts_type or not site.layer.is_pointwise)
        return Derivation(prop, read, read[0] if passes_on else None, (), passes_on, size=size)
    sources: list[Property] = []
    for operand in site.inputs_and_feeds:
        if operand.fact.value is not None:
            sources += properties_of(operand, Aspect.VALUE)
        elif value is not None:
            sources += properties_of(operand, Aspect.SIZE)
    return Derivation(prop, sources, size=size)


def _entries_read(site: Site, output: int, position: int) -> list[Property]:
    """The size or the entries that one entry of an output is made of. Empty if that is unclear."""
    data, given = site.data_inputs, _entries(site.facts[output].value)
    if len(site.inputs) == 1 and not (site.layer.moves_data() or site.layer.is_pointwise):
        sizes = [*(site.input().fact.info.sizes or ())]
        for start in range(len(sizes)):  # A Shape gives a run of its input's sizes.
            if sizes[start : start + len(given)] == given:
                return properties_of(site.input(), Aspect.SIZE, start + position)
    if not data or any(x.fact.value is None or x.fact.value.size > SMALL for x in data):
        return []
    if site.layer.moves_data():
        moved = _moved_labels(site)[output].flat[position]
        return [moved.prop] if isinstance(moved, _Label) else []
    if site.layer.is_pointwise:
        shape = site.known_output_shape(output)
        return [np.broadcast_to(_labels(x), shape).flat[position].prop for x in data]
    return []


@dataclass
class _Label:
    """A Gather of one entry would give a bare property, which NumPy takes for a row of five."""

    prop: Property


@cached_on_site
def _moved_labels(site: Site) -> tuple[Array, ...]:
    given = {x.slot: _labels(x) if x.is_data else x.fact.array for x in site.inputs}
    return results_of(site, map(given.get, site.operands))


def _labels(operand: Operand) -> Array:
    """A tensor with each entry's property in place of its value."""
    own, shape = properties_of(operand, Aspect.VALUE), operand.known_shape
    return np.fromiter(map(_Label, own), object, math.prod(shape)).reshape(shape)


_STEPS = {
    Aspect.SIZE: _size_step,
    Aspect.RANK: _rank_step,
    Aspect.TYPE: _encoding_step,
    Aspect.SCALE: _encoding_step,
    Aspect.VALUE: _value_step,
}
