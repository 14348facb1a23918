"""Sizes that are baked into a resize, a transposed convolution or a pool's window."""

from collections.abc import Iterator
from typing import Any

from armviz.rewrites.resizing.followers.place import Option, Place, UnclearError, in_step

_USUAL_WINDOW = 3


def _scaled(place: Place, entry: Any, axis: int) -> list[Any]:
    """What a Resize's size may stand for: an earlier tensor's, or a multiple of its input's."""
    x = place.site.input()
    source, old = x.known_dims[axis], place.before.input().known_shape[axis]
    if not isinstance(entry, int):
        return [entry]
    earlier = place.earlier(entry, source, x.rank, axis)
    if not place.change.may_be_baked(source):
        return [*earlier[:1], entry] if old == 1 and entry > 1 else [entry, *earlier[:1]]
    if entry == old and not _is_first_step(place):
        return [source, entry]
    ratio = [source * (entry // old)] if entry % old == 0 else []
    ratio += [source // (old // entry)] if entry > 1 and old % entry == 0 else []
    if _is_first_step(place):  # It brings any picture to the size that the network was made for.
        return [entry, *ratio]
    return [*dict.fromkeys([*earlier[:1], *ratio, entry])]


def _is_first_step(place: Place) -> bool:
    network, source = place.change.before, place.site.input().source
    layers = (network[each].layer for each in network.ancestors(source.layer)) if source else ()
    return all(x.is_boundary or x.is_pointwise or x.maps_values or x.moves_data() for x in layers)


def resize(place: Place) -> Iterator[Option]:
    layer = place.layer
    if place.site.input().rank != 4:
        return
    sizes, axes = (layer.target_height, layer.target_width), layer.data_layout.spatial_axes(4)
    for height, width in in_step([_scaled(place, *each) for each in zip(sizes, axes, strict=True)]):
        yield place.with_fields(target_height=height, target_width=width)


def interpolate(place: Place) -> Iterator[Option]:
    pairs = zip(place.layer.sizes, place.layer.resized_axes(place.site), strict=False)
    for sizes in in_step([_scaled(place, *each) for each in pairs]):
        yield place.with_fields(sizes=sizes)


def transposed_convolution(place: Place) -> Iterator[Option]:
    layer, x = place.layer, place.site.input()
    may_follow = layer.has_output_shape and x.rank == len(layer.output_shape) == layer.rank
    if not (may_follow and any(map(place.change.may_be_baked, x.dims))):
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
    yield from (place.with_fields(output_shape=sizes) for sizes in in_step(choices))


def pool(place: Place) -> Iterator[Option]:
    """A window as large as an axis stood for all of it. A small one may just happen to be."""
    layer, x, old = place.layer, place.site.input(), place.before.input().known_shape
    axes, counts = layer.data_layout.spatial_axes(x.rank), place.before.known_output_shape()
    windows: dict[str, Any] = {}
    is_slice = True
    for along, axis, window in zip(
        layer.directions, axes, layer.kernel_shape(place.site), strict=True
    ):
        is_tiled, size = window * counts[axis] == old[axis], x.known_dims[axis]
        is_slice &= window == 1 == getattr(layer, along.stride) or (is_tiled and counts[axis] == 1)
        if not (is_tiled and place.change.may_be_baked(size)):
            continue
        if counts[axis] == 1:
            windows[f"pool_{along.name}"] = size
        elif window > max(counts[axis], _USUAL_WINDOW):
            text = f"its window of {window} may have been chosen to give {counts[axis]} values"
            raise UnclearError(text, size)
    if not windows:
        return
    is_plain = layer.pool_type in ("Max", "Average") and not (
        layer.fused_activation or layer.indices
    )
    whole = place.with_fields(**windows, padding="Valid")
    if not (is_slice and is_plain):
        whole = place.obstacle("its window was made for that size", sum(windows.values()))
    is_small = max(layer.kernel_shape(place.site)) <= _USUAL_WINDOW
    yield from (place.kept, whole) if is_small else (whole, place.kept)
