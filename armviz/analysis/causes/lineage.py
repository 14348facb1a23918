"""Where a tensor's size, rank, type or scale comes from, read off what inference kept."""

from collections import deque
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.node import Handle
from armviz.core.tensors.sizes import AxisTerm, EntryTerm, FieldTerm, Size, Term


class Aspect(Enum):
    SIZE = auto()
    RANK = auto()
    TYPE = auto()
    SCALE = auto()
    VALUE = auto()  # of a small integer tensor that a later layer reads as sizes

    __hash__ = object.__hash__  # Enum's own runs in Python, and a long path hashes thousands.


class Trait(NamedTuple):
    """One aspect of one output of a layer."""

    layer: str
    output: int
    aspect: Aspect
    axis: int | None = None

    @property
    def handle(self) -> Handle:
        return Handle(self.layer, self.output)


class Derivation(NamedTuple):
    """How one layer arrives at a trait of its output."""

    trait: Trait
    sources: list[Trait]
    """The traits of its inputs that it rests on."""
    carried: Trait | None = None
    """The one among them that it starts from, if there is just one."""
    fields: tuple[str, ...] = ()
    """The fields that make it differ from that one."""
    passes_on: bool = False
    is_declared: bool = False
    size: Size | None = None


def traits_of(operand: Operand, aspect: Aspect, axis: int | None = None) -> list[Trait]:
    """An input's trait, if it is connected. Sizes without an axis give one for each axis."""
    if (source := operand.source) is None:
        return []
    if aspect is not Aspect.SIZE:
        return [Trait(source.layer, source.index, aspect)]
    rank = operand.fact.info.rank or 0
    axes = range(rank) if axis is None or not rank else [axis % rank]
    return [Trait(source.layer, source.index, aspect, each) for each in axes]


def trace(sites: Mapping[str, Site], starts: Iterable[Trait]) -> dict[Trait, Derivation]:
    """The steps behind these traits, nearest first."""
    steps: dict[Trait, Derivation] = {}
    waiting = deque(starts)
    while waiting:
        trait = waiting.popleft()
        if trait not in steps and trait.output < len((site := sites[trait.layer]).facts):
            steps[trait] = step = _STEPS[trait.aspect](site, trait)
            waiting += step.sources
    return steps


def formula(site: Site, output: int, axis: int) -> Size | None:
    """The arithmetic behind the size that later layers see; None if it is a declared one."""
    sizes, shape = site.sizes[output], site.facts[output].info.shape
    if sizes is None or shape is None or len(sizes) != len(shape) or axis >= len(sizes):
        return None
    return sizes[axis] if sizes[axis].value == shape[axis] else None


def operand_in(site: Site, slot: str) -> Operand | None:
    return site.operands.get(slot) or site.feeds.get(slot)


def size_step(site: Site, trait: Trait, size: Size) -> Derivation:
    sources: list[Trait] = []
    data: dict[Trait, int | None] = {}
    fields: dict[str, None] = {}
    for term in _leaves(size):
        if isinstance(term, FieldTerm):
            if feeds := site.feeds and _feeds_of(site, term.field):
                sources += [source for o in feeds for source in traits_of(o, Aspect.VALUE)]
            elif term.value or term is size:
                fields[term.field] = None
        elif isinstance(term, EntryTerm) and (operand := operand_in(site, term.slot)):
            sources += traits_of(operand, Aspect.VALUE)
        elif isinstance(term, AxisTerm) and (operand := operand_in(site, term.slot)):
            sources += (read := traits_of(operand, Aspect.SIZE, term.axis))
            if operand.is_data and read:
                data[read[0]] = term.value
    carried = next(iter(data)) if len(data) == 1 else None
    if carried is not None and data[carried] == size.value:
        moves = () if carried.axis == trait.axis else _axis_fields(site)
        return Derivation(trait, sources, carried, moves, passes_on=True, size=size)
    return Derivation(trait, sources, carried, tuple(fields), size=size)


def _leaves(size: Size) -> list[Term]:
    leaves, waiting = [], [size]
    while waiting:
        size = waiting.pop()
        if size.operands:
            waiting += size.operands[::-1]
        elif isinstance(size, Term):
            leaves.append(size)
    return leaves


def _feeds_of(site: Site, field: str) -> list[Operand]:
    return [o for slot, o in site.feeds.items() if slot == field or slot in site.layer.extra_feeds]


def _axis_fields(site: Site) -> tuple[str, ...]:
    """The fields that can add, drop or move an axis."""
    fields = site.layer.fields()
    return tuple(
        name
        for name, field in fields.items()
        if (field.param.is_axis or field.param.per_axis) and getattr(site.layer, name) is not None
    )


def _size_step(site: Site, trait: Trait) -> Derivation:
    assert trait.axis is not None
    size = formula(site, trait.output, trait.axis)
    return Derivation(trait, [], is_declared=True) if size is None else size_step(site, trait, size)


def _rank_step(site: Site, trait: Trait) -> Derivation:
    sizes, rank = site.sizes[trait.output], site.facts[trait.output].info.rank
    if sizes is None or len(sizes) != rank:
        return Derivation(trait, [], is_declared=True)
    copied = {size.slot for size in sizes if isinstance(size, AxisTerm)}
    listed = tuple({size.field: None for size in sizes if isinstance(size, FieldTerm)})
    keeps = site.layer.keeps_axes
    inputs = [o for o in site.inputs if o.slot in copied or (o.is_data and (keeps or not listed))]
    sources = [source for o in inputs for source in traits_of(o, Aspect.RANK)]
    alike = [s for o in inputs if o.fact.info.rank == rank for s in traits_of(o, Aspect.RANK)]
    if alike:
        return Derivation(trait, sources, alike[0], passes_on=True)
    sources += [source for o in site.feeds.values() for source in traits_of(o, Aspect.VALUE)]
    return Derivation(trait, sources, fields=listed or _axis_fields(site))


def _encoding_step(site: Site, trait: Trait) -> Derivation:
    info, is_type = site.facts[trait.output].info, trait.aspect is Aspect.TYPE
    for operand in site.data_inputs:
        given = operand.fact.info
        if given.dtype is info.dtype if is_type else given.same_encoding(info):
            sources = traits_of(operand, trait.aspect)
            return Derivation(trait, sources, next(iter(sources), None), passes_on=True)
    if site.node.declaration(trait.output) is not None:
        return Derivation(trait, [], is_declared=True)
    fields = [
        name
        for name in site.layer.fields()
        if (getattr(site.layer, name) is info.dtype if is_type else name in ("scale", "offset"))
    ]
    return Derivation(trait, [], fields=tuple(fields))


def _value_step(site: Site, trait: Trait) -> Derivation:
    """Values come from other known values or, as with Shape, from an input's sizes."""
    sources: list[Trait] = []
    for operand in (*site.inputs, *site.feeds.values()):
        if operand.fact.value is not None:
            sources += traits_of(operand, Aspect.VALUE)
        elif site.facts[trait.output].value is not None:
            sources += traits_of(operand, Aspect.SIZE)
    return Derivation(trait, sources)


_STEPS = {
    Aspect.SIZE: _size_step,
    Aspect.RANK: _rank_step,
    Aspect.TYPE: _encoding_step,
    Aspect.SCALE: _encoding_step,
    Aspect.VALUE: _value_step,
}
