"""Sizes that are baked into positions: the bounds of a slice, indices, and their arithmetic."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.analysis.tracing.moved import origins
from armviz.core.dims.dim import Dim, Whole
from armviz.core.inference.site import Site
from armviz.core.layer.node import Handle, Node
from armviz.core.layer.traits import Family
from armviz.core.tensors.dtypes import INDICES, Array
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.sizes import Size, product
from armviz.core.tensors.tensor import Tensor, frozen
from armviz.rewrites.resizing.followers.place import Option, Place, UnclearError, in_step
from armviz.rewrites.resizing.followers.shapes import regrouped

_THE_END = 2**31 - 1
_SCALINGS = ("Mul", "Div", "FloorDiv", "FloorMod", "TruncateMod")
_SMALL = 4
"""A number up to this is too common to be taken for a size."""


def _position(place: Place, position: Any, axis: int, is_end: bool = False) -> list[Any]:
    """What a position on an axis may have stood for. One near its own end of the axis stays."""
    x = place.site.input()
    size, old = x.known_dims[axis], place.before.input().known_shape[axis]
    if not isinstance(position, int):
        return [position]
    earlier = place.earlier(position, size, x.rank, axis) if position > 1 else []
    if not place.change.may_be_baked(size):
        return [position, *(earlier if is_end else ())]
    if position >= old:
        return [_THE_END]
    if earlier:
        from_end = earlier[0] - size
        return [from_end if isinstance(from_end, int) else earlier[0], position]
    if abs(position) <= 1 or 4 * abs(position) < old or position < -old:
        return [position]
    if position == old - 1 or (3 * position >= 2 * old and _is_rolled(place)):
        return [position - old, position]
    if 3 * abs(position) <= old and _is_rolled(place):
        return [position]
    text = f"its position {position} on axis {axis} may or may not have come from that size"
    raise UnclearError(text, size)


def _is_rolled(place: Place) -> bool:
    """Whether this is one of two slices of a tensor that are joined again."""
    network, source = place.change.before, place.site.input().source
    joins = (network[name] for name in network.consumers(place.site.node.name))
    return any(
        isinstance(join.layer, L.Concat)
        and [network[part.layer].inputs.get("input") for part in join.sources()] == [source] * 2
        for join in joins
    )


def strided_slice(place: Place) -> Iterator[Option]:
    layer, x = place.layer, place.site.input()
    begins, ends = ([[each] for each in field] for field in (layer.begin, layer.end))
    for entry, axis in layer.pairing(place.site, x):
        if entry is not None and axis is not None and not layer.end_is_offset:
            _check_step(place, layer.stride[entry] if layer.stride else 1, x.known_dims[axis])
            begins[entry] = _position(place, layer.begin[entry], axis)
            if not layer.shrink_axis_mask >> entry & 1:
                ends[entry] = _position(place, layer.end[entry], axis, is_end=True)
            elif begins[entry] != [layer.begin[entry]]:
                ends[entry] = [begin + 1 for begin in begins[entry]]
    for bounds in in_step([*begins, *ends]):
        yield place.with_fields(begin=bounds[: len(begins)], end=bounds[len(begins) :])


def _check_step(place: Place, step: int, size: Whole) -> None:
    """A diagonal of a flattened square goes in steps of its side and one more."""
    is_a_size = abs(step) > _SMALL and any(abs(step) + n in place.seen for n in (-1, 0, 1))
    if is_a_size and place.change.may_be_baked(size):
        raise UnclearError(f"its step of {step} may have come from that size", size)


def sized_slice(place: Place) -> Iterator[Option]:
    layer, dims, choices = place.layer, place.site.input().known_dims, []
    for axis, (begin, size) in enumerate(zip(layer.begin, layer.size, strict=True)):
        is_baked = isinstance(begin, int) and isinstance(size, int) and size > 0
        ends = _position(place, begin + size, axis, is_end=True) if is_baked else []
        stops = (dims[axis] + end if isinstance(end, int) and end < 0 else end for end in ends)
        choices.append([-1 if stop == _THE_END else stop - begin for stop in stops] or [size])
    return (place.with_fields(size=sizes) for sizes in in_step(choices))


def split(place: Place) -> Iterator[Option]:
    """Parts that were joined earlier, such as a detector's levels."""
    layer, x = place.layer, place.site.input()
    if layer.view_sizes:
        yield place.with_fields(view_sizes=tuple(_views(place)))
    elif layer.split_sizes and place.site.conditions:
        whole = x.known_dims[layer.axis % x.rank]
        terms, sizes = iter(place.parts.get(whole, ()) if isinstance(whole, Dim) else ()), []
        for wanted in layer.split_sizes:
            sums = accumulate(terms)
            sizes.append(next((n for n in sums if wanted in (n, place.change.old(n))), wanted))
        yield place.with_fields(split_sizes=tuple(sizes))


