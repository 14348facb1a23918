"""The orders of axes in which two tensors may hold the same values, as NCHW and NHWC do."""

import math
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from armviz.analysis.explain.axes import channel_moves, layout_of
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import Shape, compatible, without_ones

Order: TypeAlias = tuple[int, ...]
"""The first tensor's axes, in the order that the second has them. Empty for the same order."""
Sizes: TypeAlias = tuple[int, ...]


class Link(NamedTuple):
    """Two tensors, one of each graph, that stand for the same values."""

    ours: Handle
    theirs: Handle
    order: Order
    shape: Sizes
    their_shape: Sizes

    def as_theirs(self, ours: Array) -> Array:
        return (ours.transpose(self.order) if self.order else ours).reshape(self.their_shape)

    def as_ours(self, theirs: Array) -> Array:
        if not self.order:
            return theirs if theirs.shape == self.shape else theirs.reshape(self.shape)
        sizes = [self.shape[axis] for axis in self.order]
        return theirs.reshape(sizes).transpose(inverse(self.order))


def inverse(order: Order) -> Order:
    return tuple(np.argsort(order).tolist())


def reordered(shape: Shape, order: Order) -> Shape:
    return tuple(shape[axis] for axis in order) if shape and order else shape


def order_between(ours: Layer, theirs: Layer) -> Order | None:
    """The order that two layers' data layouts imply, if they state them."""
    return _order_of_letters(_layout(ours), _layout(theirs))


def _layout(layer: Layer) -> str | None:
    return getattr(layer, "data_layout", None)


def _order_of_letters(ours: str | None, theirs: str | None) -> Order | None:
    if not (ours and theirs and sorted(ours) == sorted(theirs)):
        return None
    return () if ours == theirs else tuple(map(ours.index, theirs))


def possible_orders(ours: Sizes, theirs: Sizes, likely: Iterable[Order] = ()) -> list[Order]:
    """The likely orders and the usual ones, if they fit the shapes. Axes of size 1 do not count."""
    fitting: dict[Order, Order] = {}
    for order in (*likely, (), *channel_moves(len(ours))):
        if len(order) in (0, len(ours)):
            axes = tuple(axis for axis in order or range(len(ours)) if ours[axis] != 1)
            if tuple(ours[axis] for axis in axes) == without_ones(theirs):
                fitting.setdefault(axes, order)
    is_only_reshaped = math.prod(ours) == math.prod(theirs) and len(ours) != len(theirs)
    return list(fitting.values()) or [()] * is_only_reshaped


def input_order(a: Network, name: str, b: Network, other: str) -> Order:
    """The layers that read two inputs tell their layouts, and failing that their shapes do."""
    ours, theirs = a.info(Handle(name)).shape, b.info(Handle(other)).shape
    if a[name] is b[other] or not (ours and theirs):
        return ()
    stated = _order_of_letters(layout_of(a, Handle(name)), layout_of(b, Handle(other)))
    orders = (stated or (), (), *channel_moves(len(ours)))
    return next((order for order in orders if compatible(reordered(ours, order), theirs)), ())


def is_conversion(a: Network, b: Network) -> bool:
    """Whether one graph is the other in another format or layout, not just an edited copy."""
    layouts = [{_layout(node.layer) for node in each} for each in (a, b)]
    is_edited = any(node.name in b and b[node.name] is node and not node.inputs for node in a)
    return a.options.dialect.name != b.options.dialect.name or (
        layouts[0] - {None} != layouts[1] - {None} and not is_edited
    )
