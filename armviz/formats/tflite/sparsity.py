"""Sparse TFLite tensors: a tree with one level an axis, each dense or compressed (CSR)."""

import math

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.tensors.dtypes import Array
from armviz.formats.importer.flatbuffer import Table


def densify(values: Array, shape: tuple[int, ...], sparsity: Table, name: str) -> Array:
    dense = np.zeros(math.prod(shape), values.dtype)
    try:
        positions = sparse_positions(shape, sparsity, len(values))
        dense[positions] = values[: len(positions)]
    except (ArithmeticError, AttributeError, IndexError, ValueError):
        raise FormatError(f"The file is damaged: {name} has invalid sparsity indices.") from None
    return dense.reshape(shape)


def sparse_positions(shape: tuple[int, ...], sparsity: Table, count: int) -> Array:
    """Where each stored value goes in the flat dense tensor."""
    order, levels = sparsity.traversal_order.tolist(), sparsity.dim_metadata
    if sorted(order) != list(range(len(shape) + len(sparsity.block_map))):
        raise ValueError
    sizes = list(shape)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for inner, axis in enumerate(sparsity.block_map.tolist(), len(shape)):
        block = levels[order.index(inner)].dense_size
        if block < 1 or sizes[axis] % block:
            raise ValueError
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    # No level of a sound tree has more nodes than the file has values, or segments for them.
    most = max(
        [count, *(len(each.array_segments.values) for each in levels if each.array_segments)]
    )
    positions = np.zeros(min(math.prod(shape), 1), np.intp)
    for axis, level in zip(order, levels, strict=True):
        if level.format == "DENSE":
            if len(positions) * sizes[axis] > most:
                raise ValueError
            steps = np.arange(sizes[axis] if len(positions) else 0) * strides[axis]
            positions = (positions[:, None] + steps).ravel()
            continue
        counts = np.diff(level.array_segments.values.astype(np.intp))
        indices = level.array_indices.values.astype(np.intp)
        in_range = ((indices >= 0) & (indices < sizes[axis])).all()
        if counts.sum() != len(indices) or counts.max(initial=0) > sizes[axis] or not in_range:
            raise ValueError
        positions = np.repeat(positions, counts) + indices * strides[axis]
    return positions
