"""Where a tensor's size, rank, type or scale comes from, traced back from layer to layer."""

from collections import deque
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.node import Handle
from armviz.core.tensors.sizes import AxisTerm, EntryTerm, FieldTerm, Size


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
    """An input's property, if it is connected. Sizes without an axis give one for each axis."""
    if (source := operand.source) is None:
        return []
    if aspect is not Aspect.SIZE:
        return [Property(source.layer, source.index, aspect)]
    rank = operand.fact.info.rank or 0
    axes = range(rank) if axis is None or not rank else [axis % rank]
    return [Property(source.layer, source.index, aspect, each) for each in axes]


def trace(sites: Mapping[str, Site], starts: Iterable[Property]) -> dict[Property, Derivation]:
    """The steps behind these properties, nearest first."""
    steps: dict[Property, Derivation] = {}
    waiting = deque(starts)
    while waiting:
        prop = waiting.popleft()
        if prop not in steps and prop.output < len((site := sites[prop.layer]).facts):
            steps[prop] = step = _STEPS[prop.aspect](site, prop)
            waiting += step.sources
    return steps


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
    data: dict[Property, int | None] = {}
    fields: dict[str, None] = {}
    for term in parts_of(size):
        if isinstance(term, FieldTerm):
            if feeds := site.feeds and _feeds_of(site, term.field):
                sources += [source for o in feeds for source in properties_of(o, Aspect.VALUE)]
            elif term.value or term is size:
                fields[term.field] = None
        elif isinstance(term, EntryTerm) and (operand := operand_in(site, term.slot)):
            sources += properties_of(operand, Aspect.VALUE)
        elif isinstance(term, AxisTerm) and (operand := operand_in(site, term.slot)):
            sources += (read := properties_of(operand, Aspect.SIZE, term.axis))
            if operand.is_data and read:
                data[read[0]] = term.value
    carried = next(iter(data)) if len(data) == 1 else None
    if carried is not None and data[carried] == size.value:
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
    sources: list[Property] = []
    for operand in (*site.inputs, *site.feeds.values()):
        if operand.fact.value is not None:
            sources += properties_of(operand, Aspect.VALUE)
        elif site.facts[prop.output].value is not None:
            sources += properties_of(operand, Aspect.SIZE)
    return Derivation(prop, sources)


_STEPS = {
    Aspect.SIZE: _size_step,
    Aspect.RANK: _rank_step,
    Aspect.TYPE: _encoding_step,
    Aspect.SCALE: _encoding_step,
    Aspect.VALUE: _value_step,
}
