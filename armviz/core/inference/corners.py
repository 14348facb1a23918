"""The corners of a tensor of indices: all of each short axis, and both ends of each long one."""

import numpy as np

from armviz.core.inference.operand import Fact
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import Dims
from armviz.core.tensors.sizes import Size

_SHORT = 8
"""The last axis of a GatherNd's indices, which holds a coordinate, must stay whole."""


def corner_shape(sizes: Dims) -> tuple[int, ...] | None:
    """None if the tensor may be empty, and so have no corners."""
    if sizes is None or not all(Size(size).is_surely_at_least(1) for size in sizes):
        return None
    return tuple(size if isinstance(size, int) and size <= _SHORT else 2 for size in sizes)


def corners_of(fact: Fact) -> Array | None:
    """An object array of whole numbers and formulas."""
    value = fact.array
    if fact.corners is not None or value is None:
        return fact.corners
    if value.dtype.kind not in "iO" or not value.size:
        return None
    ends = [range(size) if size <= _SHORT else [0, size - 1] for size in value.shape]
    corners = np.asarray(value[np.ix_(*ends)]).astype(object)
    return None if None in corners.ravel().tolist() else corners
