"""For each kind of layer that may have a size baked in, what it may become."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeAlias

from armviz import layers as L
from armviz.core.inference.counts import is_open
from armviz.core.inference.diagnostics import Fault
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.tensors.shapes import is_known
from armviz.layers.control._base import Caller
from armviz.layers.convolution.transpose_convolution import Transposed
from armviz.layers.movement._base import Indexing
from armviz.layers.pooling import Pooling
from armviz.rewrites.resizing.followers import pictures, positions, shapes, subgraphs
from armviz.rewrites.resizing.followers.place import Option, Place, UnclearError

_MOST_OPTIONS = 8

Follower: TypeAlias = Callable[[Place], Iterable[Option]]


def options_at(place: Place) -> list[Option]:
    follower = next((f for kind, f in _FOLLOWERS if isinstance(place.layer, kind)), None)
    if place.before.errors:
        return [place.kept]
    if follower is None:
        return [positions.arithmetic(place) or place.kept]
    if any(map(_has_lost_formula, place.site.inputs, place.before.inputs)):
        return [place.obstacle("armviz cannot follow that size as a formula")]
    try:
        return [*islice(follower(place), _MOST_OPTIONS)] or [place.kept]
    except (NotKnown, Fault):
        return [place.kept]
    except UnclearError as error:
        return [place.obstacle(*error.args)]


def _has_lost_formula(x: Operand, before: Operand) -> bool:
    return any(map(is_open, x.fact.info.sizes or ())) and is_known(before.fact.info.shape)


def _stand_in(place: Place) -> Iterator[Option]:
    if any(map(place.change.may_be_baked, place.site.input().dims if place.site.inputs else ())):
        yield place.obstacle(f"armviz has no rules for {place.layer.title}")


_FOLLOWERS: tuple[tuple[type | tuple[type, ...], Follower], ...] = (
    ((L.Reshape, L.Squeeze), shapes.reshape),
    (L.BroadcastTo, shapes.broadcast),
    (L.Resize, pictures.resize),
    (L.Interpolate, pictures.interpolate),
    (Transposed, pictures.transposed_convolution),
    (Pooling, pictures.pool),
    (L.StridedSlice, positions.strided_slice),
    (L.Slice, positions.sized_slice),
    (L.Splitter, positions.split),
    (Indexing, positions.indexing),
    (L.TopK, positions.top_k),
    (Caller, subgraphs.holder),
    (L.StandIn, _stand_in),
)