def _views(place: Place) -> Iterator[tuple[Whole, ...]]:
    dims, old = place.site.input().known_dims, place.before.input().known_shape
    for view in place.layer.view_sizes:
        yield tuple(dims[axis] if size == old[axis] else size for axis, size in enumerate(view))


def indexing(place: Place) -> Iterator[Option]:
    """Constant indices are data, and cannot follow. A single one is a position like a slice's."""
    site, layer = place.site, place.layer
    x, operand = site.data_inputs[0], site.input("indices")
    if (indices := operand.value) is None or not indices.size or not x.rank:
        return
    axes = [layer.axis % x.rank] if isinstance(layer, L.Gather) else range(x.rank)
    if isinstance(layer, L.GatherNd | L.ScatterNd):
        axes = axes[: indices.shape[-1]]
    baked = {axis: x.dims[axis] for axis in axes if place.change.may_be_baked(x.dims[axis])}
    names = {name for size in baked.values() if isinstance(size, Dim) for name in size.names}
    if baked and names <= place.change.batches and _takes_all_in_order(place.before, indices):
        yield from regrouped(place)
    for axis, size in baked.items():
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
        yield place.obstacle(f"its indices, {operand.name}, were made for that size", size)


def _takes_all_in_order(site: Site, indices: Array) -> bool:
    """As transformers reads an attention mask. One index alone may rather mean the first entry."""
    count = math.prod(site.input().known_shape)
    is_gather = isinstance(site.layer, L.Gather | L.GatherNd)
    if not is_gather or indices.size == 1 or site.output.size != count:
        return False
    return np.array_equal(origins(site, {"indices": indices})[0].ravel(), np.arange(count))


def top_k(place: Place) -> Iterator[Option]:
    x, k = place.site.input(), place.layer.k
    size = x.dims[place.layer.axis % x.rank]
    if place.change.may_be_baked(size) and k == place.change.old(size):
        yield place.obstacle(f"its k of {k} may have come from that size", size)


def arithmetic(place: Place) -> Option | None:
    """A size as a factor: the width that takes an index apart, or the count that divides a sum."""
    site = place.site
    if site.layer.title not in _SCALINGS or site.facts[0].value is not None:
        return None
    for x in site.inputs:
        number = decode(x.value, x.info).item() if x.value is not None and x.value.size == 1 else 0
        if site.output.dtype in INDICES:
            # What only a batch decides is left to the check by value.
            alike = place.seen.get(number, ()) if number > _SMALL else ()
            sizes = [n for n in alike if n.names - place.change.batches]
        else:
            sizes = [
                n for n in _summed_counts(place) if _is_either(number, place.change.old(n) or 0)
            ]
        if sizes:
            reason = f"its constant {x.name}, {number:g}, may have come from that size"
            return place.obstacle(reason, sum(sizes))
    return None


def _summed_counts(place: Place) -> Iterator[Dim]:
    """How many elements went into each of those of an input that comes from a reduction."""
    for site in (each for each in place.sources if each.layer.family is Family.Reduction):
        before, after = site.input().fact.info.sizes, site.output.sizes
        if before and after is not None:
            count = (product(map(Size, before)) // product(map(Size, after))).dim
            if isinstance(count, Dim) and place.change.may_be_baked(count):
                yield count


def _is_either(number: float, count: int) -> bool:
    """Whether it is the count or its reciprocal."""
    return count > 1 and any(math.isclose(number, n, rel_tol=1e-3) for n in (count, 1 / count))
