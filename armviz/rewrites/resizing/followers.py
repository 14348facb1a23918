"""For each kind of layer that may have a size baked in, what it may become."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armviz import layers as L
from armviz.core.dims.dim import Dim, Whole
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor, frozen
from armviz.layers.convolution.transpose_convolution import Transposed
from armviz.layers.movement._base import Indexing
from armviz.layers.pooling import Pooling
from armviz.rewrites.resizing.factors import Factors, Known, factors_of, regroupings
from armviz.rewrites.resizing.symbols import Change

_MOST_OPTIONS = 8
_THE_END = 2**31 - 1


class Option(NamedTuple):
    """A layer whose fields may hold formulas. The first option that works is taken."""

    node: Node
    factors: Sequence[Factors] = ()
    """Of its output's axes."""
    added: Sequence[Node] = ()
    """New layers that feed it."""
    obstacle: str = ""
    """Why the layer is right only at the old size of its first input."""


class _UnclearError(Exception):
    """A number may or may not have stood for a size, and a wrong guess would go unnoticed."""


@dataclass(frozen=True)
class Place:
    """A layer as the walk reaches it."""

    change: Change
    site: Site
    """As inferred from formulas, with the layer unchanged."""
    before: Site
    known: Known
    seen: dict[int, dict[Dim, tuple[int, int]]]
    """By old value, earlier tensors' formulas, with the rank and axis where each first was."""

    @property
    def layer(self) -> Any:
        return self.site.layer

    @property
    def kept(self) -> Option:
        return Option(self.site.node)

    def with_fields(self, **fields: Any) -> Option:
        node = self.site.node
        if all(getattr(self.layer, name) == value for name, value in fields.items()):
            return self.kept
        unfed = {*fields, *node.layer.extra_feeds}
        inputs = {slot: source for slot, source in node.inputs.items() if slot not in unfed}
        return Option(replace(node, layer=node.layer.feed(fields, self.site), inputs=inputs))

    def as_layer(self, layer: Layer, **fields: Any) -> Option:
        node = self.site.node
        inputs = {layer.slots[0].name: self.site.input().source}
        return Option(
            replace(node, layer=layer.feed(fields, self.site), inputs=inputs, record=None)
        )

    def obstacle(self, reason: str) -> Option:
        return Option(self.site.node, obstacle=reason)

    def earlier(self, size: object, like: Whole, rank: int, axis: int) -> list[Dim]:
        """The formulas that a number may have stood for: those of `like`'s names, or its axis."""
        found = self.seen.get(size, {}) if isinstance(size, int) else {}
        if isinstance(like, Dim):
            return [formula for formula in found if formula.names == like.names]
        same_axis = [formula for formula, place in found.items() if place == (rank, axis)]
        return same_axis or ([] if size == 1 else [*found])


Follower: TypeAlias = Callable[[Place], Iterable[Option]]


def options_at(place: Place) -> list[Option]:
    follower = next((f for kind, f in _FOLLOWERS if isinstance(place.layer, kind)), None)
    if follower is None or place.before.errors:
        return [place.kept]
    if any(map(_has_lost_formula, place.site.inputs, place.before.inputs)):
        return [place.obstacle("armviz cannot follow that size as a formula")]
    try:
        return [*islice(follower(place), _MOST_OPTIONS)] or [place.kept]
    except NotKnown:
        return [place.kept]
    except _UnclearError as error:
        return [place.obstacle(str(error))]


def _has_lost_formula(x: Operand, before: Operand) -> bool:
    sizes = x.fact.info.sizes or ()
    is_open = any(size is None or (isinstance(size, Dim) and size.rests_on_data) for size in sizes)
    return is_open and is_known(before.fact.info.shape)


def _reshape(place: Place) -> Iterator[Option]:
    x, change, layer = place.site.input(), place.change, place.layer
    if not any(map(change.may_be_baked, x.dims)):
        return
    is_reshape = isinstance(layer, L.Reshape)
    if not (is_reshape or place.site.conditions or place.site.output.rank is None):
        yield place.kept
    entries = layer.target_shape if is_reshape else (1,) * (place.before.output.rank or 0)
    factors = [each for size in x.known_dims for each in factors_of(size, place.known, change.old)]
    found = islice(regroupings(factors, place.before.known_output_shape(), change.old), 64)
    as_it_is = None if place.site.conditions else place.site.output.sizes

    def misfit(axes: list[Factors]) -> tuple[int, bool, bool]:
        """Formulas in the target are the exporter's word. Its 1 is a better hint than its -1."""
        sizes = tuple(map(math.prod, axes))
        denied = sum(
            isinstance(e, Dim) and e != size for e, size in zip(entries, sizes, strict=True)
        )
        is_alone = any(isinstance(size, Dim) and change.old(size) == 1 for size in sizes)
        return denied, not is_alone, sizes != as_it_is

    def leads_an_axis(axes: list[Factors]) -> bool:
        return any(len(axis) > 1 and change.old(axis[0]) == 1 for axis in axes)

    ranked = sorted(found, key=misfit)
    if ranked and not misfit(ranked[0])[1]:  # The 1 is there for the batch, so it is not passed by.
        ranked[1:] = [axes for axes in ranked[1:] if not leads_an_axis(axes)]
    for axes in ranked:
        sizes = tuple(map(math.prod, axes))
        if sizes == as_it_is:
            option = place.kept
        elif is_reshape:
            target = tuple(-1 if e == -1 else size for e, size in zip(entries, sizes, strict=True))
            option = place.with_fields(target_shape=target)
        else:
            option = place.as_layer(L.Reshape(target_shape=()), target_shape=sizes)
        yield option._replace(factors=axes)


