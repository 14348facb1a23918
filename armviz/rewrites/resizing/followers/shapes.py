"""Sizes that are baked into the target of a Reshape or a broadcast."""

import math
from collections.abc import Iterator
from itertools import islice, product

from armviz import layers as L
from armviz.core.dims.dim import Dim, named
from armviz.rewrites.resizing.factors import Factors, factors_of, regroupings
from armviz.rewrites.resizing.followers.place import Option, Place


def reshape(place: Place) -> Iterator[Option]:
    site = place.site
    waits_for_run = site.feeds and site.layer is site.node.layer
    if waits_for_run or not any(map(place.change.may_be_baked, site.input().dims)):
        return
    if not (isinstance(site.layer, L.Reshape) or site.conditions or site.output.rank is None):
        yield place.kept
    yield from regrouped(place)


def regrouped(place: Place) -> Iterator[Option]:
    """The Reshapes that a layer may become, if it keeps every element in its order."""
    x, change, layer = place.site.input(), place.change, place.layer
    is_reshape = isinstance(layer, L.Reshape)
    old = place.before.known_output_shape()
    entries = layer.target_shape if is_reshape else (1,) * len(old)
    factors = [each for size in x.known_dims for each in factors_of(size, place.known, change.old)]
    found = islice(regroupings(factors, old, change.old), 64)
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

    def could_be_baked(axes: list[Factors]) -> bool:
        """No number in the target stood for a size that is free already."""
        pairs = zip(entries, map(math.prod, axes), strict=True)
        new = (size for e, size in pairs if isinstance(e, int) and e > 0 and isinstance(size, Dim))
        return all(change.may_be_baked(named(name)) for size in new for name in size.names)

    ranked = sorted(filter(could_be_baked, found) if is_reshape else found, key=misfit)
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


def broadcast(place: Place) -> Iterator[Option]:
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