def _scaled(place: Place, entry: Any, axis: int) -> list[Any]:
    """What a Resize's size may stand for: an earlier tensor's, or a multiple of its input's."""
    x = place.site.input()
    source, old = x.known_dims[axis], place.before.input().known_shape[axis]
    if not isinstance(entry, int):
        return [entry]
    earlier = place.earlier(entry, source, x.rank, axis)
    if not place.change.may_be_baked(source):
        return [*earlier[:1], entry] if old == 1 and entry > 1 else [entry, *earlier[:1]]
    if entry == old:
        return [source, entry]
    ratio = [source * (entry // old)] if entry % old == 0 else []
    ratio += [source // (old // entry)] if entry > 1 and old % entry == 0 else []
    return [*dict.fromkeys([*earlier[:1], *ratio, entry])]


def _in_step(choices: Sequence[list[Any]]) -> Iterator[tuple[Any, ...]]:
    """All the axes' first choices, then all their second ones, and so on."""
    for rank in range(max(map(len, choices), default=0)):
        yield tuple(own[min(rank, len(own) - 1)] for own in choices)


def _resize(place: Place) -> Iterator[Option]:
    layer = place.layer
    sizes, axes = (layer.target_height, layer.target_width), layer.data_layout.spatial_axes(4)
    for height, width in _in_step(
        [_scaled(place, *each) for each in zip(sizes, axes, strict=True)]
    ):
        yield place.with_fields(target_height=height, target_width=width)


def _interpolate(place: Place) -> Iterator[Option]:
    pairs = zip(place.layer.sizes, place.layer.resized_axes(place.site), strict=False)
    for sizes in _in_step([_scaled(place, *each) for each in pairs]):
        yield place.with_fields(sizes=sizes)


def _broadcast(place: Place) -> Iterator[Option]:
    target, dims = place.layer.broadcast_to_shape, place.site.input().known_dims
    choices = []
    for axis, entry in enumerate(target):
        own = (*[1] * len(target), *dims)[len(dims) + axis]
        if place.change.may_be_baked(own) and entry == place.change.old(own):
            choices.append([own])
        else:
            choices.append(
                [entry, *(place.earlier(entry, 1, len(target), axis) if own == 1 else ())]
            )
    return (place.with_fields(broadcast_to_shape=sizes) for sizes in product(*choices))


def _position(place: Place, position: Any, axis: int, is_end: bool = False) -> list[Any]:
    """What a position on an axis may have stood for. One near an end keeps its distance."""
    x = place.site.input()
    size, old = x.known_dims[axis], place.before.input().known_shape[axis]
    if not isinstance(position, int) or position <= 0:
        return [position]
    earlier = place.earlier(position, size, x.rank, axis)
    if not place.change.may_be_baked(size):
        return [position, *(earlier if is_end and position > 1 else ())]
    if position >= old:
        return [_THE_END]
    if earlier and position > 1:
        from_end = earlier[0] - size
        return [from_end if isinstance(from_end, int) else earlier[0], position]
    if 3 * position <= old or position == 1:
        return [position]
    if 3 * position >= 2 * old:
        return [position - old, position]
    if 2 * position == old:
        return [size // 2, position]
    raise _UnclearError(f"its position {position} on axis {axis} may count from either end")


def _strided_slice(place: Place) -> Iterator[Option]:
    layer, x = place.layer, place.site.input()
    begins, ends = ([[each] for each in field] for field in (layer.begin, layer.end))
    for entry, axis in layer.pairing(place.site, x):
        if entry is not None and axis is not None and not layer.end_is_offset:
            begins[entry] = _position(place, layer.begin[entry], axis)
            if not layer.shrink_axis_mask >> entry & 1:
                ends[entry] = _position(place, layer.end[entry], axis, is_end=True)
            elif begins[entry] != [layer.begin[entry]]:
                ends[entry] = [begin + 1 for begin in begins[entry]]
    for bounds in _in_step([*begins, *ends]):
        yield place.with_fields(begin=bounds[: len(begins)], end=bounds[len(begins) :])


def _slice(place: Place) -> Iterator[Option]:
    layer, dims, choices = place.layer, place.site.input().known_dims, []
    for axis, (begin, size) in enumerate(zip(layer.begin, layer.size, strict=True)):
        is_baked = isinstance(begin, int) and isinstance(size, int) and size > 0
        ends = _position(place, begin + size, axis, is_end=True) if is_baked else []
        stops = (dims[axis] + end if isinstance(end, int) and end < 0 else end for end in ends)
        choices.append([-1 if stop == _THE_END else stop - begin for stop in stops] or [size])
    return (place.with_fields(size=sizes) for sizes in _in_step(choices))


def _split(place: Place) -> Iterator[Option]:
    """Parts that were joined earlier, such as a detector's levels."""
    layer, x = place.layer, place.site.input()
    if layer.view_sizes:
        yield place.with_fields(view_sizes=tuple(_views(place)))
    elif layer.split_sizes and place.site.conditions:
        whole = x.known_dims[axis := layer.axis % x.rank]
        choices = [[*place.earlier(n, whole, x.rank, axis), n] for n in layer.split_sizes]
        for sizes in islice(product(*choices), 256):
            yield from [place.with_fields(split_sizes=sizes)] if sum(sizes) == whole else ()


def _views(place: Place) -> Iterator[tuple[Whole, ...]]:
    dims, old = place.site.input().known_dims, place.before.input().known_shape
    for view in place.layer.view_sizes:
        yield tuple(dims[axis] if size == old[axis] else size for axis, size in enumerate(view))


def _transposed_convolution(place: Place) -> Iterator[Option]:
    layer, x = place.layer, place.site.input()
    if not (layer.has_output_shape and any(map(place.change.may_be_baked, x.dims))):
        return
    choices = [[size] for size in layer.output_shape]
    choices[0] = [x.known_dims[0]]
    for along, axis in zip(layer.directions, layer.data_layout.spatial_axes(x.rank), strict=True):
        size, entry, stride = (
            x.known_dims[axis],
            layer.output_shape[axis],
            getattr(layer, along.stride),
        )
        if place.change.may_be_baked(size) and isinstance(entry, int):
            grown = entry + (size - (place.change.old(size) or 0)) * stride
            choices[axis] = [*place.earlier(entry, size, x.rank, axis)[:1], grown]
    yield from (place.with_fields(output_shape=sizes) for sizes in _in_step(choices))


def _pool(place: Place) -> Iterator[Option]:
    """A window as large as the whole picture stood for a global pool."""
    layer, x = place.layer, place.site.input()
    axes, old = layer.data_layout.spatial_axes(x.rank), place.before.input().known_shape
    is_global = [*layer.kernel_shape(place.site)] == [old[axis] for axis in axes]
    is_padded = any(place.before.known_output_shape()[axis] > 1 for axis in axes)
    if is_global and not is_padded and any(place.change.may_be_baked(x.dims[a]) for a in axes):
        windows = {
            f"pool_{along.name}": x.dims[a] for along, a in zip(layer.directions, axes, strict=True)
        }
        yield place.with_fields(**windows, padding="Valid")
    yield place.kept


def _indexing(place: Place) -> Iterator[Option]:
    """Constant indices are data, and cannot follow. A single one is a position like a slice's."""
    site, layer = place.site, place.layer
    x, operand = site.data_inputs[0], site.input("indices")
    if (indices := operand.value) is None or not indices.size:
        return
    axes = [layer.axis % x.rank] if isinstance(layer, L.Gather) else range(x.rank)
    if isinstance(layer, L.GatherNd | L.ScatterNd):
        axes = axes[: indices.shape[-1]]
    for axis in (axis for axis in axes if place.change.may_be_baked(x.dims[axis])):
        position = _position(place, indices.item(), axis)[0] if indices.size == 1 else None
        if position == indices.flat[0]:
            continue
        if isinstance(position, int) and position < 0:
            data = Tensor(operand.info, frozen(np.full_like(indices, position)))
            moved = Node(
                place.change.before.fresh_name(f"{site.node.name}_index"), L.Constant(), data=data
            )
            inputs = {**site.node.inputs, "indices": Handle(moved.name)}
            yield Option(replace(site.node, inputs=inputs), added=[moved])
        yield place.obstacle(f"its indices, {operand.name}, were made for that size")


def _stand_in(place: Place) -> Iterator[Option]:
    if any(map(place.change.may_be_baked, place.site.input().dims if place.site.inputs else ())):
        yield place.obstacle(f"armviz has no rules for {place.layer.title}")


_FOLLOWERS: tuple[tuple[type | tuple[type, ...], Follower], ...] = (
    ((L.Reshape, L.Squeeze), _reshape),
    (L.Resize, _resize),
    (L.Interpolate, _interpolate),
    (L.BroadcastTo, _broadcast),
    (L.StridedSlice, _strided_slice),
    (L.Slice, _slice),
    (L.Splitter, _split),
    (Transposed, _transposed_convolution),
    (Pooling, _pool),
    (Indexing, _indexing),
    (L.StandIn, _stand_in),
)
